#ifndef TY_CUDA_KERNELS_LINES_H
#define TY_CUDA_KERNELS_LINES_H

#include "cuda/kernels/plan.h"

/* Work on contiguous arrays, a team for each of the `count` lines, whose `length` elements lie `inner` apart. */
typedef struct {
  ty_teams teams;
  int32_t vector; /* each line starts on an aligned packet, and `inner` is 1 */
  int64_t count, length, inner;
  const void *input, *second; /* the other input, or NULL */
  void *output;
} ty_line_job;

enum { TY_CARRY_BYTES = 24 }; /* what a scan keeps of a part of a line */

#endif
