/* The changes of basis of Winograd's minimal filtering. A square patch of outputs is A ((G w G') . (B d B')) A', where
   w is a 3-by-3 filter, d is the patch of inputs around it, and the dot multiplies by elements. Those elements are the
   values of polynomials at some points: 0, 1, -1 and infinity for patches of 2 outputs, and 0, +-P, +-Q and infinity
   for patches of 4. */
#ifndef TY_CPU_DENSE_POINTS_H
#define TY_CPU_DENSE_POINTS_H

#include "cpu/dense/product.h"

enum {
  MOST_POINTS = 6,
  PACKET = TY_MIN(PANEL, 2 * LINE), /* the channels that lie side by side */
};

/* By B, G and A', and back by G' and A. For the large patches, all the factors are on the way back. */
typedef enum { FROM_INPUT, FROM_WEIGHT, FROM_OUTPUT, TO_WEIGHT, TO_OUTPUT } change;

/* Sets to[0] and to[1], for a point and its negative. */
SPECIALISED void mirror(vector *to, vector even, real factor, vector odd) {
  to[0] = even + factor * odd;
  to[1] = even - factor * odd;
}

SPECIALISED void change_small(vector *to, const vector *x, change kind) {
  const real half = (real)0.5;
  switch (kind) {
  case FROM_INPUT:
    to[0] = x[0] - x[2];
    mirror(to + 1, x[2], 1, x[1]);
    to[3] = x[3] - x[1];
    break;
  case FROM_WEIGHT:
    to[0] = x[0];
    mirror(to + 1, half * (x[0] + x[2]), half, x[1]);
    to[3] = x[2];
    break;
  case FROM_OUTPUT:
    to[0] = x[0];
    mirror(to + 1, x[0], 1, x[1]);
    to[3] = x[1];
    break;
  case TO_WEIGHT:
    to[0] = x[0] + half * (x[1] + x[2]);
    to[1] = half * (x[1] - x[2]);
    to[2] = x[3] + half * (x[1] + x[2]);
    break;
  case TO_OUTPUT:
    to[0] = x[0] + (x[1] + x[2]);
    to[1] = x[3] + (x[1] - x[2]);
    break;
  }
}

SPECIALISED void change_large(vector *to, const vector *x, change kind) {
  const real p = (real)0.75, q = (real)1.5; /* points near 1 keep the rounding errors small */
  const real pp = p * p, qq = q * q;
  const real at_0 = (real)(1 / 1.265625), at_p = (real)(-1 / 1.8984375), at_q = (real)(1 / 7.59375); /* Lagrange's */
  switch (kind) {
  case FROM_INPUT:
    to[0] = x[4] - (pp + qq) * x[2] + pp * qq * x[0];
    mirror(to + 1, x[4] - qq * x[2], p, x[3] - qq * x[1]);
    mirror(to + 3, x[4] - pp * x[2], q, x[3] - pp * x[1]);
    to[5] = x[5] - (pp + qq) * x[3] + pp * qq * x[1];
    break;
  case FROM_WEIGHT:
    to[0] = x[0];
    mirror(to + 1, x[0] + pp * x[2], p, x[1]);
    mirror(to + 3, x[0] + qq * x[2], q, x[1]);
    to[5] = x[2];
    break;
  case FROM_OUTPUT:
    to[0] = x[0];
    mirror(to + 1, x[0] + pp * x[2], p, x[1] + pp * x[3]);
    mirror(to + 3, x[0] + qq * x[2], q, x[1] + qq * x[3]);
    to[5] = x[3];
    break;
  case TO_WEIGHT:
  case TO_OUTPUT:
    to[0] = at_0 * x[0] + at_p * (x[1] + x[2]) + at_q * (x[3] + x[4]);
    to[1] = at_p * p * (x[1] - x[2]) + at_q * q * (x[3] - x[4]);
    to[2] = at_p * pp * (x[1] + x[2]) + at_q * qq * (x[3] + x[4]);
    to[3] = x[5] + at_p * pp * p * (x[1] - x[2]) + at_q * qq * q * (x[3] - x[4]);
    if (kind == TO_WEIGHT) to[2] += x[5];
    break;
  }
}

/* Rows in far memory, to be fetched a few lines at a time while there is other work to do. */
typedef struct {
  const real *row;
  int64_t apart, rows, length, done;
} errand;

static inline int64_t lines_of(errand self) { return self.rows * divide_up(self.length, LINE); }

/* Returns the lines that it had no use for. */
static inline int64_t run_errand(errand *self, int64_t lines) {
  for (; lines > 0 && self->rows > 0; lines--) {
    __builtin_prefetch(self->row + self->done, 0, 2);
    self->done += LINE;
    if (self->done < self->length) continue;
    *self = (errand){self->row + self->apart, self->apart, self->rows - 1, self->length, 0};
  }
  return lines;
}

/* Squares of packets in memory. */
typedef struct {
  real *data;
  int64_t row, column, next; /* strides */
} squares;

