#include "base/heap.h"

#include "base/blocks.h"

#include <stdlib.h>

void *ty_heap_alloc_fresh(ty_heap *heap, size_t bytes) {
  void *memory = NULL;
  if (bytes > TY_HEAP_SMALL) {
    memory = ty_block_alloc(bytes);
  } else {
    memory = malloc(TY_HEAP_SPARE > 0 || !bytes ? ty_heap_class(bytes) * TY_HEAP_STEP : TY_MAX(bytes, sizeof(void *)));
    if (!memory) ty_set_error("out of memory");
  }
  if (memory) heap->live += bytes;
  return memory;
}

void ty_heap_free_fully(ty_heap *heap, void *memory, size_t bytes) {
  heap->live -= bytes;
  if (bytes > TY_HEAP_SMALL)
    ty_block_free(memory, bytes);
  else
    free(memory);
}

void ty_heap_trim(ty_heap *heap) {
  for (int bin = 0; bin < TY_HEAP_CLASSES; bin++) {
    while (heap->free[bin]) {
      void **memory = heap->free[bin];
      heap->free[bin] = *memory;
      free(memory);
    }
  }
  heap->spare = 0;
}
