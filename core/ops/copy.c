#include "ops/copy.h"

#include "ops/elementwise.h"
#include "ops/factory.h"
#include "ops/pending.h"

static const ty_elementwise_kernels *kernels_of(const ty_tensor *self) {
  return ty_backend_on(self->object.engine, self->device)->elementwise;
}

static ty_status copy_apart(ty_tensor *self, ty_tensor *source) {
  ty_array arrays[2];
  TY_TRY(ty_read(&arrays[1], source));
  TY_TRY(ty_write(&arrays[0], self));
  return kernels_of(self)->copy(arrays);
}

static ty_status packed_copy(ty_tensor **out, ty_tensor *self, ty_dtype dtype) {
  TY_AUTO ty_tensor *copy = NULL;
  TY_TRY(ty_empty(&copy, self->object.engine, self->device, dtype, self->ndim, self->shape));
  if (self->numel) TY_TRY(copy_apart(copy, self));
  *out = ty_take(&copy);
  return TY_OK;
}

/* Only runs of bytes travel between devices. They are gathered where they start, and spread where they arrive. */
static ty_status copy_across(ty_tensor *self, ty_tensor *source) {
  ty_engine *engine = self->object.engine;
  bool alike = self->dtype == source->dtype && self->numel == source->numel;
  bool direct = alike && self->contiguous;
  TY_AUTO ty_tensor *packed = NULL, *landing = direct ? ty_retain(self) : NULL;
  TY_TRY(ty_packed(&packed, source, source->dtype));
  if (!direct) TY_TRY(ty_empty(&landing, engine, self->device, source->dtype, source->ndim, source->shape));
  ty_array from, to;
  TY_TRY(ty_read(&from, packed));
  TY_TRY(ty_write(&to, landing));
  TY_TRY(engine->gpus->transfer(engine, (ty_address){self->device, to.data}, (ty_address){source->device, from.data},
                                (size_t)from.numel * (size_t)ty_dtype_size(from.dtype)));
  return direct ? TY_OK : copy_apart(self, landing);
}

ty_status ty_copy(ty_tensor *self, ty_tensor *source) {
  if (!ty_broadcasts_to(source->ndim, source->shape, self->ndim, self->shape))
    return ty_fail(TY_ESHAPE, "expected a shape that broadcasts to %s, got %s", TY_SHAPE(self), TY_SHAPE(source));
  if (self->numel == 0) return TY_OK;
  if (!ty_same_device(self->device, source->device)) return copy_across(self, source);
  if (!ty_may_overlap(self, source)) return copy_apart(self, source);
  if (self->dtype == source->dtype && ty_same_elements(self, source)) return TY_OK;
  TY_AUTO ty_tensor *old = NULL;
  TY_TRY(ty_empty_like(&old, source, source->dtype));
  TY_TRY(copy_apart(old, source));
  return copy_apart(self, old);
}

ty_status ty_fill(ty_tensor *self, ty_value number) {
  if (self->numel == 0) return TY_OK;
  ty_array out;
  ty_element element = {0};
  TY_TRY(ty_write(&out, self));
  ty_element_store(&element, self->dtype, number);
  return kernels_of(self)->fill(&out, element);
}

ty_status ty_packed(ty_tensor **out, ty_tensor *self, ty_dtype dtype) {
  *out = self->contiguous && self->dtype == dtype ? ty_retain(self) : NULL;
  return *out ? TY_OK : packed_copy(out, self, dtype);
}

ty_status ty_packed_on(ty_tensor **out, ty_tensor *self, ty_device device) {
  if (ty_same_device(self->device, device)) return ty_packed(out, self, self->dtype);
  TY_TRY(ty_empty(out, self->object.engine, device, self->dtype, self->ndim, self->shape));
  ty_status status = ty_copy(*out, self);
  if (status != TY_OK) ty_release(ty_take(out));
  return status;
}

/* Whether args[source] joins a chain as it is converted to `dtype`. */
static bool may_defer(const ty_call *call, int source, ty_dtype dtype) {
  if (!ty_is_fusing(call->engine)) return false;
  ty_application conversion = ty_conversion(&call->args[source], dtype);
  return ty_may_defer(call, &conversion, call->args[source].tensor->numel);
}

static ty_status return_deferred(ty_call *call, ty_dtype dtype) {
  ty_tensor *result = NULL;
  TY_TRY(ty_defer_copy(&result, call->args[0].tensor, dtype));
  return ty_return(call, 0, result);
}

