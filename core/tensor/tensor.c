#include "tensor/tensor.h"

#include "tensor/geometry.h"
#include "tensor/storage.h"
#include "tensor/tangent.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void free_dims(ty_tensor *self) {
  if (self->ndim > TY_INLINE_DIMS)
    ty_heap_free(&self->object.engine->heap, self->shape, sizeof(int64_t) * 2 * self->ndim);
}

static void drop_version(ty_tensor *self) {
  if (self->version && --self->version->refs == 0)
    ty_heap_free(&self->object.engine->heap, self->version, sizeof *self->version);
}

static void destroy(ty_object *object) {
  ty_tensor *self = (ty_tensor *)object;
  if (self->history.sink) *self->history.sink = NULL;
  ty_object_release((ty_object *)self->history.edge.node);
  if (self->history.tangents) ty_tangents_clear(self);
  ty_release(self->history.grad);
  ty_release(self->history.base);
  ty_storage_release(self->storage, object->engine);
  drop_version(self);
  free_dims(self);
  ty_heap_free(&object->engine->heap, self, sizeof *self);
}

static void traverse(ty_object *object, ty_visitor *visitor) {
  const ty_history *history = &((ty_tensor *)object)->history;
  visitor->object(visitor, (ty_object *)history->edge.node);
  visitor->object(visitor, (ty_object *)history->grad);
  visitor->object(visitor, (ty_object *)history->base);
  for (const ty_tangent *entry = history->tangents; entry; entry = entry->next) {
    visitor->object(visitor, (ty_object *)entry->value);
    visitor->object(visitor, (ty_object *)entry->holder);
  }
}

const ty_class ty_tensor_class = {destroy, traverse};

/* Sets a geometry whose count of elements is known not to overflow. `shape` and `stride` are not the tensor's own. */
static inline ty_status set_dims(ty_tensor *self, int ndim, const int64_t *shape, const int64_t *stride) {
  int64_t *dims = self->inline_dims;
  if (ndim > TY_INLINE_DIMS) dims = ty_heap_alloc(&self->object.engine->heap, sizeof(int64_t) * 2 * (size_t)ndim);
  if (!dims) return TY_ENOMEM;
  free_dims(self);
  self->ndim = (uint8_t)ndim;
  self->shape = dims;
  self->stride = dims + ndim;
  int64_t numel = 1;
  bool contiguous = true;
  for (int axis = ndim - 1; axis >= 0; axis--) {
    self->shape[axis] = shape[axis];
    self->stride[axis] = stride[axis];
    contiguous &= shape[axis] == 1 || stride[axis] == numel;
    numel *= shape[axis];
  }
  self->numel = numel;
  self->contiguous = contiguous || numel == 0;
  return TY_OK;
}

/* A tensor that has no storage yet. Fields are set one by one: a compound literal would clear the whole first. */
static inline ty_status new_header(ty_tensor **out, ty_engine *engine, ty_dtype dtype, int ndim, const int64_t *shape,
                                   const int64_t *stride) {
  ty_tensor *self = *out = ty_heap_alloc(&engine->heap, sizeof *self);
  if (!self) return TY_ENOMEM;
  ty_object_start(&self->object, engine, &ty_tensor_class);
  self->identity = (int64_t)self->object.serial;
  self->dtype = dtype;
  self->ndim = 0;
  self->detached = false;
  self->offset = 0;
  self->storage = NULL;
  self->version = NULL;
  self->history = (ty_history){0};
  ty_status status = set_dims(self, ndim, shape, stride);
  if (status != TY_OK) ty_release(ty_take(out));
  return status;
}

/* The bytes from the start of the storage to the end of the last element. */
static ty_status count_bytes(size_t *out, ty_dtype dtype, int ndim, const int64_t *shape, const int64_t *stride,
                             int64_t offset) {
  int64_t numel = 0, end = 0;
  TY_TRY(ty_count_elements(&numel, ndim, shape));
  if (offset < 0) return ty_fail(TY_EVALUE, "expected a storage offset of 0 or more, got %" PRId64, offset);
  bool overflows = __builtin_add_overflow(offset, 1, &end);
  for (int axis = 0; axis < ndim; axis++) {
    int64_t span = 0;
    if (stride[axis] < 0)
      return ty_fail(TY_EVALUE, "expected strides of 0 or more, got %s", ty_shape_text(ndim, stride).text);
    overflows |= __builtin_mul_overflow(TY_MAX(shape[axis] - 1, 1), stride[axis], &span) || span > INT64_MAX / 16;
    if (shape[axis] > 1) overflows |= __builtin_add_overflow(end, span, &end);
  }
  if (overflows || end > INT64_MAX / 16)
    return ty_fail(TY_EVALUE, "the size %s with strides %s overflows", ty_shape_text(ndim, shape).text,
                   ty_shape_text(ndim, stride).text);
  *out = numel ? (size_t)end * (size_t)ty_dtype_size(dtype) : 0;
  return TY_OK;
}

