/* The weights of an interpolation, as a sparse matrix with a row for each element of the output. */
#ifndef TY_CPU_TAPS_H
#define TY_CPU_TAPS_H

#include "ops/resample.h"

/* Adjacent elements of the input. In a transposed matrix there may be none. */
typedef struct {
  int64_t first, count;
  double *weights;
} ty_window;

typedef struct {
  ty_window *windows; /* the weights follow them, in one block */
  int64_t most;       /* at least the average count */
  size_t bytes;
} ty_taps;

/* The caller frees *out, even after a failure. */
ty_status ty_taps_new(ty_taps *out, const ty_resampling *job);
void ty_taps_free(ty_taps *self);

/* Where `count` new elements from `first` on lie among the old ones, for a filter without antialiasing. */
void ty_taps_points(double *out, const ty_resampling *job, int64_t first, int count);

#endif
