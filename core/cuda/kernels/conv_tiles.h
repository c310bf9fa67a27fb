#ifndef TY_CUDA_KERNELS_CONV_TILES_H
#define TY_CUDA_KERNELS_CONV_TILES_H

#include "cuda/kernels/plan.h"

/* A block computes a square tile of the result, and holds a stretch of the depth at a time. */
enum { TY_CONV_TILE = 64, TY_CONV_STRETCH = 16 };

/* A ty_slide whose sums stay below 2^31. */
typedef struct {
  ty_divisor inputs, outputs, taps, stride;
  int32_t padding, dilation;
} ty_short_slide;

/* Each group of a convolution as a product of matrices, `rows` by `depth` and `depth` by `columns`. The depth is cut
   into the grid's `y` parts, of `share` each. */
typedef struct {
  int32_t groups, sources, filters;
  ty_short_slide y, x;
  int32_t rows, columns, depth, share;
  int32_t count; /* of the result's elements */
  float *input, *weight, *output;
  const float *bias; /* or NULL */
  float *parts;      /* NULL if there is one; else a whole result for each */
} ty_tiled_conv;

#endif
