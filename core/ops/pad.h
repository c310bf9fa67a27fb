/* Padding that crops nothing, of up to three dims. */
#ifndef TY_OPS_PAD_H
#define TY_OPS_PAD_H

#include "ops/elementwise.h"

enum { TY_PADDED_DIMS = 3, TY_STRETCHES = 3 };

/* `count` places along a dim of the result, which show the input's from `first` on, by steps of -1, 0 or 1. */
typedef struct {
  int64_t count, first, step;
  bool blank; /* they hold the constant instead */
} ty_stretch;

/* Both arrays are contiguous, and seen as `outer` items of three dims. The result is not empty. */
typedef struct ty_padding {
  void *result;
  const void *input;
  ty_dtype dtype;
  ty_element constant;
  int64_t outer, size[TY_PADDED_DIMS], padded[TY_PADDED_DIMS];
  ty_stretch stretches[TY_PADDED_DIMS][TY_STRETCHES]; /* before, along and after the input */
} ty_padding;

#endif
