#ifndef TY_CUDA_KERNELS_RAMP_H
#define TY_CUDA_KERNELS_RAMP_H

#include "formulas/types.h"

/* A ty_ramp, and where it goes. */
typedef struct {
  void *out;
  int64_t count, turn;
  int64_t first, step; /* the bits of doubles, in a real ramp */
  double last;
} ty_ramp_job;

#endif
