/* Scatters elements or slices. No two threads meet at an element, so the values for each arrive in order. */
#include "base/pool.h"
#include "cpu/positions.h"
#include "cpu/vector/pairing.h"
#include "cpu/vector/sheet.h"

enum {
  STAGE = 1 << 12,    /* the longest line of 16-bit floats that is summed in a wider copy */
  LIST = 256,         /* slices that are listed at a time */
  AHEAD = 4,          /* how many slices ahead the start of one is asked for, */
  START_BYTES = 512,  /* and how much of it */
  SHARE_BYTES = 1024, /* with a smaller share of each slice, threads would contend for cache lines */
};

typedef struct {
  char *target;
  const char *values;
} slice;

SPECIALISED void fetch_slice(const slice *list, int i, int count, int64_t bytes) {
  if (i >= count) return;
  fetch(list[i].target, TY_MIN(bytes, START_BYTES));
  fetch(list[i].values, TY_MIN(bytes, START_BYTES));
}

#define TY_TEMPLATE "cpu/vector/scatter_typed.h"
#include "cpu/each_dtype.h"

typedef struct {
  transfer walk;
  ty_dtype dtype;
  ty_put_mode mode;
  ty_value alpha;
  int split;     /* the dim that threads share, */
  int64_t least; /* or else the first of the offsets that they do */
} scattering;

/* The offsets, less the pairing's `first`, whose slices a thread writes. */
typedef struct {
  uint64_t begin, count;
} estate;

static const estate everything = {0, UINT64_MAX};

/* Lists the slices that are owned without a branch, and then knows early what memory they need. */
static void scatter_slices(const scattering *job, const sheet *rows, estate owned) {
  static void (*const combiners[TY_DTYPES])(const slice *, int, int64_t, ty_put_mode, ty_value) =
      TY_BY_DTYPE(combine_slices);
  const int64_t bytes = rows->n * job->walk.size;
  slice list[LIST];
  for (int64_t row = 0; row < rows->count;) {
    int count = 0;
    for (; row < rows->count && count < LIST; row++) {
      list[count] = (slice){slice_at(rows, row), rows->at[VALUES] + row * rows->pitch[VALUES]};
      count += (uint64_t)slice_offset(rows, row) - owned.begin < owned.count ? 1 : 0;
    }
    if (job->mode != TY_PUT_COPY) combiners[job->dtype](list, count, rows->n, job->mode, job->alpha);
    for (int i = 0; job->mode == TY_PUT_COPY && i < count; i++) {
      fetch_slice(list, i + AHEAD, count, bytes);
      memcpy(list[i].target, list[i].values, bytes);
    }
  }
}

static bool has_long_slices(const scattering *job, const ty_iterator *it) {
  return is_of_slices(it->step[0], job->walk.size) && it->size[0] >= LONG_ROW;
}

static void scatter_elements(scattering *job, sheet rows) {
  static bool (*const combiners[TY_DTYPES])(const sheet *, ty_put_mode, ty_value) = TY_BY_DTYPE(combine_elements);
  bool done = job->mode == TY_PUT_COPY ? move_elements(&rows, job->walk.size, true)
                                       : combiners[job->dtype](&rows, job->mode, job->alpha);
  if (!done) atomic_store(&job->walk.failed, true);
}

/* Going by columns keeps the order of the values that meet, unless the offsets choose along both dims of a sheet. */
static void scatter_all(scattering *job, const ty_iterator *it, estate owned) {
  const bool may_turn = it->step[0][INDEXED] != 0 || it->step[1][INDEXED] != 0;
  ty_rows row;
  for (ty_rows_start(&row, it, 0, it->numel); row.n; ty_rows_next(&row, it)) {
    sheet rows = take_sheet(&row, it, &job->walk);
    if (has_long_slices(job, it))
      scatter_slices(job, &rows, owned);
    else if (may_turn && has_short_rows(&rows))
      for (int64_t first = 0; first < rows.count; first += TURNED_ROWS) scatter_elements(job, turned(&rows, first));
    else
      scatter_elements(job, rows);
  }
}

static void scatter_owned(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  scattering *job = context;
  scatter_all(job, &job->walk.it, (estate){job->least + begin, end - begin});
}

/* Each thread reads all the offsets, and owns a range of them: much the one that it has in its cache from other ops. */
static void share_slices(scattering *job, int parts) {
  const ty_iterator *it = &job->walk.it;
  int64_t least = INT64_MAX, most = 0;
  ty_rows row;
  for (ty_rows_start(&row, it, 0, it->numel); row.n; ty_rows_next(&row, it)) {
    const sheet rows = take_sheet(&row, it, &job->walk);
    for (int64_t i = 0; i < rows.count; i++) {
      least = TY_MIN(least, slice_offset(&rows, i));
      most = TY_MAX(most, slice_offset(&rows, i));
    }
  }
  job->least = least;
  ty_parallel_run(most - least + 1, parts, scatter_owned, job);
}

static void scatter_range(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  scattering *job = context;
  ty_iterator it = job->walk.it;
  it.numel = it.numel / it.size[job->split] * (end - begin);
  it.size[job->split] = end - begin;
  for (int k = 0; k < it.count; k++) it.data[k] += begin * it.step[job->split][k];
  scatter_all(job, &it, everything);
}

/* Threads share a dim along which the offsets do not choose. Where that is too short, they share the slices. */
static void share_out(scattering *job) {
  const ty_iterator *it = &job->walk.it;
  job->split = it->ndim - 1;
  while (job->split > 0 && it->step[job->split][INDEXED] == 0) job->split--;
  int64_t size = it->size[job->split], step = it->step[job->split][INDEXED];
  int parts = step ? ty_parallel_parts(size, 1 + TY_MAX(GRAIN / (it->numel / size), (SHARE_BYTES - 1) / step)) : 1;
  int64_t most_owners = has_long_slices(job, it) ? it->size[0] / LONG_ROW : 1;
  int owners = (int)TY_MIN(ty_parallel_parts(it->numel, GRAIN), most_owners);
  if (owners > parts)
    share_slices(job, owners);
  else
    ty_parallel_run(size, parts, scatter_range, job);
}

ty_status TY_ISA(ty_cpu_scatter)(const ty_pairing *pairing, ty_put_mode mode, ty_value alpha) {
  scattering job;
  start_transfer(&job.walk, pairing);
  job.dtype = pairing->values.dtype;
  job.mode = mode;
  job.alpha = alpha;
  if (job.dtype == TY_BOOL && mode == TY_PUT_ADD && ty_real(alpha) != 0) job.mode = TY_PUT_MAX; /* a sum of truths */
  if (job.walk.it.numel / 2 < GRAIN)
    scatter_all(&job, &job.walk.it, everything);
  else
    share_out(&job);
  return atomic_load(&job.walk.failed) ? ty_cpu_check(&pairing->offsets, pairing->choices) : TY_OK;
}
