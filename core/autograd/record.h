/* The kernels at the autograd keys and at ADInplaceOrView, which serve every op. */
#ifndef TY_AUTOGRAD_RECORD_H
#define TY_AUTOGRAD_RECORD_H

#include "autograd/recording.h"

typedef enum { TY_FALLBACK_ERROR, TY_FALLBACK_WARN, TY_FALLBACK_NOTHING } ty_fallback_mode;

/* How to differentiate an op. It is the data of the op's autograd kernel, and nodes keep it alive. */
typedef struct ty_derivative {
  uint32_t refs;
  uint32_t differentiable; /* bit n for parameter n */
  int rule;                /* the host's, for tangents; 0 to derive them from the node */
  /* The arguments whose values the node will keep, given the tracked ones. NULL for none. */
  uint32_t (*keeps)(const struct ty_derivative *self, uint32_t tracked);
  /* Makes the call's node and passes it to ty_finish_recording. The caller owns *out, after a failure too. */
  ty_status (*record)(ty_node **out, struct ty_derivative *self, ty_recording *recording);
  void (*destroy)(struct ty_derivative *self, ty_engine *engine);
} ty_derivative;

void ty_derivative_release(ty_derivative *self, ty_engine *engine);

/* Makes a derivative the kernel of `op` at the key Autograd. Takes the reference, on failure too. With NULL, no
   result is differentiable. */
ty_status ty_register_derivative(uint64_t *id, ty_engine *engine, ty_op *op, ty_derivative *derivative,
                                 const char *place);

/* Whether it is declared to have no differentiable result. */
bool ty_op_is_constant(const ty_op *op);

/* The `record` of an op without a backward: its node raises. */
ty_status ty_record_missing(ty_node **out, ty_derivative *self, ty_recording *recording);

/* The engine's own kernels. */
ty_status ty_autograd_fallback_kernel(ty_call *call);
ty_status ty_inplace_or_view_kernel(ty_call *call);

/* Counts a write that `writer`, a text that lives as long as the engine, has made. Needs the counter to exist. */
static inline void ty_count_write(ty_tensor *self, const char *writer) {
  self->version->count++;
  self->version->writer = writer;
}

#endif
