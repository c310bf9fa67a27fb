/* One engine's work on one GPU: a stream, and what goes with it. */
#ifndef TY_CUDA_QUEUE_H
#define TY_CUDA_QUEUE_H

#include "cuda/driver.h"
#include "cuda/kernels/backlog.h"
#include "cuda/kernels/fault.h"
#include "cuda/memory.h"

enum { TY_STAGES = 4, TY_STAGE_BYTES = 2 << 20 };

/* The pinned memory through which every copy to or from the host goes. */
typedef struct {
  char stages[TY_STAGES][TY_STAGE_BYTES]; /* used in turn */
  ty_fault fault;
} ty_pinned;

/* Work that is not in the stream yet: see backlog.h. */
typedef struct {
  CUfunction kernel;
  int count, threads;
  ty_small_jobs jobs;
} ty_backlog;

typedef struct ty_queue {
  ty_engine *engine;
  int index;
  CUcontext context;
  CUstream stream;
  ty_backlog backlog;
  ty_pool pool;
  struct ty_running *services;

  ty_pinned *pinned;
  CUevent stage_done[TY_STAGES], handover;
  int stage;
  size_t staged; /* bytes of that stage */

  ty_fault *fault; /* on the GPU */
  bool suspect;    /* a kernel may have written to it */
} ty_queue;

ty_status ty_cuda_open(ty_engine *engine, int index);
void ty_cuda_close(ty_engine *engine);

/* Makes that queue this thread's current one, and gives it. */
ty_queue *ty_cuda_enter(ty_engine *engine, int index);
ty_queue *ty_cuda_queue(void);
/* Launches the current queue's backlog. Nothing else may be added to its stream, or wait for it, before that. */
ty_status ty_cuda_flush(void);

/* What a queue has one of from its first use until the queue closes, such as a library's handle on its stream. */
typedef struct {
  size_t size;                     /* of its state, which starts as zeros */
  ty_status (*start)(void *state); /* the queue is the current one */
  void (*stop)(void *state);       /* also after a start that failed. Services stop in reverse order. */
} ty_service;

/* The state of a service, which is static, on the current queue. It flushes, so that the service can add its work. */
ty_status ty_cuda_service(void **out, const ty_service *service);

/* Waits for the queue, and reports the first bad position that any of the engine's GPUs has met since the last time. */
ty_status ty_cuda_synchronize(ty_engine *engine, int index);
/* Where the kernels of the op that is running report a bad position. `noun` is static, and as in ty_fail_position. */
ty_alarm ty_cuda_alarm(const char *noun);

/* transfer.c */

ty_status ty_cuda_transfer(ty_engine *engine, ty_address to, ty_address from, size_t bytes);
/* These three use the current queue. A download is a synchronisation. */
ty_status ty_cuda_upload(void *to, const void *from, size_t bytes);
ty_status ty_cuda_download(void *to, const void *from, size_t bytes);
ty_status ty_cuda_clear(void *data, size_t bytes);

#endif
