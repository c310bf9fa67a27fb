#include "dispatch/variants.h"

static ty_status check_castable(const ty_tensor *result, const ty_tensor *into, const char *argument) {
  if (ty_can_cast(result->dtype, into->dtype)) return TY_OK;
  return ty_fail(TY_EVALUE, "%s: the result is %s, which cannot be stored in a tensor of %s", argument,
                 ty_dtype_name(result->dtype), ty_dtype_name(into->dtype));
}

ty_status ty_check_fits_in_place(const ty_tensor *result, const ty_tensor *self) {
  if (ty_same_shape(result, self)) return check_castable(result, self, "argument 1 'self'");
  return ty_fail(TY_ESHAPE, "argument 1 'self': the result has the shape %s, which does not fit in place into %s",
                 TY_SHAPE(result), TY_SHAPE(self));
}

/* Moves the result that `original` made to *result, puts the first argument in its place, and checks that it fits. */
static ty_status check_result(ty_tensor **result, ty_call *call) {
  ty_tensor *self = call->args[0].tensor;
  *result = call->results[0].tensor;
  ty_return(call, 0, ty_retain(self));
  return *result == self || ty_op_restrides(call->op) ? TY_OK : ty_check_fits_in_place(*result, self);
}

/* Runs the device kernel of `op` alone, for the arguments and results of `call`. */
static ty_status run_device_kernel(const ty_call *call, ty_op *op, const ty_value *args, ty_value *results) {
  ty_call inner = *call;
  inner.op = op;
  inner.args = args;
  inner.results = results;
  inner.into = op->native ? call->into : NULL;
  return ty_redispatch(&inner, ~TY_DEVICE_KEYS);
}

static ty_status inplace_kernel(ty_call *call) {
  TY_AUTO ty_tensor *result = NULL;
  ty_tensor *self = call->into = call->args[0].tensor;
  TY_TRY(run_device_kernel(call, call->op->original, call->args, call->results));
  TY_TRY(check_result(&result, call));
  if (result == self) return TY_OK;
  if (ty_op_restrides(call->op)) return ty_assign(self, result);
  ty_value copy[] = {call->args[0], ty_tensor_value(result), ty_bool(false)}, copied = ty_none();
  ty_status status = run_device_kernel(call, call->engine->registry->known[TY_OP_COPY_], copy, &copied);
  ty_value_clear(&copied, call->engine);
  return status;
}

/* For an original that is made of other ops. They may save the first argument, so they get a copy of it. */
static ty_status composite_inplace_kernel(ty_call *call) {
  TY_AUTO ty_tensor *result = NULL, *before = NULL;
  ty_engine *engine = call->engine;
  ty_value args[TY_MAX_PARAMS];
  for (int i = 0; i < call->op->schema->params; i++) args[i] = call->args[i];
  if (!(engine->modes.flags & TY_MODE_NO_GRAD) && ty_is_floating(call->args[0].tensor->dtype)) {
    TY_TRY(TY_CALL(&before, engine, TY_OP_CLONE, call->args[0]));
    args[0].tensor = before;
  }
  TY_TRY(ty_dispatch(call->results, engine, call->op->original, args));
  TY_TRY(check_result(&result, call));
  return TY_CALL(NULL, engine, TY_OP_COPY_, call->args[0], ty_tensor_value(result));
}

ty_status ty_derive_inplace(ty_engine *engine, ty_op *op, ty_op *original) {
  bool composite = original->kernels[TY_KEY_COMPOSITE_IMPLICIT];
  if (composite && original->schema->has_views)
    return ty_fail(TY_EVALUE, "%s cannot be derived from a view that is made of other ops", op->name);
  op->original = original;
  ty_functor functor = {.run = composite ? composite_inplace_kernel : inplace_kernel, .native = !composite};
  return ty_register(NULL, engine, op, composite ? TY_KEY_COMPOSITE_IMPLICIT : TY_KEY_COMPOSITE_EXPLICIT, functor,
                     original->place);
}

ty_status ty_check_out(const ty_tensor *out, const ty_tensor *result) {
  TY_TRY(check_castable(result, out, "keyword 'out'"));
  if (ty_same_shape(out, result) && ty_overlaps_itself(out))
    return ty_fail(TY_EVALUE, "keyword 'out': several of its elements are the same memory, as after expand");
  if (!ty_same_shape(out, result) && out->detached)
    return ty_fail(TY_EVALUE,
                   "keyword 'out': expected the shape %s, got %s, and the result of detach or .data cannot be resized",
                   TY_SHAPE(result), TY_SHAPE(out));
  return TY_OK;
}

ty_status ty_store_out(ty_tensor *out, ty_tensor *result) {
  ty_engine *engine = out->object.engine;
  if (!ty_same_shape(out, result)) {
    if (out->numel > 0)
      TY_TRY(ty_warn(engine, "'out' has the shape %s and is resized to the result's, %s; pass an empty tensor for that",
                     TY_SHAPE(out), TY_SHAPE(result)));
    ty_shape shape = ty_shape_of(result);
    TY_TRY(TY_CALL(NULL, engine, TY_OP_RESIZE_, ty_tensor_value(out), ty_ints(shape.ndim, shape.size)));
  }
  return TY_CALL(NULL, engine, TY_OP_COPY_, ty_tensor_value(out), ty_tensor_value(result));
}
