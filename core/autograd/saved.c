#include "autograd/saved.h"

#include "autograd/checkpoint.h"
#include "autograd/forward.h"

ty_status ty_check_savable(const ty_tensor *tensor) {
  if (!tensor || !ty_is_inference(tensor)) return TY_OK;
  return ty_fail(TY_ESTATE, "an inference tensor cannot be saved for backward: pass x:clone() instead");
}

static ty_status save_values(ty_saved *self, ty_tensor *tensor) {
  ty_checkpoint *checkpoint = tensor->object.engine->modes.checkpoint;
  TY_TRY(ty_check_savable(tensor));
  if (TY_UNLIKELY(checkpoint)) TY_TRY(ty_checkpoint_pack(checkpoint, self, tensor));
  if (self->checkpoint) return TY_OK;
  self->version = ty_version_count(tensor);
  return ty_dual_alias(&self->values, tensor);
}

ty_status ty_save(ty_saved *self, ty_tensor *tensor) {
  if (!tensor) return TY_OK;
  /* The edges of a call's inputs were brought up to date before it ran. */
  self->node = tensor->history.requires_grad ? ty_node_retain(tensor->history.edge.node) : NULL;
  self->output = tensor->history.edge.output;
  return save_values(self, tensor);
}

ty_status ty_save_result(ty_saved *self, ty_tensor *tensor, int output, bool recorded, uint32_t levels) {
  if (!tensor) return TY_OK;
  self->is_result = recorded && ty_is_floating(tensor->dtype);
  self->output = output;
  TY_TRY(save_values(self, tensor));
  return self->values ? ty_share_tangents(self->values, tensor, levels) : TY_OK;
}

ty_status ty_unpack(ty_tensor **out, ty_saved *self, ty_node *saver, bool with_history) {
  *out = NULL;
  const ty_saved *holder = self;
  if (self->checkpoint) TY_TRY(ty_checkpoint_unpack(&holder, self));
  if (self->released)
    return ty_fail(TY_ESTATE, "its saved tensors were freed by an earlier backward pass: give that pass "
                              "{ retain_graph = true } to go through the graph again");
  ty_tensor *values = holder->values;
  if (!values) return TY_OK;
  if (values->version->count != holder->version)
    return ty_fail(TY_ESTATE,
                   "a %s tensor of the shape %s that %s saved for backward has since been modified in place, by %s: "
                   "write to a clone, or use the op that returns a new tensor",
                   ty_dtype_name(values->dtype), TY_SHAPE(values), saver->word, values->version->writer);
  ty_node *node = self->is_result ? saver : self->node;
  TY_TRY(ty_dual_alias(out, values)); /* a script that got `values` could give it a history that leads here */
  if (node && with_history) ty_set_edge(*out, (ty_edge){node, self->output});
  return TY_OK;
}

void ty_saved_release(ty_saved *self) {
  if (!self->values && !self->checkpoint && !self->node) return;
  if (self->checkpoint) ty_checkpoint_forget(self);
  ty_release(self->values);
  ty_node_release(self->node);
  *self = (ty_saved){.released = true};
}

void ty_saved_traverse(const ty_saved *self, ty_visitor *visitor) {
  visitor->object(visitor, (ty_object *)self->values);
  visitor->object(visitor, (ty_object *)self->node);
  visitor->object(visitor, (ty_object *)self->checkpoint);
}
