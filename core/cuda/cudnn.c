#include "cuda/cudnn.h"

#include "cuda/cublas.h"
#include "cuda/kernels/slides.h"

#if __has_include(<cudnn.h>) && __has_include(<crt/host_defines.h>)
#include <cudnn.h>
#include <stdio.h>
#include <string.h>

// clang-format off
#define FUNCTIONS(X)                                                                                                   \
  X(cudnnCreate) X(cudnnDestroy) X(cudnnSetStream) X(cudnnGetErrorString) X(cudnnGetCudartVersion)                     \
  X(cudnnCreateTensorDescriptor) X(cudnnDestroyTensorDescriptor) X(cudnnSetTensor4dDescriptor)                         \
  X(cudnnCreateFilterDescriptor) X(cudnnDestroyFilterDescriptor) X(cudnnSetFilter4dDescriptor)                         \
  X(cudnnCreateConvolutionDescriptor) X(cudnnDestroyConvolutionDescriptor) X(cudnnSetConvolution2dDescriptor)          \
  X(cudnnSetConvolutionGroupCount) X(cudnnSetConvolutionMathType)                                                      \
  X(cudnnGetConvolutionForwardAlgorithm_v7) X(cudnnGetConvolutionForwardWorkspaceSize) X(cudnnConvolutionForward)      \
  X(cudnnGetConvolutionBackwardDataAlgorithm_v7) X(cudnnGetConvolutionBackwardDataWorkspaceSize)                       \
  X(cudnnConvolutionBackwardData)                                                                                      \
  X(cudnnGetConvolutionBackwardFilterAlgorithm_v7) X(cudnnGetConvolutionBackwardFilterWorkspaceSize)                   \
  X(cudnnConvolutionBackwardFilter)
// clang-format on

enum { ALGORITHMS = 8, PLANS = 1021 };

/* The others either add with atomics, or go through transforms (Fourier's, and Winograd's with large tiles) that lose
   digits and carry a NaN far from its windows. */
static const unsigned TRUSTED[TY_CONV_KERNELS] = {
    [TY_CONV_OUTPUT] = 1U << CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM |
                       1U << CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM | 1U << CUDNN_CONVOLUTION_FWD_ALGO_GEMM |
                       1U << CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD,
    [TY_CONV_INPUT] = 1U << CUDNN_CONVOLUTION_BWD_DATA_ALGO_1 | 1U << CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD,
    [TY_CONV_WEIGHT] = 1U << CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1,
};

typedef struct {
  int64_t kind, dtype;
  ty_conv_job sizes;
} problem;

/* The algorithms for a problem, the most promising first. */
typedef struct {
  problem problem;
  int count;
  int algorithms[ALGORITHMS];
  size_t workspaces[ALGORITHMS];
} plan;

typedef struct {
  FUNCTIONS(TY_POINTER)
  int major;
  cudnnHandle_t handle;
  /* These four are set again for each convolution. */
  cudnnTensorDescriptor_t input, output;
  cudnnFilterDescriptor_t weight;
  cudnnConvolutionDescriptor_t conv;
  plan plans[PLANS]; /* by a hash of the problem: a new one takes the place of an old one */
} cudnn;

#define CUDNN(self, name, ...) status_of(self, (self)->name(__VA_ARGS__), #name)

/* TY_EVALUE if cuDNN turns the problem down. The two versions number their results differently. */
static ty_status kind_of(const cudnn *self, int result) {
  enum { ALLOC_FAILED_8 = 2, BAD_PARAM_8 = 3, ARCH_MISMATCH_8 = 6, NOT_SUPPORTED_8 = 9 };
  enum { BAD_PARAM_9 = 2000, INTERNAL_ERROR_9 = 4000, DEVICE_ALLOCATION_FAILED_9 = 4004 };
  if (result == (self->major == 8 ? ALLOC_FAILED_8 : DEVICE_ALLOCATION_FAILED_9)) return TY_ENOMEM;
  bool refused = self->major == 8 ? result == BAD_PARAM_8 || result == ARCH_MISMATCH_8 || result == NOT_SUPPORTED_8
                                  : result >= BAD_PARAM_9 && result < INTERNAL_ERROR_9;
  return refused ? TY_EVALUE : TY_ESTATE;
}

