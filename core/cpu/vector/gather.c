/* Gathers elements or slices, and holds the table of indexing kernels. */
#include "base/pool.h"
#include "cpu/positions.h"
#include "cpu/sort.h"
#include "cpu/vector/move.h"
#include "cpu/vector/pairing.h"
#include "cpu/vector/sheet.h"

enum {
  PIECE = 32,        /* the most bytes that move at once */
  LONG_SLICE = 2048, /* bytes that the C library moves faster */
  AHEAD = 8,         /* how many slices ahead the start of one is asked for */
  BAND_BYTES = 128,  /* of a row of the result, that a tile holds, */
  TILE_ROWS = 256,   /* and how many such rows */
};

/* Moves slices of `width` to twice as many bytes, or any more if it is a PIECE. The first and last pieces overlap the
   others, which are aligned in the result. */
SPECIALISED void gather_pieces(sheet rows, int64_t bytes, int width) {
  char *out = rows.at[VALUES];
  for (int64_t row = 0; row < rows.count; row++, out += rows.pitch[VALUES]) {
    const char *in = slice_at(&rows, row);
    if (width == PIECE && row + AHEAD < rows.count) fetch(slice_at(&rows, row + AHEAD), 2 * LINE);
    memcpy(out, in, width);
    if (width == PIECE) {
#pragma GCC unroll 2
      for (int64_t at = PIECE - (int64_t)((uintptr_t)out % PIECE); at < bytes - PIECE; at += PIECE)
        memcpy(out + at, in + at, PIECE);
    }
    memcpy(out + bytes - width, in + bytes - width, width);
  }
}

static void gather_slices(const sheet *rows, int64_t bytes) {
  if (bytes >= LONG_SLICE) {
    for (int64_t row = 0; row < rows->count; row++)
      memcpy(rows->at[VALUES] + row * rows->pitch[VALUES], slice_at(rows, row), bytes);
    return;
  }
  UNROLLED for (int width = PIECE; width > 0; width /= 2) {
    if (bytes >= width && (width == PIECE || bytes < 2 * width)) gather_pieces(*rows, bytes, width);
  }
}

static void gather_elements(transfer *job, sheet rows) {
  if (!move_elements(&rows, job->size, false)) atomic_store(&job->failed, true);
}

static void gather_sheet(transfer *job, const sheet *rows) {
  if (is_of_slices(rows->step, job->size))
    gather_slices(rows, rows->n * job->size);
  else if (has_short_rows(rows))
    for (int64_t first = 0; first < rows->count; first += TURNED_ROWS) gather_elements(job, turned(rows, first));
  else
    gather_elements(job, *rows);
}

static void gather_range(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  transfer *job = context;
  ty_rows row;
  for (ty_rows_start(&row, &job->it, begin, end); row.n; ty_rows_next(&row, &job->it)) {
    sheet rows = take_sheet(&row, &job->it, job);
    gather_sheet(job, &rows);
  }
}

/* Gathers a few rows, whose results belong side by side, into tiles, and transposes those. */
static void gather_band(transfer *job, sheet band) {
  _Alignas(LINE) char tile[BAND_BYTES * TILE_ROWS];
  const int64_t size = job->size, length = band.n;
  for (int64_t first = 0; first < length; first += TILE_ROWS) {
    sheet rows = band;
    rows.n = TY_MIN(TILE_ROWS, length - first);
    for (int k = 0; k < ARRAYS; k++) rows.at[k] += first * rows.step[k];
    ty_grid to = {rows.at[VALUES], rows.pitch[VALUES], rows.step[VALUES]}, from = {tile, rows.n * size, size};
    for (int64_t i = 0; i < rows.n; i++) fetch(to.data + i * to.pitch, BAND_BYTES + 1);
    rows.at[VALUES] = tile;
    rows.step[VALUES] = from.pitch;
    rows.pitch[VALUES] = from.step;
    gather_sheet(job, &rows);
    TY_ISA(ty_move)(to, from, job->size, rows.count, rows.n);
  }
}

/* The items are the rows of a walk whose dim 1 is the result's innermost. */
static void gather_crossed(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  transfer *job = context;
  const int64_t length = job->it.size[0], most = BAND_BYTES / job->size;
  ty_rows row;
  for (ty_rows_start(&row, &job->it, begin * length, end * length); row.n; ty_rows_next(&row, &job->it)) {
    const sheet rows = take_sheet(&row, &job->it, job);
    for (int64_t first = 0; first < rows.count; first += most) {
      sheet band = rows;
      band.count = TY_MIN(most, rows.count - first);
      for (int k = 0; k < ARRAYS; k++) band.at[k] += first * band.pitch[k];
      gather_band(job, band);
    }
  }
}

/* The least bytes between the elements of the indexed array that a dim of the walk reads; 0 if they are all one. */
static int64_t spacing(const transfer *job, int dim) {
  const int64_t *step = job->it.step[dim];
  return step[INDEXED] == 0 && step[OFFSETS] != 0 ? job->scale : step[INDEXED];
}

/* A long dim that reads adjacent elements, where a row of the result would take each from another cache line; or 0. */
static int crossing_dim(const transfer *job) {
  enum { SHORTEST = 16 };
  const ty_iterator *it = &job->it;
  if (it->numel < GRAIN / 4 || it->size[0] < SHORTEST || spacing(job, 0) < LINE) return 0;
  for (int dim = 1; dim < it->ndim; dim++)
    if (spacing(job, dim) == job->size && it->size[dim] >= SHORTEST) return dim;
  return 0;
}

ty_status TY_ISA(ty_cpu_gather)(const ty_pairing *pairing) {
  transfer job;
  start_transfer(&job, pairing);
  int dim = crossing_dim(&job);
  if (dim > 0) {
    ty_iterator_swap(&job.it, 1, dim);
    ty_iterator_swap(&job.it, 0, 1);
    ty_parallel_for(job.it.numel / job.it.size[0], 1 + GRAIN / job.it.size[0], gather_crossed, &job);
  } else {
    ty_parallel_for(job.it.numel, GRAIN, gather_range, &job);
  }
  return atomic_load(&job.failed) ? ty_cpu_check(&pairing->offsets, pairing->choices) : TY_OK;
}

const ty_index_kernels TY_ISA(ty_cpu_index_kernels) = {
    .locate = ty_cpu_locate,
    .check = ty_cpu_check,
    .unravel = ty_cpu_unravel,
    .gather = TY_ISA(ty_cpu_gather),
    .scatter = TY_ISA(ty_cpu_scatter),
    .checks_in_passing = true,
    .count = ty_cpu_count,
    .find = ty_cpu_find,
    .list = ty_cpu_list,
    .argsort = ty_cpu_argsort,
    .bisect = ty_cpu_bisect,
};
