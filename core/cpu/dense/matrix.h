/* Strided matrices, and copies that change their layout. */
#ifndef TY_CPU_DENSE_MATRIX_H
#define TY_CPU_DENSE_MATRIX_H

#include "cpu/dense/lanes.h"

#ifdef __AVX__
#include <immintrin.h>
#endif

typedef struct {
  const real *data;
  int64_t row, column; /* strides */
} matrix;

static inline matrix matrix_at(matrix self, int64_t row, int64_t column) {
  if (self.data) self.data += row * self.row + column * self.column;
  return self;
}

static inline matrix transposed(matrix self) { return (matrix){self.data, self.column, self.row}; }

/* Asks for rows that are about to be read or written out of order, which the processor could not foresee. */
static inline void fetch_rows(const real *first, int64_t apart, int64_t rows, int64_t length) {
  for (int64_t i = 0; i < rows; i++)
    for (int64_t j = 0; j < length; j += LINE) __builtin_prefetch(first + i * apart + j, 0, 2);
}

/* Copies up to a vector's worth as two pieces that may overlap. The compiler must see that their sizes are constants.
 */
SPECIALISED void copy_some(real *to, const real *from, int64_t count) {
#define COPY_IF_HALF(half)                                                                                             \
  if ((half) <= LANES && count >= (half)) {                                                                            \
    memcpy(to, from, (half) * sizeof(real));                                                                           \
    memcpy(to + count - (half), from + count - (half), (half) * sizeof(real));                                         \
    return;                                                                                                            \
  }
  COPY_IF_HALF(8) COPY_IF_HALF(4) COPY_IF_HALF(2) COPY_IF_HALF(1)
#undef COPY_IF_HALF
}

#if REAL_IS_FLOAT && defined(__AVX2__)
#define HAS_PARTIAL_LOADS true
#else
#define HAS_PARTIAL_LOADS false
#endif

/* The first `count` lanes, up to all, and zeros in the others, whose memory is not touched. */
SPECIALISED vector load_some(const real *from, int64_t count) {
#if HAS_PARTIAL_LOADS && VECTOR_BYTES == 64
  return (vector)_mm512_maskz_loadu_epi32((__mmask16)((1U << count * sizeof(real) / 4) - 1), from);
#elif HAS_PARTIAL_LOADS
  __m256i words = _mm256_set1_epi32((int)(count * sizeof(real) / 4));
  return (vector)_mm256_maskload_ps((const float *)from,
                                    _mm256_cmpgt_epi32(words, _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)));
#else
  real values[LANES] = {0};
  copy_some(values, from, count);
  return load(values);
#endif
}

/* AVX2's masked store is slow on AMD's processors. */
SPECIALISED void store_some(real *to, vector value, int64_t count) {
#if HAS_PARTIAL_LOADS && VECTOR_BYTES == 64
  _mm512_mask_storeu_epi32(to, (__mmask16)((1U << count * sizeof(real) / 4) - 1), (__m512i)value);
#else
  real values[LANES];
  store(values, value);
  copy_some(to, values, count);
#endif
}

/* Rows are often a few vectors long, and a call of memcpy then costs more than the copy. */
static inline void copy_row(real *to, const real *from, int64_t count) {
  if (count >= LANES) {
    for (int64_t i = 0; i + LANES < count; i += LANES) store(to + i, load(from + i));
    store(to + count - LANES, load(from + count - LANES));
  } else if (VECTOR_BYTES == 64 && count > 0) {
    store_some(to, load_some(from, count), count);
  } else {
    copy_some(to, from, count);
  }
}

typedef real quad __attribute__((vector_size(4 * sizeof(real)), aligned(sizeof(real))));

#ifdef __clang__
#define SHUFFLE __builtin_shufflevector
#else
typedef signed_word quad_order __attribute__((vector_size(sizeof(quad))));
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (quad_order){__VA_ARGS__})
#endif

/* Copies `count` elements that are `apart`, and reads nothing after the last of them. */
static inline void gather_row(real *restrict to, const real *from, int64_t apart, int64_t count) {
  if (apart == 1) {
    copy_row(to, from, count);
  } else if (apart == 2 && count >= 4) {
    for (int64_t next = 0; next < count; next += 4) {
      int64_t i = TY_MIN(next, count - 4);
      quad low = *(const quad *)(from + 2 * i), high = *(const quad *)(from + 2 * i + 3);
      *(quad *)(to + i) = SHUFFLE(low, high, 0, 2, 5, 7);
    }
  } else {
    for (int64_t i = 0; i < count; i++) to[i] = from[i * apart];
  }
}

