#include "ops/expression.h"

#include <math.h>
#include <string.h>

/* Leaves */

static void link_leaf(ty_expression *self, ty_tensor *values);

/* Returns the tensor that it read, which the caller then owns. */
static ty_tensor *unlink_leaf(ty_expression *self) {
  if (self->next) self->next->previous = self->previous;
  if (self->previous)
    self->previous->next = self->next;
  else
    self->values->storage->fused = (ty_deferred *)self->next;
  return ty_take(&self->values);
}

/* Gives a leaf a copy of what it reads. What is expanded stays so. */
static ty_status move_to_copy(ty_expression *leaf) {
  const ty_tensor *old = leaf->values;
  ty_shape distinct = ty_shape_of(old);
  int64_t stride[TY_MAX_DIMS];
  for (int axis = 0; axis < old->ndim; axis++)
    if (old->stride[axis] == 0) distinct.size[axis] = 1;
  ty_dense_strides(stride, old->ndim, distinct.size, old->stride);
  TY_AUTO ty_tensor *copy = NULL, *expanded = NULL;
  TY_TRY(ty_empty_strided(&copy, leaf->engine, old->device, old->dtype, old->ndim, distinct.size, stride));
  ty_array arrays[] = {ty_array_of(copy), ty_array_of(old)};
  arrays[1].shape = copy->shape;
  arrays[1].numel = copy->numel;
  TY_TRY(ty_backend_on(leaf->engine, old->device)->elementwise->copy(arrays));
  for (int axis = 0; axis < old->ndim; axis++)
    if (old->stride[axis] == 0) stride[axis] = 0;
  TY_TRY(ty_restride(&expanded, copy, old->ndim, old->shape, stride, 0));
  ty_release(unlink_leaf(leaf));
  link_leaf(leaf, ty_take(&expanded));
  return TY_OK;
}

static ty_status flush_leaves(ty_tensor *opened, bool writing) {
  if (!writing) return TY_OK;
  for (ty_expression *leaf = (ty_expression *)opened->storage->fused, *next = NULL; leaf; leaf = next) {
    next = leaf->next;
    if (ty_may_overlap(leaf->values, opened)) TY_TRY(move_to_copy(leaf));
  }
  return TY_OK;
}

static void link_leaf(ty_expression *self, ty_tensor *values) {
  self->head = (ty_deferred){flush_leaves}; /* a storage is not freed before its leaves */
  self->values = values;
  self->previous = NULL;
  self->next = (ty_expression *)values->storage->fused;
  if (self->next) self->next->previous = self;
  values->storage->fused = &self->head;
}

ty_status ty_unfuse(ty_tensor *self) {
  ty_storage *storage = self->storage;
  if (storage->fused) TY_TRY(storage->fused->flush(self, false));
  while (storage->fused) TY_TRY(move_to_copy((ty_expression *)storage->fused));
  return TY_OK;
}

static ty_status allocate(ty_expression **out, ty_engine *engine, ty_dtype dtype) {
  ty_expression *self = *out = ty_heap_alloc(&engine->heap, sizeof *self);
  if (!self) return TY_ENOMEM;
  memset(self, 0, offsetof(ty_expression, shape));
  self->engine = engine;
  self->refs = 1;
  self->dtype = dtype;
  return TY_OK;
}

/* A tensor that is used twice gets one leaf, and so is loaded once, unless many views of it came between. */
static ty_status leaf_for(ty_expression **out, ty_tensor *tensor) {
  enum { RECENT = 2 * TY_MAX_OPERANDS };
  ty_storage *storage = tensor->storage;
  if (storage->fused) TY_TRY(storage->fused->flush(tensor, false));
  ty_expression *leaf = (ty_expression *)storage->fused;
  for (int i = 0; leaf && i < RECENT; leaf = leaf->next, i++) {
    if (leaf->dtype != tensor->dtype || !ty_same_elements(leaf->values, tensor)) continue;
    leaf->refs++;
    *out = leaf;
    return TY_OK;
  }
  TY_AUTO ty_tensor *values = NULL;
  TY_TRY(ty_restride(&values, tensor, tensor->ndim, tensor->shape, tensor->stride, tensor->offset));
  TY_TRY(allocate(out, tensor->object.engine, tensor->dtype));
  link_leaf(*out, ty_take(&values));
  return TY_OK;
}

