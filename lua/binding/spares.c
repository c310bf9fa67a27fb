/* Keeps small blocks that Lua frees for its next allocations. Each op makes a userdata and a collection frees hundreds
   at once, far more than the C library's quick cache holds, so malloc and free would be an eighth of a small op. */
#include "binding.h"

#include <stdlib.h>

enum { STEP = 8, LARGEST = 128, ROOM = 64 << 10 };

typedef struct {
  void **first; /* each block starts with the next one's address */
  size_t room;  /* bytes that may still be kept */
} block_list;

typedef struct ty_spares {
  lua_Alloc allocate;                   /* Lua's own, from which every block comes */
  block_list lists[LARGEST / STEP + 1]; /* by exact size */
} ty_spares;

/* For a size that is not kept, a list that has no block and no room. */
static block_list *list_for(ty_spares *self, size_t bytes) {
  return &self->lists[bytes <= LARGEST && bytes % STEP == 0 ? bytes / STEP : 0];
}

static void *take(block_list *list, size_t bytes) {
  void **block = list->first;
  list->first = *block;
  list->room += bytes;
  return block;
}

static void *reallocate(void *context, void *block, size_t old_bytes, size_t bytes) {
  ty_spares *self = context;
  block_list *list = list_for(self, block ? old_bytes : bytes);
  if (!block && list->first) return take(list, bytes);
  if (!block || bytes || list->room <= old_bytes) return self->allocate(NULL, block, old_bytes, bytes);
  *(void **)block = list->first;
  list->first = block;
  list->room -= old_bytes;
  return NULL;
}

void ty_lua_start_spares(lua_State *L, ty_binding *b) {
  void *context = NULL;
  lua_Alloc allocate = lua_getallocf(L, &context);
  /* An allocator with a context is the host's own, which may count or limit what it hands out. */
  if (context || TY_HEAP_SPARE == 0 || !(b->spares = calloc(1, sizeof *b->spares))) return;
  b->spares->allocate = allocate;
  for (size_t bytes = STEP; bytes <= LARGEST; bytes += STEP) list_for(b->spares, bytes)->room = ROOM;
  lua_setallocf(L, reallocate, b->spares);
}

void ty_lua_end_spares(lua_State *L, ty_binding *b) {
  ty_spares *self = b->spares;
  if (!self) return;
  for (size_t bytes = STEP; bytes <= LARGEST; bytes += STEP) {
    block_list *list = list_for(self, bytes);
    while (list->first) self->allocate(NULL, take(list, bytes), bytes, 0);
    list->room = 0;
  }
  void *context = NULL;
  if (lua_getallocf(L, &context) != reallocate || context != self) return; /* a later allocator calls this one */
  lua_setallocf(L, self->allocate, NULL);
  free(self);
}
