#include "cpu/triangle.h"

#include "base/pool.h"
#include "tensor/dtype.h"

#include <string.h>

enum { GRAIN = 1 << 15 }; /* elements that are worth a thread */

typedef struct {
  char *data;
  int64_t rows, columns, size;
  int64_t edge; /* the first column of the top row that lies on the upper side */
  bool upper;
} cutting;

static void clear_rows(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const cutting job = *(const cutting *)context;
  for (int64_t line = begin, row = begin % job.rows; line < end; line++, row = row + 1 < job.rows ? row + 1 : 0) {
    int64_t cut = TY_MIN(TY_MAX(job.edge + row, 0), job.columns);
    int64_t first = job.upper ? 0 : cut, count = job.upper ? cut : job.columns - cut;
    memset(job.data + (line * job.columns + first) * job.size, 0, count * job.size);
  }
}

void ty_cpu_keep_triangle(const ty_array *matrices, int64_t diagonal, bool upper) {
  const int64_t rows = matrices->shape[matrices->ndim - 2], columns = matrices->shape[matrices->ndim - 1];
  const int64_t edge = TY_MIN(TY_MAX(diagonal, -rows), columns) + (upper ? 0 : 1);
  cutting job = {matrices->data, rows, columns, ty_dtype_size(matrices->dtype), edge, upper};
  ty_parallel_for(matrices->numel / columns, 1 + GRAIN / columns, clear_rows, &job);
}
