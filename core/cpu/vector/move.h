/* Copies a rectangle of elements between two layouts. */
#ifndef TY_CPU_VECTOR_MOVE_H
#define TY_CPU_VECTOR_MOVE_H

#include "cpu/isa.h"

typedef struct {
  char *data;
  int64_t step;  /* bytes from one column to the next */
  int64_t pitch; /* and from one row to the next */
} ty_grid;

/* The two do not overlap. An element has `size` bytes: 1, 2, 4 or 8. */
void TY_ISA(ty_move)(ty_grid to, ty_grid from, int size, int64_t columns, int64_t rows);

/* Writes one such element `n` times in a row. */
void TY_ISA(ty_repeat)(void *row, const void *element, int size, int64_t n);

#endif
