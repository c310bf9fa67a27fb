/* A launch costs more than a formula over a few thousand numbers, so such work waits, and shares one. */
#ifndef TY_CUDA_BACKLOG_H
#define TY_CUDA_BACKLOG_H

#include "ops/elementwise.h"

/* Adds the job, which is not empty, to the current queue's backlog, if it is small and all of float32. */
ty_status ty_cuda_postpone(bool *taken, const ty_map *job);

#endif
