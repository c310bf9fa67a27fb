#include "tensor/storage.h"

#include <string.h>

static char *alloc_data(ty_engine *engine, ty_device device, size_t bytes) {
  return device.kind == TY_CPU ? ty_heap_alloc(&engine->heap, bytes) : engine->gpus->alloc(engine, device.index, bytes);
}

static void count_data(const ty_storage *self, ty_engine *engine) {
  if (self->device.kind == TY_CPU) engine->tensor_bytes += self->bytes;
  engine->tensor_bytes_ever += self->bytes;
}

static void free_data(ty_storage *self, ty_engine *engine) {
  if (TY_UNLIKELY(!self->data)) return;
  if (self->device.kind == TY_CPU) engine->tensor_bytes -= self->bytes;
  if (self->bytes <= self->inline_bytes) return;
  if (self->device.kind == TY_CPU)
    ty_heap_free(&engine->heap, self->data, self->bytes);
  else
    engine->gpus->free(engine, self->device.index, self->data, self->bytes);
}

ty_status ty_storage_new(ty_storage **out, ty_engine *engine, ty_device device, size_t bytes) {
  uint32_t inline_bytes = bytes <= TY_HEAP_SMALL - sizeof **out && device.kind == TY_CPU ? bytes : 0;
  ty_storage *self = ty_heap_alloc(&engine->heap, sizeof *self + inline_bytes);
  if (!self) return TY_ENOMEM;
  char *data = bytes > inline_bytes ? alloc_data(engine, device, bytes) : (char *)(self + 1);
  if (!data) {
    ty_heap_free(&engine->heap, self, sizeof *self);
    return TY_ENOMEM;
  }
  *self = (ty_storage){data, bytes, inline_bytes, device, .refs = 1, .serial = engine->serial};
  count_data(self, engine);
  *out = self;
  return TY_OK;
}

ty_status ty_storage_allocate(ty_storage *self, ty_engine *engine) {
  if (self->data) return TY_OK;
  self->data = alloc_data(engine, self->device, self->bytes);
  if (!self->data) return TY_ENOMEM;
  count_data(self, engine);
  return TY_OK;
}

/* Gives `grown` the bytes of `old`, and then zeros. */
static ty_status carry_over(const ty_storage *grown, const ty_storage *old, ty_engine *engine) {
  ty_device device = old->device;
  char *rest = grown->data + old->bytes;
  if (device.kind == TY_CPU) {
    memcpy(grown->data, old->data, old->bytes);
    memset(rest, 0, grown->bytes - old->bytes);
    return TY_OK;
  }
  TY_TRY(
      engine->gpus->transfer(engine, (ty_address){device, grown->data}, (ty_address){device, old->data}, old->bytes));
  return engine->gpus->transfer(engine, (ty_address){device, rest}, (ty_address){device}, grown->bytes - old->bytes);
}

ty_status ty_storage_grow(ty_storage *self, ty_engine *engine, size_t bytes) {
  if (bytes <= self->bytes) return TY_OK;
  ty_storage grown = *self;
  grown.bytes = bytes;
  grown.data = alloc_data(engine, self->device, bytes);
  if (!grown.data) return TY_ENOMEM;
  count_data(&grown, engine);
  ty_status status = carry_over(&grown, self, engine);
  free_data(status == TY_OK ? self : &grown, engine);
  if (status == TY_OK) *self = grown;
  return status;
}

void ty_storage_release(ty_storage *self, ty_engine *engine) {
  if (!self || --self->refs > 0) return;
  if (TY_UNLIKELY(self->deferred)) self->deferred->drop(self, engine);
  if (TY_UNLIKELY(self->fused)) self->fused->drop(self, engine);
  free_data(self, engine);
  ty_heap_free(&engine->heap, self, sizeof *self + self->inline_bytes);
}
