/* Checks positions, and turns them and masks into offsets. */
#include "cpu/positions.h"

#include "base/pool.h"
#include "cpu/specialised.h"
#include "tensor/iterator.h"

#include <stdatomic.h>
#include <string.h>

enum {
  GRAIN = 1 << 15, /* elements that are worth a thread */
  CHUNK = 2048,    /* of a mask, whose true elements are listed at a time */
};

/* Positions */

enum { OFFSETS, POSITIONS, BASE };

typedef struct {
  const ty_location *location;
  ty_iterator it;
  atomic_bool failed;
} locating;

/* Stops at a position that is none, and leaves it in *fault. */
SPECIALISED bool locate_row(int64_t *fault, const locating *job, const ty_rows *row, ty_dtype dtype) {
  const int64_t position_step = job->it.step[0][POSITIONS], base_step = job->it.step[0][BASE];
  const uint64_t size = job->location->size, stride = job->location->stride;
  const uint64_t wrap = job->location->from_end ? size + 1 : 0;
  uint64_t *out = (uint64_t *)row->data[OFFSETS]; /* may wrap, in a tensor without elements */
  const char *element = row->data[POSITIONS], *base = row->data[BASE];
  for (int64_t i = 0, n = row->n; i < n; i++, element += position_step, base += base_step) {
    int64_t position = dtype == TY_INT64   ? *(const int64_t *)element
                       : dtype == TY_INT32 ? *(const int32_t *)element
                                           : ty_element_load(element, dtype).integer;
    uint64_t offset = (uint64_t)position - 1 + (position < 0 ? wrap : 0);
    if (TY_UNLIKELY(offset >= size)) {
      *fault = position;
      return false;
    }
    out[i] = *(const uint64_t *)base + offset * stride;
  }
  return true;
}

static bool locate_all(int64_t *fault, const locating *job, int64_t begin, int64_t end) {
  const ty_dtype dtype = job->location->positions.dtype;
  ty_rows row;
  for (ty_rows_start(&row, &job->it, begin, end); row.n; ty_rows_next(&row, &job->it))
    if (!(dtype == TY_INT64 ? locate_row(fault, job, &row, TY_INT64) : locate_row(fault, job, &row, dtype)))
      return false;
  return true;
}

static void locate_range(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  locating *job = context;
  int64_t fault = 0;
  if (!locate_all(&fault, job, begin, end)) atomic_store(&job->failed, true);
}

ty_status ty_cpu_locate(const ty_location *location) {
  static int64_t zero;
  ty_array base = location->base.data ? location->base : (ty_array){&zero, TY_INT64, 0, 1};
  locating job;
  job.location = location;
  atomic_init(&job.failed, false);
  ty_iterator_init(&job.it, (ty_array[]){location->offsets, location->positions, base}, 3, TY_ROW_MAJOR);
  ty_parallel_for(job.it.numel, GRAIN, locate_range, &job);
  int64_t fault = 0; /* the first, whichever thread met one */
  if (!atomic_load(&job.failed) || locate_all(&fault, &job, 0, job.it.numel)) return TY_OK;
  return ty_fail_position("index", fault, location->size);
}

typedef struct {
  const int64_t *positions;
  uint64_t size;
  atomic_bool failed;
} checking;

static void check_range(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  checking *job = context;
  const uint64_t *position = (const uint64_t *)job->positions, size = job->size;
  uint64_t signs = 0; /* a difference that is negative marks a fault, and this loop vectorises */
#pragma GCC unroll 4
  for (int64_t i = begin; i < end; i++) signs |= (position[i] - 1) | (size - position[i]);
  if (signs >> 63) atomic_store(&job->failed, true);
}

ty_status ty_cpu_check(const ty_array *positions, int64_t size) {
  if (ty_array_is_contiguous(positions)) {
    checking job = {positions->data, size, false};
    ty_parallel_for(positions->numel, GRAIN, check_range, &job);
    if (!atomic_load(&job.failed)) return TY_OK;
  }
  ty_iterator it;
  ty_iterator_init(&it, positions, 1, TY_ROW_MAJOR);
  ty_rows row;
  for (ty_rows_start(&row, &it, 0, it.numel); row.n; ty_rows_next(&row, &it))
    for (int64_t i = 0, offset = 0; i < row.n; i++) {
      int64_t position = *(const int64_t *)(row.data[0] + i * it.step[0][0]);
      if (!ty_position_offset(&offset, position, size, false)) return ty_fail_position("index", position, size);
    }
  return TY_OK;
}

static void unravel_range(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const ty_array *arrays = context, *layout = &arrays[1];
  uint64_t *offsets = arrays[0].data;
  for (int64_t i = begin; i < end; i++) {
    uint64_t rest = offsets[i], sum = 0;
    for (int axis = layout->ndim - 1; axis > 0; axis--) {
      uint64_t size = layout->shape[axis];
      sum += rest % size * layout->stride[axis];
      rest /= size;
    }
    offsets[i] = sum + rest * layout->stride[0];
  }
}

void ty_cpu_unravel(const ty_array *offsets, const ty_array *layout) {
  ty_parallel_for(offsets->numel, GRAIN / layout->ndim, unravel_range, (ty_array[]){*offsets, *layout});
}

/* Masks */

