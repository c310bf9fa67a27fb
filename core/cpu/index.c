/* The CPU's indexing kernels. They wait on memory, not on arithmetic, so one build serves every instruction set. */
#include "ops/index.h"

#include "base/pool.h"
#include "cpu/positions.h"
#include "cpu/sort.h"
#include "cpu/specialised.h"
#include "tensor/iterator.h"

#include <string.h>

enum {
  GRAIN = 1 << 15, /* elements that are worth a thread */
  SLICE = 8,       /* adjacent elements that are worth moving as one */
  STAGE = 1 << 12, /* the longest line of 16-bit floats that is summed in a wider copy */
};

enum { VALUES, INDEXED, OFFSETS, ARRAYS };

/* `count` rows of a pairing, of `n` elements each. The steps, the pitches between rows and the scale count bytes. */
typedef struct {
  int64_t n, count;
  char *at[ARRAYS];
  int64_t step[ARRAYS], pitch[ARRAYS];
  int64_t first, scale, choices;
} sheet;

SPECIALISED void next_row(sheet *rows) {
  if (--rows->count == 0) return;
  for (int k = 0; k < ARRAYS; k++) rows->at[k] += rows->pitch[k];
}

SPECIALISED char *value_at(const sheet *rows, int64_t i) { return rows->at[VALUES] + i * rows->step[VALUES]; }

SPECIALISED char *partner(const sheet *rows, int64_t i) {
  int64_t offset = *(const int64_t *)(rows->at[OFFSETS] + i * rows->step[OFFSETS]) - rows->first;
  return rows->at[INDEXED] + i * rows->step[INDEXED] + offset * rows->scale;
}

/* Whether a row has one offset, and adjacent elements on both sides. */
SPECIALISED bool is_of_slices(const sheet *rows, int64_t size) {
  return rows->step[OFFSETS] == 0 && rows->step[VALUES] == size && rows->step[INDEXED] == size && rows->n >= SLICE;
}

/* Whether a row has adjacent offsets, which choose among adjacent elements. */
SPECIALISED bool is_of_elements(const sheet *rows, int64_t size) {
  return rows->step[OFFSETS] == sizeof(int64_t) && rows->step[INDEXED] == 0 && rows->scale == size && rows->n >= SLICE;
}

/* The same rows, with what that test found as constants for the compiler. */
SPECIALISED sheet of_elements(sheet rows, int64_t size) {
  rows.step[OFFSETS] = sizeof(int64_t);
  rows.step[INDEXED] = 0;
  rows.scale = size;
  return rows;
}

SPECIALISED void exchange(char *value, char *other, int64_t bytes, bool scattering) {
  memcpy(scattering ? other : value, scattering ? value : other, bytes);
}

SPECIALISED void move_sized(sheet rows, int64_t size, bool scattering) {
  if (is_of_slices(&rows, size)) {
    for (; rows.count > 0; next_row(&rows)) exchange(rows.at[VALUES], partner(&rows, 0), rows.n * size, scattering);
    return;
  }
  if (is_of_elements(&rows, size)) {
    for (rows = of_elements(rows, size); rows.count > 0; next_row(&rows))
#pragma GCC unroll 4
      for (int64_t i = 0; i < rows.n; i++) exchange(value_at(&rows, i), partner(&rows, i), size, scattering);
    return;
  }
  for (; rows.count > 0; next_row(&rows))
    for (int64_t i = 0; i < rows.n; i++) exchange(value_at(&rows, i), partner(&rows, i), size, scattering);
}

SPECIALISED void move(const sheet *rows, ty_dtype dtype, bool scattering) {
  switch (ty_dtype_size(dtype)) {
  case 1: move_sized(*rows, 1, scattering); break;
  case 2: move_sized(*rows, 2, scattering); break;
  case 4: move_sized(*rows, 4, scattering); break;
  default: move_sized(*rows, 8, scattering); break;
  }
}

#define TY_TEMPLATE "cpu/index_typed.h"
#include "cpu/each_dtype.h"

typedef struct {
  ty_iterator it;
  ty_dtype dtype;
  int64_t first, scale, choices;
  ty_put_mode mode;
  ty_value alpha;
  int split; /* the dim that threads share */
} transfer;

