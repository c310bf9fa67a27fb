/* Dot products of contiguous vectors, several at a time. */
#ifndef TY_CPU_DENSE_DOTS_H
#define TY_CPU_DENSE_DOTS_H

#include "cpu/dense/product.h"

enum {
  RUN = 1024,  /* the elements that one lane sums before they join the total, and the columns that are done together */
  AT_ONCE = 4, /* the rows or columns of the matrix that one pass reads */
  DOT_ROWS = 4,
  DOT_COLUMNS = TILE_VECTORS == 4 ? 4 : 3, /* as the registers allow */
};

#if REAL_IS_FLOAT
typedef double total;
#else
typedef real total;
#endif

/* The dot products of `x` with `count` vectors that are `apart`. Each has AT_ONCE / count chains of additions. */
SPECIALISED void dot_some(real *out, const real *x, const real *y, int64_t apart, int64_t length, int count) {
  const int64_t chains = AT_ONCE / count, step = chains * LANES;
  total totals[AT_ONCE] = {0};
  int64_t i = 0;
  while (i + step <= length) {
    vector sums[AT_ONCE] = {0};
    for (int64_t end = TY_MIN(length, i + RUN * LANES / 8); i + step <= end; i += step) {
      UNROLLED for (int s = 0; s < AT_ONCE; s++) {
        int64_t at = i + s % chains * LANES;
        if (count > 1) __builtin_prefetch(y + (s + count) * apart + at, 0, 2);
        sums[s] += load(x + at) * load(y + s / chains * apart + at);
      }
    }
    UNROLLED for (int s = 0; s < AT_ONCE; s++) totals[s / chains] += sum_lanes(sums[s]);
  }
  for (; i < length; i++) {
    UNROLLED for (int j = 0; j < count; j++) totals[j] += x[i] * y[j * apart + i];
  }
  UNROLLED for (int j = 0; j < count; j++) out[j] = (real)totals[j];
}

static real dot(const real *x, const real *y, int64_t length) {
  real result = 0;
  dot_some(&result, x, y, 0, length, 1);
  return result;
}

/* out = x b, for a `b` whose columns are contiguous, as `x` is. */
static void dot_columns(real *out, const real *x, matrix b, int64_t k, int64_t n) {
  int64_t j = 0;
  for (; j + AT_ONCE <= n; j += AT_ONCE) dot_some(out + j, x, b.data + j * b.column, b.column, k, AT_ONCE);
  for (; j < n; j++) out[j] = dot(x, b.data + j * b.column, k);
}

SPECIALISED void add_dots(vector sums[][DOT_COLUMNS], matrix x, matrix y, int64_t count, int rows) {
  vector columns[DOT_COLUMNS];
  UNROLLED for (int j = 0; j < DOT_COLUMNS; j++) {
    __builtin_prefetch(y.data + (j + DOT_COLUMNS) * y.column, 0, 2);
    columns[j] = count == LANES ? load(y.data + j * y.column) : load_some(y.data + j * y.column, count);
  }
  UNROLLED for (int i = 0; i < rows; i++) {
    vector row = count == LANES ? load(x.data + i * x.row) : load_some(x.data + i * x.row, count);
    UNROLLED for (int j = 0; j < DOT_COLUMNS; j++) sums[i][j] = add_product(sums[i][j], row, columns[j]);
  }
}

/* The dot products of `rows` vectors of `x` with DOT_COLUMNS of `y`, each of which is loaded once. A row of `out` has
   RUN elements. */
SPECIALISED void dot_tile(real *out, matrix x, matrix y, int64_t length, int rows) {
  total totals[DOT_ROWS][DOT_COLUMNS] = {0};
  for (int64_t at = 0; at < length;) {
    vector sums[DOT_ROWS][DOT_COLUMNS] = {0};
    int64_t end = TY_MIN(length, at + RUN * LANES / 8);
    for (; at + LANES <= end; at += LANES) add_dots(sums, matrix_at(x, 0, at), matrix_at(y, at, 0), LANES, rows);
    if (at < end) add_dots(sums, matrix_at(x, 0, at), matrix_at(y, at, 0), end - at, rows);
    at = end;
    UNROLLED for (int i = 0; i < rows; i++) {
      UNROLLED for (int j = 0; j < DOT_COLUMNS; j++) totals[i][j] += sum_lanes(sums[i][j]);
    }
  }
  UNROLLED for (int64_t i = 0; i < rows; i++) {
    UNROLLED for (int j = 0; j < DOT_COLUMNS; j++) out[i * RUN + j] = (real)totals[i][j];
  }
}

#endif
