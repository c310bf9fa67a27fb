/* Random numbers. A generator's stream is the 32-bit words of Philox4x32-10, four to a block, with the seed as key and
   the block's number as counter. Element i of a draw comes from the words at i times ty_draw_words, whoever does it. */
#ifndef TY_OPS_RANDOM_H
#define TY_OPS_RANDOM_H

#include "ops/backend.h"

#include "formulas/draw.h"

static inline int ty_draw_words(const ty_draw *draw, ty_dtype dtype) {
  if (draw->distribution == TY_INTEGERS) return draw->span > UINT32_MAX ? 4 : 2; /* keeps the bias below 2^-32 */
  return dtype == TY_FLOAT64 && draw->distribution != TY_BERNOULLI ? 2 : 1;
}

/* `out` is contiguous. */
typedef struct ty_random_kernels {
  ty_status (*draw)(const ty_array *out, const ty_draw *draw);
  /* The positions from 1 in a random order, as int64. It takes two words an element. */
  ty_status (*permutation)(const ty_array *out, uint64_t seed, uint64_t block);
} ty_random_kernels;

#endif
