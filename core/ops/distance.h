/* The CPU's kernels for the distances between the rows of two matrices. A GPU makes them of other ops. */
#ifndef TY_OPS_DISTANCE_H
#define TY_OPS_DISTANCE_H

#include "ops/backend.h"

typedef enum { TY_NORM_SUM, TY_NORM_EUCLIDEAN, TY_NORM_LARGEST } ty_gap_norm;

/* Every array is contiguous, and no size is 0. */
typedef struct {
  ty_dtype dtype; /* float32 or float64 */
  ty_gap_norm norm;
  int64_t batch, rows, others, width;
  const void *x1;    /* batch x rows x width */
  const void *x2;    /* batch x others x width */
  const void *given; /* batch x rows x others, like the next */
  const void *distances;
  void *out;
} ty_row_pairs;

typedef struct ty_distance_kernels {
  /* The norm of each pair's difference, which is NaN if an element is. */
  void (*measure)(const ty_row_pairs *pairs);
  /* The Euclidean one from `given` dot products, which `out` may overwrite. A pair that is so close that the squares
     cancel is measured instead. */
  void (*root)(const ty_row_pairs *pairs);
  /* Shaped like x1: for each row, the sum over its pairs of the `given` weight times the difference, for the Euclidean
     norm, or else times its signs. For the largest, only elements count whose size is the pair's in `distances`. */
  void (*pull)(const ty_row_pairs *pairs);
} ty_distance_kernels;

#endif
