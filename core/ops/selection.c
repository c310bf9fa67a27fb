#include "ops/selection.h"

#include "ops/copy.h"

static ty_status blame_positions(ty_status status, const ty_call *call, int blamed) {
  if (status == TY_EVALUE && blamed > 0) ty_blame_arg(call, blamed);
  return status;
}

ty_status ty_selection_locate(ty_selection *self, const ty_call *call, int blamed, ty_tensor *positions, int64_t size,
                              int64_t stride, bool from_end) {
  /* Positions that are expanded get one offset, however often they appear. */
  ty_shape distinct = ty_shape_of(positions);
  for (int axis = 0; axis < distinct.ndim; axis++)
    if (positions->stride[axis] == 0) distinct.size[axis] = TY_MIN(distinct.size[axis], 1);
  ty_shape shape = distinct;
  if (self->offsets) TY_TRY(ty_broadcast(&shape, self->offsets->ndim, self->offsets->shape));
  TY_AUTO ty_tensor *offsets = NULL;
  TY_TRY(ty_empty(&offsets, call->engine, call->device, TY_INT64, shape.ndim, shape.size));

  ty_location location = {.size = size, .stride = stride, .from_end = from_end};
  TY_TRY(ty_write(&location.offsets, offsets));
  TY_TRY(ty_read(&location.positions, positions));
  location.positions.shape = distinct.size;
  if (self->offsets) TY_TRY(ty_read(&location.base, self->offsets));
  TY_TRY(blame_positions(ty_backend_of(call)->index->locate(&location), call, blamed));
  ty_release(self->offsets);
  self->offsets = ty_take(&offsets);
  return TY_OK;
}

/* Whether the kernel can check the positions in passing, which saves reading them twice. A refusal half way must spoil
   nothing but a new result. */
static bool may_check_late(const ty_selection *self, const ty_call *call, const ty_tensor *positions, int64_t size) {
  if (!ty_backend_of(call)->index->checks_in_passing || call->into || size == 0 || positions->numel == 0) return false;
  for (int axis = 0; axis < self->shape.ndim; axis++) {
    int own = axis - (self->offsets_end - positions->ndim);
    bool varies = own >= 0 && own < positions->ndim && positions->stride[own] != 0;
    if (!varies && self->shape.size[axis] != 1) return false;
  }
  return true;
}

ty_status ty_selection_use(ty_selection *self, const ty_call *call, int blamed, ty_tensor *positions, int64_t size,
                           int64_t stride) {
  bool late = may_check_late(self, call, positions, size);
  if (positions->dtype != TY_INT64 || !(late || positions->contiguous) || ty_may_overlap(positions, self->tensor))
    return ty_selection_locate(self, call, blamed, positions, size, stride, false);
  self->offsets = ty_retain(positions);
  self->first = ty_offset_position(0);
  self->scale = size > 1 ? stride : 0;
  self->choices = size;
  self->unchecked = late ? blamed : 0;
  if (late) return TY_OK;
  ty_array array;
  TY_TRY(ty_read(&array, positions));
  return blame_positions(ty_backend_of(call)->index->check(&array, size), call, blamed);
}

/* Gives `array` the shape of the selection, with its own axes ending before `end`. `stride` receives the strides. */
static void spread(ty_array *array, int64_t *stride, const ty_selection *self, int end, int64_t numel) {
  for (int axis = 0; axis < self->shape.ndim; axis++) {
    int own = axis - (end - array->ndim);
    stride[axis] = own >= 0 && own < array->ndim && array->shape[own] > 1 ? array->stride[own] : 0;
  }
  *array = (ty_array){array->data, array->dtype, self->shape.ndim, numel, self->shape.size, stride};
}

/* Completes a pairing whose `indexed` has been opened. */
static ty_status pair(ty_pairing *pairing, int64_t *offset_stride, const ty_selection *self) {
  ty_array *indexed = &pairing->indexed;
  int64_t numel = pairing->values.numel;
  *indexed = (ty_array){indexed->data, indexed->dtype, self->shape.ndim, numel, self->shape.size, self->stride};
  pairing->first = self->first;
  pairing->scale = self->scale;
  pairing->choices = self->choices;
  TY_TRY(ty_read(&pairing->offsets, self->offsets));
  spread(&pairing->offsets, offset_stride, self, self->offsets_end, numel);
  return TY_OK;
}

ty_status ty_selection_take(const ty_selection *self, ty_call *call) {
  ty_pairing pairing;
  TY_TRY(ty_output(&pairing.values, call, 0, self->tensor->dtype, self->shape.ndim, self->shape.size));
  if (pairing.values.numel == 0) return TY_OK;
  int64_t offset_stride[TY_MAX_DIMS];
  TY_TRY(ty_read(&pairing.indexed, self->tensor));
  TY_TRY(pair(&pairing, offset_stride, self));
  return blame_positions(ty_backend_of(call)->index->gather(&pairing), call, self->unchecked);
}

static ty_status duplicate(ty_tensor **out, ty_tensor *source) {
  TY_TRY(ty_empty_like(out, source, source->dtype));
  return ty_copy(*out, source);
}

ty_status ty_put_target(ty_tensor **out, ty_call *call) {
  ty_tensor *self = call->args[0].tensor;
  TY_AUTO ty_tensor *target = NULL;
  if (call->into && ty_same_elements(call->into, self))
    target = ty_retain(call->into);
  else
    TY_TRY(duplicate(&target, self));
  *out = target;
  return ty_return(call, 0, ty_take(&target));
}

ty_status ty_selection_put(const ty_selection *self, const ty_call *call, int blamed, ty_tensor *values,
                           ty_put_mode mode, ty_value alpha) {
  if (values->dtype != self->tensor->dtype)
    return ty_fail_arg(TY_EVALUE, call, blamed, "expected dtype %s, like 'self', got %s",
                       ty_dtype_name(self->tensor->dtype), ty_dtype_name(values->dtype));
  int64_t numel = 0;
  TY_TRY(ty_count_elements(&numel, self->shape.ndim, self->shape.size));
  if (numel == 0) return TY_OK;
  TY_AUTO ty_tensor *old_values = NULL;
  if (ty_may_overlap(values, self->tensor)) TY_TRY(duplicate(&old_values, values));

  ty_pairing pairing;
  int64_t value_stride[TY_MAX_DIMS], offset_stride[TY_MAX_DIMS];
  TY_TRY(ty_read(&pairing.values, old_values ? old_values : values));
  spread(&pairing.values, value_stride, self, self->shape.ndim, numel);
  TY_TRY(ty_write(&pairing.indexed, self->tensor));
  TY_TRY(pair(&pairing, offset_stride, self));
  return blame_positions(ty_backend_of(call)->index->scatter(&pairing, mode, alpha), call, self->unchecked);
}

ty_status ty_selection_fill(const ty_selection *self, const ty_call *call, int index) {
  ty_status status = ty_check_fits(call->args[index], self->tensor->dtype);
  if (status != TY_OK) ty_blame_arg(call, index);
  TY_TRY(status);
  TY_AUTO ty_tensor *value = NULL;
  TY_TRY(ty_empty(&value, call->engine, call->device, self->tensor->dtype, 0, NULL));
  TY_TRY(ty_fill(value, call->args[index]));
  return ty_selection_put(self, call, index, value, TY_PUT_COPY, ty_int(1));
}
