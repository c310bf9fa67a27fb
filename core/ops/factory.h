/* The uninitialised results of ops whose last arguments, `options`, are `ScalarType? dtype` and `Device? device`. */
#ifndef TY_OPS_FACTORY_H
#define TY_OPS_FACTORY_H

#include "dispatch/call.h"

static inline ty_dtype ty_option_dtype(const ty_value *options, ty_dtype fallback) {
  return options[0].tag == TY_V_NONE ? fallback : options[0].dtype;
}

/* Makes results[0] contiguous, with the `int[]` `size`, and of the dtype `fallback` unless the options name one. */
ty_status ty_result_sized(ty_call *call, ty_value size, const ty_value *options, ty_dtype fallback);
/* Makes results[0] like args[0] in shape, order of dims, and whatever the options leave open. */
ty_status ty_result_like(ty_call *call, const ty_value *options);

#endif
