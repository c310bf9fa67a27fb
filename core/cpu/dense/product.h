/* One matrix product on one thread. A block of `b` is packed into panels that stay in the second-level cache. A strip
   of a few rows of `a` passes over them, and each tile of the result is summed in registers. Elements of `a` are read
   one at a time through tables of offsets, and so are the rows of `b` as they are packed: either can be the windows of
   an image as well as a matrix. */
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
  SHELF = 8 * BLOCK,                  /* the most that are kept packed from one product to the next */
};

/* Products that differ only in their rows can pack `b` once. */
typedef enum { PACK_EACH_BLOCK, PACK_AND_KEEP, ALREADY_PACKED } packing;

/* out = alpha * a b + beta * addend, where `a` is m by k and `b` is k by n. No size is 0. */
typedef struct {
  int64_t m, n, k;
  matrix a, b;
  const int64_t *a_rows, *a_columns; /* if set, offsets that stand in for the strides of `a` */
  const int64_t *b_rows;             /* and for the rows of `b`, which can then be read to the end of a panel */
  packing packing;
  matrix addend; /* its data may be NULL, or `out` */
  real alpha, beta;
  real *out;
  int64_t out_row;
} product;

/* Some rows of `a` and a block of `b`. */
typedef struct {
  int64_t rows, columns, depth;
  const real *a[TILE_ROWS]; /* the last row is repeated to fill it */
  const int64_t *steps;     /* along each of those */
  int64_t a_step;           /* 1 for contiguous rows, TILE_ROWS for a packed band, and otherwise 0 */
  const real *b;
  int64_t b_row, b_panel; /* strides */
  bool streamed;          /* the next block of `b` is in far memory, and should be fetched */
  const real *b_edge;     /* the last panel if it is narrower: PANEL to a row, and filled up with zeros */
  const real *addend;
  int64_t addend_row, addend_column; /* the last is 0 or 1 */
  real alpha, beta;
  real *out;
  int64_t out_row;
} strip;

typedef vector tile[TILE_ROWS][TILE_VECTORS];

SPECIALISED void clear_tile(tile sums, int rows, int vectors) {
  UNROLLED for (int i = 0; i < rows; i++) { UNROLLED for (int v = 0; v < vectors; v++) sums[i][v] = (vector){0}; }
}

