/* Products, convolution and pooling for one element type. The other headers of this folder are their source, written
   for a type `real`: each file dense_TYPE.c of core/cpu names one and includes cpu/dense/instance.h. */
#ifndef TY_CPU_DENSE_KERNELS_H
#define TY_CPU_DENSE_KERNELS_H

#include "cpu/isa.h"
#include "ops/conv.h"
#include "ops/matmul.h"

typedef struct {
  ty_status (*multiply)(const ty_product *product);
  ty_conv_kernel *convolve[TY_CONV_KERNELS];
  ty_status (*depthwise)(const ty_conv *conv, ty_conv_kind kind);
  ty_pooling_kernel *pool[TY_POOLING_KERNELS];
} ty_dense_kernels;

extern const ty_dense_kernels TY_ISA(ty_dense_float32), TY_ISA(ty_dense_float64), ty_dense_int64;

#endif
