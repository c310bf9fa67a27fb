/* Products of floats by cuBLAS. */
#ifndef TY_CUDA_GEMM_H
#define TY_CUDA_GEMM_H

#include "ops/matmul.h"

/* k is not 0. *done is false if cuBLAS has no kernel for this product on this GPU. */
ty_status ty_cuda_gemm(bool *done, const ty_product *product);

#endif
