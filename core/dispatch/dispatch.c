#include "dispatch/dispatch.h"

#include "dispatch/autocast.h"
#include "dispatch/profiler.h"

ty_status ty_redispatch(ty_call *call, ty_keyset done) {
  const ty_op *op = call->op;
  ty_keyset stops = call->keys & ~done & op->served;
  if (TY_UNLIKELY(!stops))
    return ty_fail(TY_ESTATE, "there is no kernel for %s: give the op a 'forward', or register one for that device",
                   ty_key_name((ty_key)call->device.kind));
  int key = 31 - __builtin_clz(stops);
  call->keys &= ~done & ((TY_KEY_BIT(key) << 1) - 1);
  call->data = op->table[key].data;
  return op->table[key].run(call);
}

/* A call on a GPU never falls to a kernel for the CPU, even if some of its tensors are there. */
static ty_keyset gpu_keys(ty_keyset keys) {
  ty_keyset autograd = keys & TY_AUTOGRAD_KEYS ? TY_KEY_BIT(TY_KEY_AUTOGRAD_CUDA) : 0;
  return (keys & ~(TY_DEVICE_KEYS | TY_AUTOGRAD_KEYS)) | autograd;
}

/* Fills in the keys and the device that the arguments and the modes ask for. */
static inline ty_status route(ty_call *call) {
  const ty_schema *schema = call->op->schema;
  const ty_modes *modes = &call->engine->modes;
  ty_keyset keys = 0;
  TY_EACH_BIT(i, schema->tensor_params) {
    ty_tensors tensors = ty_tensors_in(&call->args[i]);
    for (int j = 0; j < tensors.count; j++) {
      if (!tensors.at[j]) continue;
      if (TY_UNLIKELY(tensors.at[j]->device.kind > call->device.kind)) call->device = tensors.at[j]->device;
      keys |= tensors.at[j]->keys;
    }
  }
  if (schema->device_param >= 0 && call->args[schema->device_param].tag == TY_V_DEVICE) {
    ty_device device = call->args[schema->device_param].device;
    if (device.kind != TY_CPU && call->engine->gpus->open(call->engine, device.index) != TY_OK)
      return ty_fail_arg(TY_EVALUE, call, schema->device_param, "%s is not available: %s", ty_device_text(device).text,
                         ty_last_error());
    if (!keys) call->device = device;
  }
  if (TY_UNLIKELY(call->device.kind != TY_CPU)) keys = gpu_keys(keys);
  keys |= TY_KEY_BIT(call->device.kind) | TY_KEY_BIT(TY_KEY_INPLACE_OR_VIEW);
  if (modes->flags & (TY_MODE_BELOW_AUTOGRAD | TY_MODE_INFERENCE)) keys &= ~TY_AUTOGRAD_KEYS;
  if (TY_UNLIKELY(modes->flags & TY_MODE_AUTOCAST)) keys |= ty_autocast_keys(modes->flags, keys);
  if (TY_UNLIKELY(call->engine->batching.users)) keys |= TY_KEY_BIT(TY_KEY_BATCHED);
  if (modes->interceptor) keys |= TY_KEY_BIT(TY_KEY_INTERCEPT);
  if (TY_UNLIKELY(modes->rewriter)) {
    keys |= TY_KEY_BIT(TY_KEY_REWRITE);
    if (!(modes->flags & TY_MODE_BELOW_FUNCTIONALIZE)) keys |= TY_KEY_BIT(TY_KEY_FUNCTIONALIZE);
  }
  call->keys = keys;
  return TY_OK;
}

static __attribute__((noinline)) ty_status run_attended(ty_call *call) {
  TY_PROFILED(call->engine, TY_EVENT_OP, call->op->word);
  return call->op->fuses ? call->engine->registry->run_fusing(call) : ty_redispatch(call, 0);
}

static ty_status abandon(const ty_call *call, ty_status status) {
  for (int i = 0; i < call->op->schema->results; i++) ty_value_clear(&call->results[i], call->engine);
  ty_blame(call->op->word);
  return status;
}

