/* Mixed precision: the kernels of the two autocast keys, which convert a call's arguments before autograd sees it. */
#ifndef TY_DISPATCH_AUTOCAST_H
#define TY_DISPATCH_AUTOCAST_H

#include "dispatch/registry.h"

/* The autocast keys of a call that has these device keys. */
static inline ty_keyset ty_autocast_keys(uint32_t flags, ty_keyset keys) {
  return (flags / TY_MODE_AUTOCAST_CPU & keys & TY_DEVICE_KEYS) << TY_KEY_AUTOCAST_CPU;
}

/* The engine's kernel, for an op without a policy: the rest of the call, and the ops that it makes, are not cast. */
ty_status ty_uncast_kernel(ty_call *call);

/* ty_dispatch with autocast off. */
ty_status ty_dispatch_uncast(ty_value *results, ty_engine *engine, ty_op *op, const ty_value *args);

/* Gives `op` a policy on one kind of device. It converts the arguments on that device that are floating point, not
   float64 and not written to: "lower" to the mode's dtype, the name of a floating-point dtype to that, and "widest" to
   float32 if they differ. "parts" leaves autocast on for the ops that `op` is made of, and "refused" fails. */
ty_status ty_register_autocast(ty_engine *engine, ty_op *op, ty_device_kind kind, const char *policy);

#endif
