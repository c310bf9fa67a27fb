/* The one way into an op, for scripts, formulas and the engine alike. */
#ifndef TY_DISPATCH_DISPATCH_H
#define TY_DISPATCH_DISPATCH_H

#include "dispatch/registry.h"

static inline bool ty_is_recording(const ty_engine *engine) {
  return !(engine->modes.flags & (TY_MODE_NO_GRAD | TY_MODE_BELOW_AUTOGRAD | TY_MODE_INFERENCE));
}

/* False if it surely does not. A view may come to require grad by a write to its base. */
static inline bool ty_may_require_grad(const ty_tensor *self) {
  const ty_tensor *base = self->history.base;
  return self->history.requires_grad || (base && (base->history.requires_grad || base->history.base));
}

/* While it is in the modes, this is shown each call before it runs. */
typedef struct ty_watcher {
  ty_status (*see)(struct ty_watcher *self, const ty_call *call);
  struct ty_watcher *outer;
} ty_watcher;

/* While it is in the modes, this gets each call that has passed autograd, in place of the device. Rewriters come
   before interceptors. */
typedef struct ty_interceptor {
  ty_kernel *run;
  const void *data;
  struct ty_interceptor *outer;
} ty_interceptor;

/* Calls `op`. `args` fit its schema, with defaults filled in. On TY_OK the caller owns the results; on failure they
   are None. */
ty_status ty_dispatch(ty_value *results, ty_engine *engine, ty_op *op, const ty_value *args);
/* The same with the given keys, whatever the arguments and the modes say. */
ty_status ty_dispatch_keys(ty_value *results, ty_engine *engine, ty_op *op, const ty_value *args, ty_keyset keys);
/* From a kernel to the next: runs the highest of the call's keys that is not among `done`. */
ty_status ty_redispatch(ty_call *call, ty_keyset done);

/* Calls a built-in op that returns one tensor. The arguments that are left out take their defaults. */
#define TY_CALL(out, engine, id, ...)                                                                                  \
  ty_call_known(out, engine, id, (ty_value[]){__VA_ARGS__}, (int)(sizeof((ty_value[]){__VA_ARGS__}) / sizeof(ty_value)))
/* `out` may be NULL, as for an op that works in place. */
ty_status ty_call_known(ty_tensor **out, ty_engine *engine, ty_known_op id, const ty_value *args, int count);

/* The engine's kernels for the keys Intercept and Rewrite. */
ty_status ty_intercept_kernel(ty_call *call);
ty_status ty_rewrite_kernel(ty_call *call);

#endif
