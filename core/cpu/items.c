/* A comparison of random keys is a branch that cannot be predicted, so these methods count or select instead. */
#include "cpu/items.h"

#include "base/pool.h"

#include <string.h>

enum {
  TINY = 12,            /* items of which each is sooner compared with all the others */
  FEW = 8,              /* as many of the first as insertion finds fastest */
  MERGED_FOR_BYTE = 64, /* items that merge as fast as they are sorted by one byte of their keys */
  CACHED = 1 << 15,     /* items that stay in the cache, with their spares */
  DIGITS = 256,
};

static void sort_tiny(ty_item *restrict out, const ty_item *items, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    uint64_t key = items[i].key;
    int64_t rank = 0;
    for (int64_t j = 0; j < i; j++) rank += items[j].key <= key;
    for (int64_t j = i + 1; j < count; j++) rank += items[j].key < key;
    out[rank] = items[i];
  }
}

static void reverse(ty_item *items, int64_t count) {
  for (int64_t i = 0, j = count - 1; i < j; i++, j--) {
    ty_item kept = items[i];
    items[i] = items[j];
    items[j] = kept;
  }
}

/* Sorts items whose keys only rise or only fall, and says whether they did. */
static bool sort_monotone(ty_item *items, int64_t count) {
  int64_t run = 1;
  if (items[0].key <= items[count - 1].key) {
    while (run < count && items[run - 1].key <= items[run].key) run++;
    return run == count;
  }
  while (run < count && items[run - 1].key > items[run].key) run++;
  bool has_ties = run < count;
  while (run < count && items[run - 1].key >= items[run].key) run++;
  if (run < count) return false;
  reverse(items, count);
  for (int64_t start = 0, end = 1; has_ties && start < count; start = end++) {
    while (end < count && items[end].key == items[start].key) end++;
    reverse(items + start, end - start);
  }
  return true;
}

/* Merges the sorted halves of the items. Working from both ends at once, it runs out of neither half. */
static void merge_halves(ty_item *restrict out, const ty_item *items, int64_t count) {
  int64_t half = count / 2, left = 0, right = half, left_last = half - 1, right_last = count - 1;
  for (int64_t i = 0; i < half; i++) {
    int64_t from_right = items[right].key < items[left].key;
    out[i] = items[left + ((right - left) & -from_right)];
    right += from_right;
    left += 1 - from_right;
    int64_t from_left = items[left_last].key > items[right_last].key;
    out[count - 1 - i] = items[right_last + ((left_last - right_last) & -from_left)];
    left_last -= from_left;
    right_last -= 1 - from_left;
  }
  if (count % 2) out[half] = items[left <= left_last ? left : right];
}

/* Sorts into `out`. Both buffers start with the same items. */
// NOLINTNEXTLINE(misc-no-recursion)
static void merge_sort(ty_item *out, ty_item *items, int64_t count) {
  if (count <= FEW) {
    sort_tiny(out, items, count);
    return;
  }
  int64_t half = count / 2;
  merge_sort(items, out, half);
  merge_sort(items + half, out + half, count - half);
  merge_halves(out, items, count);
}

/* Orders the items by the byte at `shift` of what their keys have above `least`. ends[d] becomes the end of digit d. */
static void distribute(ty_item *restrict out, int64_t *restrict ends, const ty_item *items, int64_t count,
                       uint64_t least, int shift) {
  memset(ends, 0, DIGITS * sizeof *ends);
  for (int64_t i = 0; i < count; i++) ends[(items[i].key - least) >> shift & 0xFF]++;
  for (int64_t digit = 0, total = 0; digit < DIGITS; digit++) {
    int64_t own = ends[digit];
    ends[digit] = total;
    total += own;
  }
  for (int64_t i = 0; i < count; i++) out[ends[(items[i].key - least) >> shift & 0xFF]++] = items[i];
}

typedef struct {
  ty_item *items, *spare;
  int64_t ends[DIGITS];
} buckets;

/* Sorts, where they are, the buckets whose middles lie in the range. */
static void sort_buckets(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const buckets *job = context;
  for (int64_t digit = 0, start = 0; digit < DIGITS; start = job->ends[digit++]) {
    int64_t count = job->ends[digit] - start, middle = start + count / 2;
    if (middle < begin || middle >= end) continue;
    ty_item *own = job->items + start, *sorted = ty_sort_items(own, job->spare + start, count);
    if (sorted != own) memcpy(own, sorted, count * sizeof *own);
  }
}

