/* Sends products, convolutions and pooling to the kernels of their element type. */
#include "cpu/dense/kernels.h"

static const ty_dense_kernels *kernels_for(ty_dtype dtype) {
  if (dtype == TY_FLOAT32) return &TY_ISA(ty_dense_float32);
  return dtype == TY_FLOAT64 ? &TY_ISA(ty_dense_float64) : &ty_dense_int64;
}

static ty_status multiply(const ty_product *product) { return kernels_for(product->dtype)->multiply(product); }

static ty_status convolve(const ty_conv *conv, ty_conv_kind kind) {
  return kernels_for(conv->dtype)->convolve[kind](conv);
}

static ty_status pool(const ty_pooling *pooling, ty_pooling_kind kind) {
  return kernels_for(pooling->dtype)->pool[kind](pooling);
}

const ty_matmul_kernels TY_ISA(ty_cpu_matmul) = {multiply};
const ty_conv_kernels TY_ISA(ty_cpu_conv) = {convolve, pool, .lean_pooling = true};
