#include "cpu/vector/tiles.h"

#include "base/share.h"
#include "cpu/vector/convert.h"
#include "cpu/vector/move.h"

#include <stdlib.h>

enum {
  SCRATCH_BYTES = 64 << 10,
  TILE = 1024,       /* elements, if a tile for each array, and one more, fit the scratch */
  TILE_BYTES = 4096, /* narrow elements come in greater numbers, up to this */
  UNTILED = 8192,    /* elements in a block, when no array needs a tile */
  LONG_ROW = 32,     /* from this length, a row is worth a call of its own */
  CHEAP_GRAIN = 32768,
  COSTLY_GRAIN = 8192,
};

/* The walk is cut into blocks of `height` rows of `width` elements, or fewer at the edges. */
typedef struct {
  const ty_tiled *job;
  ty_grid_kernel *direct; /* or NULL */
  ty_iterator elements, blocks;
  int64_t width, height;
  int64_t tile_bytes;
  bool by_row;        /* else a block is one run, and `width` is all of dim 0 */
  unsigned scattered; /* the arrays whose runs are not contiguous */
  unsigned tiled;     /* those, and the ones of another dtype */
  int64_t bundle;     /* the blocks in one item of work, if threads take turns */
} plan;

typedef struct {
  int64_t columns, rows;
  int64_t length, runs; /* the same elements, as the kernel gets them */
} extent;

/* Finds an array that is faster along another dim than 0, and makes that dim 1. */
static bool turn_to_transposed(ty_iterator *it) {
  for (int k = 0; k < it->count; k++) {
    int fastest = 0;
    for (int dim = 1; dim < it->ndim; dim++)
      if (it->step[dim][k] && llabs(it->step[dim][k]) < llabs(it->step[fastest][k])) fastest = dim;
    if (fastest == 0) continue;
    ty_iterator_swap(it, 1, fastest);
    return true;
  }
  return false;
}

/* Whether running the rows of a block as one would cost a copy that nothing else calls for. A row that is broadcast is
   copied once for many blocks. */
static bool joining_copies(const plan *p) {
  const ty_iterator *it = &p->elements;
  for (int k = 0; k < it->count; k++) {
    int size = ty_dtype_size(p->job->arrays[k].dtype);
    if (it->step[0][k] == size && it->step[1][k] != 0 && it->step[1][k] != p->width * size) return true;
  }
  return false;
}

/* True if the blocks are square. */
static bool choose_blocks(plan *p) {
  const ty_tiled *job = p->job;
  const int64_t *size = p->elements.size;
  int widest = 1;
  for (int k = 0; k < job->count; k++)
    widest = TY_MAX(widest, TY_MAX(ty_dtype_size(job->dtypes[k]), ty_dtype_size(job->arrays[k].dtype)));
  int64_t room = SCRATCH_BYTES / (widest * (job->count + 1));
  int64_t capacity = room < TILE ? TILE / 2 : TY_MAX(TILE, TILE_BYTES / widest), longest = capacity;
  bool square = turn_to_transposed(&p->elements);
  if (square) { /* square blocks use whole cache lines in both directions */
    int64_t side = room >= 4 * TILE ? 64 : LONG_ROW;
    if (room >= TILE) capacity = side * side;
    longest = capacity / TY_MIN(size[1], capacity / side);
  }
  p->width = TY_MIN(size[0], longest);
  p->height = TY_MIN(size[1], capacity / p->width);
  p->tile_bytes = capacity * widest;
  p->by_row = p->width < size[0] || (p->width >= LONG_ROW && joining_copies(p));
  return square;
}

static int64_t blocks_in(int64_t size, int64_t block) { return (size - 1) / block + 1; }

