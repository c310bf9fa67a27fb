/* The device kernel behind every matrix product. */
#ifndef TY_OPS_MATMUL_H
#define TY_OPS_MATMUL_H

#include "ops/backend.h"

/* A batch of matrices. Strides count elements, and are 0 where it is broadcast. */
typedef struct {
  const void *data;
  int64_t row, column;
  int64_t batch[TY_MAX_DIMS];
} ty_matrices;

/* out = alpha * a b + beta * addend, for each m-by-k matrix of `a` and k-by-n matrix of `b`. Only k may be 0. */
typedef struct {
  ty_dtype dtype; /* as ty_dense_dtype gives it */
  int64_t m, n, k;
  ty_shape batch;
  ty_matrices a, b;
  ty_matrices addend;   /* its data is NULL if there is none */
  ty_value alpha, beta; /* integers if the dtype is */
  void *out;            /* contiguous, and apart from the operands */
} ty_product;

typedef struct ty_matmul_kernels {
  ty_status (*multiply)(const ty_product *product);
  /* Optional. The same for one contiguous row times contiguous columns of `b_dtype`, a 16-bit float, in float32. */
  ty_status (*multiply_narrow)(const ty_product *product, ty_dtype b_dtype);
} ty_matmul_kernels;

#endif
