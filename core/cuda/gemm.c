/* cuBLAS counts down columns, so it sees each of our matrices transposed, and is asked for out' = b' a'. */
#include "cuda/gemm.h"

#include "cuda/gemm_bias.h"
#include "cuda/kernels.h"

#if TY_CUBLAS_HEADERS

/* The stride between each matrix and the next, or -1 if there is no one such stride. */
static int64_t batch_step(const ty_matrices *given, const ty_shape *batch) {
  int64_t step = 0, inner = 1;
  for (int axis = batch->ndim - 1; axis >= 0; inner *= batch->size[axis--]) {
    if (batch->size[axis] == 1) continue;
    if (inner == 1) step = given->batch[axis];
    if (given->batch[axis] % inner != 0 || given->batch[axis] / inner != step) return -1;
  }
  return step;
}

/* The leading dimension of `lines` that lie `across` apart, or 0 unless each is contiguous and clear of the next. */
static int64_t leading_of(int64_t lines, int64_t across, int64_t length, int64_t along) {
  if (length > 1 && along != 1) return 0;
  if (lines == 1) return length;
  return across >= length ? across : 0;
}

/* Copies `batch` matrices of `given` to contiguous ones. */
static ty_status pack(void *to, const ty_matrices *given, ty_dtype dtype, ty_shape batch, int64_t rows,
                      int64_t columns) {
  int64_t *shape = batch.size, from[TY_MAX_DIMS], packed[TY_MAX_DIMS], numel = 1;
  int ndim = batch.ndim + 2;
  for (int axis = 0; axis < batch.ndim; axis++) from[axis] = given->batch[axis];
  shape[ndim - 2] = rows;
  shape[ndim - 1] = columns;
  from[ndim - 2] = given->row;
  from[ndim - 1] = given->column;
  for (int axis = ndim - 1; axis >= 0; numel *= shape[axis--]) packed[axis] = numel;
  return ty_cuda_elementwise.copy(
      (ty_array[]){{to, dtype, ndim, numel, shape, packed}, {(void *)given->data, dtype, ndim, numel, shape, from}});
}

static int64_t count_of(const ty_shape *batch) {
  int64_t count = 1;
  for (int axis = 0; axis < batch->ndim; axis++) count *= batch->size[axis];
  return count;
}

/* Describes the matrices as they lie, or else a copy of them. */
static ty_status describe(ty_gemm_operand *out, ty_scratch *copy, const ty_product *p, const ty_matrices *given,
                          int64_t rows, int64_t columns) {
  int64_t step = batch_step(given, &p->batch), by_rows = leading_of(rows, given->row, columns, given->column),
          by_columns = leading_of(columns, given->column, rows, given->row);
  *out = (ty_gemm_operand){given->data, by_rows ? CUBLAS_OP_N : CUBLAS_OP_T, by_rows ? by_rows : by_columns, step};
  if (out->leading > 0 && step >= 0) return TY_OK;
  ty_shape batch = step == 0 ? (ty_shape){0} : p->batch;
  size_t row_bytes = TY_MIN(columns, INT64_MAX / 8) * ty_dtype_size(p->dtype); /* a broadcast one has any length */
  TY_TRY(ty_scratch_take(copy, count_of(&batch) * rows, row_bytes));
  *out = (ty_gemm_operand){copy->data, CUBLAS_OP_N, columns, step == 0 ? 0 : rows * columns};
  return pack(copy->data, given, p->dtype, batch, rows, columns);
}

/* Multiplies `count` matrices, from the one numbered `first`. The output holds the addend, if there is one. */
static cublasStatus_t run(const ty_cublas *blas, const ty_product *p, ty_gemm_operand a, ty_gemm_operand b,
                          int64_t first, int count) {
  const ty_factor alpha = ty_factor_of(ty_real(p->alpha), p->dtype),
                  beta = ty_factor_of(p->addend.data ? ty_real(p->beta) : 0, p->dtype);
  cudaDataType type = ty_cuda_data_type(p->dtype);
  cublasComputeType_t math = ty_cuda_compute_type(p->dtype);
  int64_t skip = first * ty_dtype_size(p->dtype), step = p->m * p->n;
  char *out = (char *)p->out + skip * step;
  a.data += skip * a.step;
  b.data += skip * b.step;
  if ((p->m | p->n | p->k | a.leading | b.leading) > INT32_MAX)
    return blas->cublasGemmStridedBatchedEx_64(blas->handle, b.op, a.op, p->n, p->m, p->k, &alpha, b.data, type,
                                               b.leading, b.step, a.data, type, a.leading, a.step, &beta, out, type,
                                               p->n, step, count, math, CUBLAS_GEMM_DEFAULT);
  int m = (int)p->m, n = (int)p->n, k = (int)p->k;
  if (count == 1)
    return blas->cublasGemmEx(blas->handle, b.op, a.op, n, m, k, &alpha, b.data, type, (int)b.leading, a.data, type,
                              (int)a.leading, &beta, out, type, n, math, CUBLAS_GEMM_DEFAULT);
  return blas->cublasGemmStridedBatchedEx(blas->handle, b.op, a.op, n, m, k, &alpha, b.data, type, (int)b.leading,
                                          b.step, a.data, type, (int)a.leading, a.step, &beta, out, type, n, step,
                                          count, math, CUBLAS_GEMM_DEFAULT);
}

ty_status ty_cuda_gemm(bool *done, const ty_product *p) {
  enum { MOST_MATRICES = 63 * 1024 }; /* they fit the z of a grid, and the next ones start as well aligned */
  TY_SCRATCH(a_copy);
  TY_SCRATCH(b_copy);
  ty_gemm_operand a, b;
  TY_TRY(describe(&a, &a_copy, p, &p->a, p->m, p->k));
  TY_TRY(describe(&b, &b_copy, p, &p->b, p->k, p->n));
  *done = count_of(&p->batch) == 1 && ty_cuda_gemm_with_bias(p, a, b);
  if (*done) return TY_OK;
  if (p->addend.data) TY_TRY(pack(p->out, &p->addend, p->dtype, p->batch, p->m, p->n));
  const ty_cublas *blas = NULL;
  TY_TRY(ty_cuda_cublas(&blas));
  cublasStatus_t result = CUBLAS_STATUS_SUCCESS;
  for (int64_t first = 0, count = count_of(&p->batch); first < count && !result; first += MOST_MATRICES)
    result = run(blas, p, a, b, first, (int)TY_MIN(count - first, MOST_MATRICES));
  *done = result != CUBLAS_STATUS_NOT_SUPPORTED && result != CUBLAS_STATUS_ARCH_MISMATCH;
  return *done ? ty_cublas_status(blas, result, "matrix product") : TY_OK;
}

#else

ty_status ty_cuda_gemm(bool *done, const ty_product *product) {
  (void)product;
  *done = false;
  return ty_fail(TY_ESTATE, "Tycho was built without cuBLAS's headers: install them, and build it again");
}

#endif