/* sum + a b, in the register of the sum. Left to choose, the compiler moves the sums about and spills them. */
SPECIALISED vector add_product(vector sum, vector a, vector b) {
#if REAL_IS_FLOAT && defined(__FMA__)
  if (sizeof(real) == sizeof(float))
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  else
    __asm__ volatile("vfmadd231pd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
#else
  return sum + a * b;
#endif
}

/* Adds the outer product of one column of `a` and one row of `b`. */
SPECIALISED void add_to_tile(tile sums, const real *const *a, int64_t column, const real *b, int rows, int vectors) {
  vector across[TILE_VECTORS];
  UNROLLED for (int64_t v = 0; v < vectors; v++) across[v] = load(b + v * LANES);
  UNROLLED for (int i = 0; i < rows; i++) {
    vector factor = splat(a[i][column]);
    UNROLLED for (int v = 0; v < vectors; v++) sums[i][v] = add_product(sums[i][v], factor, across[v]);
  }
}

/* Unless `a_step` is 0, it is the distance between the steps within each group of 4, and if it is above 1 the rows
   are adjacent. Constant strides save a fifth of the instructions, which counts when another thread shares the core. */
SPECIALISED void sum_tile(tile sums, const strip *s, const real *b, int64_t b_row, int a_step, int rows, int vectors) {
  clear_tile(sums, rows, vectors);
  const int64_t *step = s->steps, *end = step + s->depth;
  const real *a[TILE_ROWS];
  UNROLLED for (int i = 0; i < rows; i++) a[i] = a_step > 1 ? s->a[0] + i : s->a[i];
  for (const int64_t *stop = end - s->depth % 4; a_step && step < stop; step += 4, b += 4 * b_row) {
    int64_t first = *step;
    __asm__("" : "+r"(first)); /* or each of the sums below gets a register */
    UNROLLED for (int64_t i = 0; i < 4; i++) add_to_tile(sums, a, first + i * a_step, b + i * b_row, rows, vectors);
  }
  for (; step < end; step++, b += b_row) add_to_tile(sums, a, *step, b, rows, vectors);
}

SPECIALISED void store_tile(tile sums, const strip *s, int64_t column, int rows, int vectors) {
  real alpha = s->alpha, beta = s->beta, *out = s->out + column;
  const real *addend = s->addend;
  int64_t out_row = s->out_row, addend_row = s->addend_row;
  bool level = s->addend_column == 0, last = s->rows == rows;
  UNROLLED for (int i = 0; i < rows; i++) {
    if (i == rows - 1 && !last) break;
    vector values[TILE_VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) values[v] = alpha * sums[i][v];
    if (addend && level) {
      UNROLLED for (int v = 0; v < vectors; v++) values[v] += beta * splat(addend[i * addend_row]);
    } else if (addend) {
      UNROLLED for (int64_t v = 0; v < vectors; v++) {
        values[v] += beta * load(addend + column + i * addend_row + v * LANES);
      }
    }
    UNROLLED for (int64_t v = 0; v < vectors; v++) store(out + i * out_row + v * LANES, values[v]);
  }
}

static void store_ragged_tile(const real *sums, const strip *s, int64_t column) {
  const int64_t rows = s->rows, columns = s->columns - column, step = s->addend_column, out_row = s->out_row;
  real beta = s->beta, *out = s->out + column;
  if (!s->addend) {
    for (int64_t i = 0; i < rows; i++) copy_row(out + i * out_row, sums + i * PANEL, columns);
    return;
  }
  for (int64_t i = 0; i < rows; i++, sums += PANEL, out += out_row) {
    const real *addend = s->addend + i * s->addend_row + column * step;
    for (int64_t j = 0; j < columns; j++) out[j] = sums[j] + beta * addend[j * step];
  }
}

SPECIALISED void multiply_edge(const strip *s, int64_t column, int rows, int vectors) {
  tile sums;
  sum_tile(sums, s, s->b_edge, PANEL, 0, rows, vectors);
  if (s->columns % LANES == 0) {
    store_tile(sums, s, column, rows, vectors);
    return;
  }
  real spilled[TILE_ROWS * PANEL];
  UNROLLED for (int64_t i = 0; i < rows; i++) {
    UNROLLED for (int64_t v = 0; v < vectors; v++) store(spilled + i * PANEL + v * LANES, s->alpha * sums[i][v]);
  }
  store_ragged_tile(spilled, s, column);
}

/* `rows` is the strip's, rounded up to even. */
SPECIALISED void multiply_tile(const strip *s, const real *b, int64_t column, int a_step, int rows) {
  tile sums;
  const real *out = s->out + column;
  UNROLLED for (int i = 0; i < rows; i++, out += s->out_row) {
    UNROLLED for (int j = 0; j < PANEL; j += LINE) __builtin_prefetch(out + j, 1);
  }
  if (!a_step && s->streamed) fetch_rows(b + s->depth * s->b_row, s->b_row, s->depth, PANEL);
  sum_tile(sums, s, b, a_step ? PANEL : s->b_row, a_step, rows, TILE_VECTORS);
  store_tile(sums, s, column, rows, TILE_VECTORS);
}

/* The two common tiles are functions of their own, which have all the registers to themselves. */
static __attribute__((noinline)) void multiply_row_tile(const strip *s, const real *b, int64_t column) {
  multiply_tile(s, b, column, 1, TILE_ROWS);
}

static __attribute__((noinline)) void multiply_band_tile(const strip *s, const real *b, int64_t column) {
  multiply_tile(s, b, column, TILE_ROWS, TILE_ROWS);
}

SPECIALISED void multiply_rows(const strip *s, int rows) {
  int64_t column = 0, a_step = rows == TILE_ROWS && s->b_row == PANEL ? s->a_step : 0;
  for (const real *b = s->b; column + PANEL <= s->columns; column += PANEL, b += s->b_panel) {
    if (a_step == 1)
      multiply_row_tile(s, b, column);
    else if (a_step == TILE_ROWS && s->rows == TILE_ROWS)
      multiply_band_tile(s, b, column);
    else
      multiply_tile(s, b, column, 0, rows);
  }
}

SPECIALISED void multiply_edges(const strip *s, int rows) {
  int64_t column = s->columns - s->columns % PANEL, left = divide_up(s->columns - column, LANES);
  UNROLLED for (int vectors = 1; vectors <= TILE_VECTORS; vectors++) {
    if (vectors == left) multiply_edge(s, column, rows, vectors);
  }
}

static __attribute__((noinline)) void multiply_strip(const strip *s) {
  UNROLLED for (int rows = 2; rows <= TILE_ROWS; rows += 2) {
    if (rows != s->rows + s->rows % 2) continue;
    multiply_rows(s, rows);
    multiply_edges(s, rows);
  }
}

/* Copies whole panels of rows that are `offsets` from `from`, or else `apart`. */
SPECIALISED void pack_rows(real *panels, const real *from, const int64_t *offsets, int64_t apart, int64_t depth,
                           int64_t count) {
  for (int64_t first = 0; first < depth; first += 8) { /* few enough rows for the prefetcher to follow */
    for (int64_t j = 0; j < count; j++) {
      for (int64_t i = first; i < TY_MIN(first + 8, depth); i++) {
        const real *row = from + (offsets ? offsets[i] : i * apart) + j * PANEL;
        if (!offsets) __builtin_prefetch(row + 8 * apart, 0, 2);
        UNROLLED for (int v = 0; v < PANEL; v += LANES) store(panels + (j * depth + i) * PANEL + v, load(row + v));
      }
    }
  }
}

/* So few strips use each element of a large `b` that it is best streamed, a few rows at a time. */
static bool is_streamed(const product *p) {
  return p->m <= 2 * TILE_ROWS && p->b.column == 1 && p->b.row > 4 * LINE && p->k * p->n > BLOCK / 2 &&
         p->packing == PACK_EACH_BLOCK;
}

/* Points the strip at a block of `b`, which is packed into `panels` unless it reads as well where it is. */
static void place_block(strip *s, real *panels, const product *p, int64_t first, int64_t column) {
  matrix b = matrix_at(p->b, first, column);
  int64_t whole = s->columns / PANEL, edge = s->columns % PANEL, size = s->depth * PANEL;
  bool streamed = is_streamed(p);
  bool near = b.row <= 4 * LINE || b.row * s->depth <= NEAR;
  bool little_used = p->m <= (near ? 16 : 1) * (int64_t)TILE_ROWS && p->packing == PACK_EACH_BLOCK;
  bool in_place = !p->b_rows && b.column == 1 && (streamed || little_used || b.row == PANEL);
  s->b = in_place ? b.data : panels;
  s->b_row = in_place ? b.row : PANEL;
  s->b_panel = in_place ? PANEL : size;
  s->streamed = streamed;
  s->b_edge = panels + whole * size;
  if (p->packing == ALREADY_PACKED) return;
  if (p->b_rows) {
    pack_rows(panels, b.data, p->b_rows + first, 0, s->depth, whole + (edge > 0));
    return;
  }
  if (b.column != 1) {
    for (int64_t j = 0; j < whole; j++)
      copy_matrix(panels + j * size, PANEL, matrix_at(b, 0, j * PANEL), s->depth, PANEL);
  } else if (!in_place) {
    pack_rows(panels, b.data, NULL, b.row, s->depth, whole);
  }
  if (edge % LANES) clear(panels + whole * size, size);
  if (edge) copy_matrix(panels + whole * size, PANEL, matrix_at(b, 0, whole * PANEL), s->depth, edge);
}

/* An addend whose columns are apart goes into the result first. */
static matrix adjacent_addend(const product *p) {
  if (!p->addend.data || p->addend.column <= 1) return p->addend;
  copy_matrix(p->out, p->out_row, p->addend, p->m, p->n);
  return (matrix){p->out, p->out_row, 1};
}

enum { BAND = 8 * TILE_ROWS }; /* rows of `a` that are packed together, so that whole cache lines are used */

/* Packs each strip of the band apart, column after column. */
static void pack_band(real *band, matrix a, int64_t rows, int64_t depth) {
  int64_t whole = a.row == 1 ? rows - rows % TILE_ROWS : 0;
  for (int64_t k = 0; whole && k < depth; k++) {
    const real *from = a.data + k * a.column;
    UNROLLED for (int i = 0; i <= BAND; i += LINE) __builtin_prefetch(from + 12 * a.column + TY_MIN(i, rows - 1));
    UNROLLED for (int i = 0; i < BAND; i += TILE_ROWS) {
      if (i < whole) memcpy(band + i * depth + k * TILE_ROWS, from + i, TILE_ROWS * sizeof(real));
    }
  }
  for (int64_t i = whole; i < rows; i += TILE_ROWS)
    copy_matrix(band + i * depth, TILE_ROWS, transposed(matrix_at(a, i, 0)), depth, TY_MIN(rows - i, TILE_ROWS));
}

/* Passes all the rows of `a`, from its column `first`, over the block that the strip points at. */
static void multiply_block(strip *s, const product *p, int64_t first, matrix addend, real *band) {
  int64_t steps[DEPTH];
  matrix a = matrix_at(p->a, 0, first);
  bool packed = !p->a_rows && a.column > LINE && s->depth * a.column > NEAR && s->columns > 2 * PANEL;
  int64_t step = packed ? TILE_ROWS : a.column, count = p->a_rows ? 0 : s->depth;
  for (int64_t i = 0, offset = 0; i < count; i++, offset += step) steps[i] = offset;
  s->steps = p->a_rows ? p->a_columns + first : steps;
  s->a_step = packed || (step == 1 && !p->a_rows) ? step : 0;
  s->addend_row = addend.row;
  s->addend_column = addend.column;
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
    if (a.column == 1 && a.row >= 4 * LINE && left > TILE_ROWS)
      fetch_rows(a.data + (row + TILE_ROWS) * a.row, a.row, TILE_ROWS, 3 * LINE);
    s->addend = matrix_at(addend, row, 0).data;
    s->out = out + row * p->out_row;
    multiply_strip(s);
    s->streamed = false;
  }
}

