// What the functions of the stand-in for cuBLAS share.
#pragma once

#include "sim.hpp"

#pragma GCC visibility push(default)
#include <cublas_v2.h>
#pragma GCC visibility pop

struct cublasContext {
  int device;
  CUstream stream;
};

// Queues `work` on the handle's stream. Fails unless the handle's device is the current one.
cublasStatus_t submit(cublasHandle_t handle, std::function<void()> work);
