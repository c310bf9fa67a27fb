#include "cpu/vector/move.h"

#include "cpu/vector/squares.h"

#include <stdlib.h>

enum {
  AHEAD = 12, /* how many columns ahead a transposition asks for its source, whose short runs are hard to foresee */
  PIECE = 32, /* the most bytes that move at once */
  LINE = 64,
  FAR = 2048,             /* bytes between rows, from which few sets of the cache may have to hold them all */
  STAGE_BYTES = 32 << 10, /* holds any square block of tiles.c */
};

TY_INLINE char *at(ty_grid grid, int64_t column, int64_t row) {
  return grid.data + column * grid.step + row * grid.pitch;
}
TY_INLINE ty_grid moved(ty_grid grid, int64_t column, int64_t row) {
  return (ty_grid){at(grid, column, row), grid.step, grid.pitch};
}
TY_INLINE ty_grid turned(ty_grid grid) { return (ty_grid){grid.data, grid.pitch, grid.step}; }

/* Where `size` or a step is a constant, below, the compiler finds the shuffles. */

TY_INLINE void gather_rows(ty_grid to, ty_grid from, int size, int step, int64_t columns, int64_t rows) {
  for (int64_t row = 0; row < rows; row++) {
    char *restrict out = at(to, 0, row);
    const char *restrict in = at(from, 0, row);
    for (int64_t i = 0; i < columns; i++) memcpy(out + i * size, in + i * step * size, size);
  }
}

/* The last piece of a row overlaps the one before it, so that no element goes alone. */
TY_INLINE void reverse_rows(ty_grid to, ty_grid from, int size, int64_t columns, int64_t rows) {
  const int count = PIECE / size;
  from.step = -size;
  to.step = size;
  for (int64_t row = 0; row < rows; row++) {
    gather_rows(moved(to, 0, row), moved(from, 0, row), size, -1, columns & -count, 1);
    gather_rows(moved(to, columns - count, row), moved(from, columns - count, row), size, -1, count, 1);
  }
}

/* `to` has no gaps, and each column of `from` is contiguous. */
TY_INLINE void interleave(char *restrict to, ty_grid from, int size, int columns, int64_t rows) {
  const char *restrict in = from.data;
  for (int64_t row = 0; row < rows; row++)
    for (int k = 0; k < columns; k++) memcpy(to + (row * columns + k) * size, in + k * from.step + row * size, size);
}

TY_INLINE void move_each(ty_grid to, ty_grid from, int size, int64_t columns, int64_t rows) {
  for (int64_t row = 0; row < rows; row++) {
#pragma GCC unroll 4
    for (int64_t column = 0; column < columns; column++) memcpy(at(to, column, row), at(from, column, row), size);
  }
}

typedef uint64_t piece __attribute__((vector_size(PIECE)));

TY_INLINE uint64_t repeated(const char *element, int size) {
  uint64_t bits = 0;
  for (int k = 0; k < 8; k += size) memcpy((char *)&bits + k, element, size);
  return bits;
}

/* Writes rows of at least `width` bytes in pieces that wide, of which the first and the last may overlap the aligned
   ones. A `size` other than 0 repeats the first element of each row. */
TY_INLINE void lay_pieces(ty_grid to, ty_grid from, int size, int width, int64_t bytes, int64_t rows) {
  for (int64_t row = 0; row < rows; row++) {
    char *out = at(to, 0, row);
    const char *in = at(from, 0, row);
    uint64_t bits = size ? repeated(in, size) : 0;
    piece same = {bits, bits, bits, bits};
#define LAY(offset) memcpy(out + (offset), size ? (const char *)&same : in + (offset), width)
    LAY(0);
    if (width == PIECE) {
      int64_t offset = PIECE - (int64_t)((uintptr_t)out % PIECE & -(uintptr_t)(size ? size : 1));
      for (; offset + 2 * PIECE < bytes; offset += 2 * PIECE) {
        LAY(offset);
        LAY(offset + PIECE);
      }
      if (offset + PIECE < bytes) LAY(offset);
    }
    LAY(bytes - width);
#undef LAY
  }
}

TY_INLINE void lay_rows(ty_grid to, ty_grid from, int size, int64_t bytes, int64_t rows) {
  if (bytes >= PIECE)
    lay_pieces(to, from, size, PIECE, bytes, rows);
  else if (bytes >= 16)
    lay_pieces(to, from, size, 16, bytes, rows);
  else if (bytes >= 8)
    lay_pieces(to, from, size, 8, bytes, rows);
  else if (bytes >= 4)
    lay_pieces(to, from, size, 4, bytes, rows);
  else if (bytes >= 2)
    lay_pieces(to, from, size, 2, bytes, rows);
  else if (bytes == 1)
    lay_pieces(to, from, size, 1, bytes, rows);
}

