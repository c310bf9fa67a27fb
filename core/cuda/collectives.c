#include "cuda/collectives.h"

#if __has_include(<nccl.h>)

#include "cuda/queue.h"
#include "tensor/dtype.h"

#include <nccl.h>
#include <string.h>

_Static_assert(sizeof(ncclUniqueId) == TY_GROUP_ID_BYTES, "an id travels as bytes");

// clang-format off
#define FUNCTIONS(X)                                                                                                   \
  X(ncclGetErrorString) X(ncclGetUniqueId) X(ncclCommInitRank) X(ncclAllReduce) X(ncclBroadcast) X(ncclAllGather)
// clang-format on

typedef struct {
  FUNCTIONS(TY_POINTER)
  ncclComm_t comm;
  int rank, ranks;
  CUstream stream;
  CUevent handover;
} group;

#define NCCL(self, name, ...) status_of(self, (self)->name(__VA_ARGS__), #name)

static ty_status status_of(const group *self, ncclResult_t result, const char *name) {
  if (result == ncclSuccess) return TY_OK;
  return ty_fail(TY_ESTATE, "NCCL's %s failed: %s; NCCL_DEBUG=WARN shows more", name, self->ncclGetErrorString(result));
}

static ty_status open_group(void *state) {
  group *self = state;
#define X(name) TY_SYMBOL(*self, name)
  const ty_symbol symbols[] = {FUNCTIONS(X)};
  TY_TRY(ty_cuda_open_library("libnccl.so.2", symbols, TY_COUNT(symbols)));
  TY_TRY(TY_DRIVER(cuEventCreate, &self->handover, CU_EVENT_DISABLE_TIMING));
  return TY_DRIVER(cuStreamCreate, &self->stream, CU_STREAM_NON_BLOCKING);
}

/* The communicator is left to the end of the process: to destroy it may wait for ranks that will never come. */
static void close_group(void *state) {
  const group *self = state;
  if (self->handover) (void)ty_driver.cuEventDestroy(self->handover);
  if (self->stream) (void)ty_driver.cuStreamDestroy(self->stream);
}

static ty_status enter(group **out, ty_engine *engine, int index) {
  static const ty_service service = {sizeof(group), open_group, close_group};
  ty_cuda_enter(engine, index);
  return ty_cuda_service((void **)out, &service);
}

static ty_status prepare(char *id, ty_engine *engine, int index) {
  group *self = NULL;
  TY_TRY(enter(&self, engine, index));
  return id ? NCCL(self, ncclGetUniqueId, (ncclUniqueId *)id) : TY_OK;
}

static ty_status join(ty_engine *engine, int index, const char *id, int rank, int ranks) {
  group *self = NULL;
  ncclUniqueId name;
  ncclComm_t comm = NULL;
  TY_TRY(enter(&self, engine, index));
  memcpy(&name, id, sizeof name);
  TY_TRY(NCCL(self, ncclCommInitRank, &comm, ranks, name, rank)); /* on the GPU of the current context */
  self->comm = comm;
  self->rank = rank;
  self->ranks = ranks;
  return TY_OK;
}

static ty_status order(const group *self, CUstream first, CUstream second) {
  TY_TRY(TY_DRIVER(cuEventRecord, self->handover, first));
  return TY_DRIVER(cuStreamWaitEvent, second, self->handover, 0);
}

static ty_status reduce(const group *self, const ty_array *data, ty_group_kind kind) {
  static const ncclRedOp_t ops[] = {
      [TY_GROUP_SUM] = ncclSum, [TY_GROUP_PRODUCT] = ncclProd, [TY_GROUP_MIN] = ncclMin, [TY_GROUP_MAX] = ncclMax};
  ncclDataType_t type = ncclInt8;
  switch (data->dtype) {
  case TY_INT8: break;
  case TY_UINT8: type = ncclUint8; break;
  case TY_INT32: type = ncclInt32; break;
  case TY_INT64: type = ncclInt64; break;
  case TY_FLOAT32: type = ncclFloat32; break;
  case TY_FLOAT64: type = ncclFloat64; break;
  default: return ty_fail(TY_EVALUE, "%s must be widened for a reduction", ty_dtype_name(data->dtype));
  }
  return NCCL(self, ncclAllReduce, data->data, data->data, data->numel, type, ops[kind], self->comm, self->stream);
}

static ty_status start(ty_engine *engine, int index, const ty_array *data, ty_group_kind kind, int root) {
  group *self = NULL;
  TY_TRY(enter(&self, engine, index));
  if (!self->comm) return ty_fail(TY_ESTATE, "cuda:%d has joined no group", index);
  if (data->numel == 0) return TY_OK;
  TY_TRY(order(self, ty_cuda_queue()->stream, self->stream));
  size_t bytes = (size_t)data->numel * (size_t)ty_dtype_size(data->dtype), part = bytes / self->ranks;
  if (kind == TY_GROUP_BROADCAST)
    return NCCL(self, ncclBroadcast, data->data, data->data, bytes, ncclUint8, root, self->comm, self->stream);
  if (kind != TY_GROUP_GATHER) return reduce(self, data, kind);
  return NCCL(self, ncclAllGather, (char *)data->data + self->rank * part, data->data, part, ncclUint8, self->comm,
              self->stream);
}

static ty_status wait_for(ty_engine *engine, int index) {
  group *self = NULL;
  TY_TRY(enter(&self, engine, index));
  return order(self, self->stream, ty_cuda_queue()->stream);
}

const ty_collectives *const ty_cuda_collectives = &(const ty_collectives){prepare, join, start, wait_for};

#else
const ty_collectives *const ty_cuda_collectives = NULL;
#endif
