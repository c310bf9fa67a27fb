#ifndef TY_CUDA_KERNELS_REDUCE_H
#define TY_CUDA_KERNELS_REDUCE_H

#include "cuda/kernels/plan.h"

typedef struct {
  ty_teams teams; /* an item is one element of the result */
  int32_t parts;
  int64_t items;
  double divisor;
  void *values;
  int64_t *positions; /* or NULL */
  void *partial;      /* if there are several parts: room for TY_PARTIAL_BYTES from each of each item */
} ty_reduce_job;

enum { TY_PARTIAL_BYTES = 16 };

#endif