/* Formulas */

static ty_status flush_formula(ty_tensor *opened, bool writing) {
  ty_expression *formula = ty_awaited(opened->storage);
  TY_TRY(ty_expressions_evaluate(&formula, 1));
  return flush_leaves(opened, writing);
}

static void drop_formula(ty_storage *storage, ty_engine *engine) {
  (void)engine;
  ty_expression *formula = ty_awaited(storage);
  formula->storage = NULL;
  storage->fused = NULL;
  ty_expression_release(formula);
}

/* It goes no deeper than a chain is long. */
// NOLINTNEXTLINE(misc-no-recursion)
static void release_operands(ty_expression *self) {
  for (int k = 0; k < TY_MAX_FORMULA_OPERANDS; k++) {
    ty_expression_release(self->operands[k].expression);
    self->operands[k].expression = NULL;
  }
}

// NOLINTNEXTLINE(misc-no-recursion)
void ty_expression_release(ty_expression *self) {
  if (!self || --self->refs > 0) return;
  if (self->values) ty_release(unlink_leaf(self));
  release_operands(self);
  ty_heap_free(&self->engine->heap, self, sizeof *self);
}

/* A pending operand that is broadcast is evaluated first, so that none of its elements is computed twice. */
static ty_status take_operand(ty_expression_operand *out, ty_value operand, ty_dtype math, int64_t numel) {
  if (operand.tag != TY_V_TENSOR) {
    ty_element_store(&out->number, math, operand.tag == TY_V_NONE ? ty_float(NAN) : operand);
    return TY_OK;
  }
  if (operand.tensor->numel < numel || !ty_is_pending(operand.tensor))
    return leaf_for(&out->expression, operand.tensor);
  out->expression = ty_awaited(operand.tensor->storage);
  out->expression->refs++;
  return TY_OK;
}

ty_status ty_expression_new(ty_expression **out, const ty_application *application, const ty_tensor *like) {
  /* A backward pass makes the saved values again, so the chains that it follows must leave it room. */
  enum { RECORDED_TERMS = 48 };
  ty_engine *engine = like->object.engine;
  TY_AUTO_EXPRESSION ty_expression *self = NULL;
  TY_TRY(allocate(&self, engine, application->dtype));
  self->head = (ty_deferred){flush_formula, drop_formula};
  self->device = like->device;
  self->formula = application->formula;
  self->math = application->math;
  self->shape = ty_shape_of(like);
  memcpy(self->stride, like->stride, sizeof(int64_t) * like->ndim);
  for (int k = 0; k < ty_signatures[self->formula].operands; k++)
    TY_TRY(take_operand(&self->operands[k], application->operands[k], self->math, like->numel));
  TY_TRY(ty_expression_shorten(self, engine->modes.flags & TY_MODE_NO_GRAD ? TY_MAX_TERMS : RECORDED_TERMS));
  self->refs++;
  *out = self;
  return TY_OK;
}

void ty_await(ty_storage *storage, ty_expression *formula) {
  if (storage->fused) drop_formula(storage, formula->engine);
  formula->refs++;
  formula->storage = storage;
  storage->fused = &formula->head;
}

void ty_expression_resolve(ty_expression *self, ty_tensor *values) {
  ty_storage *waiting = self->storage;
  if (waiting) waiting->fused = NULL;
  self->storage = NULL;
  link_leaf(self, values);
  release_operands(self);
  if (waiting) ty_expression_release(self);
}
