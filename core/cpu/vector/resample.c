/* Interpolation along one axis: each row of the output is a weighted sum of whole rows of the input. Where rows are
   too short for vectors, several slices are interleaved first, and taken apart again after. */
#include "base/blocks.h"
#include "base/pool.h"
#include "cpu/taps.h"
#include "cpu/vector/math.h"
#include "cpu/vector/move.h"
#include "cpu/vector/resample_pixels.h"

enum {
  GRAIN = 1 << 15, /* multiplications that are worth a thread */
  NARROW = 8,      /* floats of a row that fill no vector */
  GROUP = 16,      /* slices of floats that are interleaved */
  FEW = 4,         /* with fewer, that does not pay */
  POINTS = 256,    /* coordinates that are found at a time */
};

#define TY_TEMPLATE "cpu/vector/resample_typed.h"
#define TY_TEMPLATE_WIDE
#include "cpu/each_dtype.h"

typedef struct {
  const ty_resampling *job;
  const ty_window *windows;
  void (*mix)(void *out, const void *rows, int64_t width, const ty_window *windows, int64_t count);
  int64_t inputs, outputs; /* rows of a slice */
  int size;                /* of an element */
  int64_t group, groups;   /* slices that are interleaved; the last group also takes those that are left over */
  char *scratch;
  size_t part_bytes;
} plan;

static void mix_rows(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const plan *self = context;
  const ty_resampling *job = self->job;
  const int64_t row_bytes = job->inner * self->size;
  for (int64_t slice = begin / self->outputs; begin < end; begin = ++slice * self->outputs)
    self->mix((char *)job->output + begin * row_bytes, (const char *)job->input + slice * self->inputs * row_bytes,
              job->inner, self->windows + (begin - slice * self->outputs),
              TY_MIN(end, (slice + 1) * self->outputs) - begin);
}

static void mix_groups(void *context, int64_t begin, int64_t end, int part) {
  const plan *self = context;
  const ty_resampling *job = self->job;
  const int64_t size = self->size, read = self->inputs * job->inner, written = self->outputs * job->inner;
  for (int64_t group = begin; group < end; group++) {
    int64_t slice = group * self->group, count = group + 1 < self->groups ? self->group : job->outer - slice;
    char *in = self->scratch + part * self->part_bytes, *out = in + read * count * size;
    TY_ISA(ty_move)
    ((ty_grid){in, size, count * size}, (ty_grid){(char *)job->input + slice * read * size, read * size, size},
     self->size, count, read);
    self->mix(out, in, job->inner * count, self->windows, self->outputs);
    TY_ISA(ty_move)
    ((ty_grid){(char *)job->output + slice * written * size, size, written * size}, (ty_grid){out, count * size, size},
     self->size, written, count);
  }
}

static ty_status resample(const ty_resampling *job) {
  bool pixels = job->dtype == TY_UINT8, signals = job->inner == 1 && !job->transposed && !pixels;
  /* Few slices would not repay a table of weights, and shrinking ones would be interleaved only to be skipped. */
  if (signals && job->filter == TY_FILTER_TRIANGLE && !job->antialias && (job->outer < FEW || job->step >= 2)) {
    ty_parallel_for((job->to + POINTS - 1) / POINTS * job->outer, 1 + GRAIN / NARROW / TY_MIN(job->to, POINTS),
                    job->dtype == TY_FLOAT32 ? blend_float32 : blend_float64, (void *)job);
    return TY_OK;
  }
  __attribute__((cleanup(ty_taps_free))) ty_taps taps;
  TY_TRY(ty_taps_new(&taps, job));
  plan self = {job,
               taps.windows,
               pixels                     ? mix_pixels
               : job->dtype == TY_FLOAT32 ? mix_float32
                                          : mix_float64,
               job->transposed ? job->to : job->from,
               job->transposed ? job->from : job->to,
               ty_dtype_size(job->dtype)};
  bool picks = signals && job->filter <= TY_FILTER_NEAREST_EXACT;
  if (picks) self.mix = job->dtype == TY_FLOAT32 ? pick_float32 : pick_float64;
  if (picks || job->inner >= (pixels ? PIXELS : NARROW) || job->outer < FEW) {
    ty_parallel_for(job->outer * self.outputs, 1 + GRAIN / TY_MAX(job->inner, NARROW) / taps.most, mix_rows, &self);
    return TY_OK;
  }
  self.group = pixels ? PIXELS : GROUP;
  self.groups = TY_MAX(job->outer / self.group, 1);
  int64_t elements = (self.inputs + self.outputs) * job->inner * (job->outer - (self.groups - 1) * self.group);
  int parts = ty_parallel_parts(self.groups, 1 + GRAIN / elements);
  self.part_bytes = (elements * self.size + 4095) / 4096 * 4096;
  self.scratch = ty_block_alloc(parts * self.part_bytes);
  if (!self.scratch) return TY_ENOMEM;
  ty_parallel_run(self.groups, parts, mix_groups, &self);
  ty_block_free(self.scratch, parts * self.part_bytes);
  return TY_OK;
}

typedef struct {
  const ty_resampling *down, *across;
  const ty_window *rows, *columns;
} picking;

static void pick_rows(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const picking *self = context;
  const ty_resampling *down = self->down, *across = self->across;
  const int64_t size = ty_dtype_size(down->dtype);
  for (int64_t row = begin; row < end; row++) {
    int64_t source = row / down->to * down->from + self->rows[row % down->to].first;
    (down->dtype == TY_FLOAT32 ? pick_float32 : pick_float64)((char *)down->output + row * across->to * size,
                                                              (const char *)down->input + source * across->from * size,
                                                              1, self->columns, across->to);
  }
}

static ty_status pick(const ty_resampling *down, const ty_resampling *across) {
  __attribute__((cleanup(ty_taps_free))) ty_taps rows = {0}, columns = {0};
  TY_TRY(ty_taps_new(&rows, down));
  TY_TRY(ty_taps_new(&columns, across));
  ty_parallel_for(down->outer * down->to, 1 + GRAIN / 2 / across->to, pick_rows,
                  &(picking){down, across, rows.windows, columns.windows});
  return TY_OK;
}

const ty_resample_kernels TY_ISA(ty_cpu_resample) = {resample, pick};
