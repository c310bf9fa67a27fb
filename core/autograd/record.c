#include "autograd/record.h"

#include "dispatch/variants.h"

/* The tensors among a call's arguments. */
typedef struct {
  int count;
  uint32_t tracked; /* the parameters that hold one that requires grad */
  bool recorded;    /* there is such a parameter, or the call writes into what requires grad */
} survey;

static inline ty_status take_survey(survey *out, const ty_call *call, uint32_t differentiable) {
  const ty_schema *schema = call->op->schema;
  *out = (survey){0};
  TY_EACH_BIT(i, schema->tensor_params) {
    ty_tensors tensors = ty_tensors_in(&call->args[i]);
    out->count += tensors.count;
    if (!((differentiable | schema->mutated_params) >> i & 1)) continue;
    for (int j = 0; j < tensors.count; j++) {
      ty_edge edge = {0};
      if (tensors.at[j]) TY_TRY(ty_edge_of(&edge, tensors.at[j]));
      if (edge.node) out->tracked |= (1U << i) & differentiable;
    }
  }
  out->recorded = out->tracked;
  TY_EACH_BIT(i, schema->mutated_params) {
    ty_tensors tensors = ty_tensors_in(&call->args[i]);
    for (int j = 0; j < tensors.count; j++) {
      if (!tensors.at[j] || ty_check_write(tensors.at[j], &out->recorded) == TY_OK) continue;
      ty_blame_arg(call, (int)i);
      return TY_ESTATE;
    }
  }
  return TY_OK;
}

static inline ty_status run_below(ty_call *call) {
  ty_modes *modes = &call->engine->modes;
  if (call->op->native && !modes->interceptor) return ty_redispatch(call, TY_AUTOGRAD_KEYS);
  ty_modes before = *modes;
  ty_forward_watcher watcher;
  if (!call->op->builtin && ty_is_recording(call->engine))
    ty_watch_forward(&watcher, call->engine, call->op->word, &call->op->warned, call->args, call->op->schema->params);
  modes->flags |= TY_MODE_BELOW_AUTOGRAD;
  ty_status status = ty_redispatch(call, TY_AUTOGRAD_KEYS);
  *modes = before;
  return status;
}

/* Whether `tensor` shares its counter of writes with an argument that the schema calls mutated. */
static bool may_be_written(const ty_call *call, const ty_tensor *tensor) {
  TY_EACH_BIT(i, call->op->schema->mutated_params) {
    ty_tensors written = ty_tensors_in(&call->args[i]);
    for (int j = 0; j < written.count; j++)
      if (written.at[j] && written.at[j]->storage == tensor->storage) return true;
  }
  return false;
}

static uint64_t sum_of_fixed_versions(const ty_call *call) {
  uint64_t sum = 0;
  TY_EACH_BIT(i, call->op->schema->tensor_params) {
    ty_tensors tensors = ty_tensors_in(&call->args[i]);
    for (int j = 0; j < tensors.count; j++)
      if (tensors.at[j] && !may_be_written(call, tensors.at[j])) sum += ty_version_count(tensors.at[j]);
  }
  return sum;
}

/* Runs a call that will get a node. A script's kernel may break its schema, in ways that would bend the derivative. */
static ty_status run_checked(ty_call *call) {
  if (call->op->native && !call->engine->modes.interceptor) return run_below(call);
  const ty_schema *schema = call->op->schema;
  uint64_t versions = sum_of_fixed_versions(call), started = call->engine->serial;
  TY_TRY(run_below(call));
  if (versions != sum_of_fixed_versions(call))
    return ty_fail(TY_ESTATE, "the kernel wrote to an argument that the schema does not declare as Tensor(a!)");
  for (int i = 0; i < schema->results; i++) {
    ty_tensors results = ty_tensors_in(&call->results[i]);
    for (int j = 0; j < results.count && !schema->result[i].mutated; j++) {
      ty_tensor **result = (ty_tensor **)&results.at[j];
      bool declared_view = schema->result[i].alias && call->op->builtin;
      if (*result && !declared_view) TY_TRY(ty_claim_result(result, started));
    }
  }
  return TY_OK;
}

