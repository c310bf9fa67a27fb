/* Factorisations and solvers through LAPACK. The pool shares a batch, or the right-hand sides of one system. */
#include "ops/linalg.h"

#include "base/blocks.h"
#include "base/pool.h"
#include "cpu/cross.h"
#include "cpu/lapack.h"
#include "cpu/small_linalg.h"
#include "cpu/triangle.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
  GRAIN = 1 << 16,  /* multiplications that are worth a thread */
  CALL_COST = 256,  /* what one call costs, in those */
  ALIGNMENT = 64,   /* of each thread's work space */
  FEW_COLUMNS = 3,  /* that are sooner solved one by one, with no packed copy of a triangle */
  LARGE_ORDER = 64, /* from this order */
};

typedef struct {
  void *reals;
  int *integers;
  int real_count, integer_count; /* -1 to ask for them: the first element of each then gets the answer */
} workspace;

typedef struct job job;
typedef void routine(const job *self, int64_t index, const workspace *work);

struct job {
  routine *run; /* does one matrix */
  const ty_stack *a, *b, *c;
  void *vectors; /* `length` elements for each matrix */
  int length;
  int32_t *pivots, *info;
  const char *flags; /* the letters that choose what the routine does */
  bool needs_work;   /* whether the routine is asked for the next three */
  int real_count, integer_count;
  size_t part_bytes; /* of each thread's work space */

  const ty_lapack *lapack;
  const ty_small_linalg *small; /* serves in its place, where it is not NULL and has the routine */
  char *scratch;
  size_t real_bytes;
};

static void *element(void *data, ty_dtype dtype, int64_t offset) {
  return (char *)data + offset * ty_dtype_size(dtype);
}

static void *matrix_at(const ty_stack *stack, int64_t index) {
  return stack ? element(stack->data, stack->dtype, index * stack->rows * stack->columns) : NULL;
}

static size_t matrix_bytes(const ty_stack *stack) {
  return (size_t)stack->rows * (size_t)stack->columns * (size_t)ty_dtype_size(stack->dtype);
}

static void *vector_at(const job *self, int64_t index) {
  return element(self->vectors, self->a->dtype, index * self->length);
}

static double real_at(const void *data, ty_dtype dtype, int64_t offset) {
  return dtype == TY_FLOAT32 ? ((const float *)data)[offset] : ((const double *)data)[offset];
}

static void run_part(void *context, int64_t begin, int64_t end, int part) {
  const job *self = context;
  workspace work = {NULL, NULL, self->real_count, self->integer_count};
  if (self->scratch) {
    work.reals = self->scratch + (size_t)part * self->part_bytes;
    work.integers = (int *)((char *)work.reals + self->real_bytes);
  }
  for (int64_t index = begin; index < end; index++) self->run(self, index, &work);
}

static size_t aligned(size_t bytes) { return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT; }

/* Asks the routine how much work space it wants. The answer is a real number, which float32 may have rounded down,
   and one that overflowed inside LAPACK is replaced by the least that geqrf and orgqr take. */
static void measure_work(job *self) {
  union {
    float narrow;
    double wide;
  } answer = {.wide = 0};
  self->run(self, 0, &(workspace){&answer, &self->integer_count, -1, -1});
  double wanted = ceil((self->a->dtype == TY_FLOAT32 ? answer.narrow : answer.wide) * (1 + 0x1p-22));
  self->real_count = (int)fmin(fmax(wanted, self->a->columns), INT32_MAX);
  self->real_bytes = aligned((size_t)self->real_count * (size_t)ty_dtype_size(self->a->dtype));
  self->part_bytes = self->real_bytes + aligned((size_t)self->integer_count * sizeof(int));
}

/* Solves for a range of the columns of one system. */
static void run_columns(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  job share = *(const job *)context;
  ty_stack b = *share.b;
  b.data = element(b.data, b.dtype, begin * b.rows);
  b.columns = (int)(end - begin);
  share.b = &b;
  share.run(&share, 0, NULL);
}

