/* softmax, log_softmax and their gradients. Each row or tile is finished while it is still in the cache. */
#include "cpu/vector/softmax.h"

#include "base/blocks.h"
#include "base/pool.h"
#include "cpu/vector/convert.h"
#include "cpu/vector/math.h"
#include "cpu/vector/move.h"

enum {
  GRAIN = 1 << 13,  /* elements that are worth a thread */
  CHUNK = 1024,     /* elements of a row that are summed in their own precision, before the sum joins a double */
  TILE = 512,       /* the most columns that are normalised together */
  BATCH = 64,       /* the rows that are normalised together if they are shorter than SHORT_ROW */
  AHEAD = 6,        /* rows of a tile that are asked for early, since the processor does not foresee them */
  CACHED = 1 << 15, /* elements of a tile that stay in the second cache */
  NARROW = 32,      /* with fewer columns, several rows of a tile pass for one */
};
enum { SHORT_ROW = TY_VECTOR_BYTES == 64 ? 64 : 32 };

/* Some rows, or some columns of one outer index, which are `step` apart from row to row. */
typedef struct {
  void *output;
  const void *input, *grad;
  int64_t count, length, step;
  bool log;
} piece;

/* How a piece of columns is walked: in runs of `width` elements that are `step` apart, up to `end`. */
typedef struct {
  int64_t width, step, end;
} span;

static span span_of(const piece *p) {
  int64_t end = (p->length - 1) * p->step + p->count;
  if (p->count >= NARROW || p->count != p->step) return (span){p->count, p->step, end};
  int64_t width = TY_MIN(end, p->count * (TILE / NARROW));
  return (span){width, width, end};
}

#define EACH_OF_TILE(i, j, s)                                                                                          \
  for (int64_t i = 0; (i) < (s).end; (i) += (s).step)                                                                  \
    for (int64_t j = 0, run = TY_MIN((s).width, (s).end - (i)); (j) < run; (j)++)

#define TY_TEMPLATE "cpu/vector/softmax_typed.h"
#define TY_TEMPLATE_WIDE
#include "cpu/each_dtype.h"

typedef struct {
  const ty_softmax *job;
  void (*normalise)(const piece *p);
  int64_t most;  /* rows or columns in a piece */
  int64_t tiles; /* across the columns */
  char *stage;   /* if set, for each thread a piece of the input, the gradient and the output, without gaps */
  int64_t room;  /* the bytes of one of those */
} plan;

/* Copies a piece of an array to the stage, or back, and converts it. */
static void transfer(const plan *p, const piece *at, char *staged, const void *array, bool back) {
  ty_dtype stored = p->job->dtype, math = ty_math_dtype(stored);
  int64_t runs = at->step > at->count ? at->length : 1, n = at->count * at->length / runs;
  int64_t size = ty_dtype_size(stored), pitch = at->step * size, staged_pitch = n * ty_dtype_size(math);
  for (int64_t run = 0; run < runs; run++) {
    char *own = (char *)array + run * pitch, *copy = staged + run * staged_pitch;
    for (int64_t byte = 0; run + AHEAD < runs && byte < n * size; byte += 64)
      __builtin_prefetch(own + AHEAD * pitch + byte);
    if (back)
      TY_ISA(ty_converters)[stored][math]((void *[]){own, copy}, n, NULL);
    else
      TY_ISA(ty_converters)[math][stored]((void *[]){copy, own}, n, NULL);
  }
}

static void run_piece(const plan *p, int64_t first, int64_t count, int part) {
  const ty_softmax *job = p->job;
  int64_t bytes = first * ty_dtype_size(job->dtype);
  piece at = {(char *)job->output + bytes,
              (const char *)job->input + bytes,
              job->grad ? (const char *)job->grad + bytes : NULL,
              count,
              job->lines.length,
              job->lines.inner,
              job->log};
  if (!p->stage) {
    p->normalise(&at);
    return;
  }
  char *input = p->stage + 3 * p->room * part, *output = input + p->room, *grad = output + p->room;
  transfer(p, &at, input, at.input, false);
  if (at.grad) transfer(p, &at, grad, at.grad, false);
  p->normalise(&(piece){output, input, at.grad ? grad : NULL, count, at.length, count, at.log});
  transfer(p, &at, output, at.output, true);
}

static void run_rows(void *context, int64_t begin, int64_t end, int part) {
  const plan *p = context;
  for (int64_t row = begin; row < end; row += p->most)
    run_piece(p, row * p->job->lines.length, TY_MIN(p->most, end - row), part);
}

static void run_tiles(void *context, int64_t begin, int64_t end, int part) {
  const plan *p = context;
  int64_t length = p->job->lines.length, inner = p->job->lines.inner;
  for (int64_t tile = begin; tile < end; tile++) {
    int64_t column = tile % p->tiles * p->most;
    run_piece(p, tile / p->tiles * length * inner + column, TY_MIN(p->most, inner - column), part);
  }
}

static int64_t divide_up(int64_t count, int64_t unit) { return (count - 1) / unit + 1; }

/* Tiles of about equal width in whole cache lines, and, if the columns allow, one at least for each thread. */
static int64_t tile_width(const ty_softmax *job, int parts) {
  int64_t inner = job->lines.inner,
          tiles = divide_up(inner, TY_MIN(TILE, TY_MAX(CACHED / job->lines.length, 2 * (int64_t)NARROW)));
  if (job->lines.outer < parts) tiles = divide_up(tiles, parts) * parts;
  return TY_MIN(inner, divide_up(divide_up(inner, tiles), NARROW) * NARROW);
}

ty_status TY_ISA(ty_cpu_softmax)(const ty_softmax *softmax) {
  int64_t outer = softmax->lines.outer, length = softmax->lines.length, inner = softmax->lines.inner;
  int parts = ty_parallel_parts(outer * length * inner, GRAIN);
  bool wide = softmax->dtype == TY_FLOAT64;
  plan p = {softmax, wide ? rows_float64 : rows_float32, TY_MAX(1, TY_MIN(BATCH, SHORT_ROW * BATCH / length)), 1};
  if (inner > 1) {
    p.normalise = wide ? columns_float64 : columns_float32;
    p.most = tile_width(softmax, parts);
    p.tiles = divide_up(inner, p.most);
  }
  parts = (int)TY_MIN(parts, outer * p.tiles);
  /* Many short runs would be fetched anew in each pass, and threads would take each other's cache lines. */
  bool staged = ty_dtype_size(softmax->dtype) == 2 || (p.tiles > 1 && length * TILE > CACHED);
  p.room = p.most * length * ty_dtype_size(ty_math_dtype(softmax->dtype));
  size_t bytes = staged ? (size_t)(3 * p.room * parts) : 0;
  p.stage = bytes ? ty_block_alloc(bytes) : NULL;
  if (bytes && !p.stage) return TY_ENOMEM;
  ty_parallel_run(outer * p.tiles, parts, inner > 1 ? run_tiles : run_rows, &p);
  ty_block_free(p.stage, bytes);
  return TY_OK;
}
