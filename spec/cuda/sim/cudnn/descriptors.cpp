#include "descriptors.hpp"

namespace {

template <class T> cudnnStatus_t create(T **out) {
  *out = new T{};
  return CUDNN_STATUS_SUCCESS;
}

template <class T> cudnnStatus_t destroy(T *object) {
  delete object;
  return CUDNN_STATUS_SUCCESS;
}

cudaDataType type_of(cudnnDataType_t type) {
  if (type == CUDNN_DATA_HALF) return CUDA_R_16F;
  if (type == CUDNN_DATA_BFLOAT16) return CUDA_R_16BF;
  require(type == CUDNN_DATA_FLOAT || type == CUDNN_DATA_DOUBLE, "a type that is no float");
  return type == CUDNN_DATA_FLOAT ? CUDA_R_32F : CUDA_R_64F;
}

} // namespace

size_t cudnnGetCudartVersion() { return 13000; }

cudnnStatus_t cudnnCreate(cudnnHandle_t *out) {
  require(sim::current_device() >= 0, "no context");
  *out = new cudnnContext{sim::current_device(), nullptr};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  require(handle->device == sim::current_device(), "a handle of another device");
  return destroy(handle);
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

const char *cudnnGetErrorString(cudnnStatus_t status) {
  return status == CUDNN_STATUS_NOT_SUPPORTED ? "CUDNN_STATUS_NOT_SUPPORTED" : "CUDNN_STATUS_EXECUTION_FAILED";
}

cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t *out) { return create(out); }
cudnnStatus_t cudnnCreateFilterDescriptor(cudnnFilterDescriptor_t *out) { return create(out); }
cudnnStatus_t cudnnCreateConvolutionDescriptor(cudnnConvolutionDescriptor_t *out) { return create(out); }
cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t self) { return destroy(self); }
cudnnStatus_t cudnnDestroyFilterDescriptor(cudnnFilterDescriptor_t self) { return destroy(self); }
cudnnStatus_t cudnnDestroyConvolutionDescriptor(cudnnConvolutionDescriptor_t self) { return destroy(self); }

cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t self, cudnnTensorFormat_t format, cudnnDataType_t type,
                                         int n, int c, int h, int w) {
  require(format == CUDNN_TENSOR_NCHW && n > 0 && c > 0 && h > 0 && w > 0, "a bad format or size");
  require(double(n) * c * h * w <= INT32_MAX, "more elements than an int counts");
  *self = {type_of(type), n, c, h, w};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t self, cudnnDataType_t type, cudnnTensorFormat_t format,
                                         int k, int c, int h, int w) {
  return cudnnSetTensor4dDescriptor(self, format, type, k, c, h, w);
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t self, int pad_h, int pad_w, int u, int v,
                                              int dilation_h, int dilation_w, cudnnConvolutionMode_t mode,
                                              cudnnDataType_t sums) {
  require(pad_h >= 0 && pad_w >= 0 && u > 0 && v > 0 && dilation_h > 0 && dilation_w > 0, "a bad setting");
  require(mode == CUDNN_CROSS_CORRELATION, "a mode that flips the filter");
  *self = {{pad_h, pad_w}, {u, v}, {dilation_h, dilation_w}, type_of(sums), self->groups, self->math};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t self, int groups) {
  require(groups > 0, "no groups");
  self->groups = groups;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t self, cudnnMathType_t math) {
  self->math = math;
  return CUDNN_STATUS_SUCCESS;
}
