/* The driver and its GPUs, which belong to the process. */
#ifndef TY_CUDA_DRIVER_H
#define TY_CUDA_DRIVER_H

#include "cuda/library.h"
#include "tensor/gpus.h"

#include <cuda.h>

// clang-format off
#define TY_DRIVER_FUNCTIONS(X)                                                                                         \
  X(cuInit) X(cuDriverGetVersion) X(cuGetErrorName) X(cuGetErrorString)                                                \
  X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName) X(cuDeviceGetAttribute) X(cuDeviceTotalMem)                    \
  X(cuDevicePrimaryCtxRetain) X(cuCtxSetCurrent)                                                                       \
  X(cuMemAlloc) X(cuMemFree) X(cuMemGetInfo) X(cuMemHostAlloc) X(cuMemFreeHost)                                        \
  X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync) X(cuMemcpyDtoDAsync) X(cuMemcpyPeerAsync) X(cuMemsetD8Async)               \
  X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamSynchronize) X(cuStreamWaitEvent)                                     \
  X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuEventSynchronize)                                            \
  X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuFuncGetAttribute) X(cuFuncSetAttribute)             \
  X(cuLaunchKernel)
// clang-format on

typedef struct {
  TY_DRIVER_FUNCTIONS(TY_POINTER)
} ty_driver_functions;
extern ty_driver_functions ty_driver;

/* Calls the driver, and gives a status. */
#define TY_DRIVER(name, ...) ty_driver_status(ty_driver.name(__VA_ARGS__), #name)
ty_status ty_driver_status(CUresult result, const char *name);

static inline CUdeviceptr ty_device_pointer(const void *data) { return (CUdeviceptr)(uintptr_t)data; }

/* Starts the driver, once. Nothing else here may be used until this has succeeded. */
ty_status ty_cuda_count(int *out);
/* The major version of CUDA whose libraries are used: 12 or 13. */
int ty_cuda_major(void);
const ty_gpu_facts *ty_cuda_facts(int index);
/* The GPU's primary context, which the process's other users of CUDA share. */
ty_status ty_cuda_context(CUcontext *out, int index);

#endif
