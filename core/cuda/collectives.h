/* Collectives between the GPUs of a job's ranks, by NCCL. They run on a stream of their own, beside the queue's. */
#ifndef TY_CUDA_COLLECTIVES_H
#define TY_CUDA_COLLECTIVES_H

#include "base/collective.h"
#include "tensor/gpus.h"

enum { TY_GROUP_ID_BYTES = 128 };

/* Each takes a GPU that is open. */
typedef struct {
  /* Names a new group, or with NULL only opens NCCL. Fails if there is none. */
  ty_status (*prepare)(char *id, ty_engine *engine, int index);
  /* Returns once every rank has called it. It fails on all if two share a GPU. */
  ty_status (*join)(ty_engine *engine, int index, const char *id, int rank, int ranks);
  /* Follows what is in the queue. `data` is contiguous, and nothing may touch or free it before `wait`. */
  ty_status (*start)(ty_engine *engine, int index, const ty_array *data, ty_group_kind kind, int root);
  /* What is added to the queue from now on follows the collectives so far. */
  ty_status (*wait)(ty_engine *engine, int index);
} ty_collectives;

/* NULL in a build without NCCL's header. */
extern const ty_collectives *const ty_cuda_collectives;

#endif
