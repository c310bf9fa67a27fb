/* Eigenvalues and singular values through cuSOLVER, which promises nothing for a matrix that is not finite or whose
   squares are out of range, and so is never given one. */
#include "cuda/cusolver.h"
#include "cuda/stack.h"

#if TY_CUSOLVER_HEADERS

enum {
  MOST_FOR_JACOBI = 32,   /* rows: the limit of gesvdjBatched, and where syevjBatched stops being fast */
  MOST_ITERATED = 1 << 28 /* elements: the work space, several times that, is counted in an int */
};

typedef struct {
  const ty_stack *a, *u, *vt;
  ty_stack values;
  int32_t *info;
  cusolverEigMode_t mode;
  const ty_cusolver *solver;
} job;

static ty_status syevd_one(const job *self, int64_t i) {
  const ty_stack *a = self->a;
  int n = a->rows, size = 0;
  void *matrix = ty_matrix_at(a, i), *values = ty_matrix_at(&self->values, i);
  TY_SCRATCH(work);
  TY_TRY(TY_CUSOLVER(self->solver, a->dtype, syevd_bufferSize, self->mode, CUBLAS_FILL_MODE_LOWER, n, matrix, n, values,
                     &size));
  TY_TRY(ty_cusolver_work(&work, size, a->dtype));
  return TY_CUSOLVER(self->solver, a->dtype, syevd, self->mode, CUBLAS_FILL_MODE_LOWER, n, matrix, n, values, work.data,
                     size, self->info + i);
}

static ty_status syevj_portion(const job *self, int64_t first) {
  const ty_stack *a = self->a;
  int n = a->rows, count = ty_portion(a->count, first), size = 0;
  void *matrices = ty_matrix_at(a, first), *values = ty_matrix_at(&self->values, first);
  TY_SCRATCH(work);
  TY_TRY(TY_CUSOLVER(self->solver, a->dtype, syevjBatched_bufferSize, self->mode, CUBLAS_FILL_MODE_LOWER, n, matrices,
                     n, values, &size, self->solver->syevj, count));
  TY_TRY(ty_cusolver_work(&work, size, a->dtype));
  return TY_CUSOLVER(self->solver, a->dtype, syevjBatched, self->mode, CUBLAS_FILL_MODE_LOWER, n, matrices, n, values,
                     work.data, size, self->info + first, self->solver->syevj, count);
}

static ty_status gesvd_one(const job *self, int64_t i) {
  const ty_stack *a = self->a, *u = self->u;
  int m = a->rows, n = a->columns, size = 0;
  signed char form = (signed char)(!u ? 'N' : u->columns > n ? 'A' : 'S');
  TY_SCRATCH(work);
  TY_TRY(TY_CUSOLVER(self->solver, a->dtype, gesvd_bufferSize, m, n, &size));
  TY_TRY(ty_cusolver_work(&work, size, a->dtype));
  void *left = u ? ty_matrix_at(u, i) : NULL, *right = u ? ty_matrix_at(self->vt, i) : NULL;
  return TY_CUSOLVER(self->solver, a->dtype, gesvd, form, form, m, n, ty_matrix_at(a, i), m,
                     ty_matrix_at(&self->values, i), left, m, right, n, work.data, size, NULL, self->info + i);
}

