/* The line between ops and devices. A native kernel in core/ops checks its arguments, works out shapes and dtypes,
   allocates, and hands plain arrays to the device's kernels. Each family's header defines its table of those. */
#ifndef TY_OPS_BACKEND_H
#define TY_OPS_BACKEND_H

#include "dispatch/call.h"

typedef struct ty_backend {
  const char *name;   /* on the CPU, the instruction set */
  bool narrow_floats; /* see ty_kernel_dtype */

  const struct ty_elementwise_kernels *elementwise;
  const struct ty_fused_kernels *fused;
  const struct ty_random_kernels *random;

  const struct ty_norm_kernels *norm;
  const struct ty_reduce_kernels *reduce;
  const struct ty_index_kernels *index;

  const struct ty_matmul_kernels *matmul;
  const struct ty_linalg_kernels *linalg;
  const struct ty_conv_kernels *conv;
  const struct ty_sequence_kernels *sequence; /* may be NULL */

  const struct ty_distance_kernels *distance; /* these two only on the CPU */
  const struct ty_resample_kernels *resample;
} ty_backend;

/* The kernels of a device. For a GPU, they serve the one that was asked for last. */
static inline const ty_backend *ty_backend_on(ty_engine *engine, ty_device device) {
  if (TY_UNLIKELY(device.kind != TY_CPU)) engine->gpus->enter(engine, device.index);
  return engine->backends[device.kind];
}

static inline const ty_backend *ty_backend_of(const ty_call *call) { return ty_backend_on(call->engine, call->device); }

/* The dtype in which products, convolution and pooling are given floats of `dtype`: a device may take the
   16-bit ones as they are, and then sums them in float32. */
static inline ty_dtype ty_kernel_dtype(const ty_call *call, ty_dtype dtype) {
  return call->engine->backends[call->device.kind]->narrow_floats ? dtype : ty_math_dtype(dtype);
}

#endif
