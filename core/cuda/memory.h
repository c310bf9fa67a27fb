/* The memory of the current queue's GPU. A freed block is cached and can be handed out again at once, since all work on
   it goes through the one stream. */
#ifndef TY_CUDA_MEMORY_H
#define TY_CUDA_MEMORY_H

#include "tensor/gpus.h"

/* Blocks come in eight sizes for each doubling, from 512 bytes. */
enum { TY_BLOCK_SIZES = 8 * (64 - 9) };

typedef struct {
  void **spare;
  uint32_t count;
  uint32_t owned, room; /* `spare` has room for every block of this size, so that freeing cannot fail */
} ty_bin;

typedef struct {
  ty_bin bins[TY_BLOCK_SIZES];
  ty_gpu_usage usage;
  bool exact;     /* for checkers of memory: no block is rounded up, or handed out twice */
  size_t settled; /* the least that was allocated since the host was last asked to collect its garbage */
} ty_pool;

/* Uninitialised memory, aligned to 256 bytes, or NULL with the message set: the caller then returns TY_ENOMEM. */
void *ty_cuda_alloc(size_t bytes);
/* Accepts NULL. */
void ty_pool_free(ty_pool *self, void *data, size_t bytes);
/* Waits for the queue, and gives the cached blocks back to the driver. */
ty_status ty_cuda_empty_cache(void);
/* The same for an idle queue that is closing. */
void ty_pool_close(ty_pool *self);

/* `TY_SCRATCH(name);` declares memory that ty_scratch_take fills in, and that is freed when it leaves scope. */
typedef struct {
  void *data;
  size_t bytes;
  ty_pool *pool;
} ty_scratch;

#define TY_SCRATCH(name) __attribute__((cleanup(ty_scratch_release))) ty_scratch name = {0}
ty_status ty_scratch_take(ty_scratch *self, int64_t count, size_t size);
static inline void ty_scratch_release(ty_scratch *self) { ty_pool_free(self->pool, self->data, self->bytes); }

#endif
