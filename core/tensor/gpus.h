/* What the engine asks of GPUs, apart from their kernels. Each engine has a queue and a cache of memory on every GPU
   that it has opened. Work is done in the order of the queue, and later than the call that adds it. */
#ifndef TY_TENSOR_GPUS_H
#define TY_TENSOR_GPUS_H

#include "tensor/state.h"

typedef struct {
  ty_device device;
  void *data;
} ty_address;

typedef struct {
  char name[256];
  int major, minor, processors;
  size_t total; /* bytes */
} ty_gpu_facts;

/* Bytes. */
typedef struct {
  size_t allocated, peak; /* by tensors and by kernels at work: now, and at most */
  size_t reserved;        /* with the cache */
} ty_gpu_usage;

/* A parameter of a script's kernel. */
typedef struct {
  int32_t dtype; /* of it or of what it points to, or -1 for a type that has none */
  int32_t is_pointer, is_const, is_unsigned;
} ty_gpu_param;

enum { TY_MAX_GPU_PARAMS = 28 };

/* A kernel that a script wrote, loaded on one GPU for as long as the process lives. */
typedef struct {
  void *function;
  int32_t count;
  ty_gpu_param params[TY_MAX_GPU_PARAMS];
} ty_gpu_kernel;

typedef struct {
  int64_t grid[3], block[3];
  int64_t shared; /* bytes */
} ty_gpu_launch;

typedef struct ty_gpus {
  /* How many there are. If none, it fails with what is missing. */
  ty_status (*count)(int *out);
  /* Makes one ready for this engine. All that follows takes only a GPU for which this has succeeded. */
  ty_status (*open)(ty_engine *engine, int index);
  /* Sends this thread's next calls of `kernels` to that GPU. */
  void (*enter)(ty_engine *engine, int index);
  const struct ty_backend *kernels;

  /* Uninitialised memory, or NULL with the message set. */
  void *(*alloc)(ty_engine *engine, int index, size_t bytes);
  /* The work in the queue may still use it. Accepts NULL. */
  void (*free)(ty_engine *engine, int index, void *data, size_t bytes);
  /* Copies to or from a GPU; NULL data to copy from stands for zeros. The host's memory is done with on return, so a
     copy to the host is a synchronisation. */
  ty_status (*transfer)(ty_engine *engine, ty_address to, ty_address from, size_t bytes);
  /* Hands all of the queue to the driver, so that work which others give it comes later. */
  ty_status (*flush)(ty_engine *engine, int index);
  /* Waits for the queue, and fails if something in it went wrong. */
  ty_status (*synchronize)(ty_engine *engine, int index);
  /* A number that depends on all of the bytes. */
  ty_status (*checksum)(uint64_t *out, ty_engine *engine, ty_address start, size_t bytes);
  ty_status (*empty_cache)(ty_engine *engine, int index);

  const ty_gpu_facts *(*facts)(int index);
  ty_gpu_usage *(*usage)(ty_engine *engine, int index);

  /* Finds the kernel of that name, which is an identifier, in CUDA C. */
  ty_status (*compile)(ty_gpu_kernel *out, ty_engine *engine, int index, const char *source, const char *name);
  /* `values` holds the address of each argument. */
  ty_status (*launch)(ty_engine *engine, int index, const ty_gpu_kernel *kernel, const ty_gpu_launch *how,
                      void **values);

  /* Closes what `open` made. */
  void (*close)(ty_engine *engine);
} ty_gpus;

static inline bool ty_same_device(ty_device a, ty_device b) { return a.kind == b.kind && a.index == b.index; }

#endif
