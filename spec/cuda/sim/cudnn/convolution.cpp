// So that callers meet each case, the heuristics put first an algorithm that must not be used, and then one whose
// workspace is as large as a padded image. Filters of more than 16 rows are not supported, nor dilated ones of
// bfloat16.
#include "descriptors.hpp"

#include <algorithm>
#include <vector>

namespace {

enum array { X, W, Y };

// Of the algorithms that write each array. Only the forward pass has one without a workspace.
constexpr int UNWANTED[] = {CUDNN_CONVOLUTION_BWD_DATA_ALGO_0, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0,
                            CUDNN_CONVOLUTION_FWD_ALGO_FFT};
constexpr int HUNGRY[] = {CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1,
                          CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM};
constexpr int FRUGAL = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM;

struct problem {
  array written;
  CUstream stream;
  cudnnTensorStruct x, w, y;
  cudnnConvolutionStruct conv;

  problem(array written, cudnnHandle_t handle, const cudnnTensorStruct *xs, const cudnnTensorStruct *ws,
          const cudnnTensorStruct *ys, const cudnnConvolutionStruct *settings)
      : written(written), stream(handle->stream), x(*xs), w(*ws), y(*ys), conv(*settings) {
    require(handle->device == sim::current_device() && stream, "the wrong device or stream");
    require(x.type == w.type && x.type == y.type, "mixed types");
    require(conv.sums == (x.type == CUDA_R_64F ? CUDA_R_64F : CUDA_R_32F), "the wrong type for sums");
    require(x.type != CUDA_R_32F || conv.math == CUDNN_FMA_MATH, "leave to round floats to TF32");
    require(x.n == y.n && x.c == w.c * conv.groups && y.c == w.n && w.n % conv.groups == 0, "channels that differ");
    require(y.h == windows(0, x.h, w.h) && y.w == windows(1, x.w, w.w), "an output of the wrong size");
  }

  int64_t windows(int axis, int64_t size, int64_t taps) const {
    int64_t room = size + 2 * conv.padding[axis] - ((taps - 1) * conv.dilation[axis] + 1);
    return room < 0 ? 0 : 1 + room / conv.stride[axis];
  }

  cudnnStatus_t workspace(int algorithm, size_t *out) const {
    bool frugal = written == Y && algorithm == FRUGAL, dilated = conv.dilation[0] * conv.dilation[1] > 1;
    if (w.h > 16 || (dilated && x.type == CUDA_R_16BF)) return CUDNN_STATUS_NOT_SUPPORTED;
    if (!frugal && algorithm != HUNGRY[written] && algorithm != UNWANTED[written]) return CUDNN_STATUS_NOT_SUPPORTED;
    *out = frugal ? 0 : (x.h + 2 * conv.padding[0]) * (x.w + 2 * conv.padding[1]) * sim::size_of(x.type);
    return CUDNN_STATUS_SUCCESS;
  }

  template <class Result> cudnnStatus_t rank(int wanted, int *count, Result *results) const {
    require(wanted > 0, "no room for algorithms");
    const int algorithms[] = {UNWANTED[written], HUNGRY[written], HUNGRY[written], FRUGAL};
    *count = std::min(wanted, written == Y ? 4 : 3);
    for (int i = 0; i < *count; i++) {
      results[i] = {static_cast<decltype(Result::algo)>(algorithms[i])};
      results[i].status = workspace(algorithms[i], &results[i].memory);
      results[i].determinism = i == 0 && written != Y ? CUDNN_NON_DETERMINISTIC : CUDNN_DETERMINISTIC;
      results[i].mathType = i == 1 ? CUDNN_TENSOR_OP_MATH : CUDNN_DEFAULT_MATH;
    }
    return CUDNN_STATUS_SUCCESS;
  }

  // Every product that one tap of a filter makes between a plane of x and one of y.
  void slide(double *xs, double &tap, double *ys, int64_t r, int64_t s) const {
    for (int64_t p = 0; p < y.h; p++) {
      const int64_t row = p * conv.stride[0] + r * conv.dilation[0] - conv.padding[0];
      for (int64_t q = 0; q < y.w && row >= 0 && row < x.h; q++) {
        const int64_t column = q * conv.stride[1] + s * conv.dilation[1] - conv.padding[1];
        if (column < 0 || column >= x.w) continue;
        double &in = xs[row * x.w + column], &out = ys[p * y.w + q];
        if (written == Y) out += in * tap;
        if (written == X) in += out * tap;
        if (written == W) tap += in * out;
      }
    }
  }

