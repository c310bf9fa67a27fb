#include "transforms/deferred.h"

#include "ops/copy.h"
#include "tensor/geometry.h"
#include "transforms/batch.h"

/* It holds a geometry and no tensor on the storage, which would then keep itself alive. */
typedef struct entry {
  ty_deferred head;
  struct entry *next; /* a later one */
  int64_t key;
  ty_tensor *value; /* owned */
  int64_t stride[TY_MAX_DIMS], offset;
  bool done; /* the bytes have it */
} entry;

static void free_entry(entry *self, ty_engine *engine) {
  ty_release(self->value);
  ty_heap_free(&engine->heap, self, sizeof *self);
}

static void drop(ty_storage *storage, ty_engine *engine) {
  entry *each = (entry *)storage->deferred;
  storage->deferred = NULL;
  for (entry *next = NULL; each; each = next) {
    next = each->next;
    free_entry(each, engine);
  }
}

static ty_status carry_out(entry *write, ty_tensor *self) {
  TY_AUTO ty_tensor *target = NULL;
  TY_TRY(ty_restride(&target, self, write->value->ndim, write->value->shape, write->stride, write->offset));
  TY_TRY(ty_copy(target, write->value));
  write->done = true;
  return TY_OK;
}

static ty_status flush(ty_tensor *self, bool writing) {
  ty_engine *engine = self->object.engine;
  entry *first = (entry *)self->storage->deferred;
  ty_status status = TY_OK;
  self->storage->deferred = NULL; /* the copies open the bytes too */
  for (entry *each = first; each && status == TY_OK; each = each->next)
    if (!each->done) status = carry_out(each, self);
  self->storage->deferred = &first->head;
  if (status == TY_OK && (writing || engine->rewriters == 0)) drop(self->storage, engine);
  return status;
}

ty_status ty_defer_write(ty_tensor *target, int64_t key, ty_tensor *value) {
  ty_engine *engine = target->object.engine;
  if (ty_batch_of(target)) return ty_fail(TY_ESTATE, "a batched tensor has no bytes to write to");
  entry *added = NULL, *first = (entry *)target->storage->deferred, **link = &first;
  if (value) {
    if (value->storage == target->storage || value->dtype != target->dtype || !ty_same_shape(value, target))
      return ty_fail(TY_ESHAPE, "expected new values of %s %s on a storage of their own, got %s %s",
                     ty_dtype_name(target->dtype), TY_SHAPE(target), ty_dtype_name(value->dtype), TY_SHAPE(value));
    added = ty_heap_alloc(&engine->heap, sizeof *added);
    if (!added) return TY_ENOMEM;
    *added = (entry){.head = {flush, drop}, .key = key, .offset = target->offset};
    for (int axis = 0; axis < target->ndim; axis++) added->stride[axis] = target->stride[axis];
    ty_status status = ty_alias(&added->value, value); /* whose geometry nothing can change */
    if (status != TY_OK) {
      free_entry(added, engine);
      return status;
    }
  }
  while (*link) {
    entry *each = *link;
    if (each->key != key) {
      link = &each->next;
      continue;
    }
    *link = each->next;
    free_entry(each, engine);
  }
  *link = added;
  target->storage->deferred = (ty_deferred *)first;
  return TY_OK;
}

ty_tensor *ty_deferred_value(const ty_tensor *self, int64_t key) {
  const entry *each = ty_batch_of(self) ? NULL : (const entry *)self->storage->deferred;
  while (each && each->key != key) each = each->next;
  return each ? each->value : NULL;
}