static void make_plan(plan *p, const ty_tiled *job) {
  const ty_iterator *it = &p->elements;
  p->job = job;
  ty_iterator_init(&p->elements, job->arrays, job->count, TY_ANY_ORDER);
  bool square = choose_blocks(p);
  p->scattered = p->tiled = 0;
  for (int k = 0; k < job->count; k++) {
    int size = ty_dtype_size(job->arrays[k].dtype);
    bool rows_join = p->by_row || p->height == 1 || it->step[1][k] == p->width * size;
    if (it->step[0][k] != size || !rows_join) p->scattered |= 1U << k;
    if (job->arrays[k].dtype != job->dtypes[k]) p->tiled |= 1U << k;
  }
  p->tiled |= p->scattered;
  p->direct = job->direct ? job->direct(it, job->subject) : NULL;
  if (!square && (p->direct || !p->tiled)) {
    p->by_row = true;
    p->width = TY_MIN(it->size[0], UNTILED);
    p->height = TY_MIN(it->size[1], UNTILED / p->width);
  }
  ty_iterator *blocks = &p->blocks;
  blocks->count = it->count;
  blocks->ndim = it->ndim;
  blocks->numel = 1;
  for (int k = 0; k < it->count; k++) blocks->data[k] = it->data[k];
  for (int dim = 0; dim < it->ndim; dim++) {
    int64_t span = dim == 0 ? p->width : dim == 1 ? p->height : 1;
    blocks->size[dim] = span == it->size[dim] ? 1 : blocks_in(it->size[dim], span);
    if (dim == 0 && p->direct && it->size[0] > span && (it->size[0] - 1) % span + 1 < TY_FEWEST_COLUMNS)
      blocks->size[0]--; /* the last block takes the rest */
    blocks->numel *= blocks->size[dim];
    for (int k = 0; k < it->count; k++) blocks->step[dim][k] = it->step[dim][k] * span;
  }
}

static void convert_runs(ty_grid to, ty_dtype to_dtype, ty_grid from, ty_dtype from_dtype, extent block) {
  ty_row_kernel *convert = TY_ISA(ty_converters)[to_dtype][from_dtype];
  for (int64_t run = 0; run < block.runs; run++)
    convert((void *[]){to.data + run * to.pitch, from.data + run * from.pitch}, block.length, NULL);
}

static ty_grid grid_of_tile(const plan *p, char *tile, ty_dtype dtype) {
  return (ty_grid){tile, ty_dtype_size(dtype), p->width * ty_dtype_size(dtype)};
}

/* Copies a block of array k to its tile, or back. `spare` holds it between being gathered and being converted. */
static void transfer(const plan *p, int k, ty_grid array, ty_grid tile, char *spare, extent block, bool back) {
  ty_dtype own = p->job->arrays[k].dtype, seen = p->job->dtypes[k];
  bool scattered = p->scattered >> k & 1;
  ty_grid packed = !scattered ? array : own == seen ? tile : grid_of_tile(p, spare, own);
  if (scattered && !back) TY_ISA(ty_move)(packed, array, ty_dtype_size(own), block.columns, block.rows);
  if (own != seen && !back) convert_runs(tile, seen, packed, own, block);
  if (own != seen && back) convert_runs(packed, own, tile, seen, block);
  if (scattered && back) TY_ISA(ty_move)(array, packed, ty_dtype_size(own), block.columns, block.rows);
}

/* One thread's tiles, and what was last read into each: a broadcast array shows the same block many times. */
typedef struct {
  _Alignas(64) char memory[SCRATCH_BYTES];
  struct {
    const char *data;
    int64_t columns, rows;
  } held[TY_MAX_OPERANDS];
} scratch;

