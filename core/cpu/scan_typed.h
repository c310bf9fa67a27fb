/* The running sum of one dtype: a template for cpu/each_dtype.h, which scan.c instantiates. */

#if FLOATING
typedef double TYPED(running);
#else
typedef uint64_t TYPED(running); /* so that it may wrap */
#endif

/* Sums `width` adjacent lines, the first of which starts at element `start`. */
static void TYPED(scan_tile)(const ty_scan *job, int64_t start, int64_t width) {
  const ELEMENT *x = (const ELEMENT *)job->input + start;
  ELEMENT *restrict y = (ELEMENT *)job->output + start;
  int64_t length = job->lines.length, step = job->reverse ? -job->lines.inner : job->lines.inner;
  int64_t at = job->reverse ? (length - 1) * job->lines.inner : 0;
  if (width == 1) {
    TYPED(running) total = 0;
    for (int64_t i = 0; i < length; i++, at += step) y[at] = STORE((WIDE)(total += LOAD(x[at])));
    return;
  }
  TYPED(running) totals[TILE];
  for (int64_t j = 0; j < width; j++) totals[j] = 0;
  for (int64_t i = 0; i < length; i++, at += step)
    for (int64_t j = 0; j < width; j++) y[at + j] = STORE((WIDE)(totals[j] += LOAD(x[at + j])));
}
