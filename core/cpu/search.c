/* Finds where values belong in sorted rows. */
#include "cpu/sort.h"

#include "base/pool.h"
#include "cpu/specialised.h"

enum {
  GRAIN = 1 << 11, /* values that are worth a thread */
  LANES = 6,
};

#define TY_TEMPLATE "cpu/search_typed.h"
#include "cpu/each_dtype.h"

static void bisect_range(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  static void (*const searchers[TY_DTYPES])(const ty_search *, int64_t, int64_t, int64_t) = TY_BY_DTYPE(bisect);
  const ty_search *job = context;
  for (int64_t row = begin / job->count; begin < end; begin = ++row * job->count)
    searchers[job->dtype](job, row, begin, TY_MIN(end, (row + 1) * job->count));
}

ty_status ty_cpu_bisect(const ty_search *search) {
  ty_search job = *search;
  ty_parallel_for(job.rows * job.count, GRAIN, bisect_range, &job);
  return TY_OK;
}
