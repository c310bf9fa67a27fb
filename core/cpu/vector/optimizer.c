#include "cpu/vector/optimizer.h"

#include "cpu/vector/libm.h"
#include "cpu/vector/tiles.h"

#include <float.h>

#define T float
#define LEAST FLT_MIN
#define TYPED(name) name##_float
#include "cpu/vector/optimizer_rows.h"

#define T double
#define LEAST DBL_MIN
#define TYPED(name) name##_double
#include "cpu/vector/optimizer_rows.h"

/* Every array is read, and all but the gradient are written. */
static ty_status step(ty_row_kernel *for_float, ty_row_kernel *for_double, const ty_array *arrays, int count,
                      const void *settings) {
  ty_dtype dtype = ty_math_dtype(arrays[0].dtype);
  ty_tiled job = {dtype == TY_FLOAT32 ? for_float : for_double,
                  settings,
                  arrays,
                  count,
                  .reads = 0xFF,
                  .writes = 0xFD,
                  .costly = true};
  for (int k = 0; k < count; k++) job.dtypes[k] = dtype;
  TY_ISA(ty_run_tiled)(&job);
  return TY_OK;
}

ty_status TY_ISA(ty_sgd_step)(const ty_array *arrays, int count, const ty_sgd *settings) {
  return step(sgd_row_float, sgd_row_double, arrays, count, settings);
}

ty_status TY_ISA(ty_adam_step)(const ty_array *arrays, int count, const ty_adam *settings) {
  if (count == 5) return step(amsgrad_row_float, amsgrad_row_double, arrays, count, settings);
  return step(adam_row_float, adam_row_double, arrays, count, settings);
}
