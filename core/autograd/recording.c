#include "autograd/recording.h"

#include "autograd/forward.h"
#include "dispatch/variants.h"

static inline ty_status survey_input(ty_recording *self, int arg, ty_tensor *tensor, bool records) {
  ty_edge edge = {0};
  uint32_t levels = self->engine->open_levels ? ty_levels_of(tensor) & ty_visible_levels(self->engine) : 0;
  if (records) TY_TRY(ty_edge_of(&edge, tensor));
  self->levels |= levels;
  if (!ty_arg_in(self->differentiable, arg)) return TY_OK;
  self->recorded |= edge.node != NULL;
  if (edge.node || levels) self->tracked |= arg < 32 ? 1U << arg : TY_ALL_ARGS;
  return TY_OK;
}

ty_status ty_survey(ty_recording *self) {
  bool records = ty_is_recording(self->engine);
  for (int i = 0; i < self->arg_values; i++) {
    ty_tensors tensors = ty_tensors_in(&self->args[i]);
    self->input_count += tensors.count;
    for (int j = 0; j < tensors.count && ty_arg_in(self->differentiable | self->mutated, i); j++)
      if (tensors.at[j]) TY_TRY(survey_input(self, i, tensors.at[j], records));
  }
  return TY_OK;
}

bool ty_count_outputs(ty_recording *self) {
  bool floating = false;
  for (int i = 0; i < self->output_values; i++) {
    ty_tensors tensors = ty_tensors_in(&self->outputs[i]);
    self->output_count += tensors.count;
    for (int j = 0; j < tensors.count; j++) floating |= tensors.at[j] && ty_is_floating(tensors.at[j]->dtype);
  }
  return floating;
}

int ty_written_input(const ty_recording *self, const ty_tensor *output) {
  if (!self->mutated || (self->op && ty_op_restrides(self->op))) return -1;
  for (int i = 0, input = 0; i < self->arg_values; i++) {
    ty_tensors tensors = ty_tensors_in(&self->args[i]);
    for (int j = 0; j < tensors.count; j++, input++)
      if (tensors.at[j] == output && ty_arg_in(self->mutated, i)) return input;
  }
  return -1;
}

static void connect(const ty_recording *self, ty_node *node) {
  ty_edge *edge = node->edges;
  for (int i = 0; i < self->arg_values; i++) {
    ty_tensors tensors = ty_tensors_in(&self->args[i]);
    for (int j = 0; j < tensors.count; j++, edge++)
      if (ty_arg_in(self->tracked, i) && tensors.at[j] && tensors.at[j]->history.requires_grad)
        *edge = ty_edge_retain(tensors.at[j]->history.edge);
  }
}

#define NOT_RETURNED                                                                                                   \
  "the new value of a mutated argument has a derivative only if the op returns it, as a result Tensor(a!), or "        \
  "returns nothing"

/* An overwritten tensor that gets no derivative from the call must still lose its old one. */
static ty_status attach_plain(const ty_recording *self, ty_tensor *written, const ty_node *call_node) {
  TY_AUTO_NODE ty_node *node = NULL;
  const ty_tensor *base = written->history.base;
  int others = call_node ? call_node->inputs : 0;
  if (!self->recorded || !(others || ty_requires_grad(written) || (base && ty_requires_grad(base)))) return TY_OK;
  TY_TRY(ty_plain_node_new(&node, self->engine, others ? TY_PLAIN_RAISES : TY_PLAIN_ZEROS, self->word, NOT_RETURNED,
                           1 + others, 1));
  if (written->history.requires_grad) node->edges[0] = ty_edge_retain(written->history.edge);
  for (int i = 0; i < others; i++) node->edges[1 + i] = ty_edge_retain(call_node->edges[i]);
  return ty_attach_written(written, node, 0, 0);
}

ty_status ty_finish_side_effect(const ty_recording *self, ty_tensor *written, const ty_node *node) {
  if (!ty_is_floating(written->dtype)) return TY_OK;
  TY_TRY(attach_plain(self, written, node));
  if (node && self->levels) return ty_fail(TY_ESTATE, NOT_RETURNED);
  return ty_zero_tangents(written, self->levels);
}

static ty_status attach_output(const ty_recording *self, ty_node *node, int output, ty_tensor *tensor) {
  int input = ty_written_input(self, tensor);
  bool constant = self->constant && self->constant[output];
  if (self->recorded && !constant)
    return input < 0 ? ty_attach(tensor, node, output) : ty_attach_written(tensor, node, output, input);
  TY_TRY(ty_node_describe(node, output, tensor));
  return constant && input >= 0 && ty_is_floating(tensor->dtype) ? attach_plain(self, tensor, NULL) : TY_OK;
}

ty_status ty_finish_recording(const ty_recording *self, ty_node *node, int rule) {
  if (self->recorded) connect(self, node);
  node->levels = self->levels;
  for (int i = 0, output = 0; i < self->output_values; i++) {
    ty_tensors tensors = ty_tensors_in(&self->outputs[i]);
    for (int j = 0; j < tensors.count; j++, output++)
      if (tensors.at[j]) TY_TRY(attach_output(self, node, output, tensors.at[j]));
  }
  return self->levels ? ty_push_tangents(self, node, rule) : TY_OK;
}
