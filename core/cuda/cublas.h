/* cuBLAS, with a handle for each queue. Without its headers, TY_CUBLAS_HEADERS is 0. */
#ifndef TY_CUDA_CUBLAS_H
#define TY_CUDA_CUBLAS_H

#include "cuda/queue.h"

/* A number as NVIDIA's libraries take it beside floats of a dtype. */
typedef union {
  float narrow;
  double wide;
} ty_factor;

static inline ty_factor ty_factor_of(double value, ty_dtype dtype) {
  return dtype == TY_FLOAT64 ? (ty_factor){.wide = value} : (ty_factor){.narrow = (float)value};
}

#if __has_include(<cublas_v2.h>) && __has_include(<crt/host_defines.h>)
#define TY_CUBLAS_HEADERS 1
#include <cublas_v2.h>

// clang-format off
#define TY_CUBLAS_FUNCTIONS(X)                                                                                         \
  X(cublasCreate) X(cublasDestroy) X(cublasSetStream) X(cublasSetMathMode) X(cublasGetStatusString)                    \
  X(cublasGemmEx) X(cublasGemmStridedBatchedEx) X(cublasGemmStridedBatchedEx_64)                                       \
  X(cublasStrsm) X(cublasStrsmBatched) X(cublasSgetrfBatched) X(cublasSgetrsBatched) X(cublasSgeqrfBatched)            \
  X(cublasDtrsm) X(cublasDtrsmBatched) X(cublasDgetrfBatched) X(cublasDgetrsBatched) X(cublasDgeqrfBatched)
// clang-format on

typedef struct {
  cublasHandle_t handle; /* it works on the queue's stream, and reads factors from the host */
  TY_CUBLAS_FUNCTIONS(TY_POINTER)
} ty_cublas;

/* That of the current queue. The first call opens the library. */
ty_status ty_cuda_cublas(const ty_cublas **out);

/* Calls a function with the handle and the other arguments, and gives a status. */
#define TY_CUBLAS(blas, name, ...) ty_cublas_status(blas, (blas)->name((blas)->handle, __VA_ARGS__), #name)
ty_status ty_cublas_status(const ty_cublas *self, cublasStatus_t result, const char *name);

/* The dtype is a floating-point one. */
static inline cudaDataType ty_cuda_data_type(ty_dtype dtype) {
  if (dtype == TY_FLOAT16) return CUDA_R_16F;
  if (dtype == TY_BFLOAT16) return CUDA_R_16BF;
  return dtype == TY_FLOAT32 ? CUDA_R_32F : CUDA_R_64F;
}

static inline cublasComputeType_t ty_cuda_compute_type(ty_dtype dtype) {
  return dtype == TY_FLOAT64 ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
}

#else
#define TY_CUBLAS_HEADERS 0
#endif

#endif
