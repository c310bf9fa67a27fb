/* Products with so few rows or columns that packing the other operand would cost more than using it. */
#ifndef TY_CPU_DENSE_THIN_H
#define TY_CPU_DENSE_THIN_H

#include "cpu/dense/dots.h"

enum { THIN = 8 }; /* the most rows and columns of a small result that is made of dot products */

SPECIALISED void add_rows(real *restrict out, matrix x, matrix b, int64_t n, int count) {
  real factors[AT_ONCE];
  UNROLLED for (int i = 0; i < count; i++) factors[i] = x.data[i * x.column];
  int64_t j = 0;
  for (; j + LINE <= n; j += LINE) {
    UNROLLED for (int i = 0; i < count; i++) __builtin_prefetch(b.data + (i + count) * b.row + j, 0, 2);
    UNROLLED for (int v = 0; v < LINE; v += LANES) {
      vector sum = {0};
      UNROLLED for (int i = 0; i < count; i++) sum += factors[i] * load(b.data + i * b.row + j + v);
      store(out + j + v, load(out + j + v) + sum);
    }
  }
  for (; j < n; j++) {
    real sum = 0;
    UNROLLED for (int i = 0; i < count; i++) sum += factors[i] * b.data[i * b.row + j];
    out[j] += sum;
  }
}

/* out = x b, for a `b` whose rows are contiguous. */
static void sum_rows(real *out, matrix x, matrix b, int64_t k, int64_t n) {
  clear(out, n);
  int64_t i = 0;
  for (; i + AT_ONCE <= k; i += AT_ONCE) add_rows(out, matrix_at(x, 0, i), matrix_at(b, i, 0), n, AT_ONCE);
  for (; i < k; i++) add_rows(out, matrix_at(x, 0, i), matrix_at(b, i, 0), n, 1);
}

/* out = x b, for any strides. */
static void sum_strided(real *out, matrix x, matrix b, int64_t k, int64_t n) {
  for (int64_t j = 0; j < n; j++) {
    total sum = 0;
    for (int64_t i = 0; i < k; i++) sum += x.data[i * x.column] * b.data[i * b.row + j * b.column];
    out[j] = (real)sum;
  }
}

/* One row times a matrix, for `n` up to RUN. Long sums are taken in pieces, which keeps their error small. */
static void multiply_row(real *out, matrix x, matrix b, int64_t k, int64_t n) {
  real piece[RUN];
  bool by_columns = b.row == 1 && k >= LANES;
  if (by_columns && x.column == 1) {
    dot_columns(out, x.data, b, k, n);
  } else if (k > RUN) {
    int64_t half = round_up(k / 2, LINE);
    multiply_row(out, x, b, half, n);
    multiply_row(piece, matrix_at(x, 0, half), matrix_at(b, half, 0), k - half, n);
    for (int64_t j = 0; j < n; j++) out[j] += piece[j];
  } else if (by_columns && n > 1) {
    copy_matrix(piece, 0, x, 1, k);
    dot_columns(out, piece, b, k, n);
  } else if (b.column == 1 && n >= LANES) {
    sum_rows(out, x, b, k, n);
  } else {
    sum_strided(out, x, b, k, n);
  }
}

/* The same for up to DOT_ROWS rows, whose results are RUN apart. */
static void multiply_few_rows(real *out, matrix x, matrix b, int64_t rows, int64_t k, int64_t n) {
  if (rows == 1 || n < DOT_COLUMNS || x.column != 1 || b.row != 1) {
    for (int64_t i = 0; i < rows; i++) multiply_row(out + i * RUN, matrix_at(x, i, 0), b, k, n);
    return;
  }
  for (int64_t next = 0; next < n; next += DOT_COLUMNS) {
    int64_t j = TY_MIN(next, n - DOT_COLUMNS);
    UNROLLED for (int count = 2; count <= DOT_ROWS; count++) {
      if (count == rows) dot_tile(out + j, x, matrix_at(b, 0, j), k, count);
    }
  }
}

