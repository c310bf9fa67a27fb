/* The norms that go through memory in order, whatever the sets: batch norm of short groups, whose columns are summed
   apart, and the norm by given statistics. */
#include "base/blocks.h"
#include "base/pool.h"
#include "cpu/vector/norm.h"

enum {
  ROWS = 4,        /* rows that are added together before they join the sums in memory */
  LEAST_ROWS = 16, /* a thread's own sums cost about as much as so many rows */
};

/* The arrays of a number for each column. The first element of the column's set is its origin. */
enum { D, DD, G, GD, SUMS };                                /* doubles: the sums of d, d^2, grad and grad * d */
enum { ORIGIN, HIGH, LOW, R, WEIGHT, SHIFT, SLOPE, TERMS }; /* of the job's dtype; the mean is HIGH + LOW */

typedef struct {
  const ty_norm *job;
  norm_pass pass;
  int parts;
  int64_t width;
  int64_t pitch; /* from one array to the next: whole cache lines, so that threads share none */
  double *sums;  /* for each part */
  void *terms;
} columns;

typedef struct {
  void (*by_columns)(columns *c);
  ty_task *rescale;
} typed_kernels;

#define TY_TEMPLATE "cpu/vector/norm_columns_typed.h"
#include "cpu/each_dtype.h"

static const typed_kernels *const kernels[TY_DTYPES] = {[TY_FLOAT16] = &kernels_float16,
                                                        [TY_BFLOAT16] = &kernels_bfloat16,
                                                        [TY_FLOAT32] = &kernels_float32,
                                                        [TY_FLOAT64] = &kernels_float64};

ty_status TY_ISA(ty_norm_by_columns)(const ty_norm *job, norm_pass pass) {
  int64_t width = job->groups * job->channels * job->inner;
  columns c = {job, pass, ty_parallel_parts(job->outer, TY_MAX(LEAST_ROWS, NORM_GRAIN / width)), width,
               .pitch = (width + 15) / 16 * 16};
  size_t sum_count = (size_t)(SUMS * c.pitch * c.parts), bytes = sizeof(double) * (sum_count + (size_t)c.pitch * TERMS);
  c.sums = ty_block_alloc(bytes);
  if (!c.sums) return TY_ENOMEM;
  c.terms = c.sums + sum_count;
  kernels[job->stored]->by_columns(&c);
  ty_block_free(c.sums, bytes);
  return TY_OK;
}

ty_status TY_ISA(ty_norm_rescale)(const ty_norm *job) {
  ty_parallel_for(job->outer * job->groups * job->inner, 2 * (int64_t)NORM_GRAIN, kernels[job->stored]->rescale,
                  (void *)job);
  return TY_OK;
}
