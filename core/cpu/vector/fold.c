/* Folds one block of a reduction, and gathers the table of reduce kernels. Only four dtypes have folders, and only for
   adjacent elements: any other block is staged in the cache first, which keeps this file quick to compile. */
#include "cpu/isa.h"
#include "cpu/reduce.h"
#include "cpu/vector/math.h"
#include "cpu/vector/softmax.h"

enum { LANES = 32 }; /* independent running values, the same for every instruction set */

#define TY_TEMPLATE "cpu/vector/fold_typed.h"
#define TY_TEMPLATE_WIDE
#include "cpu/each_dtype.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the parameters are types
#define DEFINE_STAGER(name, from, to, load)                                                                            \
  static void name(void *out, const void *data, int64_t lines, int64_t line_step, int64_t count, int64_t step) {       \
    for (int64_t line = 0; line < lines; line++) {                                                                     \
      to *restrict y = (to *)out + line * count;                                                                       \
      const from *x = (const from *)data + line * line_step;                                                           \
      if (step == 1)                                                                                                   \
        for (int64_t i = 0; i < count; i++) y[i] = load(x[i]);                                                         \
      else                                                                                                             \
        for (int64_t i = 0; i < count; i++) y[i] = load(x[i * step]);                                                  \
    }                                                                                                                  \
  }
// NOLINTEND(bugprone-macro-parentheses)

DEFINE_STAGER(stage_bytes, uint8_t, uint8_t, (uint8_t))
DEFINE_STAGER(stage_uint8, uint8_t, int64_t, (int64_t))
DEFINE_STAGER(stage_int8, int8_t, int64_t, (int64_t))
DEFINE_STAGER(stage_int16, int16_t, int64_t, (int64_t))
DEFINE_STAGER(stage_int32, int32_t, int64_t, (int64_t))
DEFINE_STAGER(stage_int64, int64_t, int64_t, (int64_t))
DEFINE_STAGER(stage_float16, uint16_t, float, ty_from_float16)
DEFINE_STAGER(stage_bfloat16, uint16_t, float, ty_from_bfloat16)
DEFINE_STAGER(stage_float32, float, float, (float))
DEFINE_STAGER(stage_float64, double, double, (double))

static ty_status reduce(const ty_reduction *reduction) {
  static const ty_folder *const folders[TY_DTYPES] = {[TY_BOOL] = folders_uint8,
                                                      [TY_UINT8] = folders_uint8,
                                                      [TY_INT64] = folders_int64,
                                                      [TY_FLOAT32] = folders_float32,
                                                      [TY_FLOAT64] = folders_float64};
  static ty_stager *const stagers[TY_DTYPES] = TY_BY_DTYPE(stage);
  ty_dtype dtype = ty_reduced_dtype(reduction->kind, reduction->input.dtype);
  ty_stager *stage = ty_dtype_size(dtype) == 1 ? stage_bytes : stagers[reduction->input.dtype];
  return ty_cpu_reduce(reduction, &folders[dtype][reduction->kind], stage);
}

const ty_reduce_kernels TY_ISA(ty_cpu_reduce_kernels) = {
    .reduce = reduce,
    .cumsum = ty_cpu_cumsum,
    .softmax = TY_ISA(ty_cpu_softmax),
    .nll_loss = ty_cpu_nll_loss,
    .nll_loss_backward = ty_cpu_nll_loss_backward,
};
