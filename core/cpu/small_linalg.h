/* Factorisations and solvers for one matrix that is so small that a call of LAPACK costs more than the work. Each does
   what its namesake in ty_linalg_kernels does, and returns the `info` if there is one. */
#ifndef TY_CPU_SMALL_LINALG_H
#define TY_CPU_SMALL_LINALG_H

#include "base/status.h"

typedef struct {
  int (*getrf)(void *a, int n, int32_t *pivots);
  void (*getrs)(const void *lu, int n, const int32_t *pivots, bool transposed, void *b, int columns);
  int (*potrf)(void *a, int n);
  void (*trsm)(const void *a, int n, bool row_major, bool upper, bool unit, void *b, int columns);
} ty_small_linalg;

/* For float32 or float64. NULL if LAPACK is the faster for a matrix of order `n` and that many columns. */
const ty_small_linalg *ty_small_linalg_for(ty_dtype dtype, int n, int columns);

#endif
