#include "ops/placement.h"

#include "dispatch/registry.h"
#include "ops/copy.h"
#include "tensor/gpus.h"

static bool is_elsewhere(const ty_tensor *tensor, const ty_call *call) {
  return tensor && !ty_same_device(tensor->device, call->device);
}

static bool may_follow(const ty_tensor *tensor, const ty_param *param, const ty_call *call) {
  if (tensor->device.kind != TY_CPU || param->mutated || tensor == call->into) return false;
  return param->list ? param->optional_entries : tensor->ndim == 0;
}

/* Sets bit n of *out if parameter n holds a tensor that has to be copied. */
static ty_status find_strays(uint32_t *out, const ty_call *call) {
  const ty_schema *schema = call->op->schema;
  TY_EACH_BIT(i, schema->tensor_params) {
    ty_tensors tensors = ty_tensors_in(&call->args[i]);
    for (int j = 0; j < tensors.count; j++) {
      if (!is_elsewhere(tensors.at[j], call)) continue;
      if (!may_follow(tensors.at[j], &schema->param[i], call))
        return ty_fail_arg(
            TY_EVALUE, call, (int)i,
            "expected all tensors on one device, got %s here and %s elsewhere: move one with :to(device)",
            ty_device_text(tensors.at[j]->device).text, ty_device_text(call->device).text);
      *out |= 1U << i;
    }
  }
  return TY_OK;
}

/* *out is to be cleared even after a failure. */
static ty_status bring(ty_value *out, ty_value given, const ty_call *call) {
  TY_TRY(ty_value_copy(out, call->engine, given));
  ty_tensors tensors = ty_tensors_in(out);
  for (int j = 0; j < tensors.count; j++) {
    if (!is_elsewhere(tensors.at[j], call)) continue;
    ty_tensor *copy = NULL;
    TY_TRY(ty_packed_on(&copy, tensors.at[j], call->device));
    ty_release(tensors.at[j]);
    ((ty_tensor **)tensors.at)[j] = copy;
  }
  return TY_OK;
}

static ty_status run_with_copies(ty_call *call, ty_kernel *kernel, uint32_t strays) {
  const ty_value *given = call->args;
  ty_value args[TY_MAX_PARAMS];
  for (int i = 0; i < call->op->schema->params; i++) args[i] = strays >> i & 1 ? ty_none() : given[i];
  ty_status status = TY_OK;
  TY_EACH_BIT(i, strays) status = status == TY_OK ? bring(&args[i], given[i], call) : status;
  call->args = args;
  if (status == TY_OK) status = kernel(call);
  call->args = given;
  TY_EACH_BIT(i, strays) ty_value_clear(&args[i], call->engine);
  return status;
}

ty_status ty_placed_kernel(ty_call *call) {
  const ty_native *native = call->data;
  uint32_t strays = 0;
  if (!native->crosses) TY_TRY(find_strays(&strays, call));
  call->data = native->data;
  call->engine->gpu.op = call->op->word;
  call->engine->gpu.calls++;
  return strays ? run_with_copies(call, native->kernel, strays) : native->kernel(call);
}
