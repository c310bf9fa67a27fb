/* Vectors of `real` as wide as the instruction set has them, and the moves of memory that the dense kernels share. */
#ifndef TY_CPU_DENSE_LANES_H
#define TY_CPU_DENSE_LANES_H

#include "base/blocks.h"
#include "base/pool.h"
#include "cpu/dense/kernels.h"

#include <stdalign.h>
#include <string.h>

#if !REAL_IS_FLOAT
#define VECTOR_BYTES 8 /* few processors multiply vectors of int64 */
#elif defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

/* For a function that is compiled anew for the constants that each caller passes, and for the loops over those. */
#define SPECIALISED static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

typedef real vector __attribute__((vector_size(VECTOR_BYTES)));
typedef real unaligned_vector __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(real))));

enum {
  LANES = VECTOR_BYTES / sizeof(real),
  LINE = 64 / sizeof(real),  /* the elements of a cache line */
  PART_WORK = LANES * 12288, /* the multiplications that pay for another thread, */
  PART_MOVES = 16384,        /* and the elements moved that do */
};

static inline vector load(const real *from) { return *(const unaligned_vector *)from; }
static inline void store(real *to, vector value) { *(unaligned_vector *)to = value; }

static inline real sum_lanes(vector value) {
  real lanes[LANES];
  store(lanes, value);
  UNROLLED for (int half = LANES / 2; half > 0; half /= 2) {
    UNROLLED for (int i = 0; i < half; i++) lanes[i] += lanes[i + half];
  }
  return lanes[0];
}

static inline int64_t divide_up(int64_t count, int64_t unit) { return count / unit + (count % unit > 0); }
static inline int64_t round_up(int64_t count, int64_t unit) { return divide_up(count, unit) * unit; }

/* The product, or a number that is too large for any allocation and still leaves room to add to it. */
static inline int64_t times(int64_t a, int64_t b) {
  const int64_t most = INT64_MAX / 64;
  int64_t result = 0;
  return __builtin_mul_overflow(a, b, &result) || result > most ? most : result;
}

/* The size of the blocks, a multiple of `unit`, that cut `count` most evenly with none much above `most`. */
static inline int64_t even_block(int64_t count, int64_t most, int64_t unit) {
  return round_up(count <= most ? count : divide_up(count, divide_up(count, most)), unit);
}

/* How many threads `items` deserve if each costs `work`, of which a thread should have `least`. */
static inline int parts_for(int64_t items, int64_t work, int64_t least) {
  int parts = ty_parallel_parts(times(items, work), least);
  return (int)TY_MIN(parts, items);
}

/* Uninitialised memory in equal shares that start on cache lines. `SCRATCH s = {0};` is freed when it leaves scope. */
typedef struct {
  real *data;
  int64_t share;
  size_t bytes;
} scratch;

#define SCRATCH __attribute__((cleanup(scratch_free))) scratch
static inline void scratch_free(scratch *self) { ty_block_free(self->data, self->bytes); }
static inline real *share_of(const scratch *self, int64_t index) { return self->data + index * self->share; }

static ty_status scratch_new(scratch *self, int64_t shares, int64_t elements) {
  self->share = round_up(elements, LINE);
  self->bytes = (size_t)times(shares, self->share) * sizeof(real);
  self->data = ty_block_alloc(self->bytes);
  return self->data ? TY_OK : TY_ENOMEM;
}

/* Rows are often a few vectors long, and a call of memcpy then costs more than the copy. */
static inline void copy_row(real *restrict to, const real *restrict from, int64_t count) {
  if (count < LANES) {
    UNROLLED for (int i = 0; i < LANES - 1; i++) if (i < count) to[i] = from[i];
    return;
  }
  for (int64_t i = 0; i + LANES < count; i += LANES) store(to + i, load(from + i));
  store(to + count - LANES, load(from + count - LANES));
}

static inline void clear(real *to, int64_t count) { memset(to, 0, (size_t)count * sizeof(real)); }

typedef real quad __attribute__((vector_size(4 * sizeof(real)), aligned(sizeof(real))));

static inline void transpose_quads(real *to, int64_t to_row, const real *from, int64_t from_row) {
  quad a = *(const quad *)from, b = *(const quad *)(from + from_row);
  quad c = *(const quad *)(from + 2 * from_row), d = *(const quad *)(from + 3 * from_row);
  quad ab_low = {a[0], b[0], a[1], b[1]}, ab_high = {a[2], b[2], a[3], b[3]};
  quad cd_low = {c[0], d[0], c[1], d[1]}, cd_high = {c[2], d[2], c[3], d[3]};
  *(quad *)to = (quad){ab_low[0], ab_low[1], cd_low[0], cd_low[1]};
  *(quad *)(to + to_row) = (quad){ab_low[2], ab_low[3], cd_low[2], cd_low[3]};
  *(quad *)(to + 2 * to_row) = (quad){ab_high[0], ab_high[1], cd_high[0], cd_high[1]};
  *(quad *)(to + 3 * to_row) = (quad){ab_high[2], ab_high[3], cd_high[2], cd_high[3]};
}

typedef struct {
  const real *data;
  int64_t row, column; /* strides */
} matrix;

static inline matrix matrix_at(matrix self, int64_t row, int64_t column) {
  if (self.data) self.data += row * self.row + column * self.column;
  return self;
}

static inline matrix transposed(matrix self) { return (matrix){self.data, self.column, self.row}; }

/* Copies a matrix of any strides into rows that are `to_row` apart. */
static __attribute__((noinline)) void copy_matrix(real *restrict to, int64_t to_row, matrix from, int64_t rows,
                                                  int64_t columns) {
  if (from.column == 1) {
    for (int64_t i = 0; i < rows; i++) copy_row(to + i * to_row, from.data + i * from.row, columns);
  } else if (from.row == 1 && rows >= 4 && columns >= 4) {
    /* The last block each way overlaps the one before it. */
    for (int64_t first = 0; first < columns; first += LINE) {
      for (int64_t next_i = 0; next_i < rows; next_i += 4) {
        for (int64_t next_j = first; next_j < TY_MIN(first + LINE, columns); next_j += 4) {
          int64_t i = TY_MIN(next_i, rows - 4), j = TY_MIN(next_j, columns - 4);
          transpose_quads(to + i * to_row + j, to_row, from.data + j * from.column + i, from.column);
        }
      }
    }
  } else {
    for (int64_t i = 0; i < rows; i++)
      for (int64_t j = 0; j < columns; j++) to[i * to_row + j] = from.data[i * from.row + j * from.column];
  }
}

#endif
