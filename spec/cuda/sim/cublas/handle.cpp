#include "handle.hpp"

cublasStatus_t submit(cublasHandle_t handle, std::function<void()> work) {
  if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
  // The default stream would be correct, but it is not the one that a caller means.
  bool queued = handle->device == sim::current_device() && handle->stream &&
                sim::enqueue(handle->stream, std::move(work)) == CUDA_SUCCESS;
  return queued ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
  if (sim::current_device() < 0) return CUBLAS_STATUS_NOT_INITIALIZED;
  *handle = new cublasContext{sim::current_device(), nullptr};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  if (!handle || handle->device != sim::current_device()) return CUBLAS_STATUS_NOT_INITIALIZED;
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

// The other modes give up precision, which the stand-in does not imitate.
cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
  bool plain = (mode & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION) == CUBLAS_DEFAULT_MATH;
  return plain ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

const char *cublasGetStatusString(cublasStatus_t status) {
  return status == CUBLAS_STATUS_INVALID_VALUE ? "the stand-in refuses an argument" : "the stand-in cannot do that";
}
