/* For checks that serve several ops, and so cannot know the position of the argument that they refuse. */
#ifndef TY_OPS_BLAME_H
#define TY_OPS_BLAME_H

#include "dispatch/dispatch.h"

/* Gives `status`. If that is a failure, and the op has a parameter of that name, the text then starts with it. */
static inline ty_status ty_blame_named(const ty_call *call, const char *name, ty_status status) {
  int index = TY_UNLIKELY(status != TY_OK) ? ty_schema_find(call->op->schema, name) : -1;
  if (index >= 0) ty_blame_arg(call, index);
  return status;
}

/* The same for the argument that is `tensor`. */
static inline ty_status ty_blame_tensor(const ty_call *call, const ty_tensor *tensor, ty_status status) {
  for (int i = 0; TY_UNLIKELY(status != TY_OK) && i < call->op->schema->params; i++) {
    if (call->args[i].tag != TY_V_TENSOR || call->args[i].tensor != tensor) continue;
    ty_blame_arg(call, i);
    break;
  }
  return status;
}

#endif
