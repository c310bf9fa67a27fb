/* The CPU's indexing kernels. They wait on memory, not on arithmetic, so one build serves every instruction set. */
#include "ops/index.h"

#include "base/pool.h"
#include "cpu/sort.h"
#include "tensor/iterator.h"

#include <string.h>

enum { GRAIN = 1 << 15 }; /* elements that are worth a thread */

static ty_status locate(const ty_location *job) {
  static int64_t zero;
  ty_array arrays[] = {job->offsets, job->positions, job->base.data ? job->base : (ty_array){&zero, TY_INT64, 0, 1}};
  ty_iterator it;
  ty_iterator_init(&it, arrays, 3, TY_ROW_MAJOR);
  const int64_t position_step = it.step[0][1], base_step = it.step[0][2], size = job->size, stride = job->stride;
  const ty_dtype dtype = job->positions.dtype;
  ty_rows row;
  for (ty_rows_start(&row, &it, 0, it.numel); row.n; ty_rows_next(&row, &it)) {
    uint64_t *out = (uint64_t *)row.data[0]; /* may wrap, in a tensor without elements */
    const char *element = row.data[1], *base = row.data[2];
    for (int64_t i = 0, n = row.n; i < n; i++, element += position_step, base += base_step) {
      int64_t offset = 0,
              position = dtype == TY_INT64 ? *(const int64_t *)element : ty_element_load(element, dtype).integer;
      if (TY_UNLIKELY(!ty_position_offset(&offset, position, size, job->from_end)))
        return ty_fail_position("index", position, size);
      out[i] = *(const uint64_t *)base + (uint64_t)offset * (uint64_t)stride;
    }
  }
  return TY_OK;
}

static ty_status check(const ty_array *positions, int64_t size) {
  const int64_t *position = positions->data;
  uint64_t signs = 0; /* a difference that is negative marks a fault, and this loop vectorises */
  for (int64_t i = 0; i < positions->numel; i++) signs |= ((uint64_t)position[i] - 1) | ((uint64_t)size - position[i]);
  for (int64_t i = 0, offset = 0; signs >> 63 && i < positions->numel; i++)
    if (!ty_position_offset(&offset, position[i], size, false)) return ty_fail_position("index", position[i], size);
  return TY_OK;
}

enum { VALUES, INDEXED, OFFSETS };

/* One row of a pairing. The steps and the scale count bytes. */
typedef struct {
  int64_t n;
  char *values, *indexed;
  const char *offsets;
  int64_t value_step, indexed_step, offset_step;
  int64_t first, scale;
} run;

static inline char *partner(const run *row, int64_t i) {
  int64_t offset = *(const int64_t *)(row->offsets + i * row->offset_step) - row->first;
  return row->indexed + i * row->indexed_step + offset * row->scale;
}

static inline __attribute__((always_inline)) void move_sized(run row, int64_t size, bool scattering) {
  if (row.offset_step == 0 && row.value_step == size && row.indexed_step == size) {
    char *other = partner(&row, 0);
    memcpy(scattering ? other : row.values, scattering ? row.values : other, row.n * size);
    return;
  }
  for (int64_t i = 0; i < row.n; i++) {
    char *value = row.values + i * row.value_step, *other = partner(&row, i);
    memcpy(scattering ? other : value, scattering ? value : other, size);
  }
}

static inline __attribute__((always_inline)) void move(run row, ty_dtype dtype, bool scattering) {
  switch (ty_dtype_size(dtype)) {
  case 1: move_sized(row, 1, scattering); break;
  case 2: move_sized(row, 2, scattering); break;
  case 4: move_sized(row, 4, scattering); break;
  default: move_sized(row, 8, scattering); break;
  }
}

#define TY_TEMPLATE "cpu/index_typed.h"
#include "cpu/each_dtype.h"

typedef struct {
  ty_iterator it;
  ty_dtype dtype;
  int64_t first, scale;
  ty_put_mode mode;
  ty_value alpha;
  int split; /* the dim that threads share */
} transfer;

static void start_transfer(transfer *job, const ty_pairing *pairing) {
  ty_iterator_init(&job->it, (ty_array[]){pairing->values, pairing->indexed, pairing->offsets}, 3, TY_ROW_MAJOR);
  job->dtype = pairing->values.dtype;
  job->first = pairing->first;
  job->scale = pairing->scale * ty_dtype_size(job->dtype);
}

static inline run run_at(const ty_rows *row, const transfer *job) {
  const int64_t *step = job->it.step[0];
  return (run){row->n,        row->data[VALUES], row->data[INDEXED], row->data[OFFSETS], step[VALUES],
               step[INDEXED], step[OFFSETS],     job->first,         job->scale};
}

static void gather_range(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const transfer *job = context;
  ty_rows row;
  for (ty_rows_start(&row, &job->it, begin, end); row.n; ty_rows_next(&row, &job->it))
    move(run_at(&row, job), job->dtype, false);
}

static ty_status gather(const ty_pairing *pairing) {
  transfer job;
  start_transfer(&job, pairing);
  ty_parallel_for(job.it.numel, GRAIN, gather_range, &job);
  return TY_OK;
}

static void scatter_all(const transfer *job, const ty_iterator *it) {
  static void (*const combiners[TY_DTYPES])(run, ty_put_mode, ty_value) = TY_BY_DTYPE(combine);
  ty_rows row;
  for (ty_rows_start(&row, it, 0, it->numel); row.n; ty_rows_next(&row, it))
    if (job->mode == TY_PUT_COPY)
      move(run_at(&row, job), job->dtype, true);
    else
      combiners[job->dtype](run_at(&row, job), job->mode, job->alpha);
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

static ty_status count(int64_t *out, const ty_array *mask) {
  enum { CHUNK = 240 }; /* a byte holds the count of one, so the loop has the widest vectors */
  const uint8_t *truth = mask->data;
  int64_t total = 0;
  for (int64_t start = 0; start < mask->numel; start += CHUNK) {
    uint8_t some = 0;
    for (int64_t i = start; i < TY_MIN(mask->numel, start + CHUNK); i++) some += truth[i] != 0;
    total += some;
  }
  *out = total;
  return TY_OK;
}

/* Writes a candidate for every element and moves on only past the true ones, so that no branch is mispredicted. */
static ty_status find(const ty_array *out, const ty_array *mask, const int64_t *weights, int64_t first) {
  ty_array weighted = {mask->data, TY_UINT8, mask->ndim, mask->numel, mask->shape, weights};
  ty_iterator it;
  ty_iterator_init(&it, (ty_array[]){*mask, weighted}, 2, TY_ROW_MAJOR);
  int64_t *found = out->data, at = 0;
  const int64_t found_step = out->stride[0], end = out->numel * found_step, weight = it.step[0][1];
  ty_rows row;
  for (ty_rows_start(&row, &it, 0, it.numel); row.n && at < end; ty_rows_next(&row, &it)) {
    const char *truth = row.data[0];
    int64_t start = first + (row.data[1] - it.data[1]);
    for (int64_t i = 0, n = row.n; i < n && at < end; i++) {
      found[at] = start + i * weight;
      at += (truth[i] != 0) * found_step;
    }
  }
  return TY_OK;
}

const ty_index_kernels ty_cpu_index_kernels = {
    .locate = locate,
    .check = check,
    .gather = gather,
    .scatter = scatter,
    .count = count,
    .find = find,
    .argsort = ty_cpu_argsort,
};