static void start_transfer(transfer *job, const ty_pairing *pairing) {
  ty_iterator_init(&job->it, (ty_array[]){pairing->values, pairing->indexed, pairing->offsets}, 3, TY_ROW_MAJOR);
  job->dtype = pairing->values.dtype;
  job->first = pairing->first;
  job->choices = pairing->choices;
  job->scale = pairing->scale * ty_dtype_size(job->dtype);
}

/* The walk's row, with the whole ones that follow it along the next dim. The walk moves to the last of them. */
SPECIALISED sheet take_sheet(ty_rows *row, const ty_iterator *it, const transfer *job) {
  int64_t more = row->n == it->size[0] ? it->size[1] - 1 - row->index[1] : 0;
  if (more * row->n > row->left) more = row->left / row->n;
  sheet rows = {.n = row->n, .count = 1 + more, .first = job->first, .scale = job->scale, .choices = job->choices};
  for (int k = 0; k < ARRAYS; k++) {
    rows.at[k] = row->data[k];
    rows.step[k] = it->step[0][k];
    rows.pitch[k] = it->step[1][k];
    row->data[k] += more * rows.pitch[k];
  }
  row->index[1] += more;
  row->left -= more * row->n;
  return rows;
}

static void gather_range(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const transfer *job = context;
  ty_rows row;
  for (ty_rows_start(&row, &job->it, begin, end); row.n; ty_rows_next(&row, &job->it)) {
    sheet rows = take_sheet(&row, &job->it, job);
    move(&rows, job->dtype, false);
  }
}

static ty_status gather(const ty_pairing *pairing) {
  transfer job;
  start_transfer(&job, pairing);
  ty_parallel_for(job.it.numel, GRAIN, gather_range, &job);
  return TY_OK;
}

static void scatter_all(const transfer *job, const ty_iterator *it) {
  static void (*const combiners[TY_DTYPES])(const sheet *, ty_put_mode, ty_value) = TY_BY_DTYPE(combine);
  ty_rows row;
  for (ty_rows_start(&row, it, 0, it->numel); row.n; ty_rows_next(&row, it)) {
    sheet rows = take_sheet(&row, it, job);
    if (job->mode == TY_PUT_COPY)
      move(&rows, job->dtype, true);
    else
      combiners[job->dtype](&rows, job->mode, job->alpha);
  }
}

static void scatter_range(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const transfer *job = context;
  ty_iterator it = job->it;
  it.numel = it.numel / it.size[job->split] * (end - begin);
  it.size[job->split] = end - begin;
  for (int k = 0; k < it.count; k++) it.data[k] += begin * it.step[job->split][k];
  scatter_all(job, &it);
}

/* Threads share a dim along which the offsets do not choose, so no two of them meet at an element. */
static ty_status scatter(const ty_pairing *pairing, ty_put_mode mode, ty_value alpha) {
  enum { SHARE_BYTES = 1024 }; /* with less, threads would contend for cache lines */
  transfer job;
  start_transfer(&job, pairing);
  job.mode = mode;
  job.alpha = alpha;
  if (job.dtype == TY_BOOL && mode == TY_PUT_ADD) { /* a sum of truth values is their largest */
    if (ty_real(alpha) == 0) return TY_OK;
    job.mode = TY_PUT_MAX;
  }
  const ty_iterator *it = &job.it;
  job.split = it->ndim - 1;
  while (job.split > 0 && it->step[job.split][INDEXED] == 0) job.split--;
  int64_t size = it->size[job.split], step = it->step[job.split][INDEXED];
  if (step == 0 || it->numel / 2 < GRAIN)
    scatter_all(&job, it);
  else
    ty_parallel_for(size, 1 + TY_MAX(GRAIN / (it->numel / size), (SHARE_BYTES - 1) / step), scatter_range, &job);
  return TY_OK;
}

const ty_index_kernels ty_cpu_index_kernels = {
    .locate = ty_cpu_locate,
    .check = ty_cpu_check,
    .unravel = ty_cpu_unravel,
    .gather = gather,
    .scatter = scatter,
    .count = ty_cpu_count,
    .find = ty_cpu_find,
    .list = ty_cpu_list,
    .argsort = ty_cpu_argsort,
    .bisect = ty_cpu_bisect,
};
