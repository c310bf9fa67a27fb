/* A stable sort of each line. Elements become unsigned keys that compare as they do, so one sort serves every dtype. */
#include "cpu/sort.h"

#include "base/blocks.h"
#include "base/pool.h"
#include "tensor/iterator.h"

#include <string.h>

enum {
  GRAIN = 1 << 12, /* elements that are worth a thread */
  FEW = 48,        /* as many of the first as insertion finds faster than a whole radix sort */
  STACK_ITEMS = 512,
};

typedef struct {
  uint64_t key;
  int64_t offset;
} item;

#define TY_TEMPLATE "cpu/sort_typed.h"
#include "cpu/each_dtype.h"

/* Leaves the first `wanted` of the items, in order, at the front. */
static void insert_first(item *items, int64_t count, int64_t wanted) {
  for (int64_t i = 1; i < count; i++) {
    item next = items[i];
    if (i >= wanted && next.key >= items[wanted - 1].key) continue;
    int64_t at = TY_MIN(i, wanted - 1);
    for (; at > 0 && items[at - 1].key > next.key; at--) items[at] = items[at - 1];
    items[at] = next;
  }
}

/* Sorts by each byte in which the keys differ, from the lowest. Gives whichever of the two buffers ends up sorted. */
static item *radix_sort(item *items, item *spare, int64_t count) {
  uint64_t differing = 0;
  for (int64_t i = 1; i < count; i++) differing |= items[i].key ^ items[0].key;
  for (int shift = 0; shift < 64; shift += 8) {
    if (!(differing >> shift & 0xFF)) continue;
    int64_t start[257] = {0};
    for (int64_t i = 0; i < count; i++) start[(items[i].key >> shift & 0xFF) + 1]++;
    for (int digit = 1; digit < 256; digit++) start[digit] += start[digit - 1];
    for (int64_t i = 0; i < count; i++) spare[start[items[i].key >> shift & 0xFF]++] = items[i];
    item *sorted = spare;
    spare = items;
    items = sorted;
  }
  return items;
}

/* Drops, a byte of the keys at a time from the highest, items that cannot be among the first `wanted`. Keeps the order
   of the rest, and gives their count. */
static int64_t shortlist(item *items, int64_t count, int64_t wanted) {
  uint64_t limit = UINT64_MAX; /* no key is above it, and its bytes from `shift` down are all ones */
  for (int shift = 56; shift >= 0 && count / 2 > wanted; shift -= 8) {
    uint64_t floor = limit >> shift >> 8 << 8; /* the first digit of the keys that are still undecided */
    int64_t seen[257] = {0};                   /* the keys below it, then each digit's */
    for (int64_t i = 0; i < count; i++) {
      uint64_t leading = items[i].key >> shift;
      seen[leading < floor ? 0 : 1 + (leading & 0xFF)]++;
    }
    uint64_t digit = 0;
    for (int64_t total = seen[0] + seen[1]; total < wanted; total += seen[1 + digit]) digit++;
    limit = (floor + digit) << shift | (((uint64_t)1 << shift) - 1);
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++) {
      items[kept] = items[i];
      kept += items[i].key <= limit;
    }
    count = kept;
  }
  return count;
}

typedef struct {
  const ty_ranking *ranking;
  ty_iterator lines; /* the first position and the first element of each */
  int64_t part_items;
  item *scratch;
} sorting;

static void sort_lines(void *context, int64_t begin, int64_t end, int part) {
  static void (*const loaders[TY_DTYPES])(item *, const void *, int64_t, int64_t, uint64_t) = TY_BY_DTYPE(load_keys);
  const sorting *job = context;
  const ty_array *input = &job->ranking->input, *positions = &job->ranking->positions;
  int axis = job->ranking->axis;
  int64_t count = input->shape[axis], wanted = positions->shape[axis], step = positions->stride[axis];
  uint64_t flip = job->ranking->descending ? UINT64_MAX : 0;
  ty_rows row;
  for (ty_rows_start(&row, &job->lines, begin, end); row.n; ty_rows_next(&row, &job->lines))
    for (int64_t line = 0; line < row.n; line++) {
      item *items = job->scratch + part * job->part_items;
      loaders[input->dtype](items, row.data[1] + line * job->lines.step[0][1], count, input->stride[axis], flip);
      if (wanted <= FEW)
        insert_first(items, count, wanted);
      else
        items = radix_sort(items, items + count, shortlist(items, count, wanted));
      int64_t *out = (int64_t *)(row.data[0] + line * job->lines.step[0][0]);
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
  job.part_items = ranking->positions.shape[ranking->axis] <= FEW ? count : 2 * count;
  ty_iterator_init(&job.lines, starts, 2, TY_ANY_ORDER);

  int parts = ty_parallel_parts(job.lines.numel, 1 + GRAIN / count);
  item stack[STACK_ITEMS];
  size_t items = (size_t)parts * job.part_items, bytes = items * sizeof(item);
  job.scratch = items <= STACK_ITEMS ? stack : ty_block_alloc(bytes);
  if (!job.scratch) return TY_ENOMEM;
  ty_parallel_run(job.lines.numel, parts, sort_lines, &job);
  if (job.scratch != stack) ty_block_free(job.scratch, bytes);
  return TY_OK;
}
