/* A running log of sums is kept as largest + log(1 + rest). Only a maximum and a multiply-add then lead from one
   element to the next, and the exponentials and logarithms of a whole tile go by vectors. */
#include "cpu/vector/log_sums.h"

#include "base/pool.h"
#include "cpu/vector/groups.h"

enum {
  GRAIN = 1 << 12, /* elements that are worth a thread */
  TILE = 512,      /* elements that are staged, */
  LINES = 16,      /* of so many lines at most */
};

/* Each array has a row of one element for each line. The first row of the last two is the last of the tile before. */
typedef struct {
  double values[TILE];
  double largest[LINES + TILE], rest[LINES + TILE];
} tile;

static void scan_tile(tile *restrict self, int64_t lines, int64_t count) {
  double *values = self->values, *largest = self->largest + lines, *rest = self->rest + lines;
  double kept[TILE]; /* the share of the rest that a new largest element leaves */
  for (int64_t i = 0; i < count; i++) largest[i] = values[i] > largest[i - lines] ? values[i] : largest[i - lines];
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    double x = values[i], before = largest[i - lines], ratio = ty_exp(-fabs(x - before));
    rest[i] = x == before ? 1 : ratio;
    kept[i] = x > before ? ratio : 1;
  }
  for (int64_t i = 0; i < count; i++) rest[i] += rest[i - lines] * kept[i];
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    double sum = 1 + rest[i]; /* the last term makes up for how this rounds */
    values[i] = largest[i] + (ty_log(sum) + (rest[i] - (sum - 1)) / sum);
  }
  memmove(self->largest, self->largest + count, lines * sizeof(double));
  memmove(self->rest, self->rest + count, lines * sizeof(double));
}

/* Some steps along some lines, which start at those offsets. */
typedef struct {
  int64_t starts[LINES];
  int64_t lines, steps, step;
} patch;

TY_INLINE void read_as(ty_dtype dtype, double *out, const void *data, const patch *at) {
  for (int64_t j = 0; j < at->lines; j++)
    for (int64_t i = 0, from = at->starts[j]; i < at->steps; i++, from += at->step)
      out[i * at->lines + j] = dtype == TY_FLOAT64   ? ((const double *)data)[from]
                               : dtype == TY_FLOAT32 ? ((const float *)data)[from]
                                                     : ty_from_half(dtype, ((const uint16_t *)data)[from]);
}

TY_INLINE void write_as(ty_dtype dtype, void *data, const double *values, const patch *at) {
  for (int64_t j = 0; j < at->lines; j++)
    for (int64_t i = 0, to = at->starts[j]; i < at->steps; i++, to += at->step) {
      double value = values[i * at->lines + j];
      if (dtype == TY_FLOAT64)
        ((double *)data)[to] = value;
      else if (dtype == TY_FLOAT32)
        ((float *)data)[to] = (float)value;
      else
        ((uint16_t *)data)[to] = dtype == TY_FLOAT16 ? ty_to_float16((float)value) : ty_to_bfloat16((float)value);
    }
}

TY_INLINE void scan_patch(ty_dtype dtype, const ty_scan *job, tile *staged, const patch *at) {
  read_as(dtype, staged->values, job->input, at);
  scan_tile(staged, at->lines, at->lines * at->steps);
  write_as(dtype, job->output, staged->values, at);
}

static void scan_lines(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const ty_scan *job = context;
  const int64_t inner = job->lines.inner, length = job->lines.length;
  tile staged;
  patch at = {.step = job->reverse ? -inner : inner};
  for (; begin < end; begin += at.lines) {
    at.lines = TY_MIN(LINES, end - begin);
    for (int64_t j = 0; j < at.lines; j++) {
      int64_t column = (begin + j) % inner;
      at.starts[j] = (begin + j - column) * length + column + (job->reverse ? (length - 1) * inner : 0);
      staged.largest[j] = -(double)INFINITY; /* the sum of nothing */
      staged.rest[j] = -1;
    }
    for (int64_t left = length; left > 0; left -= at.steps) {
      at.steps = TY_MIN(TILE / at.lines, left);
      switch (job->dtype) {
      case TY_FLOAT16: scan_patch(TY_FLOAT16, job, &staged, &at); break;
      case TY_BFLOAT16: scan_patch(TY_BFLOAT16, job, &staged, &at); break;
      case TY_FLOAT32: scan_patch(TY_FLOAT32, job, &staged, &at); break;
      default: scan_patch(TY_FLOAT64, job, &staged, &at);
      }
      for (int64_t j = 0; j < at.lines; j++) at.starts[j] += at.steps * at.step;
    }
  }
}

/* Threads share no narrow row, where they would contend for cache lines. */
void TY_ISA(ty_cpu_log_sums)(const ty_scan *scan) {
  const ty_lines *lines = &scan->lines;
  int64_t grain = TY_MAX(1 + GRAIN / lines->length, TY_MIN(lines->inner, LINES));
  ty_parallel_for(lines->outer * lines->inner, grain, scan_lines, (void *)scan);
}
