/* Running sums and the like. Floats run in double precision, so that a long line does not drift. */
#include "cpu/reduce.h"

#include "base/pool.h"

#include <math.h>

enum {
  GRAIN = 1 << 15, /* elements that are worth a thread */
  TILE = 512,      /* lines that advance together */
};

static double log_add_exp(double a, double b) {
  return a == b ? a + log(2) : (a > b ? a : b) + log1p(exp(-fabs(a - b)));
}

#define SPECIALISED static inline __attribute__((always_inline))

#define TY_TEMPLATE "cpu/scan_typed.h"
#include "cpu/each_dtype.h"

static void scan_lines(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  static void (*const tiles[TY_DTYPES])(const ty_scan *, int64_t, int64_t) = TY_BY_DTYPE(scan_tile);
  const ty_scan *job = context;
  for (int64_t line = begin, width = 0; line < end; line += width) {
    int64_t column = line % job->lines.inner;
    width = TY_MIN(TILE, TY_MIN(job->lines.inner - column, end - line));
    tiles[job->dtype](job, (line - column) * job->lines.length + column, width);
  }
}

ty_status ty_cpu_scan(const ty_scan *scan) {
  ty_scan job = *scan;
  ty_parallel_for(job.lines.outer * job.lines.inner, 1 + GRAIN / job.lines.length, scan_lines, &job);
  return TY_OK;
}