static ty_status run_batch(job *self) {
  const ty_stack *a = self->a;
  TY_TRY(ty_lapack_open(&self->lapack, a->dtype));
  self->small = ty_small_linalg_for(a->dtype, a->rows, (self->b ? self->b : a)->columns);
  int64_t cost = (int64_t)a->rows * a->columns * (self->b ? self->b : a)->columns + CALL_COST;
  int parts = (int)TY_MIN(ty_parallel_parts(a->count, 1 + GRAIN / cost), self->lapack->callers);
  if (a->count == 1 && self->b && !self->c) {
    parts = ty_parallel_parts(self->b->columns, 1 + GRAIN / ((int64_t)a->rows * a->rows));
    ty_parallel_run(self->b->columns, (int)TY_MIN(parts, self->lapack->callers), run_columns, self);
    return TY_OK;
  }
  if (self->needs_work) measure_work(self);
  if (self->part_bytes > 0) {
    self->scratch = ty_block_alloc((size_t)parts * self->part_bytes);
    if (!self->scratch) return TY_ENOMEM;
  }
  ty_parallel_run(a->count, parts, run_part, self);
  ty_block_free(self->scratch, (size_t)parts * self->part_bytes);
  return TY_OK;
}

static bool has_subnormal_pivot(const void *lu, ty_dtype dtype, int64_t n) {
  double least = dtype == TY_FLOAT32 ? FLT_MIN : DBL_MIN;
  for (int64_t i = 0; i < n; i++) {
    double pivot = fabs(real_at(lu, dtype, i * n + i));
    if (pivot > 0 && pivot < least) return true;
  }
  return false;
}

/* OpenBLAS multiplies by the reciprocal of a pivot, which overflows for a subnormal one. A matrix of low rank can have
   those, and is then factored again by LAPACK's slower routine, which divides. */
static void getrf_one(const job *self, int64_t index, const workspace *work) {
  int n = self->a->rows, *pivots = self->pivots + index * n, info = 0;
  void *a = matrix_at(self->a, index);
  if (self->small) {
    self->info[index] = self->small->getrf(a, n, pivots);
    return;
  }
  memcpy(work->reals, a, matrix_bytes(self->a));
  self->lapack->getrf(&n, &n, a, &n, pivots, &info);
  if (has_subnormal_pivot(a, self->a->dtype, n)) {
    memcpy(a, work->reals, matrix_bytes(self->a));
    self->lapack->getrf2(&n, &n, a, &n, pivots, &info);
  }
  self->info[index] = info;
}

static ty_status getrf(const ty_stack *a, int32_t *pivots, int32_t *info) {
  return run_batch(&(job){getrf_one, a, .pivots = pivots, .info = info, .part_bytes = aligned(matrix_bytes(a))});
}

static void getrs_one(const job *self, int64_t index, const workspace *work) {
  (void)work;
  int n = self->a->rows, info = 0;
  void *lu = matrix_at(self->a, index), *b = matrix_at(self->b, index);
  const int *pivots = self->pivots + index * n;
  if (self->small)
    self->small->getrs(lu, n, pivots, self->flags[0] == 'T', b, self->b->columns);
  else
    self->lapack->getrs(self->flags, &n, &self->b->columns, lu, &n, pivots, b, &n, &info, 1);
}

static ty_status getrs(const ty_stack *lu, const int32_t *pivots, bool transposed, const ty_stack *b) {
  return run_batch(&(job){getrs_one, lu, b, .pivots = (int32_t *)pivots, .flags = transposed ? "T" : "N"});
}

static void potrf_one(const job *self, int64_t index, const workspace *work) {
  (void)work;
  int n = self->a->rows, info = 0;
  void *a = matrix_at(self->a, index);
  if (self->small) {
    self->info[index] = self->small->potrf(a, n);
    return;
  }
  self->lapack->potrf("L", &n, a, &n, &info, 1);
  for (int64_t j = 1; j < n; j++) memset(element(a, self->a->dtype, j * n), 0, j * ty_dtype_size(self->a->dtype));
  /* OpenBLAS takes a NaN for a positive number. */
  for (int64_t i = 0; i < n && info == 0; i++)
    if (isnan(real_at(a, self->a->dtype, i * n + i))) info = (int)i + 1;
  self->info[index] = info;
}

static ty_status potrf(const ty_stack *a, int32_t *info) { return run_batch(&(job){potrf_one, a, .info = info}); }

static void trsm_one(const job *self, int64_t index, const workspace *work) {
  (void)work;
  const float narrow_one = 1;
  const double wide_one = 1;
  const void *one = self->a->dtype == TY_FLOAT32 ? (const void *)&narrow_one : &wide_one;
  const int n = self->a->rows, columns = self->b->columns, step = 1;
  const bool upper = self->flags[0] == 'U', turned = self->a->row_major;
  const char *triangle = upper != turned ? "U" : "L", *form = turned ? "T" : "N", *diagonal = &self->flags[1];
  void *a = matrix_at(self->a, index), *b = matrix_at(self->b, index);
  if (self->small)
    self->small->trsm(a, n, turned, upper, *diagonal == 'U', b, columns);
  else if (columns > FEW_COLUMNS || n < LARGE_ORDER)
    self->lapack->trsm("L", triangle, form, diagonal, &n, &columns, one, a, &n, b, &n, 1, 1, 1, 1);
  else
    for (int64_t j = 0; j < columns; j++)
      self->lapack->trsv(triangle, form, diagonal, &n, a, &n, element(b, self->a->dtype, j * n), &step, 1, 1, 1);
}