/* The routine gives all of U, and V untransposed. It needs room for them even when they are not wanted. */
static ty_status gesvdj_portion(const job *self, int64_t first) {
  const ty_stack *a = self->a;
  int m = a->rows, n = a->columns, count = ty_portion(a->count, first), size = 0;
  void *matrices = ty_matrix_at(a, first), *values = ty_matrix_at(&self->values, first);
  ty_stack u = {NULL, a->dtype, count, m, m}, v = {NULL, a->dtype, count, n, n};
  TY_SCRATCH(left);
  TY_SCRATCH(right);
  TY_SCRATCH(work);
  TY_TRY(ty_stack_take(&u, &left));
  TY_TRY(ty_stack_take(&v, &right));
  TY_TRY(TY_CUSOLVER(self->solver, a->dtype, gesvdjBatched_bufferSize, self->mode, m, n, matrices, m, values, u.data, m,
                     v.data, n, &size, self->solver->gesvdj, count));
  TY_TRY(ty_cusolver_work(&work, size, a->dtype));
  TY_TRY(TY_CUSOLVER(self->solver, a->dtype, gesvdjBatched, self->mode, m, n, matrices, m, values, u.data, m, v.data, n,
                     work.data, size, self->info + first, self->solver->gesvdj, count));
  if (!self->u) return TY_OK;
  TY_TRY(ty_stack_copy(&(ty_stack){ty_matrix_at(self->u, first), a->dtype, count, m, self->u->columns}, &u, false));
  return ty_stack_copy(&(ty_stack){ty_matrix_at(self->vt, first), a->dtype, count, n, n}, &v, true);
}

/* Does one matrix, or the portion that starts with it. */
typedef ty_status routine(const job *self, int64_t index);

/* Jacobi's method can fail to converge for an ill-conditioned matrix, which then goes through the other routine. */
static ty_status iterate_together(const job *self, routine *one, routine *portion) {
  const ty_stack *a = self->a;
  ty_stack spare = *a;
  TY_SCRATCH(memory);
  TY_TRY(ty_stack_take(&spare, &memory));
  TY_TRY(ty_stack_copy(&spare, a, false));
  for (int64_t first = 0; first < a->count; first += TY_MOST_PER_CALL) TY_TRY(portion(self, first));
  int32_t failed[2048];
  for (int64_t i = 0; i < a->count; i++) {
    int64_t place = i % TY_COUNT(failed);
    if (place == 0)
      TY_TRY(ty_cuda_download(failed, self->info + i, TY_MIN(a->count - i, TY_COUNT(failed)) * sizeof *failed));
    if (!failed[place]) continue;
    TY_TRY(TY_DRIVER(cuMemcpyDtoDAsync, ty_device_pointer(ty_matrix_at(a, i)),
                     ty_device_pointer(ty_matrix_at(&spare, i)), ty_matrix_bytes(a), ty_cuda_queue()->stream));
    TY_TRY(one(self, i));
  }
  return TY_OK;
}

static ty_status iterate(job *self, bool lower, routine *one, routine *portion) {
  const ty_stack *a = self->a;
  if ((int64_t)a->rows * a->columns > MOST_ITERATED)
    return ty_fail(TY_ESHAPE, "expected matrices of at most %d elements, got %d by %d", MOST_ITERATED, a->rows,
                   a->columns);
  TY_SCRATCH(peaks);
  TY_TRY(ty_cuda_cusolver(&self->solver));
  TY_TRY(ty_stack_peaks(&peaks, a, lower));
  TY_TRY(ty_stack_map("normalise", a, &peaks.data, &lower));
  TY_TRY(ty_cuda_clear(self->info, a->count * sizeof *self->info));
  if (a->count > 1 && a->rows <= MOST_FOR_JACOBI)
    TY_TRY(iterate_together(self, one, portion));
  else
    for (int64_t i = 0; i < a->count; i++) TY_TRY(one(self, i));
  return ty_stack_map("restore_values", &self->values, &peaks.data, &self->info);
}

static cusolverEigMode_t mode_of(bool vectors) {
  return vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
}

ty_status ty_cuda_syevd(const ty_stack *a, bool vectors, void *values, int32_t *info) {
  job self = {a, NULL, NULL, ty_vectors_of(a, values, a->columns), info, mode_of(vectors)};
  return iterate(&self, true, syevd_one, syevj_portion);
}

ty_status ty_cuda_gesvd(const ty_stack *a, void *values, const ty_stack *u, const ty_stack *vt, int32_t *info) {
  job self = {a, u, vt, ty_vectors_of(a, values, a->columns), info, mode_of(u != NULL)};
  return iterate(&self, false, gesvd_one, gesvdj_portion);
}

#endif