static void run_block(const plan *p, scratch *s, char *const *corners, extent block) {
  const ty_tiled *job = p->job;
  if (p->direct) {
    ty_grid grids[TY_MAX_OPERANDS];
    for (int k = 0; k < job->count; k++)
      grids[k] = (ty_grid){corners[k], p->elements.step[0][k], p->elements.step[1][k]};
    p->direct(grids, block.columns, block.rows, job->subject);
    return;
  }
  char *spare = s->memory + job->count * p->tile_bytes;
  ty_grid arrays[TY_MAX_OPERANDS], seen[TY_MAX_OPERANDS];
  for (int k = 0; k < job->count; k++) {
    seen[k] = arrays[k] = (ty_grid){corners[k], p->elements.step[0][k], p->elements.step[1][k]};
    if (!(p->tiled >> k & 1)) continue;
    seen[k] = grid_of_tile(p, s->memory + k * p->tile_bytes, job->dtypes[k]);
    bool held = s->held[k].data == corners[k] && s->held[k].columns >= block.columns && s->held[k].rows >= block.rows;
    if (held || !(job->reads >> k & 1)) continue;
    transfer(p, k, arrays[k], seen[k], spare, block, false);
    s->held[k].data = corners[k];
    s->held[k].columns = block.columns;
    s->held[k].rows = block.rows;
  }
  for (int64_t run = 0; run < block.runs; run++) {
    void *data[TY_MAX_OPERANDS];
    for (int k = 0; k < job->count; k++) data[k] = seen[k].data + run * seen[k].pitch;
    job->kernel(data, block.length, job->context);
  }
  for (int k = 0; k < job->count; k++)
    if ((p->tiled & job->writes) >> k & 1) transfer(p, k, arrays[k], seen[k], spare, block, true);
}

static void run_blocks(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const plan *p = context;
  scratch s;
  for (int k = 0; k < TY_MAX_OPERANDS; k++) s.held[k].data = NULL;
  ty_rows band;
  for (ty_rows_start(&band, &p->blocks, begin, end); band.n; ty_rows_next(&band, &p->blocks)) {
    int64_t rows = TY_MIN(p->height, p->elements.size[1] - band.index[1] * p->height);
    for (int64_t i = 0; i < band.n; i++) {
      int64_t place = band.index[0] + i;
      int64_t columns = place + 1 < p->blocks.size[0] ? p->width : p->elements.size[0] - place * p->width;
      char *corners[TY_MAX_OPERANDS];
      for (int k = 0; k < p->job->count; k++) corners[k] = band.data[k] + i * p->blocks.step[0][k];
      run_block(p, &s, corners, (extent){columns, rows, p->by_row ? columns : columns * rows, p->by_row ? rows : 1});
    }
  }
}

/* Does a job of at most one tile without a plan, if each array is a contiguous row or a single element to repeat. */
static bool run_directly(const ty_tiled *job, int64_t n) {
  _Alignas(64) char tiles[TY_MAX_OPERANDS][TILE * sizeof(double)];
  void *data[TY_MAX_OPERANDS];
  for (int k = 0; k < job->count; k++) {
    const ty_array *array = &job->arrays[k];
    if (array->dtype != job->dtypes[k]) return false;
    data[k] = array->data;
    if (array->numel == n && ty_array_is_contiguous(array)) continue;
    for (int axis = 0; axis < array->ndim; axis++)
      if (array->shape[axis] > 1 && array->stride[axis] != 0) return false;
    TY_ISA(ty_repeat)(tiles[k], array->data, ty_dtype_size(array->dtype), n);
    data[k] = tiles[k];
  }
  job->kernel(data, n, job->context);
  return true;
}

static void run_bundle(void *context, int64_t item, int64_t previous, int part) {
  (void)previous;
  const plan *p = context;
  run_blocks(context, item * p->bundle, TY_MIN((item + 1) * p->bundle, p->blocks.numel), part);
}

__attribute__((noinline)) static void run_planned(const ty_tiled *job) {
  plan p;
  make_plan(&p, job);
  int64_t grain = job->costly ? COSTLY_GRAIN : CHEAP_GRAIN, numel = p.elements.numel;
  if (numel < 2 * grain) {
    run_blocks(&p, 0, p.blocks.numel, 0);
    return;
  }
  int parts = ty_parallel_parts(numel, grain);
  if (parts == 1 || numel / grain < (int64_t)parts * TY_TURNS) {
    ty_parallel_run(p.blocks.numel, parts, run_blocks, &p);
    return;
  }
  p.bundle = blocks_in(p.blocks.numel, TY_MIN(numel / grain, (int64_t)parts * 4 * TY_TURNS));
  ty_share_items(blocks_in(p.blocks.numel, p.bundle), parts, run_bundle, &p);
}

void TY_ISA(ty_run_tiled)(const ty_tiled *job) {
  int64_t numel = job->arrays[0].numel;
  if (numel > TILE || (numel > 0 && !run_directly(job, numel))) run_planned(job);
}
