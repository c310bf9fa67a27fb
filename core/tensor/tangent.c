#include "tensor/tangent.h"

ty_tangent *ty_tangent_find(const ty_tensor *self, int level) {
  ty_tangent *entry = self->history.tangents;
  while (entry && entry->level != level) entry = entry->next;
  return entry;
}

static void remove_entry(ty_tangent *entry) {
  ty_tangent **link = &entry->owner->history.tangents, gone = *entry;
  while (*link != entry) link = &(*link)->next;
  *link = entry->next;
  *entry->level_link = entry->next_in_level;
  if (entry->next_in_level) entry->next_in_level->level_link = entry->level_link;
  ty_heap_free(&entry->owner->object.engine->heap, entry, sizeof *entry);
  ty_release(gone.value);
  ty_release(gone.holder);
}

static ty_status put(ty_tangent **list, ty_tensor *self, int level, ty_tensor *value, ty_tensor *holder) {
  ty_engine *engine = self->object.engine;
  ty_tangent *old = ty_tangent_find(self, level), *entry = ty_heap_alloc(&engine->heap, sizeof *entry);
  if (!entry) return TY_ENOMEM;
  *entry = (ty_tangent){.next = self->history.tangents,
                        .next_in_level = *list,
                        .level_link = list,
                        .owner = self,
                        .value = ty_retain(value),
                        .shift = value ? value->offset - self->offset : 0,
                        .holder = ty_retain(holder),
                        .level = level};
  if (entry->next_in_level) entry->next_in_level->level_link = &entry->next_in_level;
  self->history.tangents = *list = entry;
  if (old) remove_entry(old);
  return TY_OK;
}

ty_status ty_tangent_put(ty_tensor *self, int level, ty_tensor *value, ty_tensor *holder) {
  return put(&self->object.engine->tangents[level], self, level, value, holder);
}

ty_status ty_tangent_enlist(ty_tensor *self, ty_tangent **list) { return put(list, self, TY_MAX_LEVELS, NULL, NULL); }

void ty_tangents_clear(ty_tensor *self) {
  while (self->history.tangents) remove_entry(self->history.tangents);
}

ty_status ty_level_open(int *out, ty_engine *engine) {
  *out = engine->open_levels ? 32 - __builtin_clz(engine->open_levels) : 0;
  if (*out == TY_MAX_LEVELS) return ty_fail(TY_ESTATE, "forward mode nests at most %d deep", TY_MAX_LEVELS);
  engine->open_levels |= 1U << *out;
  engine->level_opened[*out] = ++engine->serial;
  return TY_OK;
}

void ty_level_close(ty_engine *engine, int level) {
  while (engine->tangents[level]) remove_entry(engine->tangents[level]);
  engine->open_levels &= ~(1U << level);
}
