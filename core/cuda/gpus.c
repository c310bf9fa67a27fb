#include "cuda/gpus.h"

#include "cuda/kernels.h"
#include "dispatch/schema.h"

static const ty_backend kernels = {
    .name = "CUDA",
    .narrow_floats = true,
    .elementwise = &ty_cuda_elementwise,
    .fused = &ty_cuda_fused,
    .random = &ty_cuda_random,
    .norm = &ty_cuda_norm,
    .reduce = &ty_cuda_reduce,
    .linalg = &ty_cuda_linalg,
    .index = &ty_cuda_index,
    .matmul = &ty_cuda_matmul,
    .conv = &ty_cuda_conv,
};

static void enter(ty_engine *engine, int index) { (void)ty_cuda_enter(engine, index); }

static void *alloc(ty_engine *engine, int index, size_t bytes) {
  enter(engine, index);
  return ty_cuda_alloc(bytes);
}

static void free_data(ty_engine *engine, int index, void *data, size_t bytes) {
  ty_pool_free(&engine->gpu.queues[index].pool, data, bytes);
}

static ty_status empty_cache(ty_engine *engine, int index) {
  enter(engine, index);
  return ty_cuda_empty_cache();
}

/* The caller is an extension, which may go on to launch in the context that was current. */
static ty_status flush(ty_engine *engine, int index) {
  if (engine->gpu.queues[index].backlog.count == 0) return TY_OK;
  const ty_queue *before = ty_cuda_queue();
  enter(engine, index);
  ty_status status = ty_cuda_flush();
  TY_EACH_BIT(gpu, engine->gpu.opened) {
    if (&engine->gpu.queues[gpu] == before) enter(engine, (int)gpu);
  }
  return status;
}

static ty_gpu_usage *usage(ty_engine *engine, int index) { return &engine->gpu.queues[index].pool.usage; }

const ty_gpus ty_cuda_gpus = {
    .count = ty_cuda_count,
    .open = ty_cuda_open,
    .enter = enter,
    .kernels = &kernels,
    .alloc = alloc,
    .free = free_data,
    .transfer = ty_cuda_transfer,
    .flush = flush,
    .synchronize = ty_cuda_synchronize,
    .checksum = ty_cuda_checksum,
    .empty_cache = empty_cache,
    .facts = ty_cuda_facts,
    .usage = usage,
    .compile = ty_cuda_compile_script,
    .launch = ty_cuda_launch_script,
    .close = ty_cuda_close,
};
