/* Sorting and selecting among items with unsigned keys. Items with equal keys keep their order. Each function takes
   `spare`, which has room for as many items, and may overwrite both. */
#ifndef TY_CPU_ITEMS_H
#define TY_CPU_ITEMS_H

#include "base/status.h"

typedef struct {
  uint64_t key;
  int64_t offset; /* rises from one item to the next */
} ty_item;

/* Gives whichever of the two buffers ends up sorted. */
ty_item *ty_sort_items(ty_item *items, ty_item *spare, int64_t count);

/* Gives, in order, the `wanted` items that a sort would put after the first `skipped`. There is at least one. */
const ty_item *ty_rank_items(ty_item *items, ty_item *spare, int64_t count, int64_t skipped, int64_t wanted);

/* A number below `count` that looks random, and depends on `seed` alone. */
static inline int64_t ty_scrambled(uint64_t seed, int64_t count) {
  uint64_t bits = (seed + 1) * 0x9E3779B97F4A7C15U;
  bits = (bits ^ bits >> 29) * 0x9E3779B97F4A7C15U;
  return (int64_t)(((unsigned __int128)bits * (uint64_t)count) >> 64);
}

#endif
