#include "gemm.hpp"

cublasStatus_t cublasGemmStridedBatchedEx_64(cublasHandle_t handle, cublasOperation_t a_op, cublasOperation_t b_op,
                                             int64_t m, int64_t n, int64_t k, const void *alpha, const void *a,
                                             cudaDataType a_type, int64_t lda, long long a_step, const void *b,
                                             cudaDataType b_type, int64_t ldb, long long b_step, const void *beta,
                                             void *c, cudaDataType c_type, int64_t ldc, long long c_step, int64_t count,
                                             cublasComputeType_t math, cublasGemmAlgo_t algorithm) {
  if (!alpha || !beta || algorithm != CUBLAS_GEMM_DEFAULT) return CUBLAS_STATUS_INVALID_VALUE;
  const gemm work{{a, a_type, a_op, m, k, lda, a_step},
                  {b, b_type, b_op, k, n, ldb, b_step},
                  {c, c_type, CUBLAS_OP_N, m, n, ldc, c_step},
                  count,
                  sim::load_factor(alpha, c_type),
                  sim::load_factor(beta, c_type)};
  cublasStatus_t status = work.check(math);
  return status ? status : submit(handle, work);
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t a_op, cublasOperation_t b_op, int m,
                                          int n, int k, const void *alpha, const void *a, cudaDataType a_type, int lda,
                                          long long a_step, const void *b, cudaDataType b_type, int ldb,
                                          long long b_step, const void *beta, void *c, cudaDataType c_type, int ldc,
                                          long long c_step, int count, cublasComputeType_t math,
                                          cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx_64(handle, a_op, b_op, m, n, k, alpha, a, a_type, lda, a_step, b, b_type, ldb,
                                       b_step, beta, c, c_type, ldc, c_step, count, math, algorithm);
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t a_op, cublasOperation_t b_op, int m, int n, int k,
                            const void *alpha, const void *a, cudaDataType a_type, int lda, const void *b,
                            cudaDataType b_type, int ldb, const void *beta, void *c, cudaDataType c_type, int ldc,
                            cublasComputeType_t math, cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx_64(handle, a_op, b_op, m, n, k, alpha, a, a_type, lda, 0, b, b_type, ldb, 0, beta,
                                       c, c_type, ldc, 0, 1, math, algorithm);
}
