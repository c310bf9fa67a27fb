/* Copies and fills for kernels. They go straight to the device: nothing is recorded and no version changes. */
#ifndef TY_OPS_COPY_H
#define TY_OPS_COPY_H

#include "dispatch/value.h"

/* Broadcasts `source` to the shape of `self` and converts it, from any device. Where the two overlap, the old values
 * are read. */
ty_status ty_copy(ty_tensor *self, ty_tensor *source);
/* Sets every element to a TY_V_BOOL, TY_V_INT or TY_V_FLOAT. */
ty_status ty_fill(ty_tensor *self, ty_value number);
/* The values of `self`, contiguous and of `dtype`: a copy, or another reference to `self` if it is that already. */
ty_status ty_packed(ty_tensor **out, ty_tensor *self, ty_dtype dtype);
/* The same for a device, in the dtype of `self`. */
ty_status ty_packed_on(ty_tensor **out, ty_tensor *self, ty_device device);

#endif
