#include "handle.hpp"

struct cusolverDnContext {
  int device;
  CUstream stream;
};
struct syevjInfo {};
struct gesvdjInfo {};

cusolverStatus_t submit(cusolverDnHandle_t handle, bool valid, std::function<void()> work) {
  if (!handle) return CUSOLVER_STATUS_NOT_INITIALIZED;
  if (!valid) return CUSOLVER_STATUS_INVALID_VALUE;
  // The default stream would be correct, but it is not the one that a caller means.
  if (handle->device != sim::current_device() || !handle->stream) return CUSOLVER_STATUS_EXECUTION_FAILED;
  return sim::enqueue(handle->stream, std::move(work)) ? CUSOLVER_STATUS_EXECUTION_FAILED : CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t answer(cusolverDnHandle_t handle, bool valid, int *size, int64_t needed) {
  if (!handle) return CUSOLVER_STATUS_NOT_INITIALIZED;
  if (!valid || !size || needed > INT32_MAX) return CUSOLVER_STATUS_INVALID_VALUE;
  *size = needed;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t *handle) {
  if (sim::current_device() < 0) return CUSOLVER_STATUS_NOT_INITIALIZED;
  *handle = new cusolverDnContext{sim::current_device(), nullptr};
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle) {
  if (!handle || handle->device != sim::current_device()) return CUSOLVER_STATUS_NOT_INITIALIZED;
  delete handle;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream) {
  if (handle) handle->stream = stream;
  return handle ? CUSOLVER_STATUS_SUCCESS : CUSOLVER_STATUS_NOT_INITIALIZED;
}

#define SETTINGS(Name, Type)                                                                                           \
  cusolverStatus_t cusolverDnCreate##Name(Type##_t *settings) {                                                        \
    *settings = new Type;                                                                                              \
    return CUSOLVER_STATUS_SUCCESS;                                                                                    \
  }                                                                                                                    \
  cusolverStatus_t cusolverDnDestroy##Name(Type##_t settings) {                                                        \
    delete settings;                                                                                                   \
    return CUSOLVER_STATUS_SUCCESS;                                                                                    \
  }

SETTINGS(SyevjInfo, syevjInfo)
SETTINGS(GesvdjInfo, gesvdjInfo)