/* Replaces the tensors of an owned value that the call will overwrite by copies. */
static ty_status copy_if_written(ty_value *value, const ty_call *call) {
  ty_tensors tensors = ty_tensors_in(value);
  for (int j = 0; j < tensors.count; j++) {
    ty_tensor **slot = (ty_tensor **)&tensors.at[j];
    if (!*slot || !may_be_written(call, *slot)) continue;
    TY_AUTO ty_tensor *original = ty_take(slot);
    TY_TRY(TY_CALL(slot, call->engine, TY_OP_CLONE, ty_tensor_value(original)));
  }
  return TY_OK;
}

/* Fills `before` with the arguments of a mutating call as they are now; those in *owned are to be cleared. */
static ty_status keep_old_values(ty_value *before, uint32_t *owned, const ty_call *call, uint32_t kept) {
  for (int i = 0; i < call->op->schema->params; i++) before[i] = call->args[i];
  if (ty_op_restrides(call->op)) {
    TY_TRY(ty_alias(&before[0].tensor, call->args[0].tensor));
    *owned = 1;
    return TY_OK;
  }
  TY_EACH_BIT(i, kept & call->op->schema->tensor_params) {
    ty_tensors tensors = ty_tensors_in(&call->args[i]);
    for (int j = 0; j < tensors.count; j++) TY_TRY(ty_check_savable(tensors.at[j]));
    TY_TRY(ty_value_copy(&before[i], call->engine, call->args[i]));
    *owned |= 1U << i;
    TY_TRY(copy_if_written(&before[i], call));
  }
  return TY_OK;
}

static void connect(ty_node *node, const ty_call *call, uint32_t tracked) {
  ty_edge *edge = node->edges;
  TY_EACH_BIT(i, call->op->schema->tensor_params) {
    ty_tensors tensors = ty_tensors_in(&call->args[i]);
    for (int j = 0; j < tensors.count; j++, edge++)
      if (tracked >> i & 1 && tensors.at[j] && tensors.at[j]->history.requires_grad)
        *edge = ty_edge_retain(tensors.at[j]->history.edge);
  }
}

/* Which of the call's tensors is the mutated argument `tensor`, or -1. */
static int written_input(const ty_call *call, const ty_tensor *tensor) {
  const ty_schema *schema = call->op->schema;
  int input = 0;
  TY_EACH_BIT(i, schema->mutated_params ? schema->tensor_params : 0) {
    ty_tensors tensors = ty_tensors_in(&call->args[i]);
    for (int j = 0; j < tensors.count; j++, input++)
      if (tensors.at[j] == tensor && schema->param[i].mutated) return input;
  }
  return -1;
}

/* An overwritten tensor that gets no derivative from the call must still lose its old one. */
static ty_status attach_plain(ty_tensor *written, ty_plain_kind kind, const char *word, const ty_node *call_node) {
  TY_AUTO_NODE ty_node *node = NULL;
  const ty_tensor *base = written->history.base;
  int others = kind == TY_PLAIN_RAISES ? call_node->inputs : 0;
  if (!ty_is_floating(written->dtype) || !(others || ty_requires_grad(written) || (base && ty_requires_grad(base))))
    return TY_OK;
  TY_TRY(ty_plain_node_new(&node, written->object.engine, kind, word,
                           "the new value of a mutated argument has a derivative only if the op returns it, as a "
                           "result Tensor(a!), or returns nothing",
                           1 + others, 1));
  if (written->history.requires_grad) node->edges[0] = ty_edge_retain(written->history.edge);
  for (int i = 0; i < others; i++) node->edges[1 + i] = ty_edge_retain(call_node->edges[i]);
  return ty_attach_written(written, node, 0, 0);
}

static bool is_output(const ty_recording *recording, const ty_tensor *tensor) {
  for (int i = 0; i < recording->output_values; i++) {
    ty_tensors outputs = ty_tensors_in(&recording->outputs[i]);
    for (int j = 0; j < outputs.count; j++)
      if (outputs.at[j] == tensor) return true;
  }
  return false;
}

