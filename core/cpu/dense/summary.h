/* The maximum or the mean of one window in each of several planes, which take a lane each. */
#ifndef TY_CPU_DENSE_SUMMARY_H
#define TY_CPU_DENSE_SUMMARY_H

#include "cpu/dense/pooling.h"

#include <math.h>

#if REAL_IS_FLOAT
typedef real ordered;
#define LEAST (-INFINITY)
#else
typedef int64_t ordered;
#define LEAST INT64_MIN
#endif

typedef ordered candidates __attribute__((vector_size(VECTOR_BYTES)));
typedef signed_word choices __attribute__((vector_size(VECTOR_BYTES)));

enum {
  PLANES = 2 * LANES, /* that are done together */
  SHORT_SUM = 64,     /* the terms that are added in the precision of the elements */
};

typedef enum { MAXIMA, MAXIMA_AND_POSITIONS, MEANS } summary;

/* `count` planes, whose pixel at row y and column x is data[y * row + x * pixel - origin]. */
typedef struct {
  const real *data;
  int64_t origin, row, pixel, plane, count;
} lane_source;

/* Every other element, and nothing after the last of them. */
static inline vector load_evens(const real *from) {
#if defined(__AVX__) && VECTOR_BYTES == 32
  if (sizeof(real) == sizeof(float)) { /* a shuffle across the halves of a vector is slower than loading them apart */
    const float *at = (const float *)from;
    return (vector)_mm256_shuffle_ps(_mm256_loadu2_m128(at + 8, at), _mm256_loadu2_m128(at + 11, at + 3), 0xD8);
  }
#endif
#ifdef __clang__
  vector evens;
  UNROLLED for (int64_t i = 0; i < LANES; i++) evens[i] = from[2 * i];
  return evens;
#else
  signed_word order[LANES];
  UNROLLED for (int i = 0; i < LANES; i++) order[i] = 2 * i + (2 * i >= LANES);
  choices picks;
  memcpy(&picks, order, sizeof picks);
  return __builtin_shuffle(load(from), load(from + LANES - 1), picks);
#endif
}

/* `apart`, here and below, is 0, or else all the planes are there and it is their stride: 1 or 2. */
SPECIALISED void load_planes(vector to[2], const lane_source *from, int64_t offset, int apart) {
  real gathered[PLANES];
  const real *pixel = from->data + offset;
  if (!apart && from->count == 1) {
    to[0] = to[1] = splat(*pixel);
    return;
  }
  if (HAS_PARTIAL_LOADS && !apart && from->plane == 1) {
    int64_t front = TY_MIN(from->count, LANES);
    to[0] = load_some(pixel, front);
    to[1] = load_some(pixel + front, from->count - front);
    return;
  }
  for (int64_t c = 0; !apart && c < PLANES; c++) gathered[c] = pixel[TY_MIN(c, from->count - 1) * from->plane];
  UNROLLED for (int64_t v = 0; v < 2; v++) {
    to[v] = apart == 2 ? load_evens(pixel + 2 * v * LANES) : load((apart ? pixel : gathered) + v * LANES);
  }
}

/* A NaN beats everything, so the last one in the window is reported. */
static inline void keep_greater(candidates *best, choices *at, vector values, int64_t offset) {
  candidates value = (candidates)values;
  choices better = (value > *best) | ~(value >= LEAST);
  *best = (candidates)(((choices)value & better) | ((choices)*best & ~better));
  *at = ((signed_word)offset & better) | (*at & ~better);
}

SPECIALISED void window_maxima(real *out, signed_word *offsets, const ty_pooling *p, const lane_source *from, span row,
                               span column, int apart) {
  /* A dilated window can miss the input altogether, and still reports a position inside it. */
  int64_t corner = TY_MIN(row.begin, row.end - 1) * p->x.inputs + TY_MIN(column.begin, column.end - 1);
  candidates best[2] = {(candidates){0} + LEAST, (candidates){0} + LEAST};
  choices at[2] = {(choices){0} + (signed_word)corner, (choices){0} + (signed_word)corner};
  for (int64_t y = row.begin; y < row.end; y += p->y.dilation) {
    for (int64_t x = column.begin; x < column.end; x += p->x.dilation) {
      vector values[2];
      load_planes(values, from, y * from->row + x * from->pixel - from->origin, apart);
      UNROLLED for (int v = 0; v < 2; v++) keep_greater(&best[v], &at[v], values[v], y * p->x.inputs + x);
    }
  }
  UNROLLED for (int64_t v = 0; v < 2; v++) {
    store(out + v * LANES, (vector)best[v]);
    if (offsets) *(choices *)(offsets + v * LANES) = at[v];
  }
}

SPECIALISED void add_pixels(vector sums[2], const lane_source *from, int64_t y, int64_t x, int64_t end, int apart) {
  for (; x < end; x++) {
    vector values[2];
    load_planes(values, from, y * from->row + x * from->pixel - from->origin, apart);
    UNROLLED for (int v = 0; v < 2; v++) sums[v] += values[v];
  }
}

SPECIALISED void window_means(real *out, const ty_pooling *p, const lane_source *from, span row, span column,
                              int apart) {
  if (REAL_IS_FLOAT && (row.end - row.begin) * (column.end - column.begin) <= SHORT_SUM) {
    vector sums[2] = {0};
    for (int64_t y = row.begin; y < row.end; y++) add_pixels(sums, from, y, column.begin, column.end, apart);
    real count = (real)(p->divisor ? p->divisor : row.count * column.count);
    UNROLLED for (int64_t v = 0; v < 2; v++) store(out + v * LANES, sums[v] / count);
    return;
  }
  total totals[PLANES] = {0};
  for (int64_t y = row.begin; y < row.end; y++) {
    for (int64_t x = column.begin; x < column.end; x += SHORT_SUM) {
      vector sums[2] = {0};
      add_pixels(sums, from, y, x, TY_MIN(x + SHORT_SUM, column.end), apart);
      UNROLLED for (int64_t v = 0; v < 2; v++) store(out + v * LANES, sums[v]);
      for (int c = 0; c < PLANES; c++) totals[c] += out[c];
    }
  }
  for (int c = 0; c < PLANES; c++) out[c] = mean_of(totals[c], p, &row, &column);
}

/* Writes PLANES results, and for MAXIMA_AND_POSITIONS as many offsets in their planes, which are aligned as a vector.
 */
SPECIALISED void summarise_window(real *out, signed_word *offsets, const ty_pooling *p, const lane_source *from,
                                  span row, span column, summary kind, int apart) {
  if (kind == MEANS)
    window_means(out, p, from, row, column, apart);
  else
    window_maxima(out, kind == MAXIMA ? NULL : offsets, p, from, row, column, apart);
}

#endif
