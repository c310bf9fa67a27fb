// One product of two matrices, with or without a bias. Its algorithm relies on all the alignment that it was promised.
#include "cublas/gemm.hpp"

#pragma GCC visibility push(default)
#include <cublasLt.h>
#pragma GCC visibility pop

struct cublasLtContext {
  int device;
};

namespace {

constexpr size_t WORKSPACE = 1024;

struct product {
  cublasComputeType_t math;
  cudaDataType factors;
  int32_t ops[2] = {CUBLAS_OP_N, CUBLAS_OP_N};
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void *bias = nullptr;
};

struct layout {
  cudaDataType type;
  int64_t rows, columns, leading;

  matrices of(const void *data, int32_t op) const {
    bool plain = op == CUBLAS_OP_N;
    return {data, type, static_cast<cublasOperation_t>(op), plain ? rows : columns, plain ? columns : rows, leading, 0};
  }
};

// It also serves as the algorithm.
struct preference {
  uint64_t workspace = 0;
  uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_MASK;
  uint32_t alignments[4] = {256, 256, 256, 256};
};

template <class T, class Handle> T &as(Handle handle) { return *reinterpret_cast<T *>(handle); }

template <class T, class Handle> cublasStatus_t create(Handle *out, T value) {
  *out = reinterpret_cast<Handle>(new T(value));
  return CUBLAS_STATUS_SUCCESS;
}

template <class T> cublasStatus_t destroy(T &object) {
  delete &object;
  return CUBLAS_STATUS_SUCCESS;
}

template <class T> cublasStatus_t set(T &field, const void *value, size_t bytes) {
  if (bytes != sizeof field) sim::reject("cuBLASLt", "an attribute of the wrong size");
  std::memcpy(&field, value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

} // namespace

cublasStatus_t cublasLtCreate(cublasLtHandle_t *out) { return create(out, cublasLtContext{sim::current_device()}); }
cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) { return destroy(*handle); }
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t self) { return destroy(as<product>(self)); }
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t self) { return destroy(as<layout>(self)); }
cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *out) { return create(out, preference{}); }
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t self) {
  return destroy(as<preference>(self));
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *out, cublasComputeType_t math, cudaDataType factors) {
  return create(out, product{math, factors});
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *out, cudaDataType type, uint64_t rows,
                                          uint64_t columns, int64_t leading) {
  return create(out, layout{type, static_cast<int64_t>(rows), static_cast<int64_t>(columns), leading});
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle, cublasLtMatmulDescAttributes_t key,
                                              const void *value, size_t bytes) {
  product &self = as<product>(handle);
  if (key == CUBLASLT_MATMUL_DESC_TRANSA) return set(self.ops[0], value, bytes);
  if (key == CUBLASLT_MATMUL_DESC_TRANSB) return set(self.ops[1], value, bytes);
  if (key == CUBLASLT_MATMUL_DESC_EPILOGUE) return set(self.epilogue, value, bytes);
  if (key == CUBLASLT_MATMUL_DESC_BIAS_POINTER) return set(self.bias, value, bytes);
  sim::reject("cuBLASLt", "an unknown attribute of a product");
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t handle,
                                                    cublasLtMatmulPreferenceAttributes_t key, const void *value,
                                                    size_t bytes) {
  preference &self = as<preference>(handle);
  if (key == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) return set(self.workspace, value, bytes);
  if (key == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK) return set(self.reductions, value, bytes);
  if (key < CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES || key > CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES)
    sim::reject("cuBLASLt", "an unknown preference");
  return set(self.alignments[key - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES], value, bytes);
}

// It finds nothing for a result that is aligned to less than 4 bytes, so that callers meet that case.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatmulPreference_t limits, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[], int *found) {
  if (wanted < 1) return CUBLAS_STATUS_INVALID_VALUE;
  preference chosen = as<preference>(limits);
  chosen.workspace = std::min<uint64_t>(chosen.workspace, WORKSPACE);
  *found = chosen.alignments[3] >= 4;
  results[0] = {{}, chosen.workspace, CUBLAS_STATUS_SUCCESS};
  std::memcpy(&results[0].algo, &chosen, sizeof chosen);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t description, const void *alpha,
                              const void *a, cublasLtMatrixLayout_t a_layout, const void *b,
                              cublasLtMatrixLayout_t b_layout, const void *beta, const void *c,
                              cublasLtMatrixLayout_t c_layout, void *d, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t *algorithm, void *workspace, size_t bytes,
                              cudaStream_t stream) {
  const product &p = as<product>(description);
  const preference &chosen = as<const preference>(algorithm);
  const gemm work{as<layout>(a_layout).of(a, p.ops[0]),
                  as<layout>(b_layout).of(b, p.ops[1]),
                  as<layout>(d_layout).of(d, CUBLAS_OP_N),
                  1,
                  sim::load_factor(alpha, p.factors),
                  sim::load_factor(beta, p.factors),
                  p.epilogue == CUBLASLT_EPILOGUE_BIAS ? p.bias : nullptr};
  if (c != d || c_layout != d_layout || work.check(p.math) || work.a.rows != work.c.rows ||
      work.a.columns != work.b.rows || work.b.columns != work.c.columns ||
      p.factors != (work.c.type == CUDA_R_64F ? CUDA_R_64F : CUDA_R_32F))
    sim::reject("cuBLASLt", "matrices that do not fit together");
  const matrices *all[] = {&work.a, &work.b, &work.c, &work.c};
  for (int i = 0; i < 4; i++)
    if ((reinterpret_cast<uintptr_t>(all[i]->data) | all[i]->leading * sim::size_of(work.c.type)) %
        chosen.alignments[i])
      sim::reject("cuBLASLt", "a matrix that is less aligned than was promised");
  if (bytes < chosen.workspace || reinterpret_cast<uintptr_t>(workspace) % 256 ||
      !sim::is_device_memory(workspace, bytes))
    sim::reject("cuBLASLt", "a bad workspace");
  if (handle->device != sim::current_device() || !stream) sim::reject("cuBLASLt", "the wrong device or stream");
  return sim::enqueue(stream, work) ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS;
}
