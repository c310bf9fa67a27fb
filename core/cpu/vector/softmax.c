/* softmax, log_softmax and their gradients. Each row or tile is finished while it is still in the cache. */
#include "cpu/vector/softmax.h"

#include "base/pool.h"
#include "cpu/vector/math.h"

enum {
  GRAIN = 1 << 13, /* elements that are worth a thread */
  CHUNK = 1024,    /* elements of a row that are summed in their own precision, before the sum joins a double */
  TILE = 512,      /* columns that are normalised together */
  SHORT_ROW = 32,  /* rows with fewer elements are normalised together too, */
  BATCH = 64,      /* this many at a time */
};

static int64_t tiles_across(const ty_softmax *job) { return (job->lines.inner + TILE - 1) / TILE; }

#define TY_TEMPLATE "cpu/vector/softmax_typed.h"
#define TY_TEMPLATE_WIDE
#include "cpu/each_dtype.h"

ty_status TY_ISA(ty_cpu_softmax)(const ty_softmax *softmax) {
  ty_softmax job = *softmax;
  int64_t grain = 1 + GRAIN / (job.lines.length * TY_MIN(job.lines.inner, TILE));
  ty_parallel_for(job.lines.outer * tiles_across(&job), grain, job.dtype == TY_FLOAT32 ? task_float32 : task_float64,
                  &job);
  return TY_OK;
}
