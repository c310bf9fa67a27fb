/* Backward passes that meet vmap. A pass that runs inside a vmap is one pass for each example, so its gradients stay
   batched. Any other pass sums a gradient over the examples where it reaches a tensor that they all shared. */
#ifndef TY_AUTOGRAD_BATCHED_H
#define TY_AUTOGRAD_BATCHED_H

#include "autograd/node.h"
#include "transforms/batch.h"

/* Notes the levels at which `like` is batched, or with NULL frees that note. */
ty_status ty_note_batches(ty_node_output *output, ty_engine *engine, const ty_tensor *like);

/* A pass that starts from batched tensors is inside their vmaps. Adds the scopes of those that have ended, which only
   a backward step may do. */
ty_status ty_reopen_batches(ty_engine *engine, ty_tensors starts);
/* Takes the scopes that were added since `until` was the innermost. */
void ty_close_batches(ty_engine *engine, const ty_batch_scope *until);

/* Runs a node, and sums its results over the examples where their edges need that. */
ty_status ty_batched_step(ty_node *node, const ty_step *step);

#endif
