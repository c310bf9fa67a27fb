#include "base/blocks.h"

#include "base/room.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
  ALIGNMENT = 64,
  STEPS = 8, /* size classes for each doubling, so rounding wastes at most an eighth */
  CLASSES = 64 * STEPS,
  MAPPED = 256 << 10, /* from here on blocks come from mmap, and so really go back to the system */
  HUGE_PAGE = 2 << 20,
  MIN_CACHE = 32 << 20,
  MOST_REGRET = 64 << 20,
};

/* The address sanitizer guards only what comes from malloc, at its exact size. */
#ifdef __SANITIZE_ADDRESS__
#define CACHING false
#else
#define CACHING true
#endif

/* A cached block holds its own links: among the blocks of its class, and among all of them by age. */
typedef struct links {
  struct links *older, *newer;
} links;

typedef struct {
  links in_class, by_age;
  size_t size;
} cached;

static struct {
  pthread_mutex_t lock;
  links classes[CLASSES], ages; /* rings, which are empty while still zero */
  size_t held;                  /* bytes in the cache */
  size_t used, peak;            /* bytes handed out, and the most that ever were */
  bool evicted[CLASSES];        /* a block of the class went back to the system since one last came from there */
  size_t regret;                /* bytes that went back and were then needed again */
} cache = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void lock_cache(void) { pthread_mutex_lock(&cache.lock); }
static void unlock_cache(void) { pthread_mutex_unlock(&cache.lock); }
__attribute__((constructor)) static void survive_fork(void) { pthread_atfork(lock_cache, unlock_cache, unlock_cache); }

static bool is_empty(const links *ring) { return !ring->older || ring->older == ring; }

static void link_newest(links *ring, links *entry) {
  if (!ring->older) *ring = (links){ring, ring};
  *entry = (links){.older = ring->older, .newer = ring};
  ring->older->newer = entry;
  ring->older = entry;
}

static void unlink_entry(links *entry) {
  entry->older->newer = entry->newer;
  entry->newer->older = entry->older;
}

/* Rounds *bytes up to its class. */
static int class_of(size_t *bytes) {
  size_t last = TY_MAX(*bytes, (size_t)ALIGNMENT * STEPS + 1) - 1;
  int shift = 63 - __builtin_clzll(last) - __builtin_ctz(STEPS);
  *bytes = ((last >> shift) + 1) << shift;
  return shift * STEPS + (int)(last >> shift) - STEPS;
}

/* Huge pages cut the cost of first touch, and of TLB misses, several times over. They need an aligned range. */
static void *map_pages(size_t size) {
  size_t slack = size >= HUGE_PAGE ? HUGE_PAGE : 0;
  char *range = mmap(NULL, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (range == MAP_FAILED) return NULL;
  if (!slack) return range;
  size_t head = -(uintptr_t)range % HUGE_PAGE;
  if (head) munmap(range, head);
  munmap(range + head + size, slack - head);
#ifdef MADV_HUGEPAGE
  madvise(range + head, size, MADV_HUGEPAGE);
#endif
  return range + head;
}

static void *system_alloc(size_t size) {
  if (CACHING && size >= MAPPED) return map_pages(size);
  void *block = NULL;
  return posix_memalign(&block, ALIGNMENT, size) == 0 ? block : NULL;
}

static void system_free(void *block, size_t size) {
  if (CACHING && size >= MAPPED)
    munmap(block, size);
  else
    free(block);
}

static void *take(cached *block) {
  unlink_entry(&block->in_class);
  unlink_entry(&block->by_age);
  cache.held -= block->size;
  return block;
}

static void evict_down_to(size_t bytes) {
  for (links *next = cache.ages.newer; cache.held > bytes;) {
    cached *oldest = (cached *)((char *)next - offsetof(cached, by_age));
    next = next->newer;
    size_t size = oldest->size;
    cache.evicted[class_of(&size)] = true;
    system_free(take(oldest), size);
  }
}

/* Before a new block is made. Those in use and in the cache together stay within a quarter above the peak of those in
   use. A loop whose phases want different sizes needs more, or it pays for fresh pages in every turn. */
static void make_room(int bin, size_t size) {
  if (cache.evicted[bin]) cache.regret = TY_MIN(cache.regret + size, (size_t)MOST_REGRET);
  cache.evicted[bin] = false;
  size_t used = cache.used + size, peak = TY_MAX(cache.peak, used);
  evict_down_to(peak + TY_MAX(peak / 4, (size_t)MIN_CACHE) + TY_MIN(cache.regret, peak / 2) - used);
}

static void *reuse_or_allocate(size_t size) {
  int bin = class_of(&size);
  links *ring = &cache.classes[bin];
  lock_cache();
  void *block = is_empty(ring) ? NULL : take((cached *)ring->older);
  if (!block) {
    make_room(bin, size);
    block = system_alloc(size);
  }
  if (!block) {
    evict_down_to(0);
    block = system_alloc(size);
  }
  if (block) cache.used += size;
  cache.peak = TY_MAX(cache.peak, cache.used);
  unlock_cache();
  return block;
}

void *ty_block_alloc(size_t bytes) {
  void *block = NULL;
  if (!ty_exceeds_memory((double)bytes))
    block = CACHING ? reuse_or_allocate(bytes) : system_alloc(TY_MAX(bytes, (size_t)1));
  if (!block) ty_set_error("out of memory: cannot allocate %zu bytes", bytes);
  return block;
}

void ty_block_free(void *block, size_t bytes) {
  if (!block) return;
  if (!CACHING) {
    system_free(block, bytes);
    return;
  }
  links *ring = &cache.classes[class_of(&bytes)];
  cached *entry = block;
  entry->size = bytes;
  lock_cache();
  link_newest(ring, &entry->in_class);
  link_newest(&cache.ages, &entry->by_age);
  cache.held += bytes;
  cache.used -= bytes;
  unlock_cache();
}

void ty_blocks_trim(void) {
  lock_cache();
  evict_down_to(0);
  cache.peak = cache.used;
  cache.regret = 0;
  memset(cache.evicted, 0, sizeof cache.evicted);
  unlock_cache();
}
