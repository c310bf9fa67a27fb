// The objects of the stand-in for cuDNN. Its tensors are packed, in the order NCHW.
#pragma once

#include "elements.hpp"
#include "sim.hpp"

#pragma GCC visibility push(default)
#include <cudnn.h>
#pragma GCC visibility pop

inline void require(bool holds, const char *mistake) {
  if (!holds) sim::reject("cuDNN", mistake);
}

struct cudnnContext {
  int device;
  CUstream stream;
};

struct cudnnTensorStruct {
  cudaDataType type;
  int64_t n, c, h, w;

  int64_t count() const { return n * c * h * w; }
};

struct cudnnFilterStruct : cudnnTensorStruct {};

struct cudnnConvolutionStruct {
  int64_t padding[2], stride[2], dilation[2];
  cudaDataType sums;
  int64_t groups = 1;
  cudnnMathType_t math = CUDNN_DEFAULT_MATH;
};
