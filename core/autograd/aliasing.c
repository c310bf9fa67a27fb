/* The key ADInplaceOrView: counts writes and ties views to their bases, whether or not anything is recorded. */
#include "autograd/record.h"

#include "autograd/forward.h"
#include "dispatch/variants.h"
#include "transforms/batch.h"

static bool is_resize(const ty_call *call) { return call->op == call->engine->registry->known[TY_OP_RESIZE_]; }

static ty_status check_resize(const ty_tensor *self) {
  if (ty_requires_grad(self) || ty_levels_of(self))
    return ty_fail(TY_ESTATE, "a tensor that requires grad or has a tangent cannot be resized");
  return self->detached ? ty_fail(TY_ESTATE, "the result of detach or .data cannot be resized: clone it first") : TY_OK;
}

static ty_status prepare_write(const ty_call *call, ty_tensor *self) {
  if (ty_is_inference(self) && !(call->engine->modes.flags & TY_MODE_INFERENCE))
    return ty_fail(TY_ESTATE, "an inference tensor cannot be changed outside inference mode: clone it first");
  if (call->engine->modes.flags & TY_MODE_INFERENCE && ty_has_tangent(self))
    return ty_fail(TY_ESTATE,
                   "a tensor that has a tangent cannot be changed in inference mode: its tangent would not follow");
  if (is_resize(call))
    TY_TRY(check_resize(self));
  else if (!ty_op_restrides(call->op) && ty_overlaps_itself(self))
    return ty_fail(TY_ESTATE, "several of its elements are the same memory, as after expand, so it cannot be written "
                              "to: clone it first");
  ty_batch *batch = ty_batch_of(self);
  if (batch) batch->version = ty_version_count(batch->all);
  return ty_version_of(self) ? TY_OK : TY_ENOMEM;
}

static ty_status run_mutation(ty_call *call) {
  const ty_schema *schema = call->op->schema;
  TY_EACH_BIT(i, schema->mutated_params) {
    ty_tensors tensors = ty_tensors_in(&call->args[i]);
    for (int j = 0; j < tensors.count; j++) {
      ty_status status = tensors.at[j] ? prepare_write(call, tensors.at[j]) : TY_OK;
      if (status == TY_OK) continue;
      ty_blame_arg(call, (int)i);
      return status;
    }
  }
  bool idle = is_resize(call) && ty_has_shape(call->args[0].tensor, call->args[1].count, call->args[1].integers);
  ty_status status = ty_redispatch(call, TY_KEY_BIT(TY_KEY_INPLACE_OR_VIEW));
  if (idle) return status;
  /* A built-in kernel that fails has changed nothing. Another may have, and so may a rule of vmap. */
  bool wrote = status == TY_OK || !call->op->builtin;
  TY_EACH_BIT(i, schema->mutated_params) {
    ty_tensors tensors = ty_tensors_in(&call->args[i]);
    for (int j = 0; j < tensors.count; j++)
      if (tensors.at[j] && (wrote || ty_batch_was_reached(tensors.at[j])))
        ty_count_write(tensors.at[j], call->op->word);
  }
  return status;
}

static ty_status track(const ty_call *call, ty_tensor **view, ty_tensor *source, bool one_of_many) {
  uint32_t flags = call->engine->modes.flags;
  if (!*view || (*view)->storage != source->storage) return TY_OK;
  /* A script's kernel may return a tensor that others hold too. */
  if ((*view)->object.refs > 1) {
    TY_AUTO ty_tensor *held = ty_take(view);
    TY_TRY(ty_alias(view, held));
  }
  if (call->op == call->engine->registry->known[TY_OP_DETACH]) return ty_share_version(*view, source);
  ty_view_origin origin = flags & TY_MODE_INFERENCE ? TY_VIEW_INFERENCE
                          : flags & TY_MODE_NO_GRAD ? TY_VIEW_NO_GRAD
                          : one_of_many             ? TY_VIEW_ONE_OF_MANY
                                                    : TY_VIEW_PLAIN;
  return ty_track_view(*view, source, origin);
}

ty_status ty_inplace_or_view_kernel(ty_call *call) {
  const ty_schema *schema = call->op->schema;
  TY_TRY(schema->mutated_params ? run_mutation(call) : ty_redispatch(call, TY_KEY_BIT(TY_KEY_INPLACE_OR_VIEW)));
  for (int i = 0; schema->has_views && i < schema->results; i++) {
    const ty_param *result = &schema->result[i];
    ty_tensors views = ty_tensors_in(&call->results[i]);
    for (int j = 0; result->alias && !result->mutated && j < views.count; j++)
      TY_TRY(track(call, (ty_tensor **)&views.at[j], call->args[result->aliased].tensor, result->list));
  }
  return TY_OK;
}
