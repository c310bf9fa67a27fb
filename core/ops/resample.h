/* The CPU's kernels for interpolation. A GPU makes them of other ops. */
#ifndef TY_OPS_RESAMPLE_H
#define TY_OPS_RESAMPLE_H

#include "ops/backend.h"

typedef enum {
  TY_FILTER_NEAREST,
  TY_FILTER_NEAREST_EXACT,
  TY_FILTER_TRIANGLE,
  TY_FILTER_CUBIC,
  TY_FILTER_LANCZOS,
} ty_filter;

/* Each of `to` new elements is a weighted sum of a few of the `from` old ones, as lua/tycho/ops/taps.lua has them. */
typedef struct {
  ty_dtype dtype; /* float32, float64, or uint8 for pixels, whose weights have 16 bits and whose sums are rounded */
  ty_filter filter;
  int64_t from, to;
  double step; /* the distance between new elements, in old ones; from 0 to 2^62 */
  bool align_corners, antialias;
  bool transposed; /* the input has `to` elements along the axis, and spreads them over `from` by those weights */
  /* Both are contiguous and not empty, with `outer` slices before the axis and `inner` elements after it. */
  int64_t outer, inner;
  const void *input;
  void *output;
} ty_resampling;

typedef struct ty_resample_kernels {
  ty_status (*resample)(const ty_resampling *resampling);
  /* Both at once, for a nearest filter on floats: along the rows of `outer` planes, and along each of those. Only
     `down` has arrays. */
  ty_status (*pick)(const ty_resampling *down, const ty_resampling *across);
} ty_resample_kernels;

#endif
