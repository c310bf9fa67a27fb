/* The scans of one dtype: a template for cpu/each_dtype.h, which scan.c instantiates. */

#if FLOATING
typedef double TYPED(running), TYPED(wrapping);
#else
typedef int64_t TYPED(running);
typedef uint64_t TYPED(wrapping);
#endif

/* The output that follows `y`. `kind`, here and below, is a constant. */
SPECIALISED TYPED(running) TYPED(next)(ty_scan_kind kind, TYPED(running) y, TYPED(running) x, const ELEMENT *factor) {
  (void)factor;
#if FLOATING
  if (kind == TY_SCAN_LOGSUMEXP) return log_add_exp(y, x);
  if (kind == TY_SCAN_AFFINE) return y * LOAD(*factor) + x;
#endif
  if (kind == TY_SCAN_SUM) return (TYPED(running))((TYPED(wrapping))y + (TYPED(wrapping))x);
  if (kind == TY_SCAN_PRODUCT) return (TYPED(running))((TYPED(wrapping))y * (TYPED(wrapping))x);
  return IS_NAN(x) || (kind == TY_SCAN_MAX ? x >= y : x <= y) ? x : y;
}

SPECIALISED void TYPED(scan_as)(ty_scan_kind kind, const ty_scan *job, int64_t start, int64_t width) {
  const ELEMENT *x = (const ELEMENT *)job->input + start;
  const ELEMENT *factors = kind == TY_SCAN_AFFINE ? (const ELEMENT *)job->factors + start : x;
  ELEMENT *restrict y = (ELEMENT *)job->output + start;
  int64_t length = job->lines.length, step = job->reverse ? -job->lines.inner : job->lines.inner;
  int64_t at = job->reverse ? (length - 1) * job->lines.inner : 0, link = job->reverse ? job->lines.inner : 0;
  if (width == 1) {
    TYPED(running) total = LOAD(y[at] = x[at]);
    for (int64_t i = 1; i < length; i++) {
      at += step;
      total = TYPED(next)(kind, total, LOAD(x[at]), factors + at + link);
      y[at] = STORE((WIDE)total);
    }
    return;
  }
  TYPED(running) totals[TILE];
  for (int64_t j = 0; j < width; j++) totals[j] = LOAD(y[at + j] = x[at + j]);
  for (int64_t i = 1; i < length; i++) {
    at += step;
    for (int64_t j = 0; j < width; j++) {
      totals[j] = TYPED(next)(kind, totals[j], LOAD(x[at + j]), factors + at + link + j);
      y[at + j] = STORE((WIDE)totals[j]);
    }
  }
}

/* Scans `width` adjacent lines, the first of which starts at element `start`. */
static void TYPED(scan_tile)(const ty_scan *job, int64_t start, int64_t width) {
  if (job->kind == TY_SCAN_SUM) TYPED(scan_as)(TY_SCAN_SUM, job, start, width);
  if (job->kind == TY_SCAN_PRODUCT) TYPED(scan_as)(TY_SCAN_PRODUCT, job, start, width);
  if (job->kind == TY_SCAN_MAX) TYPED(scan_as)(TY_SCAN_MAX, job, start, width);
  if (job->kind == TY_SCAN_MIN) TYPED(scan_as)(TY_SCAN_MIN, job, start, width);
#if FLOATING
  if (job->kind == TY_SCAN_LOGSUMEXP) TYPED(scan_as)(TY_SCAN_LOGSUMEXP, job, start, width);
  if (job->kind == TY_SCAN_AFFINE) TYPED(scan_as)(TY_SCAN_AFFINE, job, start, width);
#endif
}
