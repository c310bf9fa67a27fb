/* The weighted sums of one dtype: a template for cpu/each_dtype.h, which resample.c instantiates. */
#if FLOATING

#define VECTOR TYPED(vector)
#define LANES (int64_t)(sizeof(VECTOR) / sizeof(ELEMENT))
typedef ELEMENT VECTOR __attribute__((vector_size(TY_MIN(TY_VECTOR_BYTES, 32)), aligned(sizeof(ELEMENT))));

/* Sums as many adjacent columns of a window's rows as `vectors`, a constant, hold. */
TY_INLINE void TYPED(mix_columns)(ELEMENT *out, const ELEMENT *rows, int64_t width, const double *weights,
                                  int64_t count, int vectors) {
  VECTOR sums[4];
  for (int v = 0; v < vectors; v++) sums[v] = (ELEMENT)weights[0] * ((const VECTOR *)rows)[v];
  for (int64_t k = 1; k < count; k++) {
    rows += width;
    for (int v = 0; v < vectors; v++) sums[v] += (ELEMENT)weights[k] * ((const VECTOR *)rows)[v];
  }
  for (int v = 0; v < vectors; v++) ((VECTOR *)out)[v] = sums[v];
}

TY_INLINE void TYPED(mix_wide)(ELEMENT *out, const ELEMENT *rows, int64_t width, const double *weights, int64_t count) {
  int64_t at = 0;
  for (; at + 4 * LANES <= width; at += 4 * LANES) TYPED(mix_columns)(out + at, rows + at, width, weights, count, 4);
  for (; at + 2 * LANES <= width; at += 2 * LANES) TYPED(mix_columns)(out + at, rows + at, width, weights, count, 2);
  for (; at < width; at += LANES) {
    int64_t first = TY_MIN(at, width - LANES);
    TYPED(mix_columns)(out + first, rows + first, width, weights, count, 1);
  }
}

TY_INLINE void TYPED(mix_narrow)(ELEMENT *out, const ELEMENT *rows, int64_t width, const double *weights,
                                 int64_t count) {
  for (int64_t at = 0; at < width; at++) {
    ELEMENT sum = (ELEMENT)weights[0] * rows[at];
    for (int64_t k = 1; k < count; k++) sum += (ELEMENT)weights[k] * rows[k * width + at];
    out[at] = sum;
  }
}

/* Makes a row of `width` elements for each of `count` windows. */
static void TYPED(mix)(void *output, const void *input, int64_t width, const ty_window *windows, int64_t count) {
  ELEMENT *out = output;
  for (const ty_window *window = windows; window < windows + count; window++, out += width) {
    const ELEMENT *rows = (const ELEMENT *)input + window->first * width;
    if (window->count == 0)
      memset(out, 0, width * sizeof *out);
    else if (width >= LANES)
      TYPED(mix_wide)(out, rows, width, window->weights, window->count);
    else if (width == 1)
      TYPED(mix_narrow)(out, rows, 1, window->weights, window->count);
    else
      TYPED(mix_narrow)(out, rows, width, window->weights, window->count);
  }
}

/* The same for one column, where each window is one element of weight 1. */
static void TYPED(pick)(void *output, const void *input, int64_t width, const ty_window *windows, int64_t count) {
  (void)width;
#pragma GCC unroll 8
  for (int64_t j = 0; j < count; j++) ((ELEMENT *)output)[j] = ((const ELEMENT *)input)[windows[j].first];
}

/* Linear interpolation of signals, whose context is the job. An item is a block of POINTS new elements in one slice,
   and the items of a block follow each other. */
static void TYPED(blend)(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const ty_resampling *job = context;
  const int64_t last = job->from - 1;
  double points[POINTS];
  int64_t first[POINTS];
  ELEMENT share[POINTS];
  for (int64_t block = begin / job->outer; begin < end; begin = ++block * job->outer) {
    int count = (int)TY_MIN(POINTS, job->to - block * POINTS), inside = 0; /* the others repeat the last element */
    ty_taps_points(points, job, block * POINTS, count);
    for (; inside < count && TY_MAX(points[inside], 0) < (double)last; inside++) {
      double point = TY_MAX(points[inside], 0);
      first[inside] = (int64_t)point;
      share[inside] = (ELEMENT)(point - (double)first[inside]);
    }
    for (int64_t slice = begin - block * job->outer; slice < TY_MIN(job->outer, end - block * job->outer); slice++) {
      const ELEMENT *in = (const ELEMENT *)job->input + slice * job->from;
      ELEMENT *out = (ELEMENT *)job->output + slice * job->to + block * POINTS;
      for (int i = 0; i < inside; i++) out[i] = (1 - share[i]) * in[first[i]] + share[i] * in[first[i] + 1];
      for (int i = inside; i < count; i++) out[i] = in[last];
    }
  }
}

#undef VECTOR
#undef LANES
#endif
