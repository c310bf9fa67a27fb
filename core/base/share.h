/* Shares items of work among threads that need not be equally fast: cores differ, and may have other work to do. */
#ifndef TY_BASE_SHARE_H
#define TY_BASE_SHARE_H

#include "base/pool.h"

enum { TY_TURNS = 8 }; /* the items that each thread should have, so that none waits long for another's last */

/* Does one item. `previous` is the last one that was done with this `part`, or -1: what it left in scratch memory can
   be used again. The result must be the same either way, since timing decides who gets an item. */
typedef void ty_item_task(void *context, int64_t item, int64_t previous, int part);

/* Runs `task` on each of `count` items, and waits for all. */
void ty_share_items(int64_t count, int parts, ty_item_task *task, void *context);

/* Whether `previous` was in the same run of `length` items. */
static inline bool ty_continues(int64_t item, int64_t previous, int64_t length) {
  return previous >= 0 && previous / length == item / length;
}

#endif
