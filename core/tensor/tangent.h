/* Where tangents are kept. Forward mode nests, so each belongs to a level, and all of a level's go when it ends. */
#ifndef TY_TENSOR_TANGENT_H
#define TY_TENSOR_TANGENT_H

#include "tensor/tensor.h"

/* What a tensor has at one level. With neither a value nor a holder, it says that there is no tangent. */
typedef struct ty_tangent {
  struct ty_tangent *next;                        /* of the same tensor */
  struct ty_tangent *next_in_level, **level_link; /* the link is what points to this */
  ty_tensor *owner;                               /* weak */
  ty_tensor *value;                               /* owned; its storage runs parallel to the owner's */
  int64_t shift;                                  /* from an offset in the owner's storage to that in the value's */
  ty_tensor *holder; /* owned; a tensor on the same storage whose tangent this one shares */
  uint64_t until;    /* if not 0, the holder is only for other tensors, whose serials are at most this */
  int level;
  bool lost; /* there is one, but a call that failed has left it unknown */
} ty_tangent;

/* The levels that exist and are not hidden: bit n for level n. */
static inline uint32_t ty_visible_levels(const ty_engine *engine) {
  return engine->open_levels & ~engine->modes.hidden_levels;
}

/* Opens a level above all others. */
ty_status ty_level_open(int *out, ty_engine *engine);
void ty_level_close(ty_engine *engine, int level);

/* The tensor's own entry, or NULL. */
ty_tangent *ty_tangent_find(const ty_tensor *self, int level);
/* Makes or replaces it. Retains `value` and `holder`. */
ty_status ty_tangent_put(ty_tensor *self, int level, ty_tensor *value, ty_tensor *holder);
/* Keeps `self` in the host's one weak list until it is freed, by an empty entry at a level that never opens. */
ty_status ty_tangent_enlist(ty_tensor *self, ty_tangent **list);
void ty_tangents_clear(ty_tensor *self);

#endif
