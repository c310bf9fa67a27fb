/* Factorisations and solvers through cuSOLVER and cuBLAS. A batch of small matrices goes through the routines that take
   many at once, and any other goes one matrix at a time. */
#include "cuda/cusolver.h"
#include "cuda/stack.h"

#if TY_CUSOLVER_HEADERS

#define TYPED_CUBLAS(blas, dtype, name, ...)                                                                           \
  ((dtype) == TY_FLOAT32 ? TY_CUBLAS(blas, cublasS##name, __VA_ARGS__) : TY_CUBLAS(blas, cublasD##name, __VA_ARGS__))
#define EACH_PORTION(first, count) for (int64_t first = 0; first < (count); first += TY_MOST_PER_CALL)

enum { MOST_BATCHED = 256, ROWS_PER_MATRIX = 32, MOST_REFLECTED = 64 };

/* The batched routines give a matrix only a small part of the GPU, so larger ones need more company. */
static bool is_batched(const ty_stack *a) {
  int size = TY_MAX(a->rows, a->columns);
  return a->count > 1 && size <= MOST_BATCHED && ty_ceil_div(size, ROWS_PER_MATRIX) <= a->count;
}

static bool are_batched(const ty_stack *a, const ty_stack *b) {
  return is_batched(a) && b->columns <= TY_MOST_PER_CALL;
}

static void *addresses_from(const ty_scratch *addresses, int64_t first) { return (void **)addresses->data + first; }

static void *columns_from(const ty_stack *b, int64_t index, int64_t first) {
  return (char *)ty_matrix_at(b, index) + first * b->rows * ty_dtype_size(b->dtype);
}

static ty_status check_diagonal(const ty_stack *a, int32_t *info, bool positive) {
  return ty_stack_launch("check_diagonal", a->count * a->rows, a, &info, &positive);
}

static ty_status getrf_batched(const ty_stack *a, int32_t *pivots, int32_t *info) {
  const ty_cublas *blas = NULL;
  int n = a->rows;
  TY_SCRATCH(matrices);
  TY_TRY(ty_cuda_cublas(&blas));
  TY_TRY(ty_stack_addresses(&matrices, a));
  EACH_PORTION(first, a->count) {
    TY_TRY(TYPED_CUBLAS(blas, a->dtype, getrfBatched, n, addresses_from(&matrices, first), n, pivots + first * n,
                        info + first, ty_portion(a->count, first)));
  }
  return TY_OK;
}

static ty_status getrf_each(const ty_stack *a, int32_t *pivots, int32_t *info) {
  const ty_cusolver *solver = NULL;
  int n = a->rows, size = 0;
  TY_SCRATCH(work);
  TY_TRY(ty_cuda_cusolver(&solver));
  TY_TRY(TY_CUSOLVER(solver, a->dtype, getrf_bufferSize, n, n, a->data, n, &size));
  TY_TRY(ty_cusolver_work(&work, size, a->dtype));
  for (int64_t i = 0; i < a->count; i++)
    TY_TRY(TY_CUSOLVER(solver, a->dtype, getrf, n, n, ty_matrix_at(a, i), n, work.data, pivots + i * n, info + i));
  return TY_OK;
}

/* cuSOLVER can lose a NaN and give finite factors, so it never sees one. Neither library says which of several zero
   pivots it reports. */
static ty_status getrf(const ty_stack *a, int32_t *pivots, int32_t *info) {
  TY_SCRATCH(peaks);
  TY_TRY(ty_stack_peaks(&peaks, a, false));
  TY_TRY(ty_stack_map("replace_nan", a, &peaks.data, &(bool){false}));
  TY_TRY(is_batched(a) ? getrf_batched(a, pivots, info) : getrf_each(a, pivots, info));
  TY_TRY(ty_stack_map("replace_nan", a, &peaks.data, &(bool){true}));
  TY_TRY(ty_cuda_clear(info, a->count * sizeof *info));
  return check_diagonal(a, info, false);
}

/* In the routines that cannot fail for a matrix, `info` only repeats the status. cuBLAS wants it on the host, and
   cuSOLVER on the GPU. */

static ty_status getrs_batched(const ty_stack *lu, const int32_t *pivots, cublasOperation_t form, const ty_stack *b) {
  const ty_cublas *blas = NULL;
  int n = lu->rows, info = 0;
  TY_SCRATCH(factors);
  TY_SCRATCH(sides);
  TY_TRY(ty_cuda_cublas(&blas));
  TY_TRY(ty_stack_addresses(&factors, lu));
  TY_TRY(ty_stack_addresses(&sides, b));
  EACH_PORTION(first, lu->count) {
    TY_TRY(TYPED_CUBLAS(blas, lu->dtype, getrsBatched, form, n, b->columns, addresses_from(&factors, first), n,
                        pivots + first * n, addresses_from(&sides, first), n, &info, ty_portion(lu->count, first)));
  }
  return TY_OK;
}

static ty_status getrs(const ty_stack *lu, const int32_t *pivots, bool transposed, const ty_stack *b) {
  cublasOperation_t form = transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  if (are_batched(lu, b)) return getrs_batched(lu, pivots, form, b);
  const ty_cusolver *solver = NULL;
  int n = lu->rows;
  TY_SCRATCH(info);
  TY_TRY(ty_cuda_cusolver(&solver));
  TY_TRY(ty_scratch_take(&info, 1, sizeof(int)));
  for (int64_t i = 0; i < lu->count; i++) {
    EACH_PORTION(first, b->columns) {
      TY_TRY(TY_CUSOLVER(solver, lu->dtype, getrs, form, n, ty_portion(b->columns, first), ty_matrix_at(lu, i), n,
                         pivots + i * n, columns_from(b, i, first), n, info.data));
    }
  }
  return TY_OK;
}

static ty_status potrf_batched(const ty_cusolver *solver, const ty_stack *a, int32_t *info) {
  TY_SCRATCH(matrices);
  TY_TRY(ty_stack_addresses(&matrices, a));
  EACH_PORTION(first, a->count) {
    TY_TRY(TY_CUSOLVER(solver, a->dtype, potrfBatched, CUBLAS_FILL_MODE_LOWER, a->rows,
                       addresses_from(&matrices, first), a->rows, info + first, ty_portion(a->count, first)));
  }
  return TY_OK;
}

static ty_status potrf_each(const ty_cusolver *solver, const ty_stack *a, int32_t *info) {
  int n = a->rows, size = 0;
  TY_SCRATCH(work);
  TY_TRY(TY_CUSOLVER(solver, a->dtype, potrf_bufferSize, CUBLAS_FILL_MODE_LOWER, n, a->data, n, &size));
  TY_TRY(ty_cusolver_work(&work, size, a->dtype));
  for (int64_t i = 0; i < a->count; i++)
    TY_TRY(TY_CUSOLVER(solver, a->dtype, potrf, CUBLAS_FILL_MODE_LOWER, n, ty_matrix_at(a, i), n, work.data, size,
                       info + i));
  return TY_OK;
}

/* cuSOLVER takes a NaN for a positive number. */
static ty_status potrf(const ty_stack *a, int32_t *info) {
  const ty_cusolver *solver = NULL;
  TY_TRY(ty_cuda_cusolver(&solver));
  TY_TRY(ty_cuda_clear(info, a->count * sizeof *info));
  TY_TRY(is_batched(a) ? potrf_batched(solver, a, info) : potrf_each(solver, a, info));
  return check_diagonal(a, info, true);
}

static ty_status trsm(const ty_stack *a, bool upper, bool unit, const ty_stack *b) {
  static const float narrow_one = 1;
  static const double wide_one = 1;
  const void *one = a->dtype == TY_FLOAT32 ? (const void *)&narrow_one : &wide_one;
  cublasFillMode_t triangle = upper ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER;
  cublasDiagType_t diagonal = unit ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT;
  const ty_cublas *blas = NULL;
  int n = a->rows;
  TY_TRY(ty_cuda_cublas(&blas));
  if (!are_batched(a, b)) {
    for (int64_t i = 0; i < a->count; i++) {
      EACH_PORTION(first, b->columns) {
        TY_TRY(TYPED_CUBLAS(blas, a->dtype, trsm, CUBLAS_SIDE_LEFT, triangle, CUBLAS_OP_N, diagonal, n,
                            ty_portion(b->columns, first), one, ty_matrix_at(a, i), n, columns_from(b, i, first), n));
      }
    }
    return TY_OK;
  }
  TY_SCRATCH(triangles);
  TY_SCRATCH(sides);
  TY_TRY(ty_stack_addresses(&triangles, a));
  TY_TRY(ty_stack_addresses(&sides, b));
  EACH_PORTION(first, a->count) {
    TY_TRY(TYPED_CUBLAS(blas, a->dtype, trsmBatched, CUBLAS_SIDE_LEFT, triangle, CUBLAS_OP_N, diagonal, n, b->columns,
                        one, addresses_from(&triangles, first), n, addresses_from(&sides, first), n,
                        ty_portion(a->count, first)));
  }
  return TY_OK;
}

static ty_status geqrf_batched(const ty_stack *a, const ty_stack *tau) {
  const ty_cublas *blas = NULL;
  int info = 0;
  TY_SCRATCH(matrices);
  TY_SCRATCH(scales);
  TY_TRY(ty_cuda_cublas(&blas));
  TY_TRY(ty_stack_addresses(&matrices, a));
  TY_TRY(ty_stack_addresses(&scales, tau));
  EACH_PORTION(first, a->count) {
    TY_TRY(TYPED_CUBLAS(blas, a->dtype, geqrfBatched, a->rows, a->columns, addresses_from(&matrices, first), a->rows,
                        addresses_from(&scales, first), &info, ty_portion(a->count, first)));
  }
  return TY_OK;
}

static ty_status geqrf(const ty_stack *a, void *tau) {
  int m = a->rows, n = a->columns, size = 0;
  ty_stack scales = ty_vectors_of(a, tau, TY_MIN(m, n));
  /* A scale that is not written is that of no reflection. */
  TY_TRY(ty_cuda_clear(tau, a->count * ty_matrix_bytes(&scales)));
  if (is_batched(a)) return geqrf_batched(a, &scales);
  const ty_cusolver *solver = NULL;
  TY_SCRATCH(work);
  TY_SCRATCH(info);
  TY_TRY(ty_cuda_cusolver(&solver));
  TY_TRY(TY_CUSOLVER(solver, a->dtype, geqrf_bufferSize, m, n, a->data, m, &size));
  TY_TRY(ty_cusolver_work(&work, size, a->dtype));
  TY_TRY(ty_scratch_take(&info, 1, sizeof(int)));
  for (int64_t i = 0; i < a->count; i++)
    TY_TRY(TY_CUSOLVER(solver, a->dtype, geqrf, m, n, ty_matrix_at(a, i), m, ty_matrix_at(&scales, i), work.data, size,
                       info.data));
  return TY_OK;
}

/* Neither library has this one. */
static ty_status orgqr_batched(const ty_stack *q, int reflectors, const void *tau) {
  ty_stack copy = {NULL, q->dtype, q->count, q->rows, reflectors};
  TY_SCRATCH(memory);
  TY_TRY(ty_stack_take(&copy, &memory));
  TY_TRY(ty_stack_copy(&copy, q, false));
  ty_sheaf source = ty_sheaf_of(&copy);
  return ty_stack_launch("reflect", q->count * q->columns, q, &source, &tau);
}

static ty_status orgqr(const ty_stack *q, int reflectors, const void *tau) {
  if (is_batched(q) && q->rows <= MOST_REFLECTED) return orgqr_batched(q, reflectors, tau);
  const ty_cusolver *solver = NULL;
  int m = q->rows, n = q->columns, size = 0;
  ty_stack scales = ty_vectors_of(q, (void *)tau, reflectors);
  TY_SCRATCH(work);
  TY_SCRATCH(info);
  TY_TRY(ty_cuda_cusolver(&solver));
  TY_TRY(TY_CUSOLVER(solver, q->dtype, orgqr_bufferSize, m, n, reflectors, q->data, m, tau, &size));
  TY_TRY(ty_cusolver_work(&work, size, q->dtype));
  TY_TRY(ty_scratch_take(&info, 1, sizeof(int)));
  for (int64_t i = 0; i < q->count; i++)
    TY_TRY(TY_CUSOLVER(solver, q->dtype, orgqr, m, n, reflectors, ty_matrix_at(q, i), m, ty_matrix_at(&scales, i),
                       work.data, size, info.data));
  return TY_OK;
}

const ty_linalg_kernels ty_cuda_linalg = {getrf, getrs, potrf, trsm, geqrf, orgqr, ty_cuda_syevd, ty_cuda_gesvd};

#else

const ty_linalg_kernels ty_cuda_linalg = {
    .missing = "Tycho was built without the headers of cuBLAS and cuSOLVER: install them, and build it again"};

#endif
