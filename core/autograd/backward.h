/* The backward pass. Each owns all of its state, so passes nest. */
#ifndef TY_AUTOGRAD_BACKWARD_H
#define TY_AUTOGRAD_BACKWARD_H

#include "autograd/history.h"

typedef struct {
  ty_tensors outputs;
  ty_tensors seeds;  /* none, or one for each output, where NULL is 1 for an output of one element */
  ty_tensors inputs; /* none for all leaves */
  /* NULL to add the gradients into `grad`. Else one NULL for each input, which the caller then owns, after a failure
     too; it stays NULL for an input that the outputs do not depend on, which is an error without `allow_unused`. */
  ty_tensor **gradients;
  bool retain_graph, create_graph, allow_unused, materialize;
} ty_pass_request;

ty_status ty_backward(ty_engine *engine, const ty_pass_request *request);

/* Whether the history of any of the tensors reaches a node that existed when the engine's serial was `serial`. */
ty_status ty_reaches_older(bool *out, ty_engine *engine, ty_tensors tensors, uint64_t serial);

#endif