/* A tile would leave lanes empty, and dot products leave none. They end in sums across lanes, which take time. */
static bool suits_dots(int64_t m, int64_t n, int64_t k) {
  int64_t few = TY_MIN(m, n);
  return k >= 8 * LANES && (few <= 2 || TY_MAX(m, n) <= THIN || (few <= 3 * LANES / 4 && k >= 32 * few));
}

static bool is_thin(const product *p) {
  return p->m == 1 || p->n == 1 || (p->a.column == 1 && p->b.row == 1 && suits_dots(p->m, p->n, p->k));
}

static void multiply_thin(const product *p) {
  bool turned = p->n < p->m;
  matrix few = turned ? transposed(p->b) : p->a, many = turned ? transposed(p->a) : p->b;
  matrix addend = turned ? transposed(p->addend) : p->addend;
  int64_t m = TY_MIN(p->m, p->n), n = TY_MAX(p->m, p->n);
  int64_t out_row = turned ? 1 : p->out_row, out_column = turned ? p->out_row : 1;
  int64_t width = m == 1 ? even_block(n, RUN, LINE) : TY_MIN(round_up(divide_up(NEAR, p->k), DOT_COLUMNS), RUN);
  real rows[DOT_ROWS * RUN];
  for (int64_t first = 0; first < n; first += width) {
    int64_t columns = TY_MIN(width, n - first);
    for (int64_t i = 0; i < m; i++) {
      if (i % DOT_ROWS == 0)
        multiply_few_rows(rows, matrix_at(few, i, 0), matrix_at(many, 0, first), TY_MIN(m - i, DOT_ROWS), p->k,
                          columns);
      const real *sums = rows + i % DOT_ROWS * RUN;
      const real *added = matrix_at(addend, i, first).data;
      real *out = p->out + i * out_row + first * out_column;
      for (int64_t j = 0; j < columns; j++)
        out[j * out_column] = p->alpha * sums[j] + (added ? p->beta * added[j * addend.column] : 0);
    }
  }
}

/* Whether to set up a tile for it would take longer than the product. */
static bool is_tiny(const product *p) {
  if (p->m > THIN || p->n > THIN || p->k > 16 * LANES) return false;
  return p->m * p->n * p->k <= 128 || (p->m * p->n <= 4 && p->a.column == 1 && p->b.row == 1);
}

/* The strides from one product of a batch to the next. */
typedef struct {
  int64_t a, b, addend;
} batch_steps;

/* The first element of each of `count` results, which are `size` apart. */
SPECIALISED void multiply_firsts(const product p, batch_steps next, int64_t count, int64_t size, int64_t k) {
  int64_t whole = p.a.column == 1 && p.b.row == 1 ? k - k % LANES : 0;
  for (int64_t index = 0; index < count; index++) {
    const real *a = p.a.data + index * next.a, *b = p.b.data + index * next.b;
    vector sums = {0};
    for (int64_t i = 0; i < whole; i += LANES) sums += load(a + i) * load(b + i);
    real sum = whole ? sum_lanes(sums) : 0;
    for (int64_t i = whole; i < k; i++) sum += a[i * p.a.column] * b[i * p.b.row];
    p.out[index * size] = p.alpha * sum + (p.addend.data ? p.beta * p.addend.data[index * next.addend] : 0);
  }
}

/* Some tiny products, the first of which is `p`. The innermost loop goes from one to the next. */
static void multiply_tiny(const product *p, batch_steps next, int64_t count) {
  product one = *p;
  for (int64_t i = 0; i < p->m; i++) {
    for (int64_t j = 0; j < p->n; j++, one.out++) {
      one.a = matrix_at(p->a, i, 0);
      one.b = matrix_at(p->b, 0, j);
      one.addend = matrix_at(p->addend, i, j);
      UNROLLED for (int k = 2; k <= 4; k++) {
        if (k == p->k) multiply_firsts(one, next, count, p->m * p->n, k);
      }
      if (p->k < 2 || p->k > 4) multiply_firsts(one, next, count, p->m * p->n, p->k);
    }
  }
}

#endif
