/* Optimisers' updates of one parameter, each in a single pass over memory. */
#include "ops/copy.h"
#include "ops/elementwise.h"
#include "tensor/iterator.h"

#include <math.h>

enum { PARAM, GRAD };

/* Checks the first `count` arguments, which are the parameter, its gradient and the optimiser's state. */
static ty_status check_tensors(const ty_call *call, int count) {
  const ty_tensor *param = call->args[PARAM].tensor;
  if (!ty_is_floating(param->dtype))
    return ty_fail_arg(TY_EVALUE, call, PARAM, "expected a floating-point dtype, got %s", ty_dtype_name(param->dtype));
  for (int k = GRAD; k < count; k++) {
    const ty_tensor *tensor = call->args[k].tensor;
    TY_TRY(ty_arg_dtype_is(call, k, param->dtype));
    if (!ty_same_shape(tensor, param))
      return ty_fail_arg(TY_ESHAPE, call, k, "expected shape %s, got %s", TY_SHAPE(param), TY_SHAPE(tensor));
    for (int j = 0; j < k && k != GRAD; j++)
      if (j != GRAD && ty_may_overlap(tensor, call->args[j].tensor))
        return ty_fail_arg(TY_EVALUE, call, k, "expected memory of its own, but it overlaps argument %d", j + 1);
  }
  return TY_OK;
}

/* Opens them. *grad is the gradient to read: a copy, if the step would write over it. */
static ty_status open_tensors(ty_array *arrays, ty_tensor **grad, const ty_call *call, int count) {
  TY_TRY(check_tensors(call, count));
  ty_tensor *given = call->args[GRAD].tensor;
  bool overlaps = false;
  for (int k = 0; k < count; k++) overlaps |= k != GRAD && ty_may_overlap(given, call->args[k].tensor);
  if (overlaps) {
    TY_TRY(ty_empty_like(grad, given, given->dtype));
    TY_TRY(ty_copy(*grad, given));
  } else {
    *grad = ty_retain(given);
  }
  for (int k = 0; k < count; k++)
    TY_TRY(k == GRAD ? ty_read(&arrays[k], *grad) : ty_write(&arrays[k], call->args[k].tensor));
  return TY_OK;
}

static ty_status sgd_kernel(ty_call *call) {
  enum { BUFFER = 2, FIRST_STEP, LR, MOMENTUM, DAMPENING, WEIGHT_DECAY, NESTEROV, MAXIMIZE };
  const ty_value *args = call->args;
  ty_sgd settings = {
      .lr = args[LR].real,
      .momentum = args[MOMENTUM].real,
      .dampening = args[DAMPENING].real,
      .weight_decay = args[WEIGHT_DECAY].real,
      .first_step = args[FIRST_STEP].integer,
      .nesterov = args[NESTEROV].integer,
      .maximize = args[MAXIMIZE].integer,
  };
  if (settings.momentum != 0 && args[BUFFER].tag == TY_V_NONE)
    return ty_fail_arg(TY_EVALUE, call, BUFFER, "expected a tensor for a momentum of %g, got none", settings.momentum);
  int count = settings.momentum != 0 ? 3 : 2;
  ty_array arrays[TY_MAX_OPERANDS];
  TY_AUTO ty_tensor *grad = NULL;
  TY_TRY(open_tensors(arrays, &grad, call, count));
  return ty_backend_of(call)->elementwise->sgd(arrays, count, &settings);
}

static ty_status adam_kernel(ty_call *call) {
  enum { PEAK = 4, STEP, LR, BETA1, BETA2, EPS, WEIGHT_DECAY, DECOUPLED, MAXIMIZE };
  const ty_value *args = call->args;
  if (args[STEP].integer < 1)
    return ty_fail_arg(TY_EVALUE, call, STEP, "expected at least 1, got %" PRId64, args[STEP].integer);
  double step = (double)args[STEP].integer, lr = args[LR].real, decay = args[WEIGHT_DECAY].real;
  ty_adam settings = {
      .step_size = lr / (1 - pow(args[BETA1].real, step)),
      .root_bias = sqrt(1 - pow(args[BETA2].real, step)),
      .beta1 = args[BETA1].real,
      .beta2 = args[BETA2].real,
      .eps = args[EPS].real,
      .weight_decay = args[DECOUPLED].integer ? 0 : decay,
      .shrink = args[DECOUPLED].integer ? 1 - lr * decay : 1,
      .maximize = args[MAXIMIZE].integer,
  };
  int count = args[PEAK].tag == TY_V_NONE ? 4 : 5;
  ty_array arrays[TY_MAX_OPERANDS];
  TY_AUTO ty_tensor *grad = NULL;
  TY_TRY(open_tensors(arrays, &grad, call, count));
  return ty_backend_of(call)->elementwise->adam(arrays, count, &settings);
}

const ty_native ty_native_optimizer[] = {{"_sgd_step", sgd_kernel}, {"_adam_step", adam_kernel}, {0}};
