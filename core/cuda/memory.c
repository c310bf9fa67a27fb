#include "cuda/queue.h"

#include <stdlib.h>

enum { LEAST_SHIFT = 9, MIB = 1 << 20 };

static int rank_of(size_t bytes) {
  if (bytes <= 1 << LEAST_SHIFT) return 0;
  int shift = 63 - __builtin_clzll(bytes - 1);
  return 8 * (shift - LEAST_SHIFT) + (int)((bytes - 1) >> (shift - 3) & 7) + 1;
}

static size_t size_of(int rank) { return (size_t)(8 + rank % 8) << (rank / 8 + LEAST_SHIFT - 3); }

static void release_spares(ty_pool *self) {
  for (int rank = 0; rank < TY_BLOCK_SIZES; rank++)
    for (ty_bin *bin = &self->bins[rank]; bin->count; bin->owned--) {
      (void)ty_driver.cuMemFree(ty_device_pointer(bin->spare[--bin->count]));
      self->usage.reserved -= size_of(rank);
    }
}

ty_status ty_cuda_empty_cache(void) {
  TY_TRY(ty_cuda_flush());
  TY_TRY(TY_DRIVER(cuStreamSynchronize, ty_cuda_queue()->stream));
  release_spares(&ty_cuda_queue()->pool);
  return TY_OK;
}

void ty_pool_close(ty_pool *self) {
  release_spares(self);
  for (int rank = 0; rank < TY_BLOCK_SIZES; rank++) free(self->bins[rank].spare);
}

static ty_status out_of_memory(const ty_queue *queue, size_t bytes) {
  size_t available = 0, total = 0;
  TY_TRY(TY_DRIVER(cuMemGetInfo, &available, &total));
  return ty_fail(TY_ENOMEM,
                 "cuda:%d is out of memory: %.1f MiB are needed, and %.1f of its %.1f are free; tensors hold %.1f",
                 queue->index, (double)bytes / MIB, (double)available / MIB, (double)total / MIB,
                 (double)queue->pool.usage.allocated / MIB);
}

/* Adds a new block to the spare ones of its size. */
static ty_status grow(ty_queue *queue, int rank, size_t bytes) {
  ty_bin *bin = &queue->pool.bins[rank];
  if (bin->owned == bin->room) {
    void **wider = realloc(bin->spare, (2 * (size_t)bin->room + 8) * sizeof *wider);
    if (!wider) return ty_fail(TY_ENOMEM, "memory cannot hold the list of a GPU's blocks");
    bin->spare = wider;
    bin->room = 2 * bin->room + 8;
  }
  CUdeviceptr block = 0;
  ty_status status = TY_DRIVER(cuMemAlloc, &block, bytes);
  if (status == TY_ENOMEM) {
    TY_TRY(ty_cuda_empty_cache());
    status = TY_DRIVER(cuMemAlloc, &block, bytes);
  }
  if (status != TY_OK) return status == TY_ENOMEM ? out_of_memory(queue, bytes) : status;
  bin->spare[bin->count++] = (void *)(uintptr_t)block;
  bin->owned++;
  queue->pool.usage.reserved += size_of(rank);
  return TY_OK;
}

/* A collection takes the host as long as a GPU needs to write a gigabyte, so garbage may grow to a share of the card,
   but never to more than half of what is left of it. */
static void pace(ty_queue *queue) {
  ty_pool *pool = &queue->pool;
  size_t total = ty_cuda_facts(queue->index)->total;
  size_t slack = TY_MIN(TY_MAX(total / 32, pool->settled / 4), (total - TY_MIN(total, pool->settled)) / 2);
  if (pool->usage.allocated <= pool->settled + slack) return;
  queue->engine->crowded = true;
  pool->settled = pool->usage.allocated;
}

/* Leaves a block for `bytes` on top of the spare ones of its size. */
static ty_status provide(ty_queue *queue, int rank, size_t bytes) {
  enum { EXACT_SPARES = 64 };
  ty_pool *pool = &queue->pool;
  if (!pool->exact) return pool->bins[rank].count ? TY_OK : grow(queue, rank, size_of(rank));
  if (pool->bins[rank].count > EXACT_SPARES) TY_TRY(ty_cuda_empty_cache());
  return grow(queue, rank, TY_MAX(bytes, 1));
}

void *ty_cuda_alloc(size_t bytes) {
  ty_queue *queue = ty_cuda_queue();
  if (bytes > ty_cuda_facts(queue->index)->total) return out_of_memory(queue, bytes), NULL;
  int rank = rank_of(bytes);
  ty_bin *bin = &queue->pool.bins[rank];
  if (provide(queue, rank, bytes) != TY_OK) return NULL;
  ty_gpu_usage *usage = &queue->pool.usage;
  usage->allocated += size_of(rank);
  usage->peak = TY_MAX(usage->peak, usage->allocated);
  pace(queue);
  return bin->spare[--bin->count];
}

void ty_pool_free(ty_pool *self, void *data, size_t bytes) {
  if (!data) return;
  int rank = rank_of(bytes);
  self->bins[rank].spare[self->bins[rank].count++] = data;
  self->usage.allocated -= size_of(rank);
  self->settled = TY_MIN(self->settled, self->usage.allocated);
}

ty_status ty_scratch_take(ty_scratch *self, int64_t count, size_t size) {
  if (__builtin_mul_overflow(count, size, &self->bytes)) self->bytes = SIZE_MAX;
  self->pool = &ty_cuda_queue()->pool;
  self->data = ty_cuda_alloc(self->bytes);
  return self->data ? TY_OK : TY_ENOMEM;
}
