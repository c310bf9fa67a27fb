/* The weighted sums of one dtype: a template for cpu/each_dtype.h, which resample.c instantiates. */
#if FLOATING

TY_INLINE ELEMENT TYPED(pixel)(ELEMENT sum) {
  ELEMENT above = sum > 0 ? sum : 0, within = above < 255 ? above : 255;
  return (ELEMENT)(int32_t)(within + (ELEMENT)0.5);
}

/* Sums `groups` times `lanes` adjacent columns of a window's rows. Both are constants. */
TY_INLINE void TYPED(mix_columns)(ELEMENT *out, const ELEMENT *rows, int64_t width, const ty_window *window,
                                  bool pixels, int groups, int lanes) {
  ELEMENT sums[4][LANES], weight = (ELEMENT)window->weights[0];
  for (int g = 0; g < groups; g++)
#pragma omp simd
    for (int l = 0; l < lanes; l++) sums[g][l] = weight * rows[g * LANES + l];
  for (int64_t k = 1; k < window->count; k++) {
    weight = (ELEMENT)window->weights[k];
    rows += width;
    for (int g = 0; g < groups; g++)
#pragma omp simd
      for (int l = 0; l < lanes; l++) sums[g][l] += weight * rows[g * LANES + l];
  }
  for (int g = 0; pixels && g < groups; g++)
#pragma omp simd
    for (int l = 0; l < lanes; l++) sums[g][l] = TYPED(pixel)(sums[g][l]);
  for (int g = 0; g < groups; g++)
#pragma omp simd
    for (int l = 0; l < lanes; l++) out[g * LANES + l] = sums[g][l];
}

/* Makes a row of `width` elements for each of `count` windows. */
static void TYPED(mix)(void *output, const void *input, int64_t width, const ty_window *windows, int64_t count,
                       bool pixels) {
  ELEMENT *out = output;
  for (const ty_window *window = windows; window < windows + count; window++, out += width) {
    const ELEMENT *rows = (const ELEMENT *)input + window->first * width;
    int64_t at = 0;
    if (window->count == 0) {
      memset(out, 0, width * sizeof *out);
      continue;
    }
    for (; width < LANES && at < width; at++) TYPED(mix_columns)(out + at, rows + at, width, window, pixels, 1, 1);
    for (; at + 4 * (int64_t)LANES <= width; at += 4 * (int64_t)LANES)
      TYPED(mix_columns)(out + at, rows + at, width, window, pixels, 4, LANES);
    for (; at + 2 * (int64_t)LANES <= width; at += 2 * (int64_t)LANES)
      TYPED(mix_columns)(out + at, rows + at, width, window, pixels, 2, LANES);
    for (; at < width; at += LANES) {
      int64_t first = TY_MIN(at, width - LANES);
      TYPED(mix_columns)(out + first, rows + first, width, window, pixels, 1, LANES);
    }
  }
}

#endif