/* Too many items for the cache are first split by their highest byte, so this goes at most 8 calls deep. */
ty_item *ty_sort_items(ty_item *items, ty_item *spare, int64_t count) {
  if (count <= TINY) {
    sort_tiny(spare, items, count);
    return spare;
  }
  if (sort_monotone(items, count)) return items;
  uint64_t least = UINT64_MAX, most = 0, differing = 0;
  for (int64_t i = 0; i < count; i++) {
    least = TY_MIN(least, items[i].key);
    most = TY_MAX(most, items[i].key);
    differing |= items[i].key ^ items[0].key;
  }
  int lowest = __builtin_ctzll(differing), end = 64 - __builtin_clzll(most - least), bytes = (end - lowest + 7) / 8;
  if (count <= (int64_t)MERGED_FOR_BYTE * bytes) {
    memcpy(spare, items, count * sizeof *items);
    merge_sort(items, spare, count);
    return items;
  }
  buckets job;
  if (count > CACHED && bytes > 1) {
    job.items = spare;
    job.spare = items;
    distribute(spare, job.ends, items, count, least, end - 8);
    ty_parallel_for(count, CACHED / 2, sort_buckets, &job);
    return spare;
  }
  for (int shift = lowest; shift < end; shift += 8) {
    distribute(spare, job.ends, items, count, least, shift);
    ty_item *sorted = spare;
    spare = items;
    items = sorted;
  }
  return items;
}

/* Leaves the first `wanted` of the items, in order, at the front. */
static void insert_first(ty_item *items, int64_t count, int64_t wanted) {
  for (int64_t i = 1; i < count; i++) {
    ty_item next = items[i];
    if (i >= wanted && next.key >= items[wanted - 1].key) continue;
    int64_t at = TY_MIN(i, wanted - 1);
    for (; at > 0 && items[at - 1].key > next.key; at--) items[at] = items[at - 1];
    items[at] = next;
  }
}

/* Keeps, in order and in place, the items whose keys are from `low` to `high`. */
static void keep_between(ty_item *items, int64_t count, uint64_t low, uint64_t high) {
  for (int64_t i = 0, kept = 0; i < count; i++) {
    ty_item next = items[i];
    items[kept] = next;
    kept += next.key - low <= high - low;
  }
}

/* Of three keys at random, the one that is likeliest to cut off many items that are not wanted. */
static uint64_t choose_pivot(const ty_item *items, int64_t count, int64_t skipped, int64_t wanted, uint64_t seed) {
  uint64_t a = items[ty_scrambled(3 * seed, count)].key, b = items[ty_scrambled(3 * seed + 1, count)].key;
  uint64_t c = items[ty_scrambled(3 * seed + 2, count)].key, low = TY_MIN(a, b), high = TY_MAX(a, b);
  if (skipped + wanted < count / 6) return TY_MIN(low, c);
  if (count - skipped < count / 6) return TY_MAX(high, c);
  return TY_MAX(low, TY_MIN(high, c));
}

/* Drops the items on one side of a pivot, again and again, and sorts the rest. Pivots that drop little use up its
   patience, so no input takes more than linear time. */
const ty_item *ty_rank_items(ty_item *items, ty_item *spare, int64_t count, int64_t skipped, int64_t wanted) {
  if (count > TINY && wanted < count) {
    if (sort_monotone(items, count)) return items + skipped;
    if (skipped + wanted <= FEW) {
      insert_first(items, count, skipped + wanted);
      return items + skipped;
    }
  }
  for (int64_t patience = 6 * count; count > TINY && count / 2 > wanted && patience > 0; patience -= count) {
    uint64_t pivot = choose_pivot(items, count, skipped, wanted, patience);
    int64_t less = 0, up_to = 0;
    for (int64_t i = 0; i < count; i++) {
      less += items[i].key < pivot;
      up_to += items[i].key <= pivot;
    }
    int64_t end = skipped + wanted;
    uint64_t low = skipped >= up_to ? pivot + 1 : skipped >= less ? pivot : 0;
    uint64_t high = end <= less ? pivot - 1 : end <= up_to ? pivot : UINT64_MAX;
    int64_t before = skipped >= up_to ? up_to : skipped >= less ? less : 0;
    int64_t kept = (end <= less ? less : end <= up_to ? up_to : count) - before;
    if (kept < count) keep_between(items, count, low, high);
    count = kept;
    skipped -= before;
    if (low == high) return items + skipped;
  }
  return ty_sort_items(items, spare, count) + skipped;
}
