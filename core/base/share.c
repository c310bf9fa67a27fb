#include "base/share.h"

#include <stdalign.h>
#include <stdatomic.h>

/* A thread takes the items of its own range from the front, and then those of the others from the back. */
typedef struct {
  alignas(64) atomic_llong left, end;
} item_range;

typedef struct {
  ty_item_task *task;
  void *context;
  int parts;
  item_range *ranges;
  int64_t size, extra; /* the first `extra` ranges have one item more than `size` */
} item_queue;

static inline int64_t range_start(const item_queue *queue, int part) {
  return part * queue->size + TY_MIN(part, queue->extra);
}

static void take_items(void *context, int64_t begin, int64_t end, int part) {
  (void)begin, (void)end;
  const item_queue queue = *(const item_queue *)context;
  int64_t next = range_start(&queue, part), previous = -1;
  for (int turn = 0; turn < queue.parts; turn++) {
    item_range *range = &queue.ranges[(part + turn) % queue.parts];
    while (atomic_load_explicit(&range->left, memory_order_relaxed) > 0 && atomic_fetch_sub(&range->left, 1) > 0) {
      int64_t item = turn == 0 ? next++ : atomic_fetch_sub(&range->end, 1) - 1;
      queue.task(queue.context, item, previous, part);
      previous = item;
    }
  }
}

void ty_share_items(int64_t count, int parts, ty_item_task *task, void *context) {
  if (parts == 1) {
    for (int64_t item = 0; item < count; item++) task(context, item, item - 1, 0);
    return;
  }
  item_range ranges[TY_MAX_THREADS];
  item_queue queue = {task, context, parts, ranges, count / parts, count % parts};
  for (int part = 0; part < parts; part++) {
    atomic_init(&ranges[part].left, range_start(&queue, part + 1) - range_start(&queue, part));
    atomic_init(&ranges[part].end, range_start(&queue, part + 1));
  }
  ty_parallel_run(parts, parts, take_items, &queue);
}
