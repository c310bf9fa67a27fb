/* One engine's memory: free lists for its small objects, and the count of bytes that paces the host's collector. */
#ifndef TY_BASE_HEAP_H
#define TY_BASE_HEAP_H

#include "base/status.h"

enum { TY_HEAP_STEP = 32, TY_HEAP_CLASSES = 33, TY_HEAP_SMALL = TY_HEAP_STEP * (TY_HEAP_CLASSES - 1) };

/* The address sanitizer sees a stale use only of what really went back to malloc. */
#ifdef __SANITIZE_ADDRESS__
#define TY_HEAP_SPARE 0
#else
#define TY_HEAP_SPARE (8 << 20)
#endif

typedef struct {
  void *free[TY_HEAP_CLASSES]; /* by size; each entry starts with the next one's address */
  size_t spare;                /* bytes in those lists */
  size_t live;                 /* bytes in use */
} ty_heap;

void *ty_heap_alloc_fresh(ty_heap *heap, size_t bytes);
void ty_heap_free_fully(ty_heap *heap, void *memory, size_t bytes);
/* Empties the free lists. */
void ty_heap_trim(ty_heap *heap);

static inline size_t ty_heap_class(size_t bytes) { return bytes ? (bytes + TY_HEAP_STEP - 1) / TY_HEAP_STEP : 1; }

/* Uninitialised memory, or NULL with the message set: the caller then returns TY_ENOMEM. */
static inline void *ty_heap_alloc(ty_heap *heap, size_t bytes) {
  if (bytes > TY_HEAP_SMALL) return ty_heap_alloc_fresh(heap, bytes);
  size_t bin = ty_heap_class(bytes);
  void **memory = heap->free[bin];
  if (!memory) return ty_heap_alloc_fresh(heap, bytes);
  heap->free[bin] = *memory;
  __builtin_prefetch(*memory, 1);
  heap->spare -= bin * TY_HEAP_STEP;
  heap->live += bytes;
  return memory;
}

/* `bytes` is what was asked for. Accepts NULL. */
static inline void ty_heap_free(ty_heap *heap, void *memory, size_t bytes) {
  if (!memory) return;
  if (bytes > TY_HEAP_SMALL || heap->spare + bytes >= TY_HEAP_SPARE + (size_t)1) {
    ty_heap_free_fully(heap, memory, bytes);
    return;
  }
  size_t bin = ty_heap_class(bytes);
  *(void **)memory = heap->free[bin];
  heap->free[bin] = memory;
  heap->spare += bin * TY_HEAP_STEP;
  heap->live -= bytes;
}

#endif
