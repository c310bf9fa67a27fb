#ifndef TY_CUDA_KERNELS_SLIDES_H
#define TY_CUDA_KERNELS_SLIDES_H

#include "formulas/slide.h"

/* The sizes of a ty_conv. */
typedef struct {
  int64_t batch, groups, sources, filters;
  ty_slide y, x;
} ty_conv_job;

/* The sizes and settings of a ty_pooling. */
typedef struct {
  int64_t planes;
  ty_slide y, x;
  int64_t divisor;
  int32_t adaptive, count_padding;
  int32_t columns; /* a team's lanes cover a window as rows of this many */
} ty_pooling_job;

/* Along each axis, the furthest that an output lies before and after the one that its maximum's place suggests. */
typedef struct {
  unsigned long long up, down, left, right;
} ty_reach;

#endif
