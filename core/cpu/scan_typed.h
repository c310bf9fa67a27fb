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
  if (kind == TY_SCAN_AFFINE) return y * LOAD(*factor) + x;
#endif
  if (kind == TY_SCAN_SUM) return (TYPED(running))((TYPED(wrapping))y + (TYPED(wrapping))x);
  return (TYPED(running))((TYPED(wrapping))y * (TYPED(wrapping))x);
}

/* Scans `lanes` lines, with their totals in registers. `lanes` is a constant too. */
SPECIALISED void TYPED(scan_few)(ty_scan_kind kind, const ty_scan *job, const line_start *starts, int lanes) {
  const course way = course_of(job, job->lines.inner), in = course_of(job, job->by_lines ? 1 : job->lines.inner);
  const ELEMENT *x[LANES];
  ELEMENT *y[LANES];
  TYPED(running) totals[LANES];
  for (int j = 0; j < lanes; j++) {
    x[j] = (const ELEMENT *)job->input + starts[j].input + in.first;
    y[j] = (ELEMENT *)job->output + starts[j].output + way.first;
    totals[j] = LOAD(*y[j] = *x[j]);
  }
  const ELEMENT *input = job->input, *factors = kind == TY_SCAN_AFFINE ? job->factors : input;
  for (int64_t left = job->lines.length - 1, at = way.step, from = in.step; left > 0;
       left--, at += way.step, from += in.step)
    for (int j = 0; j < lanes; j++) {
      totals[j] = TYPED(next)(kind, totals[j], LOAD(x[j][from]), factors + (x[j] - input) + from + in.link);
      y[j][at] = STORE((WIDE)totals[j]);
    }
}

/* The same for LANES lines of adjacent elements that follow each other, going forward. Short ones cost little to start.
 */
SPECIALISED void TYPED(scan_rows)(ty_scan_kind kind, const ELEMENT *x, ELEMENT *restrict y, int64_t length) {
  TYPED(running) totals[LANES];
  for (int j = 0; j < LANES; j++) totals[j] = LOAD(y[j * length] = x[j * length]);
  for (int64_t i = 1; i < length; i++)
    for (int j = 0; j < LANES; j++) {
      totals[j] = TYPED(next)(kind, totals[j], LOAD(x[j * length + i]), NULL);
      y[j * length + i] = STORE((WIDE)totals[j]);
    }
}

/* Scans lines that lie apart, several at a time, since each step waits for the one before. */
SPECIALISED void TYPED(scan_apart)(ty_scan_kind kind, const ty_scan *job, int64_t start, int64_t count) {
  const int64_t inner = job->lines.inner, length = job->lines.length, jump = inner * (length - 1);
  if (kind <= TY_SCAN_PRODUCT && inner == 1 && !job->reverse)
    for (; count >= LANES; count -= LANES, start += LANES * length)
      TYPED(scan_rows)(kind, (const ELEMENT *)job->input + start, (ELEMENT *)job->output + start, length);
  int64_t column = start % inner, by_lines = start + column * (length - 1);
  for (line_start starts[LANES]; count > 0;) {
    int lanes = (int)TY_MIN(count, LANES);
    for (int j = 0; j < lanes; j++, count--, by_lines += length) {
      starts[j] = (line_start){job->by_lines ? by_lines : start, start};
      start += ++column < inner ? 1 : 1 + jump;
      column = column < inner ? column : 0;
    }
    for (int j = lanes; j < LANES; j++) starts[j] = starts[0]; /* which is then written twice */
    if (lanes == 1)
      TYPED(scan_few)(kind, job, starts, 1);
    else
      TYPED(scan_few)(kind, job, starts, LANES);
  }
}

SPECIALISED void TYPED(scan_as)(ty_scan_kind kind, const ty_scan *job, int64_t start, int64_t count) {
  if (job->lines.inner < WIDE_ROW || job->by_lines) {
    TYPED(scan_apart)(kind, job, start, count);
    return;
  }
  const ELEMENT *x = (const ELEMENT *)job->input + start;
  const ELEMENT *factors = kind == TY_SCAN_AFFINE ? (const ELEMENT *)job->factors + start : x;
  ELEMENT *restrict y = (ELEMENT *)job->output + start;
  const course way = course_of(job, job->lines.inner);
  TYPED(running) totals[TILE];
  for (int64_t j = 0; j < count; j++) totals[j] = LOAD(y[way.first + j] = x[way.first + j]);
  for (int64_t left = job->lines.length - 1, at = way.first + way.step; left > 0; left--, at += way.step)
    for (int64_t j = 0; j < count; j++) {
      totals[j] = TYPED(next)(kind, totals[j], LOAD(x[at + j]), factors + at + way.link + j);
      y[at + j] = STORE((WIDE)totals[j]);
    }
}

SPECIALISED bool TYPED(leads)(ty_scan_kind kind, WIDE x, WIDE best) {
  return IS_NAN(x) || (kind == TY_SCAN_MAX ? x >= best : x <= best);
}

/* The running extremes of `count` adjacent lines. A row follows from the one before it in the output. */
SPECIALISED void TYPED(extremes_across)(ty_scan_kind kind, const ty_scan *job, int64_t start, int64_t count) {
  const ELEMENT *x = job->input;
  ELEMENT *y = job->output;
  int64_t *positions = job->positions;
  const int64_t inner = job->lines.inner, length = job->lines.length;
  for (int64_t i = 0; i < length; i++, start += inner)
    for (int64_t at = start; at < start + count; at++) {
      bool leads = i == 0 || TYPED(leads)(kind, LOAD(x[at]), LOAD(y[at - inner]));
      y[at] = leads ? x[at] : y[at - inner];
      if (positions) positions[at] = leads ? ty_offset_position(i) : positions[at - inner];
    }
}

SPECIALISED void TYPED(extremes)(ty_scan_kind kind, const ty_scan *job, int64_t start, int64_t count) {
  const int64_t inner = job->lines.inner, length = job->lines.length;
  if (inner >= WIDE_ROW) {
    TYPED(extremes_across)(kind, job, start, count);
    return;
  }
  const ELEMENT *x = job->input;
  ELEMENT *y = job->output;
  int64_t *positions = job->positions;
  for (; count > 0; count -= inner, start += inner * length)
    for (int64_t first = start; first < start + inner; first++) {
      ELEMENT best = x[first];
      for (int64_t i = 0, at = first, seen = 0; i < length; i++, at += inner) {
        if (TYPED(leads)(kind, LOAD(x[at]), LOAD(best))) {
          best = x[at];
          seen = i;
        }
        y[at] = best;
        if (positions) positions[at] = ty_offset_position(seen);
      }
    }
}

/* Scans `count` lines, the first of which starts at element `start`. Where rows are wide, the lines are adjacent and
   at most a tile. Elsewhere they are all those of some outer slices. */
static void TYPED(scan_tile)(const ty_scan *job, int64_t start, int64_t count) {
  if (job->kind == TY_SCAN_SUM) TYPED(scan_as)(TY_SCAN_SUM, job, start, count);
  if (job->kind == TY_SCAN_PRODUCT) TYPED(scan_as)(TY_SCAN_PRODUCT, job, start, count);
  if (job->kind == TY_SCAN_MAX) TYPED(extremes)(TY_SCAN_MAX, job, start, count);
  if (job->kind == TY_SCAN_MIN) TYPED(extremes)(TY_SCAN_MIN, job, start, count);
#if FLOATING
  if (job->kind == TY_SCAN_AFFINE) TYPED(scan_as)(TY_SCAN_AFFINE, job, start, count);
#endif
}