static void place_on(ty_tensor *self, ty_device device) {
  self->device = device;
  self->keys = TY_KEY_BIT(device.kind);
  if (!(self->object.engine->modes.flags & TY_MODE_INFERENCE))
    self->keys |= TY_KEY_BIT(TY_KEY_AUTOGRAD_CPU + device.kind);
}

static inline ty_status allocate(ty_tensor **out, ty_engine *engine, ty_device device, ty_dtype dtype, int ndim,
                                 const int64_t *shape, const int64_t *stride, size_t bytes) {
  TY_TRY(new_header(out, engine, dtype, ndim, shape, stride));
  place_on(*out, device);
  ty_status status = ty_storage_new(&(*out)->storage, engine, device, bytes);
  if (status != TY_OK) ty_release(ty_take(out));
  return status;
}

ty_status ty_hollow(ty_tensor **out, ty_engine *engine, ty_device device, ty_dtype dtype, int ndim,
                    const int64_t *shape, const int64_t *stride, ty_storage *storage) {
  if (storage) {
    TY_TRY(new_header(out, engine, dtype, ndim, shape, stride));
    place_on(*out, device);
    (*out)->storage = storage;
    storage->refs++;
    return TY_OK;
  }
  TY_TRY(allocate(out, engine, device, dtype, ndim, shape, stride, 0));
  (*out)->storage->data = NULL;
  (*out)->storage->bytes = (size_t)(*out)->numel * (size_t)ty_dtype_size(dtype);
  return TY_OK;
}

ty_status ty_empty(ty_tensor **out, ty_engine *engine, ty_device device, ty_dtype dtype, int ndim,
                   const int64_t *shape) {
  int64_t numel = 0, stride[TY_MAX_DIMS];
  *out = NULL;
  TY_TRY(ty_count_elements(&numel, ndim, shape));
  ty_contiguous_strides(stride, ndim, shape);
  return allocate(out, engine, device, dtype, ndim, shape, stride, (size_t)numel * (size_t)ty_dtype_size(dtype));
}

ty_status ty_empty_strided(ty_tensor **out, ty_engine *engine, ty_device device, ty_dtype dtype, int ndim,
                           const int64_t *shape, const int64_t *stride) {
  size_t bytes = 0;
  *out = NULL;
  TY_TRY(count_bytes(&bytes, dtype, ndim, shape, stride, 0));
  return allocate(out, engine, device, dtype, ndim, shape, stride, bytes);
}

ty_status ty_empty_like(ty_tensor **out, ty_tensor *like, ty_dtype dtype) {
  int64_t stride[TY_MAX_DIMS];
  if (like->contiguous)
    ty_contiguous_strides(stride, like->ndim, like->shape);
  else
    ty_dense_strides(stride, like->ndim, like->shape, like->stride);
  return allocate(out, like->object.engine, like->device, dtype, like->ndim, like->shape, stride,
                  (size_t)like->numel * (size_t)ty_dtype_size(dtype));
}

static ty_status share_storage(ty_tensor **out, ty_tensor *self, int ndim, const int64_t *shape, const int64_t *stride,
                               int64_t offset) {
  TY_TRY(new_header(out, self->object.engine, self->dtype, ndim, shape, stride));
  ty_tensor *view = *out;
  view->device = self->device;
  view->keys = self->keys;
  view->offset = offset;
  view->storage = self->storage;
  view->storage->refs++;
  return TY_OK;
}

ty_status ty_restride(ty_tensor **out, ty_tensor *self, int ndim, const int64_t *shape, const int64_t *stride,
                      int64_t offset) {
  size_t bytes = 0, size = (size_t)ty_dtype_size(self->dtype);
  *out = NULL;
  TY_TRY(count_bytes(&bytes, self->dtype, ndim, shape, stride, offset));
  if (bytes > self->storage->bytes)
    return ty_fail(TY_ESHAPE,
                   "the size %s with strides %s and offset %" PRId64 " needs %zu elements of storage, got %zu",
                   ty_shape_text(ndim, shape).text, ty_shape_text(ndim, stride).text, offset, bytes / size,
                   self->storage->bytes / size);
  return share_storage(out, self, ndim, shape, stride, offset);
}

ty_status ty_alias(ty_tensor **out, ty_tensor *self) {
  TY_TRY(share_storage(out, self, self->ndim, self->shape, self->stride, self->offset));
  (*out)->identity = self->identity;
  (*out)->detached = self->detached;
  ty_status status = ty_share_version(*out, self);
  if (status != TY_OK) ty_release(ty_take(out));
  return status;
}

