#include "ops/pending.h"

#include "ops/expression.h"

/* A checkpoint expects the same bits from its second run, whatever is pending then. Only the CPU's formulas promise
   those of eager code. */
static bool must_be_exact(const ty_engine *engine) { return engine->modes.checkpoint; }

/* On a GPU each launch that is saved is a gain, however small the tensors. What functionalize or vmap has a hand in
   is left alone: its bytes may not be where its storage says. */
bool ty_may_defer(const ty_call *call, const ty_application *application, int64_t numel) {
  if (call->device.kind == TY_CPU ? numel < call->engine->fusion.floor : !numel || must_be_exact(call->engine))
    return false;
  for (int k = 0; k < ty_signatures[application->formula].operands; k++) {
    const ty_tensor *operand = ty_optional_tensor(application->operands[k]);
    if (operand && operand->storage->deferred) return false;
  }
  return true;
}

static ty_status defer(ty_tensor **out, ty_engine *engine, ty_device device, const ty_application *application,
                       int ndim, const int64_t *shape, const int64_t *stride) {
  TY_AUTO ty_tensor *result = NULL;
  TY_AUTO_EXPRESSION ty_expression *formula = NULL;
  TY_TRY(ty_hollow(&result, engine, device, application->dtype, ndim, shape, stride, NULL));
  TY_TRY(ty_expression_new(&formula, application, result));
  ty_await(result->storage, formula);
  engine->fusion.spared += result->storage->bytes;
  *out = ty_take(&result);
  return TY_OK;
}

ty_status ty_defer(ty_call *call, const ty_application *application, int ndim, const int64_t *shape,
                   const int64_t *stride) {
  ty_tensor *result = NULL;
  TY_TRY(defer(&result, call->engine, call->device, application, ndim, shape, stride));
  return ty_return(call, 0, result);
}

ty_application ty_conversion(const ty_value *operand, ty_dtype dtype) {
  return (ty_application){TY_FORMULA_same, ty_math_dtype(operand->tensor->dtype), dtype, operand};
}

ty_status ty_defer_copy(ty_tensor **out, ty_tensor *self, ty_dtype dtype) {
  ty_value operand = ty_tensor_value(self);
  ty_application conversion = ty_conversion(&operand, dtype);
  int64_t stride[TY_MAX_DIMS];
  if (self->contiguous)
    ty_contiguous_strides(stride, self->ndim, self->shape);
  else
    ty_dense_strides(stride, self->ndim, self->shape, self->stride);
  return defer(out, self->object.engine, self->device, &conversion, self->ndim, self->shape, stride);
}

bool ty_is_pending(const ty_tensor *self) {
  const ty_expression *formula = ty_awaited(self->storage);
  if (!formula || self->storage->deferred || self->offset != 0 || self->dtype != formula->dtype ||
      !ty_has_shape(self, formula->shape.ndim, formula->shape.size))
    return false;
  for (int axis = 0; axis < self->ndim; axis++)
    if (self->shape[axis] > 1 && self->stride[axis] != formula->stride[axis]) return false;
  return true;
}

bool ty_gains_in_place(const ty_tensor *into, const ty_application *application) {
  bool gains = ty_is_pending(into);
  for (int k = 0; k < ty_signatures[application->formula].operands; k++) {
    const ty_tensor *operand = ty_optional_tensor(application->operands[k]);
    gains |= operand && operand->numel == into->numel && ty_is_pending(operand);
  }
  return gains && !into->storage->deferred;
}

ty_status ty_fuse_into(ty_tensor *into, const ty_application *application) {
  if (ty_is_pending(into)) {
    TY_AUTO_EXPRESSION ty_expression *successor = NULL;
    TY_TRY(ty_expression_new(&successor, application, into));
    if (ty_is_pending(into)) { /* else the chain had grown too long, and ends here */
      ty_await(into->storage, successor);
      return TY_OK;
    }
  }
  /* Opened first, so that the formula's own leaf on these bytes is given no copy of them. */
  ty_array out;
  TY_TRY(ty_write(&out, into));
  TY_AUTO_EXPRESSION ty_expression *formula = NULL;
  TY_TRY(ty_expression_new(&formula, application, into));
  return ty_expression_write(formula, &out);
}

/* Whether a tensor is pending, and not known to be read again, for which it were better written. A gradient that
   several branches hold has more than one reference. */
static bool may_stay_pending(const ty_tensor *self) {
  return ty_is_pending(self) && self->object.refs == 1 && !ty_is_overworked(ty_awaited(self->storage));
}

/* A fused reduction combines floats in another order than a plain one, so the CPU takes it for all that could be
   pending, whether it is or not. */
bool ty_fuses_reduction(const ty_tensor *self, ty_dtype dtype) {
  const ty_engine *engine = self->object.engine;
  if (must_be_exact(engine)) return false;
  if (self->device.kind != TY_CPU || !ty_is_floating(dtype)) return may_stay_pending(self);
  return self->numel >= engine->fusion.floor && !self->storage->deferred && ty_is_dense(self);
}

ty_status ty_fuse_reduction(ty_reduction *reduction, ty_tensor *self, ty_dtype dtype) {
  bool pending = may_stay_pending(self);
  if (pending && self->dtype == dtype) return ty_expression_reduce(ty_awaited(self->storage), reduction);
  if (!pending) TY_TRY(ty_evaluate((ty_tensors){1, &self}));
  TY_AUTO ty_tensor *input = NULL;
  TY_TRY(ty_defer_copy(&input, self, dtype));
  return ty_expression_reduce(ty_awaited(input->storage), reduction);
}

ty_status ty_evaluate(ty_tensors tensors) {
  ty_expression *formulas[TY_MAX_OPERANDS];
  int count = 0;
  for (int i = 0; i < tensors.count; i++) {
    formulas[count] = tensors.at[i] ? ty_awaited(tensors.at[i]->storage) : NULL;
    if (formulas[count]) formulas[count++]->refs++;
  }
  ty_status status = count ? ty_expressions_evaluate(formulas, count) : TY_OK;
  for (int i = 0; i < count; i++) ty_expression_release(formulas[i]);
  return status;
}
