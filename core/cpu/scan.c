/* Running sums and the like. Floats run in double precision, so that a long line does not drift. */
#include "cpu/reduce.h"

#include "base/pool.h"
#include "cpu/specialised.h"

enum {
  GRAIN = 1 << 15, /* elements that are worth a thread */
  TILE = 512,      /* adjacent lines that advance together, */
  LANES = 4,       /* and others that do */
  WIDE_ROW = 16,   /* adjacent lines that fill vectors */
};

/* The way along a line, in elements: where it starts, each step, and from an element to the factor before it. */
typedef struct {
  int64_t first, step, link;
} course;

static inline course course_of(const ty_scan *job, int64_t step) {
  return job->reverse ? (course){(job->lines.length - 1) * step, -step, step} : (course){0, step, 0};
}

typedef struct {
  int64_t input, output;
} line_start;

#define TY_TEMPLATE "cpu/scan_typed.h"
#include "cpu/each_dtype.h"

static void (*const tiles[TY_DTYPES])(const ty_scan *, int64_t, int64_t) = TY_BY_DTYPE(scan_tile);

static void scan_lines(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const ty_scan *job = context;
  for (int64_t line = begin, width = 0; line < end; line += width) {
    int64_t column = line % job->lines.inner;
    width = TY_MIN(TILE, TY_MIN(job->lines.inner - column, end - line));
    tiles[job->dtype](job, (line - column) * job->lines.length + column, width);
  }
}

static void scan_slices(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const ty_scan *job = context;
  tiles[job->dtype](job, begin * job->lines.length * job->lines.inner, (end - begin) * job->lines.inner);
}

/* Integer sums are exact in any order, so threads can share one line once each knows the total before its part. */
typedef struct {
  const uint64_t *input;
  uint64_t *output;
  uint64_t totals[TY_MAX_THREADS];
} long_sum;

static void total_part(void *context, int64_t begin, int64_t end, int part) {
  long_sum *job = context;
  uint64_t total = 0;
  for (int64_t i = begin; i < end; i++) total += job->input[i];
  job->totals[part] = total;
}

static void scan_part(void *context, int64_t begin, int64_t end, int part) {
  const long_sum *job = context;
  const uint64_t *input = job->input;
  uint64_t total = 0, *output = job->output;
  for (int before = 0; before < part; before++) total += job->totals[before];
#pragma GCC unroll 4
  for (int64_t i = begin; i < end; i++) output[i] = total += input[i];
}

/* False unless the scan is such a sum, and long enough. */
static bool try_long_sum(const ty_scan *scan) {
  const ty_lines *lines = &scan->lines;
  if (scan->kind != TY_SCAN_SUM || scan->dtype != TY_INT64 || scan->reverse || lines->outer * lines->inner > 1)
    return false;
  int parts = ty_parallel_parts(lines->length, GRAIN);
  if (parts == 1) return false;
  long_sum job = {scan->input, scan->output};
  ty_parallel_run(lines->length, parts, total_part, &job);
  ty_parallel_run(lines->length, parts, scan_part, &job);
  return true;
}

/* Threads share no narrow row, where they would contend for cache lines. */
ty_status ty_cpu_scan(const ty_scan *scan) {
  if (try_long_sum(scan)) return TY_OK;
  ty_scan job = *scan;
  const ty_lines *lines = &job.lines;
  int64_t grain = 1 + GRAIN / lines->length;
  if (lines->inner < WIDE_ROW)
    ty_parallel_for(lines->outer, 1 + (grain - 1) / lines->inner, scan_slices, &job);
  else
    ty_parallel_for(lines->outer * lines->inner, TY_MAX(grain, WIDE_ROW), scan_lines, &job);
  return TY_OK;
}
