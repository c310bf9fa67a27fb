/* The kernels at the autograd keys and at ADInplaceOrView, which serve every op. */
#ifndef TY_AUTOGRAD_RECORD_H
#define TY_AUTOGRAD_RECORD_H

#include "autograd/saved.h"

typedef enum { TY_FALLBACK_ERROR, TY_FALLBACK_WARN, TY_FALLBACK_NOTHING } ty_fallback_mode;

/* A call that has run, and is to get a node. */
typedef struct {
  ty_call *call;
  const ty_value *args;    /* as they were before it, as far as the derivative asked for them */
  uint32_t tracked;        /* bit n: parameter n holds a differentiable tensor that requires grad */
  const ty_value *outputs; /* the results, or the mutated arguments of an op that has none */
  int output_values;
  int input_count, output_count; /* tensors, absent entries of lists included */
} ty_recording;

/* How to differentiate an op. It is the `data` of ty_autograd_kernel, and nodes keep it alive. */
typedef struct ty_derivative {
  uint32_t refs;
  uint32_t differentiable; /* bit n for parameter n */
  /* The arguments whose values the node will keep, given the tracked ones. NULL for none. */
  uint32_t (*keeps)(const struct ty_derivative *self, uint32_t tracked);
  /* Makes the node, with no edges yet. NULL if no result is differentiable. */
  ty_status (*make_node)(ty_node **out, struct ty_derivative *self, const ty_recording *recording);
  /* Ties the outputs to the node. NULL for ty_attach_outputs. */
  ty_status (*finish)(struct ty_derivative *self, ty_node *node, const ty_recording *recording);
  void (*destroy)(struct ty_derivative *self, ty_engine *engine);
} ty_derivative;

void ty_derivative_release(ty_derivative *self, ty_engine *engine);

/* Makes a derivative the kernel of `op` at the key Autograd. Takes the reference, on failure too. With NULL, no
   result is differentiable. */
ty_status ty_register_derivative(uint64_t *id, ty_engine *engine, ty_op *op, ty_derivative *derivative,
                                 const char *place);

/* `constant` has a flag for each output that is to get no history, or is NULL. */
ty_status ty_attach_outputs(ty_node *node, const ty_recording *recording, const bool *constant);

/* The engine's own kernels. */
ty_status ty_autograd_fallback_kernel(ty_call *call);
ty_status ty_inplace_or_view_kernel(ty_call *call);

/* Counts a write that `writer`, a text that lives as long as the engine, has made. Needs the counter to exist. */
static inline void ty_count_write(ty_tensor *self, const char *writer) {
  self->version->count++;
  self->version->writer = writer;
}

/* Warns once if a script's forward computes with a tensor that requires grad and is none of its arguments, since
   that tensor gets no gradient. */
typedef struct {
  ty_watcher watcher;
  const char *word;
  bool *warned;
  const ty_value *args;
  int count;
  uint64_t started; /* the engine's serial: what is newer was made by the forward itself */
} ty_forward_watcher;

/* Puts the watcher into the modes, which the caller restores. */
void ty_watch_forward(ty_forward_watcher *self, ty_engine *engine, const char *word, bool *warned, const ty_value *args,
                      int count);

/* Makes *result, which a script's forward returned, safe to give a history: unless it is a new tensor with no history,
   it is replaced by a view of itself. A view of anything is marked as made inside a Function. */
ty_status ty_claim_result(ty_tensor **result, uint64_t started);

/* Replaces *tensor by an alias whose derivative with respect to the first `count` of `edges` is an error with this
   text. Its derivative with respect to its own history stays. */
ty_status ty_guard(ty_tensor **tensor, const char *word, const char *text, const ty_edge *edges, int count);

/* Gives the results of a step of `node` such a guard against the node's inputs, and with `grads_too` against its
   incoming gradients as well. Does nothing unless the pass records. */
ty_status ty_guard_step(ty_node *node, const ty_step *step, bool grads_too, const char *text);

#endif
