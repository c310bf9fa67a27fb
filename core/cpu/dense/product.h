/* One matrix product on one thread. A block of `b` is packed into panels that stay in the second-level cache. A strip
   of a few rows of `a` passes over them, and each tile of the result is summed in registers. Elements of `a` are read
   one at a time through tables of offsets, so `a` can be the windows of an image as well as a matrix. */
#ifndef TY_CPU_DENSE_PRODUCT_H
#define TY_CPU_DENSE_PRODUCT_H

#include "cpu/dense/matrix.h"

#if REAL_IS_FLOAT && (defined(__AVX512F__) || defined(__aarch64__))
#define TILE_VECTORS 4 /* of 32 registers */
#else
#define TILE_VECTORS 2
#endif

enum {
  TILE_ROWS = 6,
  PANEL = TILE_VECTORS * LANES,       /* the columns of a tile */
  DEPTH = 384,                        /* the most rows of a block of `b`, */
  BLOCK = (256 << 10) / sizeof(real), /* and about its most elements */
  NEAR = (16 << 10) / sizeof(real),   /* elements that stay in the first-level cache, whatever their strides */
};

/* out = alpha * a b + beta * addend, where `a` is m by k and `b` is k by n. No size is 0. */
typedef struct {
  int64_t m, n, k;
  matrix a, b;
  const int64_t *a_rows, *a_columns; /* if set, offsets that stand in for the strides of `a` */
  matrix addend;                     /* its data may be NULL, or `out` */
  real alpha, beta;
  real *out;
  int64_t out_row;
} product;

/* Some rows of `a` and a block of `b`. */
typedef struct {
  int64_t rows, columns, depth;
  const real *a[TILE_ROWS]; /* the last row is repeated to fill it */
  const int64_t *steps;     /* along each of those */
  const real *b;
  int64_t b_row, b_panel; /* strides */
  const real *b_edge;     /* the last panel if it is narrower: PANEL to a row, and filled up with zeros */
  const real *addend;
  int64_t addend_row;
  real alpha, beta;
  real *out;
  int64_t out_row;
} strip;

typedef vector tile[TILE_ROWS][TILE_VECTORS];

SPECIALISED void sum_tile(tile sums, const strip *s, const real *b, int64_t b_row, int rows, int vectors) {
  UNROLLED for (int i = 0; i < rows; i++) { UNROLLED for (int v = 0; v < vectors; v++) sums[i][v] = (vector){0}; }
  const int64_t *step = s->steps, *end = step + s->depth;
  do {
    vector across[TILE_VECTORS];
    UNROLLED for (int64_t v = 0; v < vectors; v++) across[v] = load(b + v * LANES);
    UNROLLED for (int i = 0; i < rows; i++) {
      real factor = s->a[i][*step];
      UNROLLED for (int v = 0; v < vectors; v++) sums[i][v] += factor * across[v];
    }
    b += b_row;
  } while (++step < end);
}

SPECIALISED void store_tile(tile sums, const strip *s, int64_t column, int rows, int vectors) {
  real alpha = s->alpha, beta = s->beta, *out = s->out + column;
  const real *addend = s->addend;
  int64_t out_row = s->out_row, addend_row = s->addend_row;
  UNROLLED for (int i = 0; i < rows; i++) {
    if (i == rows - 1 && i == s->rows) break;
    UNROLLED for (int64_t v = 0; v < vectors; v++) {
      vector value = alpha * sums[i][v];
      if (addend) value += beta * load(addend + column + i * addend_row + v * LANES);
      store(out + i * out_row + v * LANES, value);
    }
  }
}

static void store_ragged_tile(const real *sums, const strip *s, int64_t column) {
  int64_t columns = s->columns - column;
  for (int64_t i = 0; i < s->rows; i++, sums += PANEL) {
    real *out = s->out + i * s->out_row + column;
    const real *addend = s->addend ? s->addend + i * s->addend_row + column : NULL;
    for (int64_t j = 0; j < columns; j++) out[j] = s->alpha * sums[j] + (addend ? s->beta * addend[j] : 0);
  }
}

SPECIALISED void multiply_edge(const strip *s, int64_t column, int rows, int vectors) {
  tile sums;
  sum_tile(sums, s, s->b_edge, PANEL, rows, vectors);
  if (s->columns % LANES == 0) {
    store_tile(sums, s, column, rows, vectors);
    return;
  }
  real spilled[TILE_ROWS * PANEL];
  UNROLLED for (int64_t i = 0; i < rows; i++) {
    UNROLLED for (int64_t v = 0; v < vectors; v++) store(spilled + i * PANEL + v * LANES, sums[i][v]);
  }
  store_ragged_tile(spilled, s, column);
}

/* `rows` is the strip's, rounded up to even. */
SPECIALISED void multiply_rows(const strip *s, int rows) {
  int64_t column = 0;
  for (const real *b = s->b; column + PANEL <= s->columns; column += PANEL, b += s->b_panel) {
    tile sums;
    UNROLLED for (int64_t i = 0; i < rows; i++) {
      const real *out = s->out + (i < rows - 1 ? i : s->rows - 1) * s->out_row + column;
      UNROLLED for (int j = 0; j < PANEL; j += LINE) __builtin_prefetch(out + j, 1);
    }
    sum_tile(sums, s, b, s->b_row, rows, TILE_VECTORS);
    store_tile(sums, s, column, rows, TILE_VECTORS);
  }
  int64_t left = divide_up(s->columns - column, LANES);
  UNROLLED for (int vectors = 1; vectors <= TILE_VECTORS; vectors++) {
    if (vectors == left) multiply_edge(s, column, rows, vectors);
  }
}

