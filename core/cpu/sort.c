/* A stable sort of each line. Elements become unsigned keys that compare as they do, so one sort serves every dtype. */
#include "cpu/sort.h"

#include "base/blocks.h"
#include "base/pool.h"
#include "cpu/items.h"
#include "tensor/iterator.h"

#include <math.h>
#include <string.h>

enum {
  GRAIN = 1 << 12,   /* elements that are worth a thread */
  SAMPLED = 1 << 12, /* elements of a line, from which a sample is worth taking */
  STACK_ITEMS = 512,
  BYTE_VALUES = 256,
  MOST_PIECES = 8,
  APART = 32, /* items between the scratch of two threads, which must not fetch each other's cache lines */
};

typedef struct {
  const void *data;
  int64_t count, step;
  uint64_t flip; /* the bits of a key that are inverted */
} keyed_line;

#define TY_TEMPLATE "cpu/sort_typed.h"
#include "cpu/each_dtype.h"

/* Makes an item of each element. */
static void (*const loaders[TY_DTYPES])(ty_item *items, const keyed_line *line) = TY_BY_DTYPE(load);
/* The same for those with keys from `low` to `high`. Gives their count, and that of the ones below them. */
static int64_t (*const sifters[TY_DTYPES])(ty_item *items, int64_t *below, const keyed_line *line, uint64_t low,
                                           uint64_t high) = TY_BY_DTYPE(sift);

static int64_t (*const nan_finders[TY_DTYPES])(const keyed_line *line) = TY_BY_DTYPE(find_nan);

/* A line of bytes, which compare as unsigned after `flip`, in pieces for as many threads. */
typedef struct {
  const keyed_line *line;
  uint8_t flip;
  int64_t *out, out_step;
  int64_t next[MOST_PIECES][BYTE_VALUES]; /* each piece's count of a value, and then where its next one goes */
} byte_sort;

static void count_bytes(void *context, int64_t begin, int64_t end, int piece) {
  byte_sort *job = context;
  const uint8_t *x = job->line->data, flip = job->flip;
  int64_t *counts = memset(job->next[piece], 0, sizeof job->next[piece]);
  for (int64_t i = begin, step = job->line->step; i < end; i++) counts[x[i * step] ^ flip]++;
}

static void place_bytes(void *context, int64_t begin, int64_t end, int piece) {
  byte_sort *job = context;
  const uint8_t *x = job->line->data, flip = job->flip;
  const int64_t step = job->line->step, out_step = job->out_step;
  int64_t *next = job->next[piece], *out = job->out;
  for (int64_t i = begin; i < end; i++) out[next[x[i * step] ^ flip]++ * out_step] = ty_offset_position(i);
}

/* Writes the positions that sort a line of bytes, by counting them. */
static void sort_bytes(int64_t *out, int64_t out_step, const keyed_line *line, uint8_t flip, int pieces) {
  byte_sort job; /* an initialiser would clear the counts of every piece */
  job.line = line;
  job.flip = flip;
  job.out = out;
  job.out_step = out_step;
  ty_parallel_run(line->count, pieces, count_bytes, &job);
  for (int64_t value = 0, placed = 0; value < BYTE_VALUES; value++) {
    for (int piece = 0; piece < pieces; piece++) {
      int64_t count = job.next[piece][value];
      job.next[piece][value] = placed;
      placed += count;
    }
  }
  ty_parallel_run(line->count, pieces, place_bytes, &job);
}

/* Two keys that very likely enclose the wanted ranks, and few others, to judge by a sample. */
static void estimate_bounds(uint64_t bounds[2], ty_item *scratch, const keyed_line *line, ty_dtype dtype,
                            int64_t skipped, int64_t wanted) {
  int64_t size = 2 * (int64_t)sqrt((double)line->count), gap = line->count / size;
  for (int64_t i = 0; i < size; i++) {
    int64_t offset = (i * gap + ty_scrambled(i, gap)) * line->step * ty_dtype_size(dtype);
    loaders[dtype](scratch + i, &(keyed_line){(const char *)line->data + offset, 1, 0, line->flip});
  }
  const ty_item *sample = ty_sort_items(scratch, scratch + size, size);
  for (int side = 0; side < 2; side++) {
    double share = (double)(skipped + side * wanted) / (double)line->count, expected = share * (double)size;
    double margin = 2 + 3 * sqrt(expected * (1 - share));
    int64_t rank = (int64_t)(side ? expected + margin : expected - margin);
    bounds[side] = rank <= 0 ? 0 : rank >= size ? UINT64_MAX : sample[rank].key;
  }
}