  void compute(void *const data[3], double alpha, double beta) const {
    std::vector<double> values[] = {std::vector<double>(x.count()), std::vector<double>(w.count()),
                                    std::vector<double>(y.count())};
    for (array each : {X, W, Y})
      for (size_t i = 0; i < values[each].size() && each != written; i++)
        values[each][i] = sim::load(data[each], x.type, i);
    for (int64_t n = 0; n < x.n; n++)
      for (int64_t i = 0; i < w.count(); i++) {
        const int64_t k = i / (w.c * w.h * w.w), c = k / (w.n / conv.groups) * w.c + i / (w.h * w.w) % w.c;
        slide(&values[X][(n * x.c + c) * x.h * x.w], values[W][i], &values[Y][(n * y.c + k) * y.h * y.w], i / w.w % w.h,
              i % w.w);
      }
    for (size_t i = 0; i < values[written].size(); i++) {
      const double old = beta == 0 ? 0 : beta * sim::load(data[written], x.type, i);
      sim::store(data[written], x.type, i, alpha * values[written][i] + old);
    }
  }

  cudnnStatus_t run(const void *xs, const void *ws, const void *ys, const void *alpha, const void *beta, int algorithm,
                    void *scratch, size_t bytes) const {
    size_t needed = 0;
    if (cudnnStatus_t status = workspace(algorithm, &needed)) return status;
    require(algorithm != UNWANTED[written], "an algorithm that is inaccurate or not deterministic");
    require(bytes >= needed && sim::is_device_memory(scratch, bytes), "a bad workspace");
    void *const data[] = {const_cast<void *>(xs), const_cast<void *>(ws), const_cast<void *>(ys)};
    const int64_t counts[] = {x.count(), w.count(), y.count()};
    for (array each : {X, W, Y}) {
      require(sim::is_device_memory(data[each], counts[each] * sim::size_of(x.type)), "an array outside the device");
      require(reinterpret_cast<uintptr_t>(data[each]) % 16 == 0, "a misaligned array");
    }
    auto work = [*this, data, scratch, needed, a = sim::load_factor(alpha, x.type),
                 b = sim::load_factor(beta, x.type)] {
      if (needed) std::memset(scratch, 0xFF, needed);
      compute(data, a, b);
    };
    return sim::enqueue(stream, work) ? CUDNN_STATUS_EXECUTION_FAILED : CUDNN_STATUS_SUCCESS;
  }
};

using handle = cudnnHandle_t;
using tensor = cudnnTensorDescriptor_t;
using filter = cudnnFilterDescriptor_t;
using settings = cudnnConvolutionDescriptor_t;

} // namespace

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(handle h, tensor x, filter w, settings conv, tensor y, int wanted,
                                                     int *count, cudnnConvolutionFwdAlgoPerf_t *results) {
  return problem(Y, h, x, w, y, conv).rank(wanted, count, results);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(handle h, filter w, tensor y, settings conv, tensor x,
                                                          int wanted, int *count,
                                                          cudnnConvolutionBwdDataAlgoPerf_t *results) {
  return problem(X, h, x, w, y, conv).rank(wanted, count, results);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(handle h, tensor x, tensor y, settings conv, filter w,
                                                            int wanted, int *count,
                                                            cudnnConvolutionBwdFilterAlgoPerf_t *results) {
  return problem(W, h, x, w, y, conv).rank(wanted, count, results);
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(handle h, tensor x, filter w, settings conv, tensor y,
                                                      cudnnConvolutionFwdAlgo_t algorithm, size_t *out) {
  return problem(Y, h, x, w, y, conv).workspace(algorithm, out);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(handle h, filter w, tensor y, settings conv, tensor x,
                                                           cudnnConvolutionBwdDataAlgo_t algorithm, size_t *out) {
  return problem(X, h, x, w, y, conv).workspace(algorithm, out);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(handle h, tensor x, tensor y, settings conv, filter w,
                                                             cudnnConvolutionBwdFilterAlgo_t algorithm, size_t *out) {
  return problem(W, h, x, w, y, conv).workspace(algorithm, out);
}

cudnnStatus_t cudnnConvolutionForward(handle h, const void *alpha, tensor x, const void *xs, filter w, const void *ws,
                                      settings conv, cudnnConvolutionFwdAlgo_t algorithm, void *workspace, size_t bytes,
                                      const void *beta, tensor y, void *ys) {
  return problem(Y, h, x, w, y, conv).run(xs, ws, ys, alpha, beta, algorithm, workspace, bytes);
}

cudnnStatus_t cudnnConvolutionBackwardData(handle h, const void *alpha, filter w, const void *ws, tensor y,
                                           const void *ys, settings conv, cudnnConvolutionBwdDataAlgo_t algorithm,
                                           void *workspace, size_t bytes, const void *beta, tensor x, void *xs) {
  return problem(X, h, x, w, y, conv).run(xs, ws, ys, alpha, beta, algorithm, workspace, bytes);
}

cudnnStatus_t cudnnConvolutionBackwardFilter(handle h, const void *alpha, tensor x, const void *xs, tensor y,
                                             const void *ys, settings conv, cudnnConvolutionBwdFilterAlgo_t algorithm,
                                             void *workspace, size_t bytes, const void *beta, filter w, void *ws) {
  return problem(W, h, x, w, y, conv).run(xs, ws, ys, alpha, beta, algorithm, workspace, bytes);
}
