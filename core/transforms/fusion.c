#include "transforms/fusion.h"

#include "ops/expression.h"
#include "transforms/batch.h"

/* The tensor, or under vmap the examples that it stands for, if that lies on a pending storage. */
static ty_tensor *pending_behind(ty_tensor *tensor) {
  while (tensor && ty_batch_of(tensor)) tensor = ty_batch_of(tensor)->all;
  return tensor && ty_awaited(tensor->storage) ? tensor : NULL;
}

ty_status ty_settle(ty_tensors tensors) {
  for (int first = 0; first < tensors.count; first++) {
    if (!pending_behind(tensors.at[first])) continue;
    ty_tensor *group[TY_MAX_OPERANDS];
    int count = 0;
    for (; count < TY_MAX_OPERANDS && first + count < tensors.count; count++)
      group[count] = pending_behind(tensors.at[first + count]);
    TY_TRY(ty_evaluate((ty_tensors){count, group}));
  }
  return TY_OK;
}

/* The library's own chains are short, so they start to gain later than a script's. */
static bool is_large(const ty_call *call) {
  TY_EACH_BIT(i, call->op->schema->tensor_params) {
    const ty_tensor *tensor = ty_optional_tensor(call->args[i]);
    if (tensor && tensor->numel >= 8 * call->engine->fusion.floor) return true;
  }
  return false;
}

ty_status ty_run_fusing(ty_call *call) {
  ty_engine *engine = call->engine;
  if (ty_is_fusing(engine) || !is_large(call)) return ty_redispatch(call, 0);
  engine->modes.flags |= TY_MODE_FUSE;
  ty_status status = ty_redispatch(call, 0);
  engine->modes.flags &= ~(uint32_t)TY_MODE_FUSE;
  for (int i = 0; i < call->op->schema->results && status == TY_OK; i++)
    status = ty_settle(ty_tensors_in(&call->results[i]));
  return status;
}
