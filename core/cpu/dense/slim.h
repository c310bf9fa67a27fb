/* Products whose rows fit in one vector. Nothing is packed: a row of `b` is read where it lies, as a part of a vector.
 */
#ifndef TY_CPU_DENSE_SLIM_H
#define TY_CPU_DENSE_SLIM_H

#include "cpu/dense/product.h"

static bool is_slim(const product *p) {
  return HAS_PARTIAL_LOADS && p->n <= LANES && p->b.column == 1 && (!p->addend.data || p->addend.column <= 1);
}

/* A few rows, for which the sum is taken in stretches as a tile's is. */
SPECIALISED void multiply_slim_rows(const product *p, int64_t row, int rows) {
  const int64_t a_row = p->a.row, a_column = p->a.column, b_row = p->b.row, n = p->n;
  const real *a = p->a.data + row * a_row, *b = p->b.data;
  vector totals[8];
  UNROLLED for (int i = 0; i < rows; i++) totals[i] = (vector){0};
  for (int64_t left = p->k; left > 0; left -= DEPTH) {
    vector sums[8];
    UNROLLED for (int i = 0; i < rows; i++) sums[i] = (vector){0};
    for (int64_t k = TY_MIN(left, DEPTH); k > 0; k--, a += a_column, b += b_row) {
      vector across = load_some(b, n);
      UNROLLED for (int i = 0; i < rows; i++) sums[i] += a[i * a_row] * across;
    }
    UNROLLED for (int i = 0; i < rows; i++) totals[i] += sums[i];
  }
  UNROLLED for (int i = 0; i < rows; i++) {
    const real *addend = matrix_at(p->addend, row + i, 0).data;
    vector values = p->alpha * totals[i];
    if (addend) values += p->beta * (p->addend.column ? load_some(addend, n) : splat(*addend));
    store_some(p->out + (row + i) * p->out_row, values, n);
  }
}

static void multiply_slim(const product *given) {
  const product p = *given;
  int64_t row = 0;
  for (; p.m - row >= 8; row += 8) multiply_slim_rows(&p, row, 8);
  if (p.m - row > 4) {
    multiply_slim_rows(&p, row, 4);
    row += 4;
  }
  UNROLLED for (int rows = 1; rows <= 4; rows++) {
    if (rows == p.m - row) multiply_slim_rows(&p, row, rows);
  }
}

#endif
