/* The weighted sums of bytes, for resample.c. A vector holds them four to a lane, and each of the four has its own
   vector of sums, so that nothing is shuffled. */
#ifndef TY_CPU_VECTOR_RESAMPLE_PIXELS_H
#define TY_CPU_VECTOR_RESAMPLE_PIXELS_H

#include "cpu/taps.h"
#include "cpu/vector/math.h"

enum { PIXELS = TY_VECTOR_BYTES }; /* in a vector */
typedef uint32_t pixel_words __attribute__((vector_size(PIXELS)));
typedef int32_t pixel_ints __attribute__((vector_size(PIXELS)));
typedef float pixel_sums __attribute__((vector_size(PIXELS)));

/* To whole numbers from 0 to 255. NaN gives 0. */
TY_INLINE pixel_words round_pixels(pixel_sums sums) {
  pixel_ints over = sums > 255, within = (sums > 0) & ~over;
  pixel_sums kept = (pixel_sums)((pixel_ints)sums & within);
  return (pixel_words)(__builtin_convertvector(kept + 0.5F, pixel_ints) | (over & 255));
}

/* Sums a vector of adjacent columns of a window's rows, or a `single` one. */
TY_INLINE void mix_pixel_columns(uint8_t *out, const uint8_t *rows, int64_t width, const ty_window *window,
                                 bool single) {
  pixel_sums sums[4] = {0};
  for (int64_t k = 0; k < window->count; k++) {
    pixel_words words = {rows[k * width]};
    if (!single) memcpy(&words, rows + k * width, PIXELS);
    float weight = (float)window->weights[k];
#pragma GCC unroll 4
    for (int b = 0; b < 4; b++) /* the middle two stay where they are, and their sums are scaled once */
      sums[b] +=
          weight * __builtin_convertvector((pixel_ints)(b < 3 ? words & 255U << (8 * b) : words >> 24), pixel_sums);
  }
  sums[1] *= 0x1p-8F;
  sums[2] *= 0x1p-16F;
  pixel_words words =
      round_pixels(sums[0]) | round_pixels(sums[1]) << 8 | round_pixels(sums[2]) << 16 | round_pixels(sums[3]) << 24;
  if (single)
    *out = (uint8_t)words[0];
  else
    memcpy(out, &words, PIXELS);
}

/* Makes a row of `width` pixels for each of `count` windows. */
static void mix_pixels(void *output, const void *input, int64_t width, const ty_window *windows, int64_t count) {
  uint8_t *out = output;
  for (int64_t j = 0; j < count; j++, out += width) {
    const ty_window window = windows[j];
    const uint8_t *rows = (const uint8_t *)input + window.first * width;
    if (width < PIXELS) {
      for (int64_t at = 0; at < width; at++) mix_pixel_columns(out + at, rows + at, width, &window, true);
      continue;
    }
    for (int64_t at = 0; at < width; at += PIXELS) {
      int64_t first = TY_MIN(at, width - PIXELS);
      mix_pixel_columns(out + first, rows + first, width, &window, false);
    }
  }
}

#endif
