/* Shares items of work among threads that need not be equally fast: cores differ, and may have other work to do. */
#ifndef TY_CPU_DENSE_SHARE_H
#define TY_CPU_DENSE_SHARE_H

#include "cpu/dense/lanes.h"

#include <stdatomic.h>

enum { TURNS = 8 }; /* the items that each thread should have, so that none waits long for another's last */

/* Does one item. `previous` is the last one that was done with this `part`, or -1: what it left in scratch memory can
   be used again. The result must be the same either way, since timing decides who gets an item. */
typedef void item_task(void *context, int64_t item, int64_t previous, int part);

/* A thread takes the items of its own range from the front, and then those of the others from the back. */
typedef struct {
  alignas(64) atomic_llong left, end;
} item_range;

typedef struct {
  item_task *task;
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

static void share_items(int64_t count, int parts, item_task *task, void *context) {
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

/* Whether `previous` was in the same run of `length` items. */
static inline bool continues(int64_t item, int64_t previous, int64_t length) {
  return previous >= 0 && previous / length == item / length;
}

#endif