static ty_status status_of(const cudnn *self, cudnnStatus_t result, const char *name) {
  if (result == CUDNN_STATUS_SUCCESS) return TY_OK;
  return ty_fail(kind_of(self, (int)result), "cuDNN's %s failed: %s", name, self->cudnnGetErrorString(result));
}

static ty_status open_library(cudnn *self) {
#define X(name) TY_SYMBOL(*self, name)
  const ty_symbol symbols[] = {FUNCTIONS(X)};
  self->major = 9;
  if (ty_cuda_open_library("libcudnn.so.9", symbols, TY_COUNT(symbols)) == TY_OK) return TY_OK;
  char reason[256];
  (void)snprintf(reason, sizeof reason, "%s", ty_last_error());
  self->major = 8;
  if (ty_cuda_open_library("libcudnn.so.8", symbols, TY_COUNT(symbols)) == TY_OK) return TY_OK;
  return ty_fail(TY_ESTATE, "a convolution on a GPU needs cuDNN 8 or 9: install it, or set CUDA_HOME; %s", reason);
}

/* cuDNN opens the cuBLASLt of its own CUDA by name, and ends the process if it finds none. */
static ty_status open_companion(const cudnn *self) {
  int major = (int)(self->cudnnGetCudartVersion() / 1000);
  char file[64];
  (void)snprintf(file, sizeof file, "libcublasLt.so.%d", major);
  if (ty_cuda_open_library(file, NULL, 0) == TY_OK) return TY_OK;
  return ty_fail(TY_ESTATE, "the cuDNN here is for CUDA %d, and needs its cuBLAS: install that, or set CUDA_HOME; %s",
                 major, ty_last_error());
}

static ty_status start(void *state) {
  cudnn *self = state;
  TY_TRY(open_library(self));
  TY_TRY(open_companion(self));
  cudnnHandle_t handle = NULL;
  TY_TRY(CUDNN(self, cudnnCreate, &handle));
  self->handle = handle;
  TY_TRY(CUDNN(self, cudnnSetStream, handle, ty_cuda_queue()->stream));
  TY_TRY(CUDNN(self, cudnnCreateTensorDescriptor, &self->input));
  TY_TRY(CUDNN(self, cudnnCreateTensorDescriptor, &self->output));
  TY_TRY(CUDNN(self, cudnnCreateFilterDescriptor, &self->weight));
  return CUDNN(self, cudnnCreateConvolutionDescriptor, &self->conv);
}

static void stop(void *state) {
  const cudnn *self = state;
  if (self->conv) (void)self->cudnnDestroyConvolutionDescriptor(self->conv);
  if (self->weight) (void)self->cudnnDestroyFilterDescriptor(self->weight);
  if (self->output) (void)self->cudnnDestroyTensorDescriptor(self->output);
  if (self->input) (void)self->cudnnDestroyTensorDescriptor(self->input);
  if (self->handle) (void)self->cudnnDestroy(self->handle);
}

