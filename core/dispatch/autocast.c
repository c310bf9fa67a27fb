#include "dispatch/autocast.h"

#include "dispatch/dispatch.h"

#include <string.h>

ty_status ty_uncast_kernel(ty_call *call) {
  ty_modes *modes = &call->engine->modes;
  uint32_t flags = modes->flags;
  modes->flags &= ~(uint32_t)TY_MODE_AUTOCAST;
  ty_status status = ty_redispatch(call, TY_AUTOCAST_KEYS);
  modes->flags = flags;
  return status;
}

ty_status ty_dispatch_uncast(ty_value *results, ty_engine *engine, ty_op *op, const ty_value *args) {
  uint32_t flags = engine->modes.flags;
  engine->modes.flags &= ~(uint32_t)TY_MODE_AUTOCAST;
  ty_status status = ty_dispatch(results, engine, op, args);
  engine->modes.flags = flags;
  return status;
}

/* The kind of device whose key is being served. */
static ty_device_kind served_kind(const ty_call *call) {
  return call->keys & TY_KEY_BIT(TY_KEY_AUTOCAST_CUDA) ? TY_CUDA : TY_CPU;
}

static uint32_t read_params(const ty_call *call) {
  return call->op->schema->tensor_params & ~call->op->schema->mutated_params;
}

static bool is_eligible(const ty_call *call, const ty_tensor *tensor) {
  return tensor && (ty_device_kind)tensor->device.kind == served_kind(call) && ty_is_floating(tensor->dtype) &&
         tensor->dtype != TY_FLOAT64;
}

/* Converts the tensors of an owned value. Casts are not cached, so none can be stale. */
static ty_status convert(ty_value *value, const ty_call *call, ty_dtype dtype) {
  ty_tensor **tensors = value->tag == TY_V_TENSORS ? value->tensors : &value->tensor;
  for (int i = 0, count = ty_tensors_in(value).count; i < count; i++) {
    if (!is_eligible(call, tensors[i]) || tensors[i]->dtype == dtype) continue;
    TY_AUTO ty_tensor *given = ty_take(&tensors[i]);
    TY_TRY(TY_CALL(&tensors[i], call->engine, TY_OP_TO_COPY, ty_tensor_value(given), ty_dtype_value(dtype)));
  }
  return TY_OK;
}

static ty_status run_in(const ty_call *call, ty_dtype dtype) {
  ty_value args[TY_MAX_PARAMS];
  uint32_t params = read_params(call);
  for (int i = 0; i < call->op->schema->params; i++) args[i] = params >> i & 1 ? ty_none() : call->args[i];
  ty_status status = TY_OK;
  TY_EACH_BIT(i, params) {
    if (status == TY_OK) status = ty_value_copy(&args[i], call->engine, call->args[i]);
    if (status == TY_OK) status = convert(&args[i], call, dtype);
  }
  ty_call inner = *call;
  inner.args = args;
  if (status == TY_OK) status = ty_uncast_kernel(&inner);
  TY_EACH_BIT(i, params) ty_value_clear(&args[i], call->engine);
  return status;
}

static ty_status in_fixed_dtype(ty_call *call) { return run_in(call, *(const ty_dtype *)call->data); }

static ty_status in_lower_precision(ty_call *call) {
  ty_device_kind kind = served_kind(call);
  bool other = call->engine->modes.flags & (uint32_t)TY_MODE_AUTOCAST_OTHER_CPU << kind;
  return run_in(call, (kind == TY_CUDA) == other ? TY_BFLOAT16 : TY_FLOAT16);
}

static ty_status in_widest(ty_call *call) {
  const ty_tensor *first = NULL;
  TY_EACH_BIT(i, read_params(call)) {
    ty_tensors tensors = ty_tensors_in(&call->args[i]);
    for (int j = 0; j < tensors.count; j++) {
      if (!is_eligible(call, tensors.at[j])) continue;
      if (first && first->dtype != tensors.at[j]->dtype) return run_in(call, TY_FLOAT32);
      first = tensors.at[j];
    }
  }
  return ty_uncast_kernel(call);
}

static ty_status in_parts(ty_call *call) { return ty_redispatch(call, TY_AUTOCAST_KEYS); }

static ty_status refuse(ty_call *call) {
  (void)call;
  return ty_fail(TY_ESTATE, "it is unsafe under autocast, since its gradient overflows 16 bits: use the form of the "
                            "loss that takes logits, or turn autocast off around it");
}

ty_status ty_register_autocast(ty_engine *engine, ty_op *op, ty_device_kind kind, const char *policy) {
  static const struct {
    const char *name;
    ty_kernel *kernel;
    ty_dtype dtype;
  } policies[] = {{"lower", in_lower_precision},
                  {"widest", in_widest},
                  {"parts", in_parts},
                  {"refused", refuse},
                  {"float16", in_fixed_dtype, TY_FLOAT16},
                  {"bfloat16", in_fixed_dtype, TY_BFLOAT16},
                  {"float32", in_fixed_dtype, TY_FLOAT32},
                  {"float64", in_fixed_dtype, TY_FLOAT64}};
  for (int i = 0; i < TY_COUNT(policies); i++) {
    if (strcmp(policy, policies[i].name) != 0) continue;
    ty_functor functor = {.run = policies[i].kernel, .data = &policies[i].dtype};
    return ty_register(NULL, engine, op, (ty_key)(TY_KEY_AUTOCAST_CPU + kind), functor, op->place);
  }
  return ty_fail(TY_EVALUE, "expected a floating-point dtype to cast to, got %s", policy);
}
