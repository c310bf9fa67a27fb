/* Compiled kernels on disk. Processes may share the folder: a file appears whole, and a damaged one is ignored. Where
   the folder cannot be written, there is no cache and no error. */
#ifndef TY_CUDA_CACHE_H
#define TY_CUDA_CACHE_H

#include "base/status.h"

/* Two independent hashes of all that went into a kernel. It starts as zeros. */
typedef struct {
  uint64_t product;
  uint32_t crc;
} ty_cache_key;

void ty_cache_key_add(ty_cache_key *self, const void *data, size_t bytes);

/* What was written under that key, for the caller to free, or NULL. */
char *ty_cache_read(ty_cache_key key);
void ty_cache_write(ty_cache_key key, const char *data, size_t bytes);

#endif
