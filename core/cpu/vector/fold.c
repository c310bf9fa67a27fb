/* Folds one block of a reduction, for each kind and dtype, and gathers the table of reduce kernels. */
#include "cpu/isa.h"
#include "cpu/reduce.h"
#include "cpu/vector/math.h"
#include "cpu/vector/softmax.h"

#define ADD(a, b) ((a) + (b))
#define LARGER(a, b) ((a) > (b) || IS_NAN(a) ? (a) : (b))
#define SMALLER(a, b) ((a) < (b) || IS_NAN(a) ? (a) : (b))

/* Defines the `fold` and `merge` of a ty_folder, whose partial results have the type `partial`. */
// NOLINTBEGIN(bugprone-macro-parentheses): `partial` is a type
#define DEFINE_FOLD(name, partial, combine)                                                                            \
  TY_INLINE partial TYPED(name##_pair)(partial a, partial b) { return combine(a, b); }                                 \
                                                                                                                       \
  TY_INLINE partial TYPED(name##_along)(const ELEMENT *x, int64_t length, int64_t step, int lanes) {                   \
    partial result = LOAD(x[0]), lane[TY_FOLD_LANES];                                                                  \
    int64_t i = 1;                                                                                                     \
    if (length >= lanes) {                                                                                             \
      for (int k = 0; k < lanes; k++) lane[k] = LOAD(x[k * step]);                                                     \
      for (i = lanes; i + lanes <= length; i += lanes) {                                                               \
        _Pragma("omp simd") for (int k = 0; k < lanes; k++) lane[k] =                                                  \
            TYPED(name##_pair)(lane[k], LOAD(x[(i + k) * step]));                                                      \
      }                                                                                                                \
      for (int half = lanes / 2; half > 0; half /= 2)                                                                  \
        for (int k = 0; k < half; k++) lane[k] = TYPED(name##_pair)(lane[k], lane[k + half]);                          \
      result = lane[0];                                                                                                \
    }                                                                                                                  \
    for (; i < length; i++) result = TYPED(name##_pair)(result, LOAD(x[i * step]));                                    \
    return result;                                                                                                     \
  }                                                                                                                    \
                                                                                                                       \
  static void TYPED(name##_across)(partial *restrict out, const ELEMENT *x, int64_t length, int64_t step,              \
                                   int64_t width) {                                                                    \
    for (int64_t j = 0; j < width; j++) out[j] = LOAD(x[j]);                                                           \
    int64_t i = 1;                                                                                                     \
    for (; i + 4 <= length; i += 4) {                                                                                  \
      const ELEMENT *a = x + i * step, *b = a + step, *c = b + step, *d = c + step;                                    \
      for (int64_t j = 0; j < width; j++)                                                                              \
        out[j] = TYPED(name##_pair)(out[j], TYPED(name##_pair)(TYPED(name##_pair)(LOAD(a[j]), LOAD(b[j])),             \
                                                               TYPED(name##_pair)(LOAD(c[j]), LOAD(d[j]))));           \
    }                                                                                                                  \
    for (; i < length; i++)                                                                                            \
      for (int64_t j = 0; j < width; j++) out[j] = TYPED(name##_pair)(out[j], LOAD(x[i * step + j]));                  \
  }                                                                                                                    \
                                                                                                                       \
  static void TYPED(name##_fold)(void *partials, const ty_block *block) {                                              \
    partial *out = partials;                                                                                           \
    const ELEMENT *x = block->data;                                                                                    \
    if (block->across && block->column_step == 1)                                                                      \
      TYPED(name##_across)(out, x, block->length, block->step, block->width);                                          \
    else if (block->step == 1)                                                                                         \
      for (int64_t j = 0; j < block->width; j++)                                                                       \
        out[j] = TYPED(name##_along)(x + j * block->column_step, block->length, 1, TY_FOLD_LANES);                     \
    else                                                                                                               \
      for (int64_t j = 0; j < block->width; j++)                                                                       \
        out[j] = TYPED(name##_along)(x + j * block->column_step, block->length, block->step, TY_STRIDED_LANES);        \
  }                                                                                                                    \
                                                                                                                       \
  static void TYPED(name##_merge)(void *partials, const void *others, int64_t width) {                                 \
    partial *restrict out = partials;                                                                                  \
    for (int64_t j = 0; j < width; j++) out[j] = TYPED(name##_pair)(out[j], ((const partial *)others)[j]);             \
  }
// NOLINTEND(bugprone-macro-parentheses)

#define TY_TEMPLATE "cpu/vector/fold_typed.h"
#include "cpu/each_dtype.h"

static ty_status reduce(const ty_reduction *reduction) {
  static const ty_folder *const folders[TY_DTYPES] = TY_BY_DTYPE(folders);
  return ty_cpu_reduce(reduction, &folders[reduction->input.dtype][reduction->kind]);
}

const ty_reduce_kernels TY_ISA(ty_cpu_reduce_kernels) = {
    .reduce = reduce,
    .softmax = TY_ISA(ty_cpu_softmax),
    .cumsum = ty_cpu_cumsum,
    .nll_loss = ty_cpu_nll_loss,
    .nll_loss_backward = ty_cpu_nll_loss_backward,
};