static ty_status trsm(const ty_stack *a, bool upper, bool unit, const ty_stack *b) {
  const char flags[] = {upper ? 'U' : 'L', unit ? 'U' : 'N'};
  return run_batch(&(job){trsm_one, a, b, .flags = flags});
}

static void geqrf_one(const job *self, int64_t index, const workspace *work) {
  const ty_stack *a = self->a;
  int info = 0;
  self->lapack->geqrf(&a->rows, &a->columns, matrix_at(a, index), &a->rows, vector_at(self, index), work->reals,
                      &work->real_count, &info);
}

static ty_status geqrf(const ty_stack *a, void *tau) {
  return run_batch(&(job){geqrf_one, a, .vectors = tau, .length = TY_MIN(a->rows, a->columns), .needs_work = true});
}

static void orgqr_one(const job *self, int64_t index, const workspace *work) {
  const ty_stack *q = self->a;
  int info = 0;
  self->lapack->orgqr(&q->rows, &q->columns, &self->length, matrix_at(q, index), &q->rows, vector_at(self, index),
                      work->reals, &work->real_count, &info);
}

static ty_status orgqr(const ty_stack *q, int reflectors, const void *tau) {
  return run_batch(&(job){orgqr_one, q, .vectors = (void *)tau, .length = reflectors, .needs_work = true});
}

/* LAPACK's iterations can spin on a matrix that is not finite, or print a complaint about its norm, so it never sees
   one: a zero matrix takes its place, and the caller reports a failure. Returns whether that happened. */
static bool zero_unless_finite(const ty_stack *stack, int64_t index, bool lower) {
  void *a = matrix_at(stack, index);
  bool finite = true;
  for (int64_t column = 0; column < stack->columns; column++)
    for (int64_t row = lower ? column : 0; row < stack->rows; row++)
      finite &= isfinite(real_at(a, stack->dtype, column * stack->rows + row)) != 0;
  if (!finite) memset(a, 0, matrix_bytes(stack));
  return !finite;
}

static ty_status run_iteration(job *self) {
  self->length = self->a->columns;
  self->needs_work = true;
  return run_batch(self);
}

static void syevd_one(const job *self, int64_t index, const workspace *work) {
  int n = self->a->rows, info = 0;
  bool refused = work->real_count >= 0 && zero_unless_finite(self->a, index, true);
  self->lapack->syevd(self->flags, "L", &n, matrix_at(self->a, index), &n, vector_at(self, index), work->reals,
                      &work->real_count, work->integers, &work->integer_count, &info, 1, 1);
  self->info[index] = refused || info != 0;
}

static ty_status syevd(const ty_stack *a, bool vectors, void *values, int32_t *info) {
  return run_iteration(&(job){syevd_one, a, .vectors = values, .info = info, .flags = vectors ? "V" : "N"});
}

static void gesdd_one(const job *self, int64_t index, const workspace *work) {
  int m = self->a->rows, n = self->a->columns, info = 0;
  bool refused = work->real_count >= 0 && zero_unless_finite(self->a, index, false);
  self->lapack->gesdd(self->flags, &m, &n, matrix_at(self->a, index), &m, vector_at(self, index),
                      matrix_at(self->b, index), &m, matrix_at(self->c, index), &n, work->reals, &work->real_count,
                      work->integers, &info, 1);
  self->info[index] = refused || info != 0;
}

/* By divide and conquer, which is several times faster than LAPACK's gesvd. */
static ty_status gesvd(const ty_stack *a, void *values, const ty_stack *u, const ty_stack *vt, int32_t *info) {
  const char *flags = !u ? "N" : u->columns > a->columns ? "A" : "S";
  return run_iteration(
      &(job){gesdd_one, a, u, vt, .vectors = values, .info = info, .flags = flags, .integer_count = 8 * a->columns});
}

const ty_linalg_kernels ty_cpu_linalg_kernels = {getrf,
                                                 getrs,
                                                 potrf,
                                                 trsm,
                                                 geqrf,
                                                 orgqr,
                                                 syevd,
                                                 gesvd,
                                                 .cross = ty_cpu_cross,
                                                 .keep_triangle = ty_cpu_keep_triangle};
