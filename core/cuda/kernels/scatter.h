#ifndef TY_CUDA_KERNELS_SCATTER_H
#define TY_CUDA_KERNELS_SCATTER_H

#include "cuda/kernels/fault.h"

enum { TY_STRETCH = 128 }; /* sorted entries that one thread folds */

typedef struct {
  int64_t first, scale; /* as in a ty_pairing */
  int64_t alpha;        /* the bits of a double, for floats */
  ty_alarm alarm;
  int64_t *targets;     /* of each entry: the offset, in bytes, of the element that it goes to */
  const int64_t *order; /* the entries' positions, sorted by target */
  void *folded;         /* 8 bytes for each stretch and element of a slice; NULL if runs are folded whole */
} ty_scatter_job;

#endif
