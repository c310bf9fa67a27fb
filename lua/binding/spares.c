/* Keeps small blocks that Lua frees for its next allocations. Each op makes a userdata and a collection frees hundreds
   at once, far more than the C library's quick cache holds, so malloc and free would be an eighth of a small op. */
#include "binding.h"

#include <stdlib.h>

enum { STEP = 8, LARGEST = 128, ROOM = 256 << 10 };

typedef struct ty_spares {
  lua_Alloc allocate;             /* Lua's own, from which every block comes */
  void *free[LARGEST / STEP + 1]; /* by exact size; each block starts with the next one's address */
  size_t room;                    /* bytes that may still be kept */
} ty_spares;

static bool is_kept_size(size_t bytes) { return bytes - 1 < LARGEST && bytes % STEP == 0; }

static void *reallocate(void *context, void *block, size_t old_bytes, size_t bytes) {
  ty_spares *self = context;
  if (!block && is_kept_size(bytes) && self->free[bytes / STEP]) {
    void **spare = self->free[bytes / STEP];
    self->free[bytes / STEP] = *spare;
    self->room += bytes;
    return spare;
  }
  if (!block || bytes || !is_kept_size(old_bytes) || old_bytes > self->room)
    return self->allocate(NULL, block, old_bytes, bytes);
  *(void **)block = self->free[old_bytes / STEP];
  self->free[old_bytes / STEP] = block;
  self->room -= old_bytes;
  return NULL;
}

void ty_lua_start_spares(lua_State *L, ty_binding *b) {
  void *context = NULL;
  lua_Alloc allocate = lua_getallocf(L, &context);
  /* An allocator with a context is the host's own, which may count or limit what it hands out. */
  if (context || TY_HEAP_SPARE == 0 || !(b->spares = malloc(sizeof *b->spares))) return;
  *b->spares = (ty_spares){allocate, .room = ROOM};
  lua_setallocf(L, reallocate, b->spares);
}

void ty_lua_end_spares(lua_State *L, ty_binding *b) {
  ty_spares *self = b->spares;
  if (!self) return;
  self->room = 0;
  for (size_t bytes = STEP; bytes <= LARGEST; bytes += STEP) {
    for (void **spare = NULL; (spare = self->free[bytes / STEP]);) {
      self->free[bytes / STEP] = *spare;
      self->allocate(NULL, spare, bytes, 0);
    }
  }
  void *context = NULL;
  if (lua_getallocf(L, &context) != reallocate || context != self) return; /* a later allocator calls this one */
  lua_setallocf(L, self->allocate, NULL);
  free(self);
}
