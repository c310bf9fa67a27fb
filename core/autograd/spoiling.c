#include "autograd/spoiling.h"

#include "autograd/forward.h"

typedef struct {
  ty_tensor *tensor; /* borrowed from the call; NULL for one that can have no derivative */
  uint32_t version;
  bool had_derivatives;
} watched;

/* It has an output for each tensor that it watches. Its edges, one for each input and one for the base of each watched
   tensor, put it on the way of every pass that the write would have been on. */
typedef struct {
  ty_node node;
  bool recorded;
  uint32_t levels;
  watched watched[];
} spoiling_node;

static ty_status refuse(ty_node *node, const ty_step *step) {
  (void)node, (void)step;
  return ty_fail(TY_ESTATE, "it failed after it had written in place, so the new values have no derivative: compute "
                            "that tensor again");
}

static ty_edge edge_of(const ty_tensor *tensor) {
  return tensor && tensor->history.requires_grad ? ty_edge_retain(tensor->history.edge) : (ty_edge){0};
}

/* The tensor whose history a write to `tensor` changes. */
static ty_tensor *owner_of(ty_tensor *tensor) {
  ty_tensor *base = ty_base_written_through(tensor);
  return base ? base : tensor;
}

static ty_status watch(spoiling_node *self, int output, ty_tensor *tensor) {
  if (!tensor || !ty_is_floating(tensor->dtype)) return TY_OK;
  self->watched[output] = (watched){tensor, ty_version_count(tensor), ty_has_derivatives(tensor)};
  TY_TRY(ty_reserve_tangents(tensor, self->levels));
  if (!self->recorded) return TY_OK;
  self->node.edges[output] = edge_of(owner_of(tensor));
  return ty_node_describe(&self->node, output, owner_of(tensor));
}

ty_status ty_prepare_spoiling(ty_node **out, const ty_recording *recording, uint32_t writable) {
  static const ty_node_class type = {.apply = refuse};
  int count = 0;
  for (int i = 0; i < recording->arg_values; i++)
    count += ty_arg_in(writable, i) ? ty_tensors_in(&recording->args[i]).count : 0;
  TY_TRY(ty_node_new(out, recording->engine, &type, sizeof(spoiling_node) + sizeof(watched) * (size_t)count,
                     count + recording->input_count, count));
  spoiling_node *self = (spoiling_node *)*out;
  self->node.name = "FailedWrite";
  self->recorded = recording->recorded;
  self->levels = recording->levels;
  for (int i = 0, output = 0, edge = count; i < recording->arg_values; i++) {
    ty_tensors tensors = ty_tensors_in(&recording->args[i]);
    for (int j = 0; j < tensors.count; j++, edge++) {
      if (self->recorded && ty_arg_in(recording->tracked, i)) self->node.edges[edge] = edge_of(tensors.at[j]);
      if (ty_arg_in(writable, i)) TY_TRY(watch(self, output++, tensors.at[j]));
    }
  }
  return TY_OK;
}

static bool is_listed(const ty_value *list, const ty_tensor *tensor) {
  for (int i = 0; i < list->count; i++)
    if (list->tensors[i] == tensor) return true;
  return false;
}

void ty_spoil_written(ty_node *node, const ty_value *declared) {
  const spoiling_node *self = (spoiling_node *)node;
  for (int output = 0; output < node->outputs; output++) {
    const watched *each = &self->watched[output];
    if (!each->tensor || each->version == ty_version_count(each->tensor)) continue;
    if (declared && !each->had_derivatives && !is_listed(declared, each->tensor)) continue;
    ty_lose_tangents(each->tensor, self->levels);
    ty_tensor *owner = owner_of(each->tensor);
    /* A leaf stands for whatever values it has. */
    if (!self->recorded || !ty_is_floating(owner->dtype) || (ty_requires_grad(owner) && ty_is_leaf(owner))) continue;
    node->word = each->tensor->version->writer;
    (void)ty_node_describe(node, output, owner); /* with its old shape, a pass may end in another error instead */
    ty_set_edge(owner, (ty_edge){node, output});
  }
}
