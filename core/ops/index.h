/* The device kernels that move elements by position. Every indexing op first turns its positions into offsets, which
   checks them, and then gathers from those offsets or scatters to them. */
#ifndef TY_OPS_INDEX_H
#define TY_OPS_INDEX_H

#include "ops/backend.h"

/* offsets = base + stride * (the offset of each position among `size`). */
typedef struct {
  ty_array offsets;   /* int64; the next two broadcast to it */
  ty_array positions; /* of any integer dtype */
  ty_array base;      /* int64, or with NULL data for zeros */
  int64_t size, stride;
  bool from_end; /* negative positions are allowed */
} ty_location;

/* Three arrays of one shape. Element p of `values` pairs with the one that lies (offsets[p] - first) * scale elements
   past element p of `indexed`, whose stride is 0 along just the axes where the offsets choose. */
typedef struct {
  ty_array values, indexed, offsets;
  int64_t first, scale;
  int64_t choices; /* if the offsets choose along just one axis, its size; otherwise 0 */
} ty_pairing;

typedef enum { TY_PUT_COPY, TY_PUT_ADD, TY_PUT_MULTIPLY, TY_PUT_MAX, TY_PUT_MIN } ty_put_mode;

/* Sorts along an axis: stably, and with NaN as the largest. */
typedef struct {
  ty_array input;     /* has dims */
  ty_array positions; /* not empty; receives as many of the first along `axis` as it has room for */
  int axis;
  bool descending;
  int64_t skipped; /* so many of the first are left out; always 0 on a GPU */
  bool nan_wins;   /* the one position wanted of a line with NaN is that of the first; never on a GPU */
} ty_ranking;

/* For each of the `count` values of a row, the first position in that row of `sorted` whose element is not below it, or
   with `right`, is above it. NaN is the largest. All three are contiguous, and there are values. */
typedef struct {
  ty_dtype dtype;
  const void *sorted, *values;
  int64_t *positions;
  int64_t rows, length, count;
  bool right;
} ty_search;

typedef struct ty_index_kernels {
  /* Fails on a position that is none. */
  ty_status (*locate)(const ty_location *location);
  /* Fails unless all of an int64 array, which is contiguous on a GPU, are positions from 1 to `size`. */
  ty_status (*check)(const ty_array *positions, int64_t size);
  /* Turns contiguous offsets into the flattened `layout`, which has dims, into those by its strides. Only on the CPU.
   */
  void (*unravel)(const ty_array *offsets, const ty_array *layout);
  ty_status (*gather)(const ty_pairing *pairing);
  /* Values that meet at one element arrive in row-major order. TY_PUT_ADD multiplies them by the number `alpha`. */
  ty_status (*scatter)(const ty_pairing *pairing, ty_put_mode mode, ty_value alpha);
  /* Whether those two fail as `check` does, perhaps half way, where the offsets are positions among some `choices` and
     each serves just one element. */
  bool checks_in_passing;

  /* How many elements of a contiguous bool array are true. */
  ty_status (*count)(int64_t *out, const ty_array *mask);
  /* For each of those, in order, sets an element of the int64 vector `out` to `first` plus the sum over the axes of
     its coordinate, from 0, times the axis's weight. */
  ty_status (*find)(const ty_array *out, const ty_array *mask, const int64_t *weights, int64_t first);
  /* Writes the positions of each, in order, along all the axes, of which there are some. A device may lack it. */
  ty_status (*list)(int64_t *out, const ty_array *mask);

  ty_status (*argsort)(const ty_ranking *ranking);
  ty_status (*bisect)(const ty_search *search); /* only on the CPU */
} ty_index_kernels;

#endif