/* `items` has room for twice the line. Of a long one, it holds only the part that may be wanted. */
static const ty_item *rank_line(ty_item *items, const keyed_line *line, ty_dtype dtype, int64_t skipped,
                                int64_t wanted) {
  if (line->count >= SAMPLED && wanted < line->count / 2) {
    uint64_t bounds[2];
    estimate_bounds(bounds, items, line, dtype, skipped, wanted);
    int64_t below = 0, kept = sifters[dtype](items, &below, line, bounds[0], bounds[1]);
    if (below <= skipped && skipped + wanted <= below + kept)
      return ty_rank_items(items, items + kept, kept, skipped - below, wanted);
  }
  loaders[dtype](items, line);
  return ty_rank_items(items, items + line->count, line->count, skipped, wanted);
}

typedef struct {
  const ty_ranking *ranking;
  ty_iterator lines; /* the first position and the first element of each */
  bool counts;       /* the lines are of bytes, and sorted whole */
  int pieces;        /* of such a line, if it is the only one */
  int64_t part_items;
  ty_item *scratch;
} sorting;

static void sort_lines(void *context, int64_t begin, int64_t end, int part) {
  const sorting *job = context;
  const ty_array *input = &job->ranking->input, *positions = &job->ranking->positions;
  int axis = job->ranking->axis;
  int64_t wanted = positions->shape[axis], step = positions->stride[axis];
  keyed_line line = {NULL, input->shape[axis], input->stride[axis], job->ranking->descending ? UINT64_MAX : 0};
  ty_item *scratch = job->scratch + part * job->part_items;
  ty_rows row;
  for (ty_rows_start(&row, &job->lines, begin, end); row.n; ty_rows_next(&row, &job->lines))
    for (int64_t n = 0; n < row.n; n++) {
      line.data = row.data[1] + n * job->lines.step[0][1];
      int64_t *out = (int64_t *)(row.data[0] + n * job->lines.step[0][0]);
      int64_t nan = job->ranking->nan_wins ? nan_finders[input->dtype](&line) : -1;
      if (nan >= 0) {
        *out = ty_offset_position(nan);
        continue;
      }
      if (job->counts) {
        sort_bytes(out, step, &line, (uint8_t)line.flip ^ (input->dtype == TY_INT8 ? 0x80 : 0), job->pieces);
        continue;
      }
      const ty_item *items = rank_line(scratch, &line, input->dtype, job->ranking->skipped, wanted);
      for (int64_t i = 0; i < wanted; i++) out[i * step] = ty_offset_position(items[i].offset);
    }
}

ty_status ty_cpu_argsort(const ty_ranking *ranking) {
  ty_array starts[] = {ranking->positions, ranking->input};
  int64_t shape[TY_MAX_DIMS], count = ranking->input.shape[ranking->axis];
  memcpy(shape, ranking->input.shape, ranking->input.ndim * sizeof *shape);
  shape[ranking->axis] = 1;
  starts[0].shape = starts[1].shape = shape;
  starts[0].numel = starts[1].numel = ranking->input.numel / count;
  sorting job;
  job.ranking = ranking;
  ty_iterator_init(&job.lines, starts, 2, TY_ANY_ORDER);

  int parts = ty_parallel_parts(job.lines.numel, 1 + GRAIN / count);
  if (count > INT64_MAX / (4 * (int64_t)sizeof(ty_item) * parts)) /* as an expanded line may be */
    return ty_fail(TY_ENOMEM, "not enough memory to sort %" PRId64 " elements", count);
  job.counts = ty_dtype_size(ranking->input.dtype) == 1 && ranking->positions.shape[ranking->axis] == count &&
               count >= BYTE_VALUES / 4;
  job.pieces = job.lines.numel == 1 ? TY_MIN(ty_parallel_parts(count, 4 * GRAIN), MOST_PIECES) : 1;
  job.part_items = job.counts ? 0 : 2 * count + APART;
  ty_item stack[STACK_ITEMS];
  size_t items = (size_t)parts * job.part_items, bytes = items * sizeof(ty_item);
  job.scratch = items <= STACK_ITEMS ? stack : ty_block_alloc(bytes);
  if (!job.scratch) return TY_ENOMEM;
  ty_parallel_run(job.lines.numel, parts, sort_lines, &job);
  if (job.scratch != stack) ty_block_free(job.scratch, bytes);
  return TY_OK;
}
