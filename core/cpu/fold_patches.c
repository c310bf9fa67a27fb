/* Sums patches into images, a plane at a time, which stays in the cache meanwhile. */
#include "cpu/fold_patches.h"

#include "base/pool.h"

#include <string.h>

enum { GRAIN = 1 << 15 }; /* elements that are worth a thread */

/* The windows whose tap lies inside the image, and where it lies for window 0. */
typedef struct {
  int64_t begin, end, origin;
} span;

static span span_of(const ty_slide *slide, int64_t tap) {
  int64_t origin = tap * slide->dilation - slide->padding, stride = slide->stride;
  int64_t begin = origin < 0 ? (stride - 1 - origin) / stride : 0;
  return (span){begin, TY_MIN(slide->outputs, (slide->inputs - origin + stride - 1) / stride), origin};
}

#define TY_TEMPLATE "cpu/fold_patches_typed.h"
#define TY_TEMPLATE_WIDE
#include "cpu/each_dtype.h"

void ty_cpu_fold_patches(const ty_folding *folding) {
  ty_folding job = *folding;
  int64_t elements = job.y.taps * job.x.taps * job.y.outputs * job.x.outputs;
  ty_parallel_for(job.planes, 1 + GRAIN / elements, job.dtype == TY_FLOAT32 ? fold_float32 : fold_float64, &job);
}