static __attribute__((noinline)) ty_status run(ty_value *results, ty_engine *engine, ty_op *op, const ty_value *args,
                                               const ty_keyset *keys) {
  ty_call call = {.engine = engine, .op = op, .args = args, .results = results};
  int count = op->schema->results;
  for (int i = 0; i < count; i++) results[i] = ty_none();
  op->running++;
  ty_status status = route(&call);
  if (keys) call.keys = (*keys & ~TY_DEVICE_KEYS) | TY_KEY_BIT(call.device.kind);
  for (ty_watcher *watcher = engine->modes.watcher; watcher && status == TY_OK; watcher = watcher->outer)
    status = watcher->see(watcher, &call);
  if (status == TY_OK)
    status = TY_UNLIKELY(engine->profiler || op->fuses) ? run_attended(&call) : ty_redispatch(&call, 0);
  op->running--;
  return TY_UNLIKELY(status != TY_OK) ? abandon(&call, status) : TY_OK;
}

/* Whether every key above the CPU's would only pass the call on, as for most calls outside training and for most that a
 * backward pass makes. */
static inline bool goes_directly(const ty_engine *engine, const ty_op *op, const ty_value *args) {
  const ty_modes *modes = &engine->modes;
  if (!op->direct || op->fuses || modes->flags & TY_MODE_AUTOCAST || modes->interceptor || modes->rewriter ||
      modes->watcher || engine->batching.users || engine->open_levels || engine->profiler)
    return false;
  TY_EACH_BIT(i, op->schema->tensor_params) {
    if (args[i].tag == TY_V_TENSORS) return false;
    const ty_tensor *tensor = ty_optional_tensor(args[i]);
    if (tensor && (tensor->device.kind != TY_CPU || (ty_is_recording(engine) && ty_may_require_grad(tensor))))
      return false;
  }
  return true;
}

ty_status ty_dispatch(ty_value *results, ty_engine *engine, ty_op *op, const ty_value *args) {
  if (!goes_directly(engine, op, args)) return run(results, engine, op, args, NULL);
  ty_call call = {engine, op, args, results, .data = op->table[TY_KEY_CPU].data, .keys = TY_KEY_BIT(TY_KEY_CPU)};
  for (int i = 0; i < op->schema->results; i++) results[i] = ty_none();
  ty_status status = op->table[TY_KEY_CPU].run(&call);
  return TY_UNLIKELY(status != TY_OK) ? abandon(&call, status) : TY_OK;
}

ty_status ty_dispatch_keys(ty_value *results, ty_engine *engine, ty_op *op, const ty_value *args, ty_keyset keys) {
  return run(results, engine, op, args, &keys);
}

ty_status ty_call_known(ty_tensor **out, ty_engine *engine, ty_known_op id, const ty_value *args, int count) {
  ty_op *op = engine->registry->known[id];
  if (!op || !op->schema) return ty_fail(TY_ESTATE, "the built-in ops are not loaded: require \"tycho\" first");
  ty_value filled[TY_MAX_PARAMS], results[TY_MAX_RESULTS];
  for (int i = 0; i < op->schema->params; i++) filled[i] = i < count ? args[i] : op->schema->param[i].default_value;
  TY_TRY(ty_dispatch(results, engine, op, filled));
  if (out)
    *out = results[0].tensor;
  else
    ty_value_clear(&results[0], engine);
  return TY_OK;
}

/* Hands a call to the innermost of a chain in the modes, whose own calls then go to the next. */
static ty_status hand_to(ty_interceptor **innermost, ty_call *call, ty_key key) {
  ty_modes *modes = &call->engine->modes, before = *modes;
  const ty_interceptor *handler = *innermost;
  if (!handler) return ty_redispatch(call, TY_KEY_BIT(key));
  *innermost = handler->outer;
  modes->flags |= TY_MODE_BELOW_AUTOGRAD | TY_MODE_BELOW_FUNCTIONALIZE;
  call->data = handler->data;
  ty_status status = handler->run(call);
  *modes = before;
  return status;
}

ty_status ty_intercept_kernel(ty_call *call) {
  return hand_to(&call->engine->modes.interceptor, call, TY_KEY_INTERCEPT);
}

ty_status ty_rewrite_kernel(ty_call *call) { return hand_to(&call->engine->modes.rewriter, call, TY_KEY_REWRITE); }
