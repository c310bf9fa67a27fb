/* The forms of an op that are derived from it: `name_` and `out =`. */
#ifndef TY_DISPATCH_VARIANTS_H
#define TY_DISPATCH_VARIANTS_H

#include "dispatch/dispatch.h"

/* Gives `op`, whose parameters are those of `original` with the first mutated, a kernel that stores the result of
   `original` in that first argument. If `original` returns a view, the argument takes the view's geometry. */
ty_status ty_derive_inplace(ty_engine *engine, ty_op *op, ty_op *original);

/* Whether `op` changes the shape or strides of its argument, and no element. */
static inline bool ty_op_restrides(const ty_op *op) { return op->original && op->original->schema->has_views; }

/* Whether the result of an original op can be stored in `self`, its first argument. */
ty_status ty_check_fits_in_place(const ty_tensor *result, const ty_tensor *self);

/* Refuses a tensor that cannot take `result` as the keyword `out`, before any of a call's is written. */
ty_status ty_check_out(const ty_tensor *out, const ty_tensor *result);
/* Stores a result in the tensor given as `out`, which is resized if it must be. */
ty_status ty_store_out(ty_tensor *out, ty_tensor *result);

#endif
