#include "cuda/cusolver.h"

#include "tensor/dtype.h"

#if TY_CUSOLVER_HEADERS

/* The library has no function that describes a status. */
static const char *meaning_of(cusolverStatus_t result) {
  switch (result) {
  case CUSOLVER_STATUS_NOT_INITIALIZED: return "the library could not start";
  case CUSOLVER_STATUS_ALLOC_FAILED: return "it is out of memory";
  case CUSOLVER_STATUS_INVALID_VALUE: return "it refuses an argument, perhaps for its size";
  case CUSOLVER_STATUS_ARCH_MISMATCH: return "it does not support this GPU";
  case CUSOLVER_STATUS_EXECUTION_FAILED: return "a kernel did not run";
  default: return "an error inside the library";
  }
}

ty_status ty_cusolver_status(cusolverStatus_t result, const char *name) {
  if (result == CUSOLVER_STATUS_SUCCESS) return TY_OK;
  return ty_fail(result == CUSOLVER_STATUS_ALLOC_FAILED ? TY_ENOMEM : TY_ESTATE, "cuSOLVER's %s failed: %s (status %d)",
                 name, meaning_of(result), (int)result);
}

ty_status ty_cusolver_work(ty_scratch *out, int size, ty_dtype dtype) {
  if (size < 0) return ty_fail(TY_ESHAPE, "the matrices are too large for cuSOLVER, which cannot count its work space");
  return ty_scratch_take(out, TY_MAX(size, 1), ty_dtype_size(dtype));
}

/* The files have versions of their own. cuSOLVER looks for those that it needs beside itself, and where the system
   does; if they are in another folder, they have to be open first. */
static ty_status open_library(const ty_symbol *symbols, int count) {
  static const struct {
    const char *own, *needed[4];
  } of_12 = {"libcusolver.so.11", {"libnvJitLink.so.12", "libcublasLt.so.12", "libcublas.so.12", "libcusparse.so.12"}},
    of_13 = {"libcusolver.so.12", {"libnvJitLink.so.13", "libcublasLt.so.13", "libcublas.so.13", "libcusparse.so.12"}};
  __auto_type files = ty_cuda_major() == 12 ? &of_12 : &of_13;
  if (ty_cuda_open_library(files->own, symbols, count) == TY_OK) return TY_OK;
  for (int i = 0; i < TY_COUNT(files->needed); i++) (void)ty_cuda_open_library(files->needed[i], NULL, 0);
  if (ty_cuda_open_library(files->own, symbols, count) == TY_OK) return TY_OK;
  return ty_fail(TY_ESTATE,
                 "this needs cuSOLVER for CUDA %d, with cuBLAS, cuSPARSE and nvJitLink: install them, or set "
                 "CUDA_HOME; %s",
                 ty_cuda_major(), ty_last_error());
}

static ty_status start(void *state) {
  ty_cusolver *self = state;
#define X(name) TY_SYMBOL(*self, name)
  const ty_symbol symbols[] = {TY_CUSOLVER_FUNCTIONS(X)};
  TY_TRY(open_library(symbols, TY_COUNT(symbols)));
  cusolverDnHandle_t handle = NULL;
  TY_TRY(ty_cusolver_status(self->cusolverDnCreate(&handle), "cusolverDnCreate"));
  self->handle = handle;
  TY_TRY(ty_cusolver_status(self->cusolverDnSetStream(handle, ty_cuda_queue()->stream), "cusolverDnSetStream"));
  TY_TRY(ty_cusolver_status(self->cusolverDnCreateSyevjInfo(&self->syevj), "cusolverDnCreateSyevjInfo"));
  return ty_cusolver_status(self->cusolverDnCreateGesvdjInfo(&self->gesvdj), "cusolverDnCreateGesvdjInfo");
}

static void stop(void *state) {
  const ty_cusolver *self = state;
  if (self->gesvdj) (void)self->cusolverDnDestroyGesvdjInfo(self->gesvdj);
  if (self->syevj) (void)self->cusolverDnDestroySyevjInfo(self->syevj);
  if (self->handle) (void)self->cusolverDnDestroy(self->handle);
}

ty_status ty_cuda_cusolver(const ty_cusolver **out) {
  static const ty_service service = {sizeof(ty_cusolver), start, stop};
  return ty_cuda_service((void **)out, &service);
}

#endif
