/* The product of any strided matrix and a panel: a matrix two vectors wide that its user has laid out. The fused
   layers make many small products of operands that stay in the cache, so nothing here packs or plans. */
#ifndef TY_CPU_SEQUENCE_PANEL_H
#define TY_CPU_SEQUENCE_PANEL_H

#include "cpu/dense/matrix.h"
#include "cpu/sequence/kernels.h"
#include "cpu/vector/math.h"

enum {
  WIDTH = 2 * LANES, /* of a panel */
  STRETCH = 256,     /* terms that are summed apart, which keeps long sums accurate and their rows in the cache */
};

/* out = addend + a panel, where `a` is rows by depth. The depth is not 0. */
typedef struct {
  matrix a;
  int64_t rows, depth;
  const real *panel;
  int64_t panel_row;
  real *out;
  int64_t out_row;
  const real *addend; /* laid out as `out`, which it may be; or NULL */
} panel_product;

SPECIALISED void multiply_tile(const panel_product *p, int64_t row, int rows) {
  vector left[6], right[6];
  UNROLLED for (int i = 0; i < rows; i++) left[i] = right[i] = (vector){0};
  const real *a = p->a.data + row * p->a.row, *b = p->panel;
  int64_t a_row = p->a.row, a_column = p->a.column, b_row = p->panel_row, out_row = p->out_row;
  for (int64_t k = p->depth;; a += a_column, b += b_row) {
    vector first = load(b), second = load(b + LANES);
    UNROLLED for (int i = 0; i < rows; i++) {
      left[i] += a[i * a_row] * first;
      right[i] += a[i * a_row] * second;
    }
    if (--k == 0) break;
  }
  const real *addend = p->addend;
  real *out = p->out;
  UNROLLED for (int i = 0; i < rows; i++) {
    int64_t at = (row + i) * out_row;
    store(out + at, addend ? left[i] + load(addend + at) : left[i]);
    store(out + at + LANES, addend ? right[i] + load(addend + at + LANES) : right[i]);
  }
}

static __attribute__((noinline)) void multiply_panel(const panel_product *whole) {
  panel_product p = *whole;
  for (int64_t first = 0; first < whole->depth; first += STRETCH, p.addend = p.out) {
    p.a = matrix_at(whole->a, 0, first);
    p.panel = whole->panel + first * p.panel_row;
    p.depth = TY_MIN(STRETCH, whole->depth - first);
    int64_t row = 0;
    /* Eight rows go as two fours: two are too few to hide the latency of a multiplication. */
    for (; p.rows - row >= 6 && p.rows - row != 8; row += 6) multiply_tile(&p, row, 6);
    for (; p.rows - row >= 4; row += 4) multiply_tile(&p, row, 4);
    for (; p.rows - row >= 2; row += 2) multiply_tile(&p, row, 2);
    if (row < p.rows) multiply_tile(&p, row, 1);
  }
}

/* Makes a panel of the first `columns` of `from`, up to WIDTH, and fills it up with zeros. */
static void pack_panel(real *panel, matrix from, int64_t rows, int64_t columns) {
  if (columns < WIDTH) clear(panel, rows * WIDTH);
  copy_matrix(panel, WIDTH, from, rows, TY_MIN(columns, WIDTH));
}

#endif
