/* What random numbers are to be drawn. CUDA kernels read this file too. */
#ifndef TY_FORMULAS_DRAW_H
#define TY_FORMULAS_DRAW_H

#include "formulas/types.h"

typedef enum { TY_UNIFORM, TY_NORMAL, TY_EXPONENTIAL, TY_BERNOULLI, TY_INTEGERS } ty_distribution;

typedef struct {
  ty_distribution distribution;
  uint64_t seed, block; /* where its words start */
  double shift, scale;  /* the first three distributions give shift + scale * x for a standard x */
  double most;          /* of a uniform value */
  double chance;        /* of a 1 */
  int64_t least;        /* integers are this, plus from 0 to `span` */
  uint64_t span;
} ty_draw;

#endif