static int64_t band_scratch(int64_t k) { return round_up(TY_MIN(k, DEPTH) * BAND, LINE); }

/* Whether a `b` of these sizes is small enough to stay packed. */
static bool fits_shelf(int64_t n, int64_t k) { return times(round_up(n, PANEL), k) <= SHELF; }

/* The scratch elements that `multiply` needs for a product of these sizes or less. */
static int64_t product_scratch(int64_t n, int64_t k, bool keeps) {
  if (keeps) return band_scratch(DEPTH) + round_up(n, PANEL) * k;
  return band_scratch(k) + TY_MIN(TY_MIN(k, DEPTH) * round_up(TY_MIN(n, BLOCK), PANEL), BLOCK + DEPTH * PANEL);
}

/* With one term to a sum, only the writing counts, which is fastest a row at a time and by aligned vectors. The
   first and the last of a row overlap those. */
static void multiply_outer(const product *p) {
  const real alpha = p->alpha, *b = p->b.data;
  const int64_t last = p->n - LANES;
  for (int64_t i = 0; i < p->m; i++) {
    real factor = p->a.data[i * p->a.row], *out = p->out + i * p->out_row;
#define WRITE(j) store(out + (j), alpha * (factor * load(b + (j))) + 0)
    WRITE(0);
#pragma GCC unroll 4
    for (int64_t j = LANES - (int64_t)((uintptr_t)out / sizeof(real) % LANES); j < last; j += LANES) WRITE(j);
    WRITE(last);
#undef WRITE
  }
}

static void multiply(const product *p, real *space) {
  if (p->k == 1 && p->n >= 4 * PANEL && p->b.column == 1 && !p->addend.data && !p->a_rows && !p->b_rows &&
      p->packing == PACK_EACH_BLOCK) {
    multiply_outer(p);
    return;
  }
  int64_t depth = even_block(p->k, is_streamed(p) ? 16 : DEPTH, 1), width = even_block(p->n, BLOCK / depth, PANEL);
  matrix addend = adjacent_addend(p), out = {p->out, p->out_row, 1};
  real *panels = space + band_scratch(depth);
  strip s;
  s.alpha = p->alpha;
  s.out_row = p->out_row;
  for (int64_t column = 0; column < p->n; column += width) {
    s.columns = TY_MIN(width, p->n - column);
    for (int64_t first = 0; first < p->k; first += depth) {
      s.depth = TY_MIN(depth, p->k - first);
      s.beta = first ? 1 : p->beta;
      s.out = p->out + column;
      place_block(&s, panels, p, first, column);
      multiply_block(&s, p, first, matrix_at(first ? out : addend, 0, column), space);
      if (p->packing != PACK_EACH_BLOCK) panels += s.depth * round_up(s.columns, PANEL);
    }
  }
}

#endif
