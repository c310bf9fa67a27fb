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

/* In two loops, since the compiler would make branches of one. */
TY_INLINE void TYPED(round_pixels)(ELEMENT *row, int64_t width) {
  for (int64_t i = 0; i < width; i++) {
    ELEMENT above = row[i] > 0 ? row[i] : 0;
    row[i] = above < 255 ? above : 255;
  }
  for (int64_t i = 0; i < width; i++) row[i] = (ELEMENT)(int32_t)(row[i] + (ELEMENT)0.5);
}

/* Makes a row of `width` elements for each of `count` windows. */
static void TYPED(mix)(void *output, const void *input, int64_t width, const ty_window *windows, int64_t count,
                       bool pixels) {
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
    if (pixels) TYPED(round_pixels)(out, width);
  }
}

/* The same for one column, where each window is one element of weight 1. */
static void TYPED(pick)(void *output, const void *input, int64_t width, const ty_window *windows, int64_t count,
                        bool pixels) {
  (void)width, (void)pixels;
  for (int64_t j = 0; j < count; j++) ((ELEMENT *)output)[j] = ((const ELEMENT *)input)[windows[j].first];
}

#undef VECTOR
#undef LANES
#endif
