/* Rings of the engine's own objects, which counting references never frees. Each passes through a tangent (a dual
   result owns the node that saved it), or through a `grad` that a script has assigned. So the search starts at the
   tensors that have those, and frees what has no references but from the objects that it met. */
#include "binding.h"

#include <stdlib.h>

/* During a search, these stand in the `slot` of objects that have no handle. */
#define MET UINT32_MAX
#define NEEDED (UINT32_MAX - 1)

typedef struct {
  ty_visitor visitor;
  ty_object **met, **needed; /* in one block, each with room for `capacity` */
  size_t count, needed_count, capacity;
} search;

/* Where memory is out, the search covers less, and so frees less. */
static void meet(ty_visitor *visitor, ty_object *object) {
  search *self = (search *)visitor;
  if (!object || object->slot || !object->type->traverse) return;
  if (self->count == self->capacity) {
    size_t capacity = 2 * self->capacity + 256;
    ty_object **grown = realloc((void *)self->met, 2 * capacity * sizeof(ty_object *));
    if (!grown) return;
    self->met = grown;
    self->needed = grown + capacity;
    self->capacity = capacity;
  }
  object->slot = MET;
  self->met[self->count++] = object;
}

static void discount(ty_visitor *visitor, ty_object *object) {
  (void)visitor;
  if (object && object->slot == MET) object->refs--;
}

static void recount(ty_visitor *visitor, ty_object *object) {
  (void)visitor;
  if (object && object->slot >= NEEDED) object->refs++;
}

static void need(ty_visitor *visitor, ty_object *object) {
  search *self = (search *)visitor;
  if (!object || object->slot != MET) return;
  object->slot = NEEDED;
  self->needed[self->needed_count++] = object;
}

/* Shows `visit` what the objects own. It may add to the list. */
static void traverse_all(search *self, ty_object **const *list, const size_t *count,
                         void (*visit)(ty_visitor *, ty_object *)) {
  self->visitor = (ty_visitor){visit, ty_lua_ignore_ref};
  for (size_t i = 0; i < *count; i++) (*list)[i]->type->traverse((*list)[i], &self->visitor);
}

static void meet_owners(search *self, const ty_tangent *entry) {
  for (; entry; entry = entry->next_in_level) meet(&self->visitor, &entry->owner->object);
}

/* Takes the marks off, and leaves in `met` a reference to each tensor that is not needed. Returns their count. */
static size_t take_garbage(search *self) {
  size_t count = 0;
  for (size_t i = 0; i < self->count; i++) {
    ty_object *object = self->met[i];
    if (object->slot == MET && object->type == &ty_tensor_class)
      self->met[count++] = &ty_retain((ty_tensor *)object)->object;
    object->slot = 0;
  }
  return count;
}

void ty_lua_free_rings(ty_binding *b) {
  search self = {0};
  meet_owners(&self, b->suspects);
  TY_EACH_BIT(level, b->engine.open_levels) meet_owners(&self, b->engine.tangents[level]);
  traverse_all(&self, &self.met, &self.count, meet);
  traverse_all(&self, &self.met, &self.count, discount);
  for (size_t i = 0; i < self.count; i++)
    if (self.met[i]->refs > 0) need(&self.visitor, self.met[i]);
  traverse_all(&self, &self.needed, &self.needed_count, need);
  traverse_all(&self, &self.met, &self.count, recount);
  for (size_t i = 0, count = take_garbage(&self); i < count; i++) {
    TY_AUTO ty_tensor *garbage = (ty_tensor *)self.met[i];
    ty_tangents_clear(garbage);
    ty_release(ty_take(&garbage->history.grad));
  }
  free((void *)self.met);
}

ty_status ty_lua_set_grad(ty_binding *b, ty_tensor *self, ty_tensor *grad) {
  const ty_tensor *base = grad ? grad->history.base : NULL;
  bool may_lead_back = grad && (grad->history.grad || (base && (base->history.grad || base->history.base)));
  if (may_lead_back) TY_TRY(ty_tangent_enlist(self, &b->suspects));
  return ty_set_grad(self, grad);
}
