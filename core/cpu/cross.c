/* Cross products, in one pass over any strides. */
#include "cpu/cross.h"

#include "base/pool.h"
#include "tensor/iterator.h"

#include <string.h>

enum { GRAIN = 1 << 13 }; /* products that are worth a thread */

typedef struct {
  ty_iterator it; /* over the first element of each vector */
  int64_t gap[3]; /* from there to the next */
} crossing;

#define TY_TEMPLATE "cpu/cross_typed.h"
#include "cpu/each_dtype.h"

void ty_cpu_cross(const ty_array arrays[3], int axis) {
  static ty_task *const tasks[TY_DTYPES] = TY_BY_DTYPE(cross);
  crossing job;
  ty_array firsts[3];
  int64_t shapes[3][TY_MAX_DIMS];
  for (int k = 0; k < 3; k++) {
    firsts[k] = arrays[k];
    firsts[k].shape = memcpy(shapes[k], arrays[k].shape, arrays[k].ndim * sizeof(int64_t));
    firsts[k].numel /= 3;
    shapes[k][axis] = 1;
    job.gap[k] = arrays[k].stride[axis];
  }
  ty_iterator_init(&job.it, firsts, 3, TY_ANY_ORDER);
  ty_parallel_for(job.it.numel, GRAIN, tasks[arrays[0].dtype], &job);
}
