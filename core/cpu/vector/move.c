#include "cpu/vector/move.h"

#include "cpu/vector/math.h"

/* How many columns ahead a transposition asks for its source, whose short runs the processor does not foresee. */
enum { AHEAD = 12 };

typedef uint32_t quad __attribute__((vector_size(16)));

TY_INLINE char *at(ty_grid grid, int64_t column, int64_t row) {
  return grid.data + column * grid.step + row * grid.pitch;
}
TY_INLINE ty_grid moved(ty_grid grid, int64_t column, int64_t row) {
  return (ty_grid){at(grid, column, row), grid.step, grid.pitch};
}
TY_INLINE ty_grid turned(ty_grid grid) { return (ty_grid){grid.data, grid.pitch, grid.step}; }

TY_INLINE void move_each(ty_grid to, ty_grid from, int size, int64_t columns, int64_t rows) {
  for (int64_t row = 0; row < rows; row++)
    for (int64_t column = 0; column < columns; column++) memcpy(at(to, column, row), at(from, column, row), size);
}

TY_INLINE void repeat_sized(char *row, const void *element, int size, int64_t n) {
  uint64_t bits = 0;
  memcpy(&bits, element, size);
  for (int64_t i = 0; i < n; i++) memcpy(row + i * size, &bits, size);
}

void TY_ISA(ty_repeat)(void *row, const void *element, int size, int64_t n) {
  switch (size) {
  case 1: repeat_sized(row, element, 1, n); break;
  case 2: repeat_sized(row, element, 2, n); break;
  case 4: repeat_sized(row, element, 4, n); break;
  default: repeat_sized(row, element, 8, n);
  }
}

/* Four rows of four 4-byte elements, contiguous along the rows of `to` and the columns of `from`. */
TY_INLINE void transpose_square(ty_grid to, ty_grid from) {
  quad in[4];
  for (int i = 0; i < 4; i++) memcpy(&in[i], at(from, i, 0), sizeof(quad));
  quad a = {in[0][0], in[1][0], in[0][1], in[1][1]}, b = {in[2][0], in[3][0], in[2][1], in[3][1]};
  quad c = {in[0][2], in[1][2], in[0][3], in[1][3]}, d = {in[2][2], in[3][2], in[2][3], in[3][3]};
  quad out[4] = {
      {a[0], a[1], b[0], b[1]}, {a[2], a[3], b[2], b[3]}, {c[0], c[1], d[0], d[1]}, {c[2], c[3], d[2], d[3]}};
  for (int i = 0; i < 4; i++) memcpy(at(to, 0, i), &out[i], sizeof(quad));
}

static void transpose_words(ty_grid to, ty_grid from, int64_t columns, int64_t rows) {
  int64_t whole_columns = columns & ~3, whole_rows = rows & ~3;
  for (int64_t column = 0; column < whole_columns; column += 4) {
    for (int64_t ahead = column + AHEAD; ahead < column + AHEAD + 4 && ahead < columns; ahead++)
      for (int64_t row = 0; row < rows; row += 16) __builtin_prefetch(at(from, ahead, row), 0, 2);
    for (int64_t row = 0; row < whole_rows; row += 4)
      transpose_square(moved(to, column, row), moved(from, column, row));
  }
  if (rows > whole_rows) move_each(moved(to, 0, whole_rows), moved(from, 0, whole_rows), 4, columns, rows - whole_rows);
  if (columns > whole_columns)
    move_each(turned(moved(to, whole_columns, 0)), turned(moved(from, whole_columns, 0)), 4, whole_rows,
              columns - whole_columns);
}

TY_INLINE void move_sized(ty_grid to, ty_grid from, int size, int64_t columns, int64_t rows) {
  bool short_rows = columns < 8 && rows > columns, transposed = from.pitch == size && from.step > size;
  if (size == 4 && transposed && to.step == size)
    transpose_words(to, from, columns, rows);
  else if (short_rows || (transposed && rows >= 8))
    move_each(turned(to), turned(from), size, rows, columns);
  else if (to.step == size && from.step == 0)
    for (int64_t row = 0; row < rows; row++) repeat_sized(at(to, 0, row), at(from, 0, row), size, columns);
  else if (to.step == size && from.step == size)
    for (int64_t row = 0; row < rows; row++) memcpy(at(to, 0, row), at(from, 0, row), columns * size);
  else
    move_each(to, from, size, columns, rows);
}

void TY_ISA(ty_move)(ty_grid to, ty_grid from, int size, int64_t columns, int64_t rows) {
  switch (size) {
  case 1: move_sized(to, from, 1, columns, rows); break;
  case 2: move_sized(to, from, 2, columns, rows); break;
  case 4: move_sized(to, from, 4, columns, rows); break;
  default: move_sized(to, from, 8, columns, rows);
  }
}
