/* Transposes squares of elements in registers. */
#ifndef TY_CPU_VECTOR_SQUARES_H
#define TY_CPU_VECTOR_SQUARES_H

#include "cpu/vector/math.h"

enum { TY_SQUARE_BYTES = 16 }; /* of one side */

#ifdef __AVX2__
#include <immintrin.h>

/* A line of each of two squares. AVX shuffles the halves of a vector apart. */
typedef __m256i ty_square_lines;
enum { TY_SQUARES = 2 };

TY_INLINE ty_square_lines ty_load_lines(const char *first, int64_t apart) {
  return _mm256_loadu2_m128i((const void *)(first + apart), (const void *)first);
}

TY_INLINE void ty_store_lines(char *first, int64_t apart, ty_square_lines lines) {
  if (apart == TY_SQUARE_BYTES)
    _mm256_storeu_si256((void *)first, lines);
  else
    _mm256_storeu2_m128i((void *)(first + apart), (void *)first, lines);
}

/* The elements of one half of a line of `a` and of `b`, by turns. */
TY_INLINE ty_square_lines ty_zip(ty_square_lines a, ty_square_lines b, int size, int half) {
  switch (size) {
  case 1: return half ? _mm256_unpackhi_epi8(a, b) : _mm256_unpacklo_epi8(a, b);
  case 2: return half ? _mm256_unpackhi_epi16(a, b) : _mm256_unpacklo_epi16(a, b);
  case 4: return half ? _mm256_unpackhi_epi32(a, b) : _mm256_unpacklo_epi32(a, b);
  default: return half ? _mm256_unpackhi_epi64(a, b) : _mm256_unpacklo_epi64(a, b);
  }
}
#else
typedef uint8_t ty_square_lines __attribute__((vector_size(TY_SQUARE_BYTES)));
typedef uint16_t ty_line_of_2 __attribute__((vector_size(TY_SQUARE_BYTES)));
typedef uint32_t ty_line_of_4 __attribute__((vector_size(TY_SQUARE_BYTES)));
typedef uint64_t ty_line_of_8 __attribute__((vector_size(TY_SQUARE_BYTES)));
enum { TY_SQUARES = 1 };

TY_INLINE ty_square_lines ty_load_lines(const char *first, int64_t apart) {
  (void)apart;
  ty_square_lines line;
  memcpy(&line, first, sizeof line);
  return line;
}

TY_INLINE void ty_store_lines(char *first, int64_t apart, ty_square_lines line) {
  (void)apart;
  memcpy(first, &line, sizeof line);
}

#ifdef __clang__
#define SHUFFLED(type, ...) (ty_square_lines) __builtin_shufflevector((type)a, (type)b, __VA_ARGS__)
#else
#define SHUFFLED(type, ...) (ty_square_lines) __builtin_shuffle((type)a, (type)b, (type){__VA_ARGS__})
#endif
#define ZIP_1(lanes, i) (i), (lanes) + (i)
#define ZIP_2(lanes, i) ZIP_1(lanes, i), ZIP_1(lanes, (i) + 1)
#define ZIP_4(lanes, i) ZIP_2(lanes, i), ZIP_2(lanes, (i) + 2)
#define ZIP_8(lanes, i) ZIP_4(lanes, i), ZIP_4(lanes, (i) + 4)

TY_INLINE ty_square_lines ty_zip(ty_square_lines a, ty_square_lines b, int size, int half) {
  switch (size) {
  case 1: return half ? SHUFFLED(ty_square_lines, ZIP_8(16, 8)) : SHUFFLED(ty_square_lines, ZIP_8(16, 0));
  case 2: return half ? SHUFFLED(ty_line_of_2, ZIP_4(8, 4)) : SHUFFLED(ty_line_of_2, ZIP_4(8, 0));
  case 4: return half ? SHUFFLED(ty_line_of_4, ZIP_2(4, 2)) : SHUFFLED(ty_line_of_4, ZIP_2(4, 0));
  default: return half ? SHUFFLED(ty_line_of_8, ZIP_1(2, 1)) : SHUFFLED(ty_line_of_8, ZIP_1(2, 0));
  }
}
#endif

/* Makes rows that are `pitch` apart from columns that are `step` apart, for TY_SQUARES squares. The last starts
   `second` columns after the first. A perfect shuffle of the lines turns the bits of each element's place by one, so a
   few swap its row and column. */
TY_INLINE void ty_transpose_squares(char *to, int64_t pitch, const char *from, int64_t step, int size, int64_t second) {
  const int side = TY_SQUARE_BYTES / size;
  ty_square_lines lines[2][TY_SQUARE_BYTES];
  int now = 0;
#pragma GCC unroll 16
  for (int i = 0; i < side; i++) lines[0][i] = ty_load_lines(from + i * step, second * step);
#pragma GCC unroll 4
  for (int span = 1; span < side; span *= 2, now = !now) {
#pragma GCC unroll 8
    for (int i = 0; i < side / 2; i++) {
      lines[!now][2 * i] = ty_zip(lines[now][i], lines[now][i + side / 2], size, 0);
      lines[!now][2 * i + 1] = ty_zip(lines[now][i], lines[now][i + side / 2], size, 1);
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < side; i++) ty_store_lines(to + i * pitch, second * size, lines[now][i]);
}

#endif
