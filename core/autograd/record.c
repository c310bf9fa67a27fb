#include "autograd/record.h"

#include "autograd/forward.h"
#include "autograd/safeguards.h"
#include "autograd/spoiling.h"
#include "dispatch/variants.h"

/* Whether nothing but a built-in kernel in C lies below autograd. */
static inline bool is_trusted(const ty_call *call) { return call->op->native && !call->engine->modes.interceptor; }

/* How many of the tensors that the schema calls mutated are so related to `tensor`. */
static int count_written(const ty_call *call, const ty_tensor *tensor,
                         bool (*related)(const ty_tensor *, const ty_tensor *)) {
  int count = 0;
  TY_EACH_BIT(i, call->op->schema->mutated_params) {
    ty_tensors written = ty_tensors_in(&call->args[i]);
    for (int j = 0; j < written.count; j++) count += written.at[j] && related(written.at[j], tensor);
  }
  return count;
}

static bool same_storage(const ty_tensor *a, const ty_tensor *b) { return a->storage == b->storage; }

static bool may_be_written(const ty_call *call, const ty_tensor *tensor) {
  return count_written(call, tensor, same_storage) > 0;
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

static ty_status run_watched(ty_call *call) {
  const ty_op *op = call->op;
  ty_modes *modes = &call->engine->modes, before = *modes;
  ty_forward_watcher watcher;
  if (!op->builtin)
    ty_watch_forward(&watcher, call->engine, op->word, &call->op->warned, call->args, op->schema->params);
  modes->flags |= TY_MODE_BELOW_AUTOGRAD;
  ty_status status = ty_redispatch(call, TY_AUTOGRAD_KEYS);
  *modes = before;
  for (int i = 0; i < op->schema->results && status == TY_OK && !op->builtin && !ty_op_is_constant(op); i++)
    status = ty_watch_tensors(&watcher, &call->results[i]);
  return status;
}

/* Whether an argument has a derivative that a write to it would bend. */
static bool has_derivatives(const ty_call *call) {
  TY_EACH_BIT(i, call->op->schema->tensor_params) {
    ty_tensors tensors = ty_tensors_in(&call->args[i]);
    for (int j = 0; j < tensors.count; j++)
      if (tensors.at[j] && ty_has_derivatives(tensors.at[j])) return true;
  }
  return false;
}

/* A script's kernel may break its schema, or return a tensor that has a history of its own. */
static ty_status run_checked(ty_call *call, bool gets_node) {
  const ty_schema *schema = call->op->schema;
  uint64_t versions = sum_of_fixed_versions(call), started = call->engine->serial;
  TY_TRY(run_watched(call));
  if (versions != sum_of_fixed_versions(call) && has_derivatives(call))
    return ty_fail(TY_ESTATE, "the kernel wrote to an argument that the schema does not declare as Tensor(a!)");
  for (int i = 0; i < schema->results; i++) {
    ty_tensors results = ty_tensors_in(&call->results[i]);
    bool settled = schema->result[i].mutated || (schema->result[i].alias && call->op->builtin);
    for (int j = 0; j < results.count && !settled; j++) {
      ty_tensor **result = (ty_tensor **)&results.at[j];
      if (*result)
        TY_TRY(gets_node ? ty_claim_result(result, started, call->args, schema->params) : ty_disown_result(result));
    }
  }
  return TY_OK;
}

static inline ty_status run_below(ty_call *call, bool gets_node) {
  return is_trusted(call) ? ty_redispatch(call, TY_AUTOGRAD_KEYS) : run_checked(call, gets_node);
}

static bool is_output(const ty_recording *recording, const ty_tensor *tensor) {
  for (int i = 0; i < recording->output_values; i++) {
    ty_tensors outputs = ty_tensors_in(&recording->outputs[i]);
    for (int j = 0; j < outputs.count; j++)
      if (outputs.at[j] == tensor) return true;
  }
  return false;
}

static ty_status record(ty_call *call, ty_recording *recording, ty_derivative *derivative) {
  const ty_schema *schema = call->op->schema;
  ty_value mutated[TY_MAX_PARAMS];
  TY_AUTO_NODE ty_node *node = NULL;
  TY_TRY(run_below(call, recording->tracked));
  recording->outputs = schema->results ? call->results : mutated;
  recording->output_values = schema->results;
  TY_EACH_BIT(i, schema->results ? 0 : schema->mutated_params) mutated[recording->output_values++] = call->args[i];
  bool floating = ty_count_outputs(recording);
  bool gets_node = derivative->record && recording->tracked && (floating || schema->mutated_params);
  ty_status status = gets_node ? derivative->record(&node, derivative, recording) : TY_OK;
  /* The host tries again after TY_ENOMEM, and a checkpoint would then count twice what the call has saved. */
  if (TY_UNLIKELY(status != TY_OK)) return status == TY_ENOMEM && call->engine->modes.checkpoint ? TY_ESTATE : status;
  TY_EACH_BIT(i, schema->mutated_params) {
    ty_tensors tensors = ty_tensors_in(&call->args[i]);
    for (int j = 0; j < tensors.count; j++)
      if (tensors.at[j] && !(node && is_output(recording, tensors.at[j])))
        TY_TRY(ty_finish_side_effect(recording, tensors.at[j], node));
  }
  return TY_OK;
}

/* Replaces the tensors of an owned value that the call will overwrite by copies. */
static ty_status copy_if_written(ty_value *value, const ty_call *call) {
  ty_tensors tensors = ty_tensors_in(value);
  for (int j = 0; j < tensors.count; j++) {
    ty_tensor **slot = (ty_tensor **)&tensors.at[j];
    TY_TRY(ty_check_savable(*slot));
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
    TY_TRY(ty_value_copy(&before[i], call->engine, call->args[i]));
    *owned |= 1U << i;
    TY_TRY(copy_if_written(&before[i], call));
  }
  return TY_OK;
}

/* The formulas could not say what two writes to one memory come to. */
static ty_status check_written_apart(const ty_call *call) {
  uint32_t mutated = call->op->builtin ? 0 : call->op->schema->mutated_params;
  TY_EACH_BIT(i, mutated) {
    ty_tensors tensors = ty_tensors_in(&call->args[i]);
    for (int j = 0; j < tensors.count; j++)
      if (tensors.at[j] && count_written(call, tensors.at[j], ty_may_overlap) > 1)
        return ty_fail_arg(TY_ESTATE, call, (int)i,
                           "it overlaps another tensor that the op writes to, so the call has no derivative");
  }
  return TY_OK;
}

static ty_status record_mutation(ty_call *call, ty_recording recording, ty_derivative *derivative) {
  TY_TRY(check_written_apart(call));
  ty_value before[TY_MAX_PARAMS];
  uint32_t owned = 0, kept = derivative->keeps ? derivative->keeps(derivative, recording.tracked) : 0;
  if (recording.levels && !call->op->builtin) kept = TY_ALL_ARGS; /* its jvp may read any */
  ty_status status = keep_old_values(before, &owned, call, kept);
  recording.before = before;
  TY_AUTO_NODE ty_node *spoiling = NULL;
  if (status == TY_OK) status = ty_prepare_spoiling(&spoiling, &recording, recording.mutated);
  if (status == TY_OK) status = record(call, &recording, derivative);
  if (status != TY_OK && spoiling) ty_spoil_written(spoiling, NULL);
  TY_EACH_BIT(i, owned) ty_value_clear(&before[i], call->engine);
  return status;
}

/* A change of shape that is not recorded must leave the graph's idea of the tensor true. */
static ty_status restride_unrecorded(ty_call *call) {
  ty_tensor *self = call->args[0].tensor;
  if (!ty_is_leaf(self))
    return ty_fail_arg(TY_ESTATE, call, 0, "the result of a recorded op cannot change its shape under no_grad");
  TY_TRY(run_below(call, false));
  return self->history.edge.node ? ty_node_describe(self->history.edge.node, 0, self) : TY_OK;
}

static ty_status survey(ty_recording *out, const ty_call *call, uint32_t differentiable) {
  ty_op *op = call->op;
  *out = (ty_recording){.engine = call->engine,
                        .op = op,
                        .word = op->word,
                        .args = call->args,
                        .before = call->args,
                        .arg_values = op->schema->params,
                        .differentiable = differentiable,
                        .mutated = op->schema->mutated_params};
  TY_TRY(ty_survey(out));
  /* The tangent of a built-in view is found when it is read. */
  if (op->builtin && (op->schema->has_views || ty_op_restrides(op))) out->levels = 0;
  TY_EACH_BIT(i, ty_is_recording(call->engine) ? out->mutated : 0) {
    ty_tensors tensors = ty_tensors_in(&call->args[i]);
    for (int j = 0; j < tensors.count; j++) {
      if (!tensors.at[j] || ty_check_write(tensors.at[j], &out->recorded) == TY_OK) continue;
      ty_blame_arg(call, (int)i);
      return TY_ESTATE;
    }
  }
  return TY_OK;
}

static ty_status differentiate(ty_call *call, ty_derivative *derivative) {
  ty_recording recording;
  TY_TRY(survey(&recording, call, derivative->differentiable));
  if (!recording.recorded && !recording.levels)
    return ty_op_restrides(call->op) ? restride_unrecorded(call) : run_below(call, false);
  derivative->refs++; /* the kernel could remove it */
  ty_status status =
      recording.mutated ? record_mutation(call, recording, derivative) : record(call, &recording, derivative);
  ty_derivative_release(derivative, call->engine);
  return status;
}

/* Whether the call surely has nothing to differentiate, as most have not. */
static inline bool is_plain(const ty_call *call) {
  if (call->engine->open_levels || ty_op_restrides(call->op)) return false;
  TY_EACH_BIT(i, ty_is_recording(call->engine) ? call->op->schema->tensor_params : 0) {
    const ty_value *arg = &call->args[i];
    if (arg->tag == TY_V_TENSORS) return false;
    if (arg->tag == TY_V_TENSOR && ty_may_require_grad(arg->tensor)) return false;
  }
  return true;
}

static ty_status autograd_kernel(ty_call *call) {
  if (is_plain(call)) return run_below(call, false);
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
  ty_functor functor = {.run = autograd_kernel, .data = derivative, .drop = drop_derivative};
  return ty_register(id, engine, op, TY_KEY_AUTOGRAD, functor, place);
}

bool ty_op_is_constant(const ty_op *op) {
  const ty_registration *newest = op->kernels[TY_KEY_AUTOGRAD];
  return newest && newest->functor.run == autograd_kernel && !newest->functor.data;
}

#define NO_FORMULA "the op has no backward formula"

ty_status ty_record_missing(ty_node **out, ty_derivative *self, ty_recording *recording) {
  TY_TRY(ty_plain_node_new(out, recording->engine, TY_PLAIN_RAISES, recording->word,
                           NO_FORMULA ": give its declaration a 'backward', or 'backward = false' if no result is "
                                      "differentiable",
                           recording->input_count, recording->output_count));
  return ty_finish_recording(recording, *out, self->rule);
}

#define PARTIAL NO_FORMULA ", so its derivative goes only as far as the kernel's own ops recorded it"

/* Puts a node that warns between a result and whatever the kernel's own ops recorded for it. */
static ty_status add_warning(ty_tensor **result, const ty_call *call, bool written, uint64_t started) {
  TY_AUTO_NODE ty_node *node = NULL;
  ty_edge recorded;
  if (!*result || !ty_is_floating((*result)->dtype)) return TY_OK;
  TY_TRY(ty_edge_of(&recorded, *result));
  TY_TRY(ty_plain_node_new(&node, call->engine, TY_PLAIN_WARNS, call->op->word, PARTIAL, 1, 1));
  node->edges[0] = ty_edge_retain(recorded);
  if (written) return ty_attach_written(*result, node, 0, 0);
  bool is_own =
      (*result)->object.serial > started && !ty_is_inference(*result) && (!recorded.node || !ty_is_leaf(*result));
  if (!is_own) TY_TRY(ty_claim_result(result, started, call->args, call->op->schema->params));
  return ty_attach(*result, node, 0);
}

ty_status ty_autograd_fallback_kernel(ty_call *call) {
  ty_derivative missing = {.refs = 1, .differentiable = TY_ALL_ARGS, .record = ty_record_missing};
  ty_engine *engine = call->engine;
  if (engine->autograd_fallback == TY_FALLBACK_ERROR) return differentiate(call, &missing);
  ty_recording found = {0};
  uint64_t started = engine->serial;
  if (engine->autograd_fallback == TY_FALLBACK_WARN) TY_TRY(survey(&found, call, TY_ALL_ARGS));
  if (found.levels) TY_TRY(ty_warn(engine, "%s: " PARTIAL, call->op->word));
  TY_TRY(ty_redispatch(call, TY_AUTOGRAD_KEYS));
  for (int i = 0; found.recorded && i < call->op->schema->results; i++) {
    ty_tensors results = ty_tensors_in(&call->results[i]);
    for (int j = 0; j < results.count; j++)
      if (!call->op->schema->result[i].mutated) TY_TRY(add_warning((ty_tensor **)&results.at[j], call, false, started));
  }
  TY_EACH_BIT(i, found.recorded ? found.mutated : 0) {
    ty_tensors written = ty_tensors_in(&call->args[i]);
    for (int j = 0; j < written.count; j++) TY_TRY(add_warning((ty_tensor **)&written.at[j], call, true, started));
  }
  return TY_OK;
}
