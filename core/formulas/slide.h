#ifndef TY_FORMULAS_SLIDE_H
#define TY_FORMULAS_SLIDE_H

#include "formulas/types.h"

/* How a window slides along one axis: tap t of output o reads input o * stride + t * dilation - padding, if there is
   such an input. Any number of outputs is allowed, and none of these sums overflows. */
typedef struct {
  int64_t inputs, outputs, taps, stride, padding, dilation;
} ty_slide;

#endif