TY_INLINE void fetch_rows(ty_grid grid, int64_t first, int64_t end, int64_t bytes) {
  for (int64_t row = first; row < end; row++)
    for (int64_t offset = 0; offset < bytes; offset += LINE) __builtin_prefetch(at(grid, 0, row) + offset, 0, 2);
}

TY_INLINE void transpose_columns(ty_grid to, ty_grid from, int size, int64_t second, int64_t rows) {
  const int side = TY_SQUARE_BYTES / size;
  for (int64_t row = 0; row + side < rows; row += side)
    ty_transpose_squares(at(to, 0, row), to.pitch, at(from, 0, row), from.step, size, second);
  ty_transpose_squares(at(to, 0, rows - side), to.pitch, at(from, 0, rows - side), from.step, size, second);
}

/* The rows of `to` and the columns of `from` are contiguous, and hold a square. The last squares overlap others.
   Meanwhile the rows of `later`, if there is one, are fetched. */
TY_INLINE void transpose(ty_grid to, ty_grid from, int size, int64_t columns, int64_t rows, const ty_grid *later) {
  const int side = TY_SQUARE_BYTES / size, width = TY_SQUARES * side;
  const int64_t share = later ? (rows * width - 1) / columns + 1 : 0;
  to.step = from.pitch = size;
  if (columns < width) {
    transpose_columns(to, from, size, columns - side, rows);
    return;
  }
  for (int64_t next = 0, fetched = 0; next < columns; next += width, fetched += share) {
    fetch_rows(turned(from), next + AHEAD, TY_MIN(next + AHEAD + width, columns), rows * size);
    if (later) fetch_rows(*later, fetched, TY_MIN(fetched + share, rows), columns * size);
    int64_t column = TY_MIN(next, columns - width);
    transpose_columns(moved(to, column, 0), moved(from, column, 0), size, side, rows);
  }
}

/* Rows that lie far apart would push each other out of the cache between two squares, so they are written whole. */
TY_INLINE void transpose_block(ty_grid to, ty_grid from, int size, int64_t columns, int64_t rows) {
  if (llabs(to.pitch) < FAR || rows <= 8 || columns * rows * size > STAGE_BYTES) {
    transpose(to, from, size, columns, rows, NULL);
    return;
  }
  _Alignas(LINE) char memory[STAGE_BYTES];
  ty_grid stage = {memory, size, columns * size};
  transpose(stage, from, size, columns, rows, &to);
  lay_rows(to, stage, 0, columns * size, rows);
}

/* The ways for rows that are contiguous in `to`. False if none suits. */
TY_INLINE bool move_to_rows(ty_grid to, ty_grid from, int size, int64_t columns, int64_t rows) {
  bool crossed = from.pitch == size, dense = crossed && to.pitch == columns * size, wide = columns >= 8;
  if (from.step == size)
    lay_rows(to, from, 0, columns * size, rows);
  else if (from.step == 0)
    lay_rows(to, from, size, columns * size, rows);
  else if (crossed && TY_MIN(columns, rows) >= TY_MAX(TY_SQUARE_BYTES / size, 4))
    transpose_block(to, from, size, columns, rows);
  else if (dense && columns == 2)
    interleave(to.data, from, size, 2, rows);
  else if (dense && columns == 3)
    interleave(to.data, from, size, 3, rows);
  else if (dense && columns == 4)
    interleave(to.data, from, size, 4, rows);
  else if (columns * size >= PIECE && from.step == -size)
    reverse_rows(to, from, size, columns, rows);
  else if (wide && from.step == 2 * size)
    gather_rows(to, from, size, 2, columns, rows);
  else if (wide && from.step == 3 * size)
    gather_rows(to, from, size, 3, columns, rows);
  else
    return false;
  return true;
}

TY_INLINE void move_sized(ty_grid to, ty_grid from, int size, int64_t columns, int64_t rows) {
  if (to.step == size && move_to_rows(to, from, size, columns, rows)) return;
  bool downwards = columns < 8 ? rows > columns : rows >= 8 && from.pitch == size && llabs(from.step) > size;
  move_each(downwards ? turned(to) : to, downwards ? turned(from) : from, size, downwards ? rows : columns,
            downwards ? columns : rows);
}

void TY_ISA(ty_move)(ty_grid to, ty_grid from, int size, int64_t columns, int64_t rows) {
  switch (size) {
  case 1: move_sized(to, from, 1, columns, rows); break;
  case 2: move_sized(to, from, 2, columns, rows); break;
  case 4: move_sized(to, from, 4, columns, rows); break;
  default: move_sized(to, from, 8, columns, rows);
  }
}

void TY_ISA(ty_repeat)(void *row, const void *element, int size, int64_t n) {
  ty_grid to = {row}, from = {(char *)element};
  switch (size) {
  case 1: lay_rows(to, from, 1, n, 1); break;
  case 2: lay_rows(to, from, 2, n * 2, 1); break;
  case 4: lay_rows(to, from, 4, n * 4, 1); break;
  default: lay_rows(to, from, 8, n * 8, 1);
  }
}
