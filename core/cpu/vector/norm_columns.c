/* The norms that go through memory in order, whatever the sets: batch norm of short groups, whose columns are summed
   apart, and the norm by given statistics. */
#include "base/blocks.h"
#include "base/pool.h"
#include "cpu/vector/norm.h"

enum {
  ROWS = 4,        /* rows that are added together before they join the sums in memory */
  TILE = 512,      /* columns that are finished together, if the matrix is much wider */
  LEAST_ROWS = 16, /* a thread's own sums cost about as much as so many rows */
};

/* The arrays of a number for each column. The first element of the column's set is its origin. */
enum { D, DD, G, GD, SUMS };                                /* doubles: the sums of d, d^2, grad and grad * d */
enum { ORIGIN, HIGH, LOW, R, WEIGHT, SHIFT, SLOPE, TERMS }; /* of the job's dtype; the mean is HIGH + LOW */

/* Some groups of the job. */
typedef struct {
  const ty_norm *job;
  norm_pass pass;
  int parts; /* that share the rows */
  int64_t first_group, groups;
  int64_t first, width; /* the same in columns */
  int64_t row_step;
  int64_t pitch; /* from one array to the next: whole cache lines, so that threads share none */
  double *sums;  /* for each part */
  void *terms;
} columns;

typedef struct {
  void (*by_columns)(columns *c);
  ty_task *rescale;
} typed_kernels;

/* A lane holds two bfloat16s, which a shift and a mask widen where they are. That spares the compiler's shuffles. */
enum { PAIRED = TY_VECTOR_BYTES / sizeof(uint16_t) };
typedef uint32_t pairs __attribute__((vector_size(TY_VECTOR_BYTES)));
typedef float floats __attribute__((vector_size(TY_VECTOR_BYTES)));

/* Rounds the upper half of each lane to nearest even. NaN sets every bit. */
TY_INLINE pairs round_upper(floats values) {
  pairs bits = (pairs)values;
  return (bits + 0x7FFFU + (bits >> 16 & 1U)) | (pairs)(values != values); /* NOLINT(misc-redundant-expression) */
}

/* `n` is at least PAIRED. The last vector overlaps the one before it. */
TY_INLINE void rescale_pairs(uint16_t *out, const uint16_t *x, int64_t n, float high, float low, float scale,
                             float shift) {
  for (int64_t next = 0; next < n; next += PAIRED) {
    int64_t at = TY_MIN(next, n - PAIRED);
    pairs both;
    memcpy(&both, x + at, sizeof both);
    pairs lower = round_upper(((floats)(both << 16) - high - low) * scale + shift);
    pairs upper = round_upper(((floats)(both & 0xFFFF0000U) - high - low) * scale + shift);
    both = lower >> 16 | (upper & 0xFFFF0000U);
    memcpy(out + at, &both, sizeof both);
  }
}

#define TY_TEMPLATE "cpu/vector/norm_columns_typed.h"
#include "cpu/each_dtype.h"

static const typed_kernels *const kernels[TY_DTYPES] = {[TY_FLOAT16] = &kernels_float16,
                                                        [TY_BFLOAT16] = &kernels_bfloat16,
                                                        [TY_FLOAT32] = &kernels_float32,
                                                        [TY_FLOAT64] = &kernels_float64};

static int64_t doubles_for(const columns *c) { return (SUMS * c->parts + TERMS) * c->pitch; }

/* The context is a tile of full size, with the memory of all the threads. */
static void run_groups(void *context, int64_t begin, int64_t end, int part) {
  const columns *full = context;
  int64_t span = full->job->channels * full->job->inner;
  columns c = *full;
  c.sums += doubles_for(full) * part;
  c.terms = c.sums + SUMS * c.pitch * c.parts;
  for (c.first_group = begin; c.first_group < end; c.first_group += c.groups) {
    c.groups = TY_MIN(full->groups, end - c.first_group);
    c.first = c.first_group * span;
    c.width = c.groups * span;
    kernels[c.job->stored]->by_columns(&c);
  }
}

/* Threads share the tiles of a wide matrix, and the rows of any other. */
ty_status TY_ISA(ty_norm_by_columns)(const ty_norm *job, norm_pass pass) {
  int64_t span = job->channels * job->inner, width = job->groups * span;
  bool wide = width >= TY_MAX(2 * (int64_t)TILE, job->outer);
  columns tile = {job, pass, wide ? 1 : ty_parallel_parts(job->outer, TY_MAX(LEAST_ROWS, NORM_GRAIN / width)),
                  .groups = wide ? TY_MAX(1, TILE / span) : job->groups, .row_step = width};
  tile.pitch = (tile.groups * span + 15) / 16 * 16 + 16; /* no power of two, which would share sets of the cache */
  int parts = wide ? ty_parallel_parts(job->groups, 1 + NORM_GRAIN / ty_norm_set_size(job)) : 1;
  size_t bytes = sizeof(double) * (size_t)(doubles_for(&tile) * parts);
  tile.sums = ty_block_alloc(bytes);
  if (!tile.sums) return TY_ENOMEM;
  ty_parallel_run(job->groups, parts, run_groups, &tile);
  ty_block_free(tile.sums, bytes);
  return TY_OK;
}

ty_status TY_ISA(ty_norm_rescale)(const ty_norm *job) {
  ty_parallel_for(job->outer * job->groups * job->inner, 2 * (int64_t)NORM_GRAIN, kernels[job->stored]->rescale,
                  (void *)job);
  return TY_OK;
}
