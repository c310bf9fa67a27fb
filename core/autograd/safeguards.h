/* What keeps a script's own forward and backward from dropping a derivative in silence. */
#ifndef TY_AUTOGRAD_SAFEGUARDS_H
#define TY_AUTOGRAD_SAFEGUARDS_H

#include "autograd/recording.h"

/* Warns once if a script's forward computes with a tensor that has a derivative and is none of its arguments. */
typedef struct {
  ty_watcher watcher;
  const char *word;
  bool *warned;
  const ty_value *args;
  int count;
  uint64_t started; /* the engine's serial: what is newer was made by the forward itself */
  bool records;     /* the modes of its caller */
  uint32_t levels;
} ty_forward_watcher;

/* Sets the modes for a script's forward: no tangents, and this watcher. The caller restores them. */
void ty_watch_forward(ty_forward_watcher *self, ty_engine *engine, const char *word, bool *warned, const ty_value *args,
                      int count);

/* Shows it the tensors of a value, such as a result. */
ty_status ty_watch_tensors(const ty_forward_watcher *self, const ty_value *value);

/* Makes *result, which a script's forward returned, safe to give a history: unless it is a new tensor with no history,
   it is replaced by a view of itself. A view of anything is marked as made inside a Function. */
ty_status ty_claim_result(ty_tensor **result, uint64_t started, const ty_value *args, int count);
/* For a call that gets no node: replaces *result by an alias without derivatives, if it has any. */
ty_status ty_disown_result(ty_tensor **result);

/* For a tensor that depends on the inputs of `node` in a way that autograd has not seen. If the pass records, replaces
   *tensor by an alias whose derivative with respect to those inputs is an error with this text. If those inputs have
   tangents, is that error at once. */
ty_status ty_guard(ty_tensor **tensor, const ty_node *node, const char *text);

/* Guards the results of a step, and with `grads_too` against its incoming gradients as well. */
ty_status ty_guard_step(const ty_node *node, const ty_step *step, bool grads_too, const char *text);

#define TY_ONCE_TEXT "it is declared once_differentiable, so it has no second derivative"

#endif