ty_status ty_assign(ty_tensor *self, ty_tensor *source) {
  if (self == source) return TY_OK;
  TY_TRY(set_dims(self, source->ndim, source->shape, source->stride));
  source->storage->refs++;
  ty_storage_release(self->storage, self->object.engine);
  self->storage = source->storage;
  self->offset = source->offset;
  self->dtype = source->dtype;
  self->device = source->device;
  self->keys = source->keys;
  self->identity = source->identity;
  return TY_OK;
}

ty_status ty_resize(ty_tensor *self, int ndim, const int64_t *shape) {
  int64_t numel = 0, stride[TY_MAX_DIMS];
  size_t bytes = 0;
  TY_TRY(ty_count_elements(&numel, ndim, shape));
  ty_contiguous_strides(stride, ndim, shape);
  TY_TRY(count_bytes(&bytes, self->dtype, ndim, shape, stride, self->offset));
  if (self->storage->fused) TY_TRY(self->storage->fused->flush(self, false));
  TY_TRY(ty_storage_grow(self->storage, self->object.engine, bytes));
  self->identity = (int64_t)++self->object.engine->serial;
  return set_dims(self, ndim, shape, stride);
}

ty_array ty_array_of(const ty_tensor *self) {
  int64_t first = self->numel ? self->offset : 0; /* an empty view may start past the end */
  return (ty_array){.data = self->storage->data + first * ty_dtype_size(self->dtype),
                    .dtype = self->dtype,
                    .ndim = self->ndim,
                    .numel = self->numel,
                    .shape = self->shape,
                    .stride = self->stride};
}

static inline ty_status open_array(ty_array *out, ty_tensor *self, bool writing) {
  if (TY_UNLIKELY(self->storage->fused)) TY_TRY(self->storage->fused->flush(self, writing));
  if (TY_UNLIKELY(self->storage->deferred)) TY_TRY(self->storage->deferred->flush(self, writing));
  *out = ty_array_of(self);
  return TY_OK;
}

ty_status ty_read(ty_array *out, ty_tensor *self) { return open_array(out, self, false); }

ty_status ty_write(ty_array *out, ty_tensor *self) { return open_array(out, self, true); }

ty_status ty_read_element(ty_value *out, ty_tensor *self) {
  ty_array array;
  uint64_t fetched = 0;
  TY_TRY(ty_read(&array, self));
  if (self->device.kind != TY_CPU) {
    ty_engine *engine = self->object.engine;
    TY_TRY(engine->gpus->transfer(engine, (ty_address){TY_CPU_DEVICE, &fetched}, (ty_address){self->device, array.data},
                                  ty_dtype_size(array.dtype)));
    array.data = &fetched;
  }
  *out = ty_element_load(array.data, array.dtype);
  return TY_OK;
}

ty_version *ty_version_of(ty_tensor *self) {
  if (self->version) return self->version;
  self->version = ty_heap_alloc(&self->object.engine->heap, sizeof *self->version);
  if (self->version) *self->version = (ty_version){.refs = 1};
  return self->version;
}

ty_status ty_share_version(ty_tensor *self, ty_tensor *source) {
  ty_version *version = ty_version_of(source);
  if (!version) return TY_ENOMEM;
  version->refs++;
  drop_version(self);
  self->version = version;
  return TY_OK;
}

bool ty_is_unshared(const ty_tensor *self) {
  const ty_tensor *base = self->history.base;
  if (self->object.refs > 1) return false;
  return base ? base->object.refs == 1 && base->storage == self->storage && self->storage->refs == 2
              : self->storage->refs == 1;
}

ty_text ty_device_text(ty_device device) {
  ty_text result = {"cpu"};
  if (device.kind == TY_CUDA) (void)snprintf(result.text, sizeof result.text, "cuda:%d", device.index);
  return result;
}

ty_status ty_expect_device(const char *noun, const ty_tensor *self, ty_device device) {
  if (ty_same_device(self->device, device)) return TY_OK;
  return ty_fail(TY_EVALUE, "expected %s on %s, got one on %s", noun, ty_device_text(device).text,
                 ty_device_text(self->device).text);
}

ty_status ty_device_parse(ty_device *out, const char *text) {
  static const char numbered[] = "cuda:";
  *out = (ty_device){strcmp(text, "cpu") == 0 ? TY_CPU : TY_CUDA, 0};
  if (out->kind == TY_CPU || strcmp(text, "cuda") == 0) return TY_OK;
  const char *digits = strncmp(text, numbered, strlen(numbered)) == 0 ? text + strlen(numbered) : "";
  size_t length = strspn(digits, "0123456789");
  if (length == 0 || length > 4 || digits[length])
    return ty_fail(TY_EVALUE, "expected the device \"cpu\", \"cuda\" or \"cuda:N\", got \"%s\"", text);
  out->index = (int16_t)strtol(digits, NULL, 10);
  return TY_OK;
}
