#include "autograd/safeguards.h"

#include "autograd/forward.h"
#include "autograd/record.h"

static bool is_argument(const ty_forward_watcher *self, const ty_tensor *tensor) {
  for (int i = 0; i < self->count; i++) {
    ty_tensors tensors = ty_tensors_in(&self->args[i]);
    for (int j = 0; j < tensors.count; j++)
      if (tensors.at[j] == tensor) return true;
  }
  return false;
}

ty_status ty_watch_tensors(const ty_forward_watcher *self, const ty_value *value) {
  ty_tensors tensors = ty_tensors_in(value);
  for (int i = 0; i < tensors.count && !*self->warned; i++) {
    const ty_tensor *tensor = tensors.at[i];
    if (!tensor || tensor->object.serial > self->started || is_argument(self, tensor)) continue;
    bool tracked = self->records && ty_requires_grad(tensor);
    if (!tracked && !(self->levels & ty_levels_of(tensor))) continue;
    *self->warned = true;
    return ty_warn(tensor->object.engine,
                   "%s: its forward uses a tensor of the shape %s that %s and is none of its arguments, so it counts "
                   "as a constant: pass it as an argument, or use x:detach()",
                   self->word, TY_SHAPE(tensor), tracked ? "requires grad" : "has a tangent");
  }
  return TY_OK;
}

static ty_status see_forward(ty_watcher *watcher, const ty_call *call) {
  const ty_op *op = call->op;
  /* A composite shows its parts in turn. */
  if (ty_op_is_constant(op) || op->kernels[TY_KEY_COMPOSITE_IMPLICIT]) return TY_OK;
  TY_EACH_BIT(i, op->schema->tensor_params) TY_TRY(ty_watch_tensors((ty_forward_watcher *)watcher, &call->args[i]));
  return TY_OK;
}

void ty_watch_forward(ty_forward_watcher *self, ty_engine *engine, const char *word, bool *warned, const ty_value *args,
                      int count) {
  *self = (ty_forward_watcher){{see_forward, engine->modes.watcher},
                               word,
                               warned,
                               args,
                               count,
                               engine->serial,
                               ty_is_recording(engine),
                               ty_visible_levels(engine)};
  if (self->records || self->levels) engine->modes.watcher = &self->watcher;
  engine->modes.hidden_levels |= engine->open_levels;
}

ty_status ty_disown_result(ty_tensor **result) {
  const ty_tensor *self = *result, *base = self->history.base;
  bool follows_base = base && self->history.origin == TY_VIEW_PLAIN && ty_requires_grad(base);
  if (!ty_requires_grad(self) && !follows_base && !ty_has_tangent(self)) return TY_OK;
  TY_AUTO ty_tensor *held = ty_take(result);
  return ty_alias(result, held);
}

ty_status ty_claim_result(ty_tensor **result, uint64_t started, const ty_value *args, int count) {
  ty_tensor *self = *result;
  if (ty_is_inference(self)) {
    TY_AUTO ty_tensor *frozen = ty_take(result);
    return TY_CALL(result, self->object.engine, TY_OP_CLONE, ty_tensor_value(frozen));
  }
  if (self->object.serial <= started || self->history.edge.node) {
    TY_AUTO ty_tensor *held = ty_take(result);
    TY_TRY(ty_alias(result, held));
    return ty_track_view(*result, held, TY_VIEW_IN_FUNCTION);
  }
  if (self->history.base) self->history.origin = TY_VIEW_IN_FUNCTION;
  /* What came by way of detach is a view all the same. */
  for (int i = 0; i < count && !self->history.base; i++) {
    ty_tensors inputs = ty_tensors_in(&args[i]);
    for (int j = 0; j < inputs.count; j++)
      if (inputs.at[j] && inputs.at[j]->storage == self->storage)
        return ty_track_view(self, inputs.at[j], TY_VIEW_IN_FUNCTION);
  }
  return TY_OK;
}

static ty_status guard_against(ty_tensor **tensor, const char *word, const char *text, const ty_edge *edges,
                               int count) {
  TY_AUTO_NODE ty_node *node = NULL;
  bool any = false;
  for (int i = 0; i < count; i++) any |= edges[i].node != NULL;
  if (!any || !ty_is_recording((*tensor)->object.engine)) return TY_OK;
  ty_edge own;
  TY_TRY(ty_edge_of(&own, *tensor));
  TY_TRY(ty_plain_node_new(&node, (*tensor)->object.engine, TY_PLAIN_GUARDS, word, text, 1 + count, 1));
  node->edges[0] = ty_edge_retain(own);
  for (int i = 0; i < count; i++) node->edges[1 + i] = ty_edge_retain(edges[i]);
  TY_AUTO ty_tensor *bare = ty_take(tensor);
  TY_TRY(ty_dual_alias(tensor, bare));
  return ty_attach(*tensor, node, 0);
}

ty_status ty_guard(ty_tensor **tensor, const ty_node *node, const char *text) {
  if (node->levels && ty_node_is_dual(node)) return ty_fail(TY_ESTATE, "%s", text);
  return guard_against(tensor, node->word, text, node->edges, node->inputs);
}

ty_status ty_guard_step(const ty_node *node, const ty_step *step, bool grads_too, const char *text) {
  for (int i = 0; i < node->inputs; i++) {
    ty_tensor **result = &step->results[i];
    if (*result) TY_TRY(ty_guard(result, node, text));
    for (int j = 0; *result && grads_too && j < node->outputs; j++) {
      ty_edge incoming;
      if (!step->grads[j]) continue;
      if (ty_has_tangent(step->grads[j])) return ty_fail(TY_ESTATE, "%s", text);
      TY_TRY(ty_edge_of(&incoming, step->grads[j]));
      TY_TRY(guard_against(result, node->word, text, &incoming, 1));
    }
  }
  return TY_OK;
}
