/* The bytes that tensors share. A storage only ever grows, so a geometry that fitted once always fits. */
#ifndef TY_TENSOR_STORAGE_H
#define TY_TENSOR_STORAGE_H

#include "tensor/tensor.h"

struct ty_storage {
  char *data; /* right after this header, while it is small */
  size_t bytes;
  size_t inline_bytes;
  size_t refs;
};

ty_status ty_storage_new(ty_storage **out, ty_engine *engine, size_t bytes);
/* Keeps the old bytes; the new ones are zero. */
ty_status ty_storage_grow(ty_storage *self, ty_engine *engine, size_t bytes);
/* Accepts NULL. */
void ty_storage_release(ty_storage *self, ty_engine *engine);

#endif
