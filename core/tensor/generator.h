/* The state of a counter-based stream of random numbers: block n depends on the seed and on n alone. */
#ifndef TY_TENSOR_GENERATOR_H
#define TY_TENSOR_GENERATOR_H

#include "tensor/state.h"

struct ty_generator {
  ty_object object;
  uint64_t seed;
  uint64_t counter; /* the first block not used yet; an op moves it past the blocks that it takes */
};

extern const ty_class ty_generator_class;

ty_status ty_generator_new(ty_generator **out, ty_engine *engine, uint64_t seed);

#endif
