#include "cuda/cublas.h"

#if TY_CUBLAS_HEADERS

ty_status ty_cublas_status(const ty_cublas *self, cublasStatus_t result, const char *name) {
  if (result == CUBLAS_STATUS_SUCCESS) return TY_OK;
  return ty_fail(result == CUBLAS_STATUS_ALLOC_FAILED ? TY_ENOMEM : TY_ESTATE, "cuBLAS's %s failed: %s (status %d)",
                 name, self->cublasGetStatusString(result), (int)result);
}

static ty_status start(void *state) {
  ty_cublas *self = state;
#define X(name) TY_SYMBOL(*self, name)
  const ty_symbol symbols[] = {TY_CUBLAS_FUNCTIONS(X)};
  const char *file = ty_cuda_major() == 12 ? "libcublas.so.12" : "libcublas.so.13";
  if (ty_cuda_open_library(file, symbols, TY_COUNT(symbols)) != TY_OK)
    return ty_fail(TY_ESTATE, "this needs cuBLAS for CUDA %d: install it, or set CUDA_HOME; %s", ty_cuda_major(),
                   ty_last_error());
  cublasHandle_t handle = NULL;
  TY_TRY(ty_cublas_status(self, self->cublasCreate(&handle), "cublasCreate"));
  self->handle = handle;
  TY_TRY(TY_CUBLAS(self, cublasSetStream, ty_cuda_queue()->stream));
  /* The default mode keeps float32 off the tensor cores. The flag keeps the partial sums of 16-bit floats wide. */
  return TY_CUBLAS(self, cublasSetMathMode, CUBLAS_DEFAULT_MATH | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
}

static void stop(void *state) {
  const ty_cublas *self = state;
  if (self->handle) (void)self->cublasDestroy(self->handle);
}

ty_status ty_cuda_cublas(const ty_cublas **out) {
  static const ty_service service = {sizeof(ty_cublas), start, stop};
  return ty_cuda_service((void **)out, &service);
}

#endif