static ty_status describe(const cudnn *self, const ty_conv *c) {
  static const cudnnDataType_t types[] = {[TY_FLOAT16] = CUDNN_DATA_HALF,
                                          [TY_BFLOAT16] = CUDNN_DATA_BFLOAT16,
                                          [TY_FLOAT32] = CUDNN_DATA_FLOAT,
                                          [TY_FLOAT64] = CUDNN_DATA_DOUBLE};
  cudnnDataType_t type = types[c->dtype];
  int batch = (int)c->batch, sources = (int)(c->groups * c->sources), filters = (int)(c->groups * c->filters);
  TY_TRY(CUDNN(self, cudnnSetTensor4dDescriptor, self->input, CUDNN_TENSOR_NCHW, type, batch, sources, (int)c->y.inputs,
               (int)c->x.inputs));
  TY_TRY(CUDNN(self, cudnnSetTensor4dDescriptor, self->output, CUDNN_TENSOR_NCHW, type, batch, filters,
               (int)c->y.outputs, (int)c->x.outputs));
  TY_TRY(CUDNN(self, cudnnSetFilter4dDescriptor, self->weight, type, CUDNN_TENSOR_NCHW, filters, (int)c->sources,
               (int)c->y.taps, (int)c->x.taps));
  TY_TRY(CUDNN(self, cudnnSetConvolution2dDescriptor, self->conv, (int)c->y.padding, (int)c->x.padding,
               (int)c->y.stride, (int)c->x.stride, (int)c->y.dilation, (int)c->x.dilation, CUDNN_CROSS_CORRELATION,
               types[ty_math_dtype(c->dtype)]));
  TY_TRY(CUDNN(self, cudnnSetConvolutionGroupCount, self->conv, (int)c->groups));
  /* By default, float32 would be rounded to TF32. */
  cudnnMathType_t wide_math = c->dtype == TY_FLOAT32 ? CUDNN_FMA_MATH : CUDNN_DEFAULT_MATH;
  return CUDNN(self, cudnnSetConvolutionMathType, self->conv,
               ty_dtype_size(c->dtype) == 2 ? CUDNN_TENSOR_OP_MATH : wide_math);
}

/* The heuristics may list an algorithm once for each kind of arithmetic. */
enum { RANKED = 2 * ALGORITHMS };

/* Lists the algorithms by cuDNN's heuristics, with -1 for one that does not apply. */
static ty_status rank(int out[RANKED], int *count, const cudnn *self, ty_conv_kind kind) {
#define RANK(type, function, first, second, third)                                                                     \
  type ranked[RANKED];                                                                                                 \
  TY_TRY(                                                                                                              \
      CUDNN(self, function, self->handle, self->first, self->second, self->conv, self->third, RANKED, count, ranked)); \
  for (int i = 0; i < *count; i++) out[i] = ranked[i].status == CUDNN_STATUS_SUCCESS ? (int)ranked[i].algo : -1
  if (kind == TY_CONV_OUTPUT) {
    RANK(cudnnConvolutionFwdAlgoPerf_t, cudnnGetConvolutionForwardAlgorithm_v7, input, weight, output);
  } else if (kind == TY_CONV_INPUT) {
    RANK(cudnnConvolutionBwdDataAlgoPerf_t, cudnnGetConvolutionBackwardDataAlgorithm_v7, weight, output, input);
  } else {
    RANK(cudnnConvolutionBwdFilterAlgoPerf_t, cudnnGetConvolutionBackwardFilterAlgorithm_v7, input, output, weight);
  }
  return TY_OK;
}

static ty_status measure(size_t *out, const cudnn *self, ty_conv_kind kind, int algorithm) {
  if (kind == TY_CONV_OUTPUT)
    return CUDNN(self, cudnnGetConvolutionForwardWorkspaceSize, self->handle, self->input, self->weight, self->conv,
                 self->output, algorithm, out);
  if (kind == TY_CONV_INPUT)
    return CUDNN(self, cudnnGetConvolutionBackwardDataWorkspaceSize, self->handle, self->weight, self->output,
                 self->conv, self->input, algorithm, out);
  return CUDNN(self, cudnnGetConvolutionBackwardFilterWorkspaceSize, self->handle, self->input, self->output,
               self->conv, self->weight, algorithm, out);
}

