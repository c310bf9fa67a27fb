/* The bytes that tensors share. A storage only ever grows, so a geometry that fitted once always fits. */
#ifndef TY_TENSOR_STORAGE_H
#define TY_TENSOR_STORAGE_H

#include "tensor/tensor.h"

/* The start of a list of writes that a storage has yet to get. */
typedef struct ty_deferred {
  /* Brings the bytes under `self` up to date, before they are read or written. */
  ty_status (*flush)(ty_tensor *self, bool writing);
  /* Frees the list. */
  void (*drop)(ty_storage *storage, ty_engine *engine);
} ty_deferred;

struct ty_storage {
  char *data; /* on the CPU, right after this header while it is small */
  size_t bytes;
  uint32_t inline_bytes;
  ty_device device;
  size_t refs;
  uint64_t serial;       /* of the tensor that it was made for */
  ty_deferred *deferred; /* owned, or NULL */
  ty_deferred *fused;    /* the formula that the bytes are to hold, or else those that read them; or NULL */
};

ty_status ty_storage_new(ty_storage **out, ty_engine *engine, ty_device device, size_t bytes);
/* Gives memory to a storage that ty_hollow made. Does nothing if it has some. */
ty_status ty_storage_allocate(ty_storage *self, ty_engine *engine);
/* Keeps the old bytes; the new ones are zero. */
ty_status ty_storage_grow(ty_storage *self, ty_engine *engine, size_t bytes);
/* Accepts NULL. */
void ty_storage_release(ty_storage *self, ty_engine *engine);

/* A tensor without gaps, not empty, on `storage`; if that is NULL, on a new one that has no memory yet. */
ty_status ty_hollow(ty_tensor **out, ty_engine *engine, ty_device device, ty_dtype dtype, int ndim,
                    const int64_t *shape, const int64_t *stride, ty_storage *storage);
/* The first element of a tensor; NULL if it has none, or if deferred work must be done before they are used. */
static inline void *ty_settled_data(const ty_tensor *self) {
  const ty_storage *storage = self->storage;
  if (storage->fused || storage->deferred || self->numel == 0) return NULL;
  return storage->data + self->offset * ty_dtype_size(self->dtype);
}
/* The bytes of a tensor as they lie, whatever has been deferred. */
ty_array ty_array_of(const ty_tensor *self);

#endif
