#include "cuda/queue.h"

#include "tensor/geometry.h"

#include <stddef.h>
#include <stdlib.h>

static _Thread_local ty_queue *current;

ty_queue *ty_cuda_queue(void) { return current; }

ty_queue *ty_cuda_enter(ty_engine *engine, int index) {
  current = &engine->gpu.queues[index];
  /* Other code may have changed the thread's context. If this fails, so does the next call that needs one. */
  (void)ty_driver.cuCtxSetCurrent(current->context);
  return current;
}

ty_status ty_cuda_flush(void) {
  ty_backlog *self = &current->backlog;
  if (self->count == 0) return TY_OK;
  void *arguments[] = {&self->jobs, &self->count};
  TY_TRY(TY_DRIVER(cuLaunchKernel, self->kernel, 1, 1, 1, self->threads, 1, 1, 0, current->stream, arguments, NULL));
  self->count = self->threads = 0;
  return TY_OK;
}

typedef struct ty_running {
  struct ty_running *next;
  const ty_service *service;
  max_align_t state[];
} running;

static ty_status start_service(const ty_service *service) {
  running *added = calloc(1, sizeof *added + service->size);
  if (!added) return ty_fail(TY_ENOMEM, "memory cannot hold the state of a CUDA library");
  ty_status status = service->start(added->state);
  if (status != TY_OK) {
    service->stop(added->state);
    free(added);
    return status;
  }
  added->next = current->services;
  added->service = service;
  current->services = added;
  return TY_OK;
}

ty_status ty_cuda_service(void **out, const ty_service *service) {
  TY_TRY(ty_cuda_flush());
  running *found = current->services;
  while (found && found->service != service) found = found->next;
  if (!found) {
    /* A library takes memory from the driver as it starts, and has many ways to say that there was none. */
    if (start_service(service) != TY_OK) {
      TY_TRY(ty_cuda_empty_cache());
      TY_TRY(start_service(service));
    }
    found = current->services;
  }
  *out = found->state;
  return TY_OK;
}

static ty_status start(ty_queue *self) {
  TY_TRY(ty_cuda_context(&self->context, self->index));
  TY_TRY(TY_DRIVER(cuCtxSetCurrent, self->context));
  /* A blocking stream keeps its order with the default one, on which a C extension would launch. */
  TY_TRY(TY_DRIVER(cuStreamCreate, &self->stream, CU_STREAM_DEFAULT));
  TY_TRY(TY_DRIVER(cuEventCreate, &self->handover, CU_EVENT_DISABLE_TIMING));
  for (int i = 0; i < TY_STAGES; i++) TY_TRY(TY_DRIVER(cuEventCreate, &self->stage_done[i], CU_EVENT_DISABLE_TIMING));
  TY_TRY(TY_DRIVER(cuMemHostAlloc, (void **)&self->pinned, sizeof *self->pinned, CU_MEMHOSTALLOC_PORTABLE));
  CUdeviceptr fault = 0;
  TY_TRY(TY_DRIVER(cuMemAlloc, &fault, sizeof *self->fault));
  self->fault = (ty_fault *)(uintptr_t)fault;
  return TY_DRIVER(cuMemsetD8Async, fault, 0, sizeof *self->fault, self->stream);
}

/* Takes down as much as was started. Nobody is left to hear of a failure. */
static void stop(ty_queue *self) {
  if (!self->context) return;
  (void)ty_driver.cuCtxSetCurrent(self->context);
  if (self->stream) (void)ty_driver.cuStreamSynchronize(self->stream);
  while (self->services) {
    running *last = self->services;
    self->services = last->next;
    last->service->stop(last->state);
    free(last);
  }
  ty_pool_close(&self->pool);
  if (self->fault) (void)ty_driver.cuMemFree(ty_device_pointer(self->fault));
  if (self->pinned) (void)ty_driver.cuMemFreeHost(self->pinned);
  for (int i = 0; i < TY_STAGES; i++)
    if (self->stage_done[i]) (void)ty_driver.cuEventDestroy(self->stage_done[i]);
  if (self->handover) (void)ty_driver.cuEventDestroy(self->handover);
  if (self->stream) (void)ty_driver.cuStreamDestroy(self->stream);
  *self = (ty_queue){0};
}

ty_status ty_cuda_open(ty_engine *engine, int index) {
  int count = 0;
  TY_TRY(ty_cuda_count(&count));
  if (index < 0 || index >= count)
    return ty_fail(TY_EVALUE, "the last GPU here is cuda:%d (they count from 0, as the driver's do)", count - 1);
  if (!engine->gpu.queues) engine->gpu.queues = calloc(count, sizeof(ty_queue));
  if (!engine->gpu.queues) return ty_fail(TY_ENOMEM, "memory cannot hold the queues of the GPUs");
  ty_queue *self = &engine->gpu.queues[index];
  if (engine->gpu.opened >> index & 1) return TY_OK;
  self->engine = engine;
  self->index = index;
  const char *exact = getenv("TYCHO_CUDA_EXACT");
  self->pool.exact = exact && *exact;
  ty_status status = start(self);
  if (status == TY_OK)
    engine->gpu.opened |= UINT64_C(1) << index;
  else
    stop(self);
  return status;
}

void ty_cuda_close(ty_engine *engine) {
  int count = 0;
  (void)ty_cuda_count(&count);
  for (int index = 0; index < count; index++) stop(&engine->gpu.queues[index]);
  free(engine->gpu.queues);
  engine->gpu.queues = NULL;
  engine->gpu.opened = 0;
}

ty_alarm ty_cuda_alarm(const char *noun) {
  current->suspect = true;
  return (ty_alarm){current->fault, current->engine->gpu.calls, current->engine->gpu.op, noun};
}

static ty_status finish(ty_queue *self) {
  const ty_fault *fault = &self->pinned->fault;
  CUdeviceptr record = ty_device_pointer(self->fault);
  TY_TRY(ty_cuda_flush());
  if (self->suspect) TY_TRY(TY_DRIVER(cuMemcpyDtoHAsync, &self->pinned->fault, record, sizeof *fault, self->stream));
  TY_TRY(TY_DRIVER(cuStreamSynchronize, self->stream));
  bool raised = self->suspect && fault->raised;
  self->suspect = false;
  if (!raised) return TY_OK;
  TY_TRY(TY_DRIVER(cuMemsetD8Async, record, 0, sizeof fault->raised, self->stream));
  ty_set_position_error(fault->noun, fault->position, fault->size);
  return ty_fail(TY_ESTATE, "an earlier %s on cuda:%d failed, so what was computed from it is wrong: %s", fault->op,
                 self->index, ty_last_error());
}

ty_status ty_cuda_synchronize(ty_engine *engine, int index) {
  int count = 0;
  TY_TRY(ty_cuda_count(&count));
  /* Wrong values may have been copied here from another GPU. */
  for (int other = 0; other < count; other++)
    if (other != index && engine->gpu.queues[other].suspect) TY_TRY(finish(ty_cuda_enter(engine, other)));
  return finish(ty_cuda_enter(engine, index));
}
