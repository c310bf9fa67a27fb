#ifndef TY_CUDA_KERNELS_PRODUCT_H
#define TY_CUDA_KERNELS_PRODUCT_H

#include "formulas/types.h"

/* A block computes a square tile of the result, and holds a stretch of k at a time. */
enum { TY_PRODUCT_TILE = 16, TY_PRODUCT_DEPTH = 64 };

typedef struct {
  int64_t row, column;
} ty_steps;

/* The sizes of a ty_product, and its strides within a matrix. */
typedef struct {
  int64_t m, n, k;
  ty_steps a, b, addend;
  int64_t alpha, beta; /* the bits of doubles, unless the dtype is an integer */
} ty_product_job;

#endif
