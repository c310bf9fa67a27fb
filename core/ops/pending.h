/* Fusion. Under TY_MODE_FUSE an elementwise kernel gives a pending result: its storage has an expression and no memory.
   Whatever opens the bytes evaluates it, together with the pending results that it is made of. Before anything writes
   to bytes that an expression reads, the expression gets a copy of them, so a pending tensor never goes stale and may
   outlive the mode. Nothing above the native kernels can tell it from any other. How long a tensor stays pending
   depends on when garbage is collected, so on the CPU neither the bits nor the layout of a result may depend on that.
 */
#ifndef TY_OPS_PENDING_H
#define TY_OPS_PENDING_H

#include "ops/fused.h"

/* Below this many elements the cache holds every intermediate, and deferring gains nothing. */
enum { TY_FUSION_FLOOR = 8192 };

/* A formula and what it is applied to. */
typedef struct {
  ty_formula formula;
  ty_dtype math, dtype;     /* of the arithmetic, and of the result */
  const ty_value *operands; /* tensors that broadcast to the result, and numbers, with None for NaN */
} ty_application;

static inline bool ty_is_fusing(const ty_engine *engine) { return engine->modes.flags & TY_MODE_FUSE; }

/* Whether a result of `numel` elements is to be deferred, given that the mode is on. */
bool ty_may_defer(const ty_call *call, const ty_application *application, int64_t numel);
/* Makes results[0] pending. The strides leave no gaps. */
ty_status ty_defer(ty_call *call, const ty_application *application, int ndim, const int64_t *shape,
                   const int64_t *stride);
/* The pending form of ty_empty_like and ty_copy. */
ty_status ty_defer_copy(ty_tensor **out, ty_tensor *self, ty_dtype dtype);
/* The application that converts one tensor. */
ty_application ty_conversion(const ty_value *operand, ty_dtype dtype);

/* Whether the tensor shows all of a pending storage, as that was made. */
bool ty_is_pending(const ty_tensor *self);
/* Whether ty_fuse_into would save a pass over memory. */
bool ty_gains_in_place(const ty_tensor *into, const ty_application *application);
/* Writes the result to a tensor of its shape and dtype, which no operand overlaps in part. A pending one stays so. */
ty_status ty_fuse_into(ty_tensor *into, const ty_application *application);
/* Whether a reduction of `self` as `dtype` goes by ty_fuse_reduction, given that the mode is on. */
bool ty_fuses_reduction(const ty_tensor *self, ty_dtype dtype);
/* Runs a reduction, complete but for its input, which is `self` as `dtype`. */
ty_status ty_fuse_reduction(ty_reduction *reduction, ty_tensor *self, ty_dtype dtype);

/* Evaluates, in one pass where it can, those that lie on a pending storage. Entries may be NULL, and there are at most
   TY_MAX_OPERANDS. */
ty_status ty_evaluate(ty_tensors tensors);
/* Leaves the whole storage of `self` with its own bytes, which no expression reads. */
ty_status ty_unfuse(ty_tensor *self);

#endif