/* Changes `count` squares by columns, then by rows. Outputs get a bias. Going back, false unless all is finite. */
SPECIALISED bool change_by(squares plain, squares points, int64_t count, const real *bias, errand *coming, change kind,
                           int side) {
  const bool back = kind == TO_WEIGHT || kind == TO_OUTPUT;
  const int length = kind == FROM_INPUT ? side + 2 : kind == FROM_WEIGHT || kind == TO_WEIGHT ? 3 : side;
  const int before = back ? side + 2 : length, after = back ? length : side + 2;
  const squares from = back ? points : plain, to = back ? plain : points;
  vector check = {0};
  for (int64_t index = 0; index < count; index++) {
    _Pragma("GCC unroll 1") for (int64_t c = 0; c < PACKET; c += LANES) {
      vector half[MOST_POINTS][MOST_POINTS], terms[MOST_POINTS], line[MOST_POINTS], sum = {0};
      if (coming) run_errand(coming, 5 * LANES / LINE + 1);
      const real *column = from.data + index * from.next + c;
      UNROLLED for (int j = 0; j < before; j++, column += from.column) {
        UNROLLED for (int i = 0; i < before; i++) terms[i] = load(column + i * from.row);
        side == 2 ? change_small(line, terms, kind) : change_large(line, terms, kind);
        UNROLLED for (int i = 0; i < after; i++) half[i][j] = line[i];
      }
      real *row = to.data + index * to.next + c;
      UNROLLED for (int i = 0; i < after; i++, row += to.row) {
        side == 2 ? change_small(line, half[i], kind) : change_large(line, half[i], kind);
        UNROLLED for (int j = 0; j < after; j++) {
          store(row + j * to.column, kind == TO_OUTPUT ? line[j] + load(bias + c) : line[j]);
          sum += line[j];
        }
      }
      if (back) check += sum * 0;
    }
  }
  return sum_lanes(check) == 0;
}

/* A matrix for each point, whose rows are packets. */
typedef struct {
  real *data;
  int64_t point; /* the stride */
} point_matrices;

/* Between plain squares, whose columns are a packet apart, and the first `count` rows of the matrices. */
SPECIALISED bool change_squares(squares plain, point_matrices matrices, int64_t count, const real *bias, errand *coming,
                                change kind, int side) {
  squares points = {matrices.data, (side + 2) * matrices.point, matrices.point, PACKET};
  return side == 2 ? change_by(plain, points, count, bias, coming, kind, 2)
                   : change_by(plain, points, count, bias, coming, kind, 4);
}

/* For each point, out = a b, or out += a b. `steps` has the offsets of the columns of `a`. */
typedef struct {
  point_matrices out, a, b;
  int64_t points, rows, depth;
  const int64_t *steps;
  bool adds;
  errand errands[2];
} point_product;

SPECIALISED void multiply_packet(const point_product *p, int64_t point, int64_t row, int64_t a_row, int rows) {
  const real *a = p->a.data + point * p->a.point + row * a_row;
  strip s = {.depth = p->depth, .steps = p->steps};
  UNROLLED for (int i = 0; i < rows; i++) s.a[i] = a + i * a_row;
  real *out = p->out.data + point * p->out.point + row * PACKET;
  UNROLLED for (int i = 0; i < rows * PACKET; i += LINE) __builtin_prefetch(out + i, 1);
  tile sums;
  sum_tile(sums, &s, p->b.data + point * p->b.point, PACKET,
           rows < 4     ? 0
           : a_row == 1 ? PACKET
                        : 1,
           rows, PACKET / LANES);
  const bool adds = p->adds;
  UNROLLED for (int i = 0; i < rows; i++) {
    UNROLLED for (int64_t v = 0; v < PACKET / LANES; v++, out += LANES) {
      store(out, adds ? sums[i][v] + load(out) : sums[i][v]);
    }
  }
}

typedef void packet_kernel(const point_product *p, int64_t point, int64_t row);

/* Each size of tile is a function of its own, which has all the registers to itself. */
#define PACKET_KERNELS(rows)                                                                                           \
  static void by_rows_##rows(const point_product *p, int64_t point, int64_t row) {                                     \
    multiply_packet(p, point, row, PACKET, rows);                                                                      \
  }                                                                                                                    \
  static void by_columns_##rows(const point_product *p, int64_t point, int64_t row) {                                  \
    multiply_packet(p, point, row, 1, rows);                                                                           \
  }
PACKET_KERNELS(1)
PACKET_KERNELS(2)
PACKET_KERNELS(3)
PACKET_KERNELS(4)
PACKET_KERNELS(5)
PACKET_KERNELS(6)
#undef PACKET_KERNELS

static packet_kernel *const packet_kernels[2][TILE_ROWS] = {
    {by_rows_1, by_rows_2, by_rows_3, by_rows_4, by_rows_5, by_rows_6},
    {by_columns_1, by_columns_2, by_columns_3, by_columns_4, by_columns_5, by_columns_6},
};

/* The rows are shared evenly among the fewest tiles. If `turned`, the packets of `a` are its columns. */
static void multiply_points(const point_product *p, bool turned) {
  int64_t tiles = divide_up(p->rows, TILE_ROWS), least = p->rows / tiles, larger = p->rows % tiles;
  errand first = p->errands[0], second = p->errands[1];
  int64_t lines = divide_up(lines_of(first) + lines_of(second), tiles * p->points);
  for (int64_t point = 0; point < p->points; point++) {
    for (int64_t index = 0, row = 0; index < tiles; index++) {
      int64_t count = least + (index < larger);
      run_errand(&second, run_errand(&first, lines));
      packet_kernels[turned][count - 1](p, point, row);
      row += count;
    }
  }
}

#endif