/* The workspaces are asked for apart, since the heuristics give those of another kind of arithmetic too. */
static ty_status make_plan(plan *out, const cudnn *self, ty_conv_kind kind) {
  int ranked[RANKED + ALGORITHMS], count = 0;
  TY_TRY(rank(ranked, &count, self, kind));
  for (int passed_over = 0; passed_over < ALGORITHMS; passed_over++) ranked[count++] = passed_over;
  unsigned left = TRUSTED[kind];
  for (int i = 0; i < count; i++) {
    if (ranked[i] < 0 || ranked[i] >= ALGORITHMS || !(left >> ranked[i] & 1)) continue;
    left &= ~(1U << ranked[i]);
    ty_status status = measure(&out->workspaces[out->count], self, kind, ranked[i]);
    if (status == TY_OK) out->algorithms[out->count++] = ranked[i];
    if (status != TY_EVALUE) TY_TRY(status);
  }
  return TY_OK;
}

static ty_status find_plan(const plan **out, cudnn *self, const ty_conv *c, ty_conv_kind kind) {
  plan wanted = {{kind, c->dtype, {c->batch, c->groups, c->sources, c->filters, c->y, c->x}}};
  uint64_t words[sizeof(problem) / sizeof(uint64_t)], hash = 0;
  memcpy(words, &wanted.problem, sizeof words);
  for (int i = 0; i < TY_COUNT(words); i++) hash = hash * 31 + words[i];
  plan *kept = &self->plans[hash % PLANS];
  *out = kept;
  if (!memcmp(&kept->problem, &wanted.problem, sizeof wanted.problem)) return TY_OK;
  TY_TRY(make_plan(&wanted, self, kind));
  *kept = wanted;
  return TY_OK;
}

static ty_status run(const cudnn *self, const ty_conv *c, ty_conv_kind kind, bool accumulate, int algorithm,
                     size_t bytes) {
  const ty_factor one = ty_factor_of(1, c->dtype), beta = ty_factor_of(accumulate, c->dtype);
  TY_SCRATCH(workspace);
  if (bytes) TY_TRY(ty_scratch_take(&workspace, 1, bytes));
  if (kind == TY_CONV_OUTPUT)
    return CUDNN(self, cudnnConvolutionForward, self->handle, &one, self->input, c->input, self->weight, c->weight,
                 self->conv, algorithm, workspace.data, bytes, &beta, self->output, c->output);
  if (kind == TY_CONV_INPUT)
    return CUDNN(self, cudnnConvolutionBackwardData, self->handle, &one, self->weight, c->weight, self->output,
                 c->output, self->conv, algorithm, workspace.data, bytes, &beta, self->input, c->input);
  return CUDNN(self, cudnnConvolutionBackwardFilter, self->handle, &one, self->input, c->input, self->output, c->output,
               self->conv, algorithm, workspace.data, bytes, &beta, self->weight, c->weight);
}

/* Takes the first algorithm that finds room for its workspace. */
static ty_status convolve(cudnn *self, const ty_conv *c, ty_conv_kind kind, bool accumulate) {
  const plan *found = NULL;
  TY_TRY(describe(self, c));
  TY_TRY(find_plan(&found, self, c, kind));
  ty_status status = TY_EVALUE;
  for (int i = 0; i < found->count && (status == TY_EVALUE || status == TY_ENOMEM); i++)
    status = run(self, c, kind, accumulate, found->algorithms[i], found->workspaces[i]);
  return status;
}

ty_status ty_cudnn_convolve(bool *done, const ty_conv *conv, ty_conv_kind kind, bool accumulate) {
  static const ty_service service = {sizeof(cudnn), start, stop};
  void *self = NULL;
  TY_TRY(ty_cuda_service(&self, &service));
  ty_status status = convolve(self, conv, kind, accumulate);
  *done = status != TY_EVALUE;
  return *done ? status : TY_OK;
}

#else

ty_status ty_cudnn_convolve(bool *done, const ty_conv *conv, ty_conv_kind kind, bool accumulate) {
  (void)conv, (void)kind, (void)accumulate;
  *done = false;
  return ty_fail(TY_ESTATE, "a convolution on a GPU needs cuDNN 8 or 9: install it with its headers, and build Tycho "
                            "again");
}

#endif
