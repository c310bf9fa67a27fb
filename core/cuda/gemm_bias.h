#ifndef TY_CUDA_GEMM_BIAS_H
#define TY_CUDA_GEMM_BIAS_H

#include "cuda/cublas.h"
#include "ops/matmul.h"

#if TY_CUBLAS_HEADERS

/* A batch of matrices as cuBLAS takes it. */
typedef struct {
  const char *data;
  cublasOperation_t op;
  int64_t leading, step; /* from one line to the next, and from one matrix to the next */
} ty_gemm_operand;

/* Does a product of two matrices whose addend is one row. Returns false for any other, and after any failure: the
   general way then either works or says why not. */
bool ty_cuda_gemm_with_bias(const ty_product *product, ty_gemm_operand a, ty_gemm_operand b);

#endif
#endif