static ty_status copy_or_fuse(const ty_call *call) {
  ty_tensor *self = call->args[0].tensor, *source = call->args[1].tensor;
  if (!may_defer(call, 1, self->dtype)) return ty_copy(self, source);
  ty_application conversion = ty_conversion(&call->args[1], self->dtype);
  bool fuses = ty_same_device(self->device, source->device) && ty_same_shape(self, source) &&
               self->storage != source->storage && ty_gains_in_place(self, &conversion);
  return fuses ? ty_fuse_into(self, &conversion) : ty_copy(self, source);
}

static ty_status copy_kernel(ty_call *call) {
  ty_status status = copy_or_fuse(call);
  if (status == TY_ESHAPE) ty_blame_arg(call, 1);
  return status == TY_OK ? ty_return(call, 0, ty_retain(call->args[0].tensor)) : status;
}

static ty_status clone_kernel(ty_call *call) {
  ty_tensor *self = call->args[0].tensor, *result = NULL;
  if (may_defer(call, 0, self->dtype)) return return_deferred(call, self->dtype);
  TY_TRY(ty_empty_like(&result, self, self->dtype));
  ty_return(call, 0, result);
  return ty_copy(result, self);
}

static ty_status row_major_copy_kernel(ty_call *call) {
  ty_tensor *self = call->args[0].tensor, *result = NULL;
  TY_TRY(ty_empty(&result, call->engine, self->device, self->dtype, self->ndim, self->shape));
  ty_return(call, 0, result);
  return ty_copy(result, self);
}

static ty_status flip_kernel(ty_call *call) {
  ty_tensor *self = call->args[0].tensor, *result = NULL;
  uint32_t axes = 0;
  TY_TRY(ty_arg_axes(&axes, call, 1, self->ndim));
  TY_TRY(ty_empty_like(&result, self, self->dtype));
  ty_return(call, 0, result);
  if (self->numel == 0) return TY_OK;
  ty_array arrays[2];
  TY_TRY(ty_read(&arrays[1], self));
  TY_TRY(ty_write(&arrays[0], result));
  int64_t stride[TY_MAX_DIMS], last = 0;
  for (int axis = 0; axis < self->ndim; axis++) {
    stride[axis] = arrays[1].stride[axis];
    if (!(axes >> axis & 1) || self->shape[axis] == 1) continue;
    last += (self->shape[axis] - 1) * stride[axis];
    stride[axis] = -stride[axis];
  }
  arrays[1].data = (char *)arrays[1].data + last * ty_dtype_size(self->dtype);
  arrays[1].stride = stride;
  return kernels_of(self)->copy(arrays);
}

static ty_status to_copy_kernel(ty_call *call) {
  const ty_value *options = call->args + 1;
  ty_dtype dtype = ty_option_dtype(options, call->args[0].tensor->dtype);
  bool stays = options[1].tag != TY_V_DEVICE || ty_same_device(options[1].device, call->device);
  if (stays && may_defer(call, 0, dtype)) return return_deferred(call, dtype);
  TY_TRY(ty_result_like(call, options));
  return ty_copy(call->results[0].tensor, call->args[0].tensor);
}

static ty_status fill_kernel(ty_call *call) {
  ty_tensor *self = call->args[0].tensor, *value = ty_optional_tensor(call->args[1]), *result = NULL;
  TY_TRY(ty_arg_single(call, 1, self->dtype));
  if (call->into && call->into->dtype == self->dtype && ty_same_shape(call->into, self))
    result = ty_retain(call->into);
  else
    TY_TRY(ty_empty_like(&result, self, self->dtype));
  ty_return(call, 0, result);
  return value ? ty_copy(result, value) : ty_fill(result, call->args[1]);
}

static ty_status zero_kernel(ty_call *call) {
  TY_TRY(ty_fill(call->args[0].tensor, ty_int(0)));
  return ty_return(call, 0, ty_retain(call->args[0].tensor));
}

const ty_native ty_native_copy[] = {
    {"copy_", copy_kernel, .crosses = true},
    {"clone", clone_kernel},
    {"_row_major_copy", row_major_copy_kernel},
    {"flip", flip_kernel},
    {"_to_copy", to_copy_kernel},
    {"fill", fill_kernel},
    {"zero_", zero_kernel},
    {0},
};