static __attribute__((noinline)) void multiply_strip(const strip *s) {
  if (s->rows > 4)
    multiply_rows(s, 6);
  else if (s->rows > 2)
    multiply_rows(s, 4);
  else
    multiply_rows(s, 2);
}

/* Points the strip at a block of `b`, which is packed into `panels` unless it reads as well where it is. */
static void place_block(strip *s, real *panels, matrix b, int64_t m) {
  int64_t whole = s->columns / PANEL, edge = s->columns % PANEL, size = s->depth * PANEL;
  bool in_place = b.column == 1 && (m <= TILE_ROWS || b.row <= 4 * LINE || b.row * s->depth <= NEAR);
  s->b = in_place ? b.data : panels;
  s->b_row = in_place ? b.row : PANEL;
  s->b_panel = in_place ? PANEL : size;
  s->b_edge = panels + whole * size;
  if (b.column != 1) {
    for (int64_t j = 0; j < whole; j++)
      copy_matrix(panels + j * size, PANEL, matrix_at(b, 0, j * PANEL), s->depth, PANEL);
  } else if (!in_place) {
    for (int64_t first = 0; first < s->depth; first += 8) /* few enough rows for the prefetcher to follow */
      for (int64_t j = 0; j < whole; j++)
        for (int64_t i = first; i < TY_MIN(first + 8, s->depth); i++)
          memcpy(panels + j * size + i * PANEL, b.data + i * b.row + j * PANEL, PANEL * sizeof(real));
  }
  if (edge % LANES) clear(panels + whole * size, size);
  if (edge) copy_matrix(panels + whole * size, PANEL, matrix_at(b, 0, whole * PANEL), s->depth, edge);
}

/* An addend whose columns are not adjacent goes into the result first. */
static matrix adjacent_addend(const product *p) {
  if (!p->addend.data || p->addend.column == 1) return p->addend;
  copy_matrix(p->out, p->out_row, p->addend, p->m, p->n);
  return (matrix){p->out, p->out_row, 1};
}

enum { BAND = 4 * TILE_ROWS }; /* rows of `a` that are packed together, so that whole cache lines are used */

/* Packs each strip of the band apart, column after column. */
static void pack_band(real *band, matrix a, int64_t rows, int64_t depth) {
  if (a.row == 1 && rows == BAND) {
    for (int64_t k = 0; k < depth; k++) {
      UNROLLED for (int i = 0; i < BAND; i += TILE_ROWS) {
        memcpy(band + i * depth + k * TILE_ROWS, a.data + k * a.column + i, TILE_ROWS * sizeof(real));
      }
    }
    return;
  }
  for (int64_t i = 0; i < rows; i += TILE_ROWS)
    copy_matrix(band + i * depth, TILE_ROWS, transposed(matrix_at(a, i, 0)), depth, TY_MIN(rows - i, TILE_ROWS));
}

/* Passes all the rows of `a`, from its column `first`, over the block that the strip points at. */
static void multiply_block(strip *s, const product *p, int64_t first, matrix addend, real *band) {
  int64_t steps[DEPTH];
  matrix a = matrix_at(p->a, 0, first);
  bool packed = !p->a_rows && a.column > LINE && s->depth * a.column > NEAR && s->columns > 2 * PANEL;
  for (int64_t i = 0, step = packed ? TILE_ROWS : a.column; !p->a_rows && i < s->depth; i++) steps[i] = i * step;
  s->steps = p->a_rows ? p->a_columns + first : steps;
  s->addend_row = addend.row;
  real *out = s->out;
  for (int64_t row = 0; row < p->m; row += s->rows) {
    int64_t left = p->m - row;
    if (packed && row % BAND == 0) pack_band(band, matrix_at(a, row, 0), TY_MIN(left, BAND), s->depth);
    /* Two rows are too few to hide the latency of a multiplication. */
    s->rows = left > TILE_ROWS && left <= 8 && !packed ? 4 : TY_MIN(left, TILE_ROWS);
    UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
      int64_t at = row + TY_MIN(i, s->rows - 1);
      s->a[i] = packed ? band + row % BAND * s->depth + (at - row) : a.data + (p->a_rows ? p->a_rows[at] : at * a.row);
    }
    s->addend = matrix_at(addend, row, 0).data;
    s->out = out + row * p->out_row;
    multiply_strip(s);
  }
}

/* The scratch elements that `multiply` needs for a product of these sizes or less. */
static int64_t product_scratch(int64_t n, int64_t k) {
  int64_t depth = TY_MIN(k, DEPTH), panels = depth * round_up(TY_MIN(n, BLOCK), PANEL);
  return round_up(depth * BAND, LINE) + TY_MIN(panels, BLOCK + DEPTH * PANEL);
}

static void multiply(const product *p, real *space) {
  /* One strip uses each element of `b` once, so a large `b` is best streamed a few rows at a time. */
  bool streamed = p->m <= TILE_ROWS && p->b.column == 1 && p->b.row > 4 * LINE;
  int64_t depth = even_block(p->k, streamed ? 16 : DEPTH, 1), width = even_block(p->n, BLOCK / depth, PANEL);
  matrix addend = adjacent_addend(p), out = {p->out, p->out_row, 1};
  strip s;
  s.alpha = p->alpha;
  s.out_row = p->out_row;
  for (int64_t column = 0; column < p->n; column += width) {
    s.columns = TY_MIN(width, p->n - column);
    for (int64_t first = 0; first < p->k; first += depth) {
      s.depth = TY_MIN(depth, p->k - first);
      s.beta = first ? 1 : p->beta;
      s.out = p->out + column;
      place_block(&s, space + round_up(depth * BAND, LINE), matrix_at(p->b, first, column), p->m);
      multiply_block(&s, p, first, matrix_at(first ? out : addend, 0, column), space);
    }
  }
}

#endif
