/* The line between ops and devices. A native kernel in core/ops checks its arguments, works out shapes and dtypes,
   allocates, and hands plain arrays to the device's kernels. Each family's header defines its table of those. */
#ifndef TY_OPS_BACKEND_H
#define TY_OPS_BACKEND_H

#include "dispatch/call.h"

typedef struct ty_backend {
  const char *name; /* on the CPU, the instruction set */

  const struct ty_elementwise_kernels *elementwise;
  const struct ty_random_kernels *random;

  const struct ty_norm_kernels *norm;
  const struct ty_reduce_kernels *reduce;
  const struct ty_index_kernels *index;

  const struct ty_matmul_kernels *matmul;
  const struct ty_linalg_kernels *linalg;
  const struct ty_conv_kernels *conv;
} ty_backend;

static inline const ty_backend *ty_backend_of(const ty_call *call) { return call->engine->backends[call->device.kind]; }

#endif
