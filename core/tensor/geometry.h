/* Arithmetic on shapes and strides, and the step from a script's positions to offsets. */
#ifndef TY_TENSOR_GEOMETRY_H
#define TY_TENSOR_GEOMETRY_H

#include "tensor/tensor.h"

typedef struct {
  int ndim;
  int64_t size[TY_MAX_DIMS];
} ty_shape;

/* Turns a position among `size` (from 1, or with `from_end` also from -1 backwards) into an offset from 0.
   False if there is no such position: then call ty_fail_position. */
static inline bool ty_position_offset(int64_t *offset, int64_t position, int64_t size, bool from_end) {
  *offset = position > 0 ? position - 1 : position + size;
  return position > 0 ? position <= size : from_end && position < 0 && position >= -size;
}

static inline int64_t ty_offset_position(int64_t offset) { return offset + 1; }

/* Says why `position` is none. `noun` is what it stands for: "dim", "index", "class". */
#define ty_fail_position(noun, position, size) (ty_set_position_error(noun, position, size), TY_EVALUE)
void ty_set_position_error(const char *noun, int64_t position, int64_t size);

ty_shape ty_shape_of(const ty_tensor *self);
bool ty_has_shape(const ty_tensor *self, int ndim, const int64_t *shape);
static inline bool ty_same_shape(const ty_tensor *a, const ty_tensor *b) { return ty_has_shape(a, b->ndim, b->shape); }

/* The product of the sizes. Refuses too many dims, and a size that is negative or overflows. */
ty_status ty_count_elements(int64_t *out, int ndim, const int64_t *shape);
void ty_contiguous_strides(int64_t *stride, int ndim, const int64_t *shape);
/* Strides without gaps for `shape`, with the dims in the order in memory that `like` gives them. */
void ty_dense_strides(int64_t *stride, int ndim, const int64_t *shape, const int64_t *like);

/* Widens `shape` so that `other` broadcasts to it. */
ty_status ty_broadcast(ty_shape *shape, int ndim, const int64_t *other);
bool ty_broadcasts_to(int ndim, const int64_t *shape, int target_ndim, const int64_t *target);

/* Whether the elements fill a range of memory exactly once, in any order of the dims. */
bool ty_is_dense(const ty_tensor *self);
/* Whether two elements of `self` are the same memory, as after `expand`. */
bool ty_overlaps_itself(const ty_tensor *self);
/* Whether the ranges of memory that the two span meet. */
bool ty_may_overlap(const ty_tensor *a, const ty_tensor *b);
/* Whether each element of one is the same memory as that element of the other. */
bool ty_same_elements(const ty_tensor *a, const ty_tensor *b);

#endif