/* Makes 4 rows of 4 from contiguous columns that are `apart`. */
static inline void transpose_4(real *to, int64_t to_row, const real *from, int64_t apart) {
  quad a = *(const quad *)from, b = *(const quad *)(from + apart);
  quad c = *(const quad *)(from + 2 * apart), d = *(const quad *)(from + 3 * apart);
  quad ab_low = SHUFFLE(a, b, 0, 4, 1, 5), ab_high = SHUFFLE(a, b, 2, 6, 3, 7);
  quad cd_low = SHUFFLE(c, d, 0, 4, 1, 5), cd_high = SHUFFLE(c, d, 2, 6, 3, 7);
  *(quad *)to = SHUFFLE(ab_low, cd_low, 0, 1, 4, 5);
  *(quad *)(to + to_row) = SHUFFLE(ab_low, cd_low, 2, 3, 6, 7);
  *(quad *)(to + 2 * to_row) = SHUFFLE(ab_high, cd_high, 0, 1, 4, 5);
  *(quad *)(to + 3 * to_row) = SHUFFLE(ab_high, cd_high, 2, 3, 6, 7);
}

/* The same for 4 rows of 8. AVX shuffles the two halves of a vector apart, which is what that takes. */
static inline void transpose_8(real *to, int64_t to_row, const real *from, int64_t apart) {
#ifdef __AVX__
  if (sizeof(real) == sizeof(float)) {
    __m256 pairs[4];
    UNROLLED for (int j = 0; j < 4; j++) {
      pairs[j] = _mm256_loadu2_m128((const float *)(from + (j + 4) * apart), (const float *)(from + j * apart));
    }
    __m256 ab_low = _mm256_unpacklo_ps(pairs[0], pairs[1]), ab_high = _mm256_unpackhi_ps(pairs[0], pairs[1]);
    __m256 cd_low = _mm256_unpacklo_ps(pairs[2], pairs[3]), cd_high = _mm256_unpackhi_ps(pairs[2], pairs[3]);
    _mm256_storeu_ps((float *)to, _mm256_shuffle_ps(ab_low, cd_low, 0x44));
    _mm256_storeu_ps((float *)(to + to_row), _mm256_shuffle_ps(ab_low, cd_low, 0xEE));
    _mm256_storeu_ps((float *)(to + 2 * to_row), _mm256_shuffle_ps(ab_high, cd_high, 0x44));
    _mm256_storeu_ps((float *)(to + 3 * to_row), _mm256_shuffle_ps(ab_high, cd_high, 0xEE));
    return;
  }
#endif
  transpose_4(to, to_row, from, apart);
  transpose_4(to + 4, to_row, from + 4 * apart, apart);
}

/* Transposes 4 rows by `width` at a time; the last block each way overlaps the one before it. It makes `sweep` columns
   in one pass down the rows. */
SPECIALISED void transpose(real *to, int64_t to_row, matrix from, int64_t rows, int64_t columns, int64_t sweep,
                           int width) {
  for (int64_t first = 0; first < columns; first += sweep) {
    int64_t end = TY_MIN(first + sweep, columns);
    for (int64_t next = 0; next < rows; next += 4) {
      int64_t i = TY_MIN(next, rows - 4), j = first;
      real *out = to + i * to_row;
      const real *in = from.data + i;
      for (; j + width <= end; j += width)
        (width == 8 ? transpose_8 : transpose_4)(out + j, to_row, in + j * from.column, from.column);
      if (j == end) continue;
      j = end - width;
      (width == 8 ? transpose_8 : transpose_4)(out + j, to_row, in + j * from.column, from.column);
    }
  }
}

/* Copies a matrix of any strides into rows that are `to_row` apart. */
static __attribute__((noinline)) void copy_matrix(real *to, int64_t to_row, matrix from, int64_t rows,
                                                  int64_t columns) {
  if (from.column == 1) {
    for (int64_t i = 0; i < rows; i++) copy_row(to + i * to_row, from.data + i * from.row, columns);
  } else if (from.row == 1 && rows >= 4 && columns >= 8) {
    /* The side with the longer stride is the one in far memory, and is followed in few streams. */
    transpose(to, to_row, from, rows, columns, to_row > from.column ? 4 * LINE : LINE, 8);
  } else if (from.row == 1 && rows >= 4 && columns >= 4) {
    transpose(to, to_row, from, rows, columns, 8, 4);
  } else {
    for (int64_t i = 0; i < rows; i++)
      for (int64_t j = 0; j < columns; j++) to[i * to_row + j] = from.data[i * from.row + j * from.column];
  }
}

#endif
