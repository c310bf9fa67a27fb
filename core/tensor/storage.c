#include "tensor/storage.h"

#include <string.h>

static void free_data(ty_storage *self, ty_engine *engine) {
  if (self->bytes > self->inline_bytes) ty_heap_free(&engine->heap, self->data, self->bytes);
  engine->tensor_bytes -= self->bytes;
}

ty_status ty_storage_new(ty_storage **out, ty_engine *engine, size_t bytes) {
  size_t inline_bytes = bytes <= TY_HEAP_SMALL - sizeof **out ? bytes : 0;
  ty_storage *self = ty_heap_alloc(&engine->heap, sizeof *self + inline_bytes);
  if (!self) return TY_ENOMEM;
  char *data = bytes > inline_bytes ? ty_heap_alloc(&engine->heap, bytes) : (char *)(self + 1);
  if (!data) {
    ty_heap_free(&engine->heap, self, sizeof *self);
    return TY_ENOMEM;
  }
  *self = (ty_storage){.data = data, .bytes = bytes, .inline_bytes = inline_bytes, .refs = 1, .serial = engine->serial};
  engine->tensor_bytes += bytes;
  engine->tensor_bytes_ever += bytes;
  *out = self;
  return TY_OK;
}

ty_status ty_storage_grow(ty_storage *self, ty_engine *engine, size_t bytes) {
  if (bytes <= self->bytes) return TY_OK;
  char *data = ty_heap_alloc(&engine->heap, bytes);
  if (!data) return TY_ENOMEM;
  memcpy(data, self->data, self->bytes);
  memset(data + self->bytes, 0, bytes - self->bytes);
  free_data(self, engine);
  self->data = data;
  self->bytes = bytes;
  engine->tensor_bytes += bytes;
  engine->tensor_bytes_ever += bytes;
  return TY_OK;
}

void ty_storage_release(ty_storage *self, ty_engine *engine) {
  if (!self || --self->refs > 0) return;
  if (TY_UNLIKELY(self->deferred)) self->deferred->drop(self, engine);
  free_data(self, engine);
  ty_heap_free(&engine->heap, self, sizeof *self + self->inline_bytes);
}
