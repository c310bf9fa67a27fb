/* Sends products, convolutions and pooling to the kernels of their element type. */
#include "base/pool.h"
#include "cpu/dense/integers.h"
#include "cpu/fold_patches.h"
#include "cpu/vector/convert.h"

static const ty_dense_kernels *kernels_for(ty_dtype dtype) {
  if (dtype == TY_FLOAT32) return &TY_ISA(ty_dense_float32);
  return dtype == TY_FLOAT64 ? &TY_ISA(ty_dense_float64) : &ty_dense_int64;
}

static ty_status multiply(const ty_product *product) {
  return product->dtype == TY_INT64 ? multiply_integers(product) : kernels_for(product->dtype)->multiply(product);
}

typedef struct {
  const ty_product *product;
  ty_row_kernel *widen;
} narrow_product;

/* Widens `y` a piece at a time, within the first-level cache. */
static float narrow_dot(const float *x, const uint16_t *y, int64_t length, ty_row_kernel *widen) {
  enum { PIECE = 2048, CHAINS = 32 };
  double total = 0;
  for (int64_t first = 0; first < length; first += PIECE, x += PIECE) {
    float wide[PIECE], sums[CHAINS] = {0}, sum = 0;
    int64_t count = TY_MIN(PIECE, length - first), i = 0;
    widen((void *[]){wide, (void *)(y + first)}, count, NULL);
    for (; i + CHAINS <= count; i += CHAINS) {
      __builtin_prefetch(y + first + count + i, 0, 2);
      for (int j = 0; j < CHAINS; j++) sums[j] += x[i + j] * wide[i + j];
    }
    for (int j = 0; i + j < count; j++) sum += x[i + j] * wide[i + j];
#pragma omp simd reduction(+ : sum)
    for (int j = 0; j < CHAINS; j++) sum += sums[j];
    total += sum;
  }
  return (float)total;
}

static void narrow_columns(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const narrow_product *self = context;
  const ty_product *p = self->product;
  const float *addend = p->addend.data;
  float alpha = (float)ty_real(p->alpha), beta = (float)ty_real(p->beta);
  for (int64_t j = begin; j < end; j++) {
    float sum = narrow_dot(p->a.data, (const uint16_t *)p->b.data + j * p->b.column, p->k, self->widen);
    ((float *)p->out)[j] = alpha * sum + (addend ? beta * addend[j * p->addend.column] : 0);
  }
}

static ty_status multiply_narrow(const ty_product *product, ty_dtype b_dtype) {
  narrow_product work = {product, TY_ISA(ty_converters)[TY_FLOAT32][b_dtype]};
  ty_parallel_for(product->n, 32768 / product->k + 1, narrow_columns, &work);
  return TY_OK;
}

/* The kernels are fast along rows, and an image of one column lies in memory as a row does. */
static ty_status convolve(const ty_conv *conv, ty_conv_kind kind) {
  ty_conv laid = *conv;
  if (conv->x.inputs == 1 && conv->x.outputs == 1 && conv->x.taps == 1) {
    laid.y = conv->x;
    laid.x = conv->y;
  }
  return kernels_for(conv->dtype)->convolve[kind](&laid);
}

static ty_status depthwise(const ty_conv *conv, ty_conv_kind kind) {
  return kernels_for(conv->dtype)->depthwise(conv, kind);
}

static ty_status pool(const ty_pooling *pooling, ty_pooling_kind kind) {
  return kernels_for(pooling->dtype)->pool[kind](pooling);
}

const ty_matmul_kernels TY_ISA(ty_cpu_matmul) = {multiply, multiply_narrow};
const ty_conv_kernels TY_ISA(ty_cpu_conv) = {convolve, pool, .lean_pooling = true, .depthwise = depthwise,
                                             .fold = ty_cpu_fold_patches};