/* Without a node, the mutated arguments get zeros; with one, those that are no outputs of it get an error. */
static ty_status attach_side_effects(const ty_recording *recording, const ty_node *node) {
  const ty_call *call = recording->call;
  TY_EACH_BIT(i, call->op->schema->mutated_params) {
    ty_tensors tensors = ty_tensors_in(&call->args[i]);
    for (int j = 0; j < tensors.count; j++)
      if (tensors.at[j] && !(node && is_output(recording, tensors.at[j])))
        TY_TRY(attach_plain(tensors.at[j], node ? TY_PLAIN_RAISES : TY_PLAIN_ZEROS, call->op->word, node));
  }
  return TY_OK;
}

ty_status ty_attach_outputs(ty_node *node, const ty_recording *recording, const bool *constant) {
  const ty_call *call = recording->call;
  int output = 0;
  for (int i = 0; i < recording->output_values; i++) {
    ty_tensors tensors = ty_tensors_in(&recording->outputs[i]);
    for (int j = 0; j < tensors.count; j++, output++) {
      ty_tensor *tensor = tensors.at[j];
      if (!tensor) continue;
      int input = ty_op_restrides(call->op) ? -1 : written_input(call, tensor);
      if (constant && constant[output]) {
        TY_TRY(ty_node_describe(node, output, tensor));
        if (input >= 0) TY_TRY(attach_plain(tensor, TY_PLAIN_ZEROS, node->word, NULL));
      } else {
        TY_TRY(input < 0 ? ty_attach(tensor, node, output) : ty_attach_written(tensor, node, output, input));
      }
    }
  }
  return TY_OK;
}

static ty_status record(ty_recording *recording, ty_derivative *derivative) {
  ty_call *call = recording->call;
  const ty_schema *schema = call->op->schema;
  ty_value mutated[TY_MAX_PARAMS];
  bool floating = false;
  TY_TRY(run_checked(call));
  recording->outputs = schema->results ? call->results : mutated;
  recording->output_values = schema->results;
  TY_EACH_BIT(i, schema->results ? 0 : schema->mutated_params) mutated[recording->output_values++] = call->args[i];
  for (int i = 0; i < recording->output_values; i++) {
    ty_tensors tensors = ty_tensors_in(&recording->outputs[i]);
    recording->output_count += tensors.count;
    for (int j = 0; j < tensors.count; j++) floating |= tensors.at[j] && ty_is_floating(tensors.at[j]->dtype);
  }
  if (!floating && !schema->mutated_params) return TY_OK;
  TY_AUTO_NODE ty_node *node = NULL;
  if (derivative->make_node && recording->tracked) {
    TY_TRY(derivative->make_node(&node, derivative, recording));
    connect(node, call, recording->tracked);
    TY_TRY(derivative->finish ? derivative->finish(derivative, node, recording)
                              : ty_attach_outputs(node, recording, NULL));
  }
  return schema->mutated_params ? attach_side_effects(recording, node) : TY_OK;
}

static ty_status record_mutation(ty_recording recording, ty_derivative *derivative) {
  ty_value before[TY_MAX_PARAMS];
  uint32_t owned = 0, kept = derivative->keeps ? derivative->keeps(derivative, recording.tracked) : 0;
  ty_status status = keep_old_values(before, &owned, recording.call, kept);
  recording.args = before;
  if (status == TY_OK) status = record(&recording, derivative);
  TY_EACH_BIT(i, owned) ty_value_clear(&before[i], recording.call->engine);
  return status;
}

/* A change of shape that is not recorded must leave the graph's idea of the tensor true. */
static ty_status restride_unrecorded(ty_call *call) {
  ty_tensor *self = call->args[0].tensor;
  if (!ty_is_leaf(self))
    return ty_fail_arg(TY_ESTATE, call, 0, "the result of a recorded op cannot change its shape under no_grad");
  TY_TRY(run_below(call));
  return self->history.edge.node ? ty_node_describe(self->history.edge.node, 0, self) : TY_OK;
}

