/* The elements that some positions choose from a tensor, and reading and writing them: what the indexing ops share.
   In all of these ops args[0] is the indexed tensor. */
#ifndef TY_OPS_SELECTION_H
#define TY_OPS_SELECTION_H

#include "ops/index.h"

typedef struct {
  ty_tensor *tensor;             /* borrowed */
  ty_tensor *offsets;            /* owned; NULL until positions are added */
  ty_shape shape;                /* of what is chosen */
  int64_t stride[TY_MAX_DIMS];   /* of `tensor` along each of those axes; 0 where the offsets choose */
  int offsets_end;               /* the axes of `offsets` end before this one, as in broadcasting */
  int64_t first, scale, choices; /* as in a ty_pairing */
  int unchecked;                 /* the argument whose positions the kernel is left to check, or 0 */
} ty_selection;

/* Declares a selection from `source`, which is released when it leaves scope. */
#define TY_SELECTION(name, source)                                                                                     \
  __attribute__((cleanup(ty_selection_release))) ty_selection name;                                                    \
  ty_selection_start(&(name), source)

static inline void ty_selection_start(ty_selection *self, ty_tensor *tensor) {
  self->tensor = tensor;
  self->offsets = NULL;
  self->shape.ndim = self->offsets_end = self->unchecked = 0;
  self->first = self->choices = 0;
  self->scale = 1;
}

static inline void ty_selection_release(ty_selection *self) { ty_release(self->offsets); }

/* Adds a last axis. The caller sees to it that there is room. */
static inline void ty_selection_append(ty_selection *self, int64_t size, int64_t stride) {
  self->stride[self->shape.ndim] = stride;
  self->shape.size[self->shape.ndim++] = size;
}

/* Checks `positions`, which count `size` slices that are `stride` apart, and adds them to the offsets. The two must
   broadcast together. A fault is blamed on args[blamed]. */
ty_status ty_selection_locate(ty_selection *self, const ty_call *call, int blamed, ty_tensor *positions, int64_t size,
                              int64_t stride, bool from_end);

/* The same for the only positions of a selection that has all its axes. They cannot count from the end. They serve as
   they are, if they can, and may then be checked only as the elements are taken or put. */
ty_status ty_selection_use(ty_selection *self, const ty_call *call, int blamed, ty_tensor *positions, int64_t size,
                           int64_t stride);

/* Returns a copy of what is chosen. */
ty_status ty_selection_take(const ty_selection *self, ty_call *call);

/* Makes results[0] the tensor to write to, and lends it: args[0] itself in an in-place call, else a copy. */
ty_status ty_put_target(ty_tensor **out, ty_call *call);
/* Writes `values`, which must have the tensor's dtype, and be such that each size either is 1 or reaches that of the
   selection's axis, counted from the last. A fault is blamed on args[blamed]. */
ty_status ty_selection_put(const ty_selection *self, const ty_call *call, int blamed, ty_tensor *values,
                           ty_put_mode mode, ty_value alpha);
/* Writes the number at args[index]. */
ty_status ty_selection_fill(const ty_selection *self, const ty_call *call, int index);

#endif