static int64_t count_true(const uint8_t *truth, int64_t count) {
  enum { RUN = 240 }; /* a byte holds the count of one, so the loop has the widest vectors */
  int64_t total = 0;
  for (int64_t start = 0; start < count; start += RUN) {
    uint8_t some = 0;
    for (int64_t i = start; i < TY_MIN(count, start + RUN); i++) some += truth[i] != 0;
    total += some;
  }
  return total;
}

typedef struct {
  const uint8_t *truth;
  int ndim; /* at least 1, and the innermost comes first */
  int64_t size[TY_MAX_DIMS], weight[TY_MAX_DIMS];
  bool weighted; /* an element gives the weighted sum of its coordinates, and not each of them */
  int64_t first;
  int64_t *out, out_step;
  int64_t counts[TY_MAX_THREADS]; /* of the true elements in each part */
} finding;

static void count_range(void *context, int64_t begin, int64_t end, int part) {
  finding *job = context;
  job->counts[part] = count_true(job->truth + begin, end - begin);
}

ty_status ty_cpu_count(int64_t *out, const ty_array *mask) {
  finding job;
  job.truth = mask->data;
  job.counts[0] = 0;
  int parts = ty_parallel_parts(mask->numel, (int64_t)8 * GRAIN);
  ty_parallel_run(mask->numel, parts, count_range, &job);
  *out = 0;
  for (int part = 0; part < parts; part++) *out += job.counts[part];
  return TY_OK;
}

/* Lists the true ones among up to CHUNK elements, and counts them. It writes a candidate for every element and moves
   on only past the true ones, so that no branch is mispredicted, but skips words that hold none. */
static int list_chunk(uint16_t *found, const uint8_t *truth, int count) {
  int total = 0, i = 0;
  for (uint64_t word = 0; i + 8 <= count; i += 8) {
    memcpy(&word, truth + i, sizeof word);
    if (word == 0) continue;
    for (int j = 0; j < 8; j++) {
      found[total] = (uint16_t)(i + j);
      total += truth[i + j] != 0;
    }
  }
  for (; i < count; i++)
    if (truth[i]) found[total++] = (uint16_t)i;
  return total;
}

/* Brings a coordinate along the innermost dim back into range, by carrying into the others. */
static inline int64_t carried(int64_t *others, const finding *job, int64_t column) {
  others[0] = column;
  for (int dim = 0; dim + 1 < job->ndim && others[dim] >= job->size[dim]; dim++) {
    int64_t turns = others[dim] - job->size[dim] < job->size[dim] ? 1 : others[dim] / job->size[dim];
    others[dim] -= turns * job->size[dim];
    others[dim + 1] += turns;
  }
  return others[0];
}

SPECIALISED void find_as(bool weighted, const finding *job, int64_t *out, int64_t begin, int64_t end) {
  const int ndim = job->ndim;
  const int64_t width = job->size[0], weight = job->weight[0], step = job->out_step, first = job->first;
  int64_t others[TY_MAX_DIMS] = {0}, row = 0, sum = first; /* the row's coordinates, first element and weighted sum */
  uint16_t found[CHUNK];
  for (int64_t start = begin; start < end; start += CHUNK)
    for (int i = 0, count = list_chunk(found, job->truth + start, (int)TY_MIN(CHUNK, end - start)); i < count; i++) {
      int64_t column = start + found[i] - row;
      if (column >= width) {
        column = carried(others, job, column);
        row = start + found[i] - column;
        sum = first;
        for (int dim = 1; weighted && dim < ndim; dim++) sum += others[dim] * job->weight[dim];
      }
      for (int dim = 1; !weighted && dim < ndim; dim++) out[ndim - 1 - dim] = first + others[dim];
      out[weighted ? 0 : ndim - 1] = weighted ? sum + column * weight : first + column;
      out += step;
    }
}

static void find_range(void *context, int64_t begin, int64_t end, int part) {
  const finding *job = context;
  int64_t *out = job->out;
  for (int before = 0; before < part; before++) out += job->counts[before] * job->out_step;
  if (job->weighted)
    find_as(true, job, out, begin, end);
  else
    find_as(false, job, out, begin, end);
}

static ty_status find_all(finding *job, const ty_array *mask) {
  job->truth = mask->data;
  int parts = ty_parallel_parts(mask->numel, GRAIN);
  if (parts > 1) ty_parallel_run(mask->numel, parts, count_range, job);
  ty_parallel_run(mask->numel, parts, find_range, job);
  return TY_OK;
}

ty_status ty_cpu_find(const ty_array *out, const ty_array *mask, const int64_t *weights, int64_t first) {
  if (out->numel == 0) return TY_OK;
  ty_iterator it; /* merges the dims that it can */
  ty_iterator_init(&it, &(ty_array){mask->data, TY_UINT8, mask->ndim, mask->numel, mask->shape, weights}, 1,
                   TY_ROW_MAJOR);
  finding job;
  job.ndim = it.ndim;
  for (int dim = 0; dim < it.ndim; dim++) {
    job.size[dim] = it.size[dim];
    job.weight[dim] = it.step[dim][0];
  }
  job.weighted = true;
  job.first = first;
  job.out = out->data;
  job.out_step = out->stride[0];
  return find_all(&job, mask);
}

ty_status ty_cpu_list(int64_t *out, const ty_array *mask) {
  finding job = {.ndim = mask->ndim, .first = ty_offset_position(0), .out = out, .out_step = mask->ndim};
  for (int dim = 0; dim < mask->ndim; dim++) job.size[dim] = mask->shape[mask->ndim - 1 - dim];
  return find_all(&job, mask);
}