static inline ty_status differentiate(ty_call *call, ty_derivative *derivative) {
  survey found = {0};
  if (ty_is_recording(call->engine)) TY_TRY(take_survey(&found, call, derivative->differentiable));
  if (!found.recorded) return TY_UNLIKELY(ty_op_restrides(call->op)) ? restride_unrecorded(call) : run_below(call);
  ty_recording recording = {.call = call, .args = call->args, .tracked = found.tracked, .input_count = found.count};
  derivative->refs++; /* the kernel could remove it */
  ty_status status =
      call->op->schema->mutated_params ? record_mutation(recording, derivative) : record(&recording, derivative);
  ty_derivative_release(derivative, call->engine);
  return status;
}

static ty_status autograd_kernel(ty_call *call) {
  ty_derivative constant = {.refs = 1};
  return differentiate(call, call->data ? (ty_derivative *)call->data : &constant);
}

void ty_derivative_release(ty_derivative *self, ty_engine *engine) {
  if (self && --self->refs == 0) self->destroy(self, engine);
}

static void drop_derivative(ty_engine *engine, const void *data) {
  ty_derivative_release((ty_derivative *)data, engine);
}

ty_status ty_register_derivative(uint64_t *id, ty_engine *engine, ty_op *op, ty_derivative *derivative,
                                 const char *place) {
  op->constant = !derivative;
  ty_functor functor = {.run = autograd_kernel, .data = derivative, .drop = drop_derivative};
  return ty_register(id, engine, op, TY_KEY_AUTOGRAD, functor, place);
}

#define NO_FORMULA "the op has no backward formula"

static ty_status make_raising_node(ty_node **out, ty_derivative *self, const ty_recording *recording) {
  (void)self;
  return ty_plain_node_new(out, recording->call->engine, TY_PLAIN_RAISES, recording->call->op->word,
                           NO_FORMULA ": give its declaration a 'backward', or 'backward = false' if no result is "
                                      "differentiable",
                           recording->input_count, recording->output_count);
}

/* Puts a node that warns between a result and whatever the kernel's own ops recorded for it. */
static ty_status add_warning(ty_tensor **result, const ty_call *call, bool written, uint64_t started) {
  TY_AUTO_NODE ty_node *node = NULL;
  ty_edge recorded;
  if (!*result || !ty_is_floating((*result)->dtype)) return TY_OK;
  TY_TRY(ty_edge_of(&recorded, *result));
  TY_TRY(ty_plain_node_new(&node, call->engine, TY_PLAIN_WARNS, call->op->word,
                           NO_FORMULA ", so its gradient flows only as far as the kernel's own ops recorded it", 1, 1));
  node->edges[0] = ty_edge_retain(recorded);
  if (written) return ty_attach_written(*result, node, 0, 0);
  TY_TRY(ty_claim_result(result, started));
  return ty_attach(*result, node, 0);
}

ty_status ty_autograd_fallback_kernel(ty_call *call) {
  ty_derivative missing = {.refs = 1, .differentiable = UINT32_MAX, .make_node = make_raising_node};
  ty_engine *engine = call->engine;
  if (engine->autograd_fallback == TY_FALLBACK_ERROR) return differentiate(call, &missing);
  survey found = {0};
  uint64_t started = engine->serial;
  if (engine->autograd_fallback == TY_FALLBACK_WARN && ty_is_recording(engine))
    TY_TRY(take_survey(&found, call, UINT32_MAX));
  TY_TRY(ty_redispatch(call, TY_AUTOGRAD_KEYS));
  for (int i = 0; found.recorded && i < call->op->schema->results; i++) {
    ty_tensors results = ty_tensors_in(&call->results[i]);
    for (int j = 0; j < results.count; j++)
      TY_TRY(add_warning((ty_tensor **)&results.at[j], call, call->op->schema->result[i].mutated, started));
  }
  return TY_OK;
}
