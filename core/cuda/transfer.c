/* Bytes to, from and between GPUs. Those of the host pass through pinned memory, so an upload does not wait for the
   work before it, and the host's buffer is free again on return. */
#include "cuda/queue.h"

#include <string.h>

/* Pinned memory that no copy in the queue uses. `bytes` fits in a stage. */
static ty_status stage(char **out, ty_queue *queue, size_t bytes) {
  enum { ALIGNMENT = 64 };
  TY_TRY(ty_cuda_flush());
  if (queue->staged + bytes > TY_STAGE_BYTES) {
    int next = (queue->stage + 1) % TY_STAGES;
    TY_TRY(TY_DRIVER(cuEventRecord, queue->stage_done[queue->stage], queue->stream));
    TY_TRY(TY_DRIVER(cuEventSynchronize, queue->stage_done[next]));
    queue->stage = next;
    queue->staged = 0;
  }
  *out = queue->pinned->stages[queue->stage] + queue->staged;
  queue->staged += (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  return TY_OK;
}

ty_status ty_cuda_upload(void *to, const void *from, size_t bytes) {
  ty_queue *queue = ty_cuda_queue();
  for (size_t done = 0; done < bytes; done += TY_STAGE_BYTES) {
    size_t part = TY_MIN(bytes - done, (size_t)TY_STAGE_BYTES);
    char *pinned = NULL;
    TY_TRY(stage(&pinned, queue, part));
    memcpy(pinned, (const char *)from + done, part);
    TY_TRY(TY_DRIVER(cuMemcpyHtoDAsync, ty_device_pointer(to) + done, pinned, part, queue->stream));
  }
  return TY_OK;
}

ty_status ty_cuda_download(void *to, const void *from, size_t bytes) {
  ty_queue *queue = ty_cuda_queue();
  for (size_t done = 0; done < bytes; done += TY_STAGE_BYTES) {
    size_t part = TY_MIN(bytes - done, (size_t)TY_STAGE_BYTES);
    char *pinned = NULL;
    TY_TRY(stage(&pinned, queue, part));
    TY_TRY(TY_DRIVER(cuMemcpyDtoHAsync, pinned, ty_device_pointer(from) + done, part, queue->stream));
    TY_TRY(ty_cuda_synchronize(queue->engine, queue->index));
    memcpy((char *)to + done, pinned, part);
  }
  return TY_OK;
}

ty_status ty_cuda_clear(void *data, size_t bytes) {
  TY_TRY(ty_cuda_flush());
  return TY_DRIVER(cuMemsetD8Async, ty_device_pointer(data), 0, bytes, ty_cuda_queue()->stream);
}

/* What is added to the queue of `second` from now on waits for what is in that of `first`. It enters `second`. */
static ty_status order(ty_engine *engine, int first, int second) {
  const ty_queue *earlier = ty_cuda_enter(engine, first);
  TY_TRY(ty_cuda_flush());
  TY_TRY(TY_DRIVER(cuEventRecord, earlier->handover, earlier->stream));
  return TY_DRIVER(cuStreamWaitEvent, ty_cuda_enter(engine, second)->stream, earlier->handover, 0);
}

static ty_status copy_between(ty_engine *engine, ty_address to, ty_address from, size_t bytes) {
  const ty_queue *source = &engine->gpu.queues[from.device.index], *target = &engine->gpu.queues[to.device.index];
  TY_TRY(order(engine, source->index, target->index));
  TY_TRY(ty_cuda_flush());
  TY_TRY(TY_DRIVER(cuMemcpyPeerAsync, ty_device_pointer(to.data), target->context, ty_device_pointer(from.data),
                   source->context, bytes, target->stream));
  return order(engine, target->index, source->index); /* the source may be written to next */
}

ty_status ty_cuda_transfer(ty_engine *engine, ty_address to, ty_address from, size_t bytes) {
  if (bytes == 0) return TY_OK;
  const ty_queue *queue = ty_cuda_enter(engine, (to.device.kind == TY_CPU ? from : to).device.index);
  if (!from.data) return ty_cuda_clear(to.data, bytes);
  if (to.device.kind == TY_CPU) return ty_cuda_download(to.data, from.data, bytes);
  if (from.device.kind == TY_CPU) return ty_cuda_upload(to.data, from.data, bytes);
  if (to.device.index != from.device.index) return copy_between(engine, to, from, bytes);
  TY_TRY(ty_cuda_flush());
  return TY_DRIVER(cuMemcpyDtoDAsync, ty_device_pointer(to.data), ty_device_pointer(from.data), bytes, queue->stream);
}
