/* The process's one thread pool. */
#ifndef TY_BASE_POOL_H
#define TY_BASE_POOL_H

#include "base/status.h"

#define TY_MAX_THREADS 256

/* Does the items from `begin` up to `end`. `part` is below the count that ty_parallel_parts gave, and no two calls
   share one, so it can index scratch memory. A task cannot fail, and must not touch tensors or the engine. */
typedef void ty_task(void *context, int64_t begin, int64_t end, int part);

/* How many parts to cut `count` items into, so that each has at least `grain`: from 1 to the number of threads. */
int ty_parallel_parts(int64_t count, int64_t grain);

/* Cuts the items into `parts` even ranges, runs `task` on each and waits for all. The cuts depend on the arguments
   alone: when the pool is busy (a nested call, or another Lua state's), the caller runs the same parts in turn. */
void ty_parallel_run(int64_t count, int parts, ty_task *task, void *context);

static inline void ty_parallel_for(int64_t count, int64_t grain, ty_task *task, void *context) {
  if (count >= 2 * grain)
    ty_parallel_run(count, ty_parallel_parts(count, grain), task, context);
  else if (count > 0)
    task(context, 0, count, 0);
}

int ty_get_threads(void);
/* From 1 to TY_MAX_THREADS. */
ty_status ty_set_threads(int64_t count);
/* Unless a count has been asked for, takes only a share of the cores, which this many processes use. */
void ty_share_threads(int64_t processes);

#endif
