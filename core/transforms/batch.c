#include "transforms/batch.h"

#include "dispatch/variants.h"
#include "dispatch/window.h"
#include "ops/pending.h"

#include <string.h>

/* A trace sees no view of a batched tensor being taken, so one that cuts the history says so in spare bits of its keys,
   which its own views and aliases inherit. */
#define DETACHED TY_KEY_BIT(30)
#define UNTRACKED TY_KEY_BIT(29)

const ty_batch_scope *ty_batch_scope_of(const ty_engine *engine, int64_t level) {
  const ty_batch_scope *scope = engine->batching.scopes;
  while (scope && scope->level.id != level) scope = scope->outer;
  return scope;
}

ty_status ty_batch_escaped(void) {
  return ty_fail(TY_ESTATE, "this tensor escaped from a function under vmap, where it stood for each example in turn: "
                            "return it from that function");
}

ty_status ty_batch_outdate(ty_batch_scope *scope, ty_tensor *source) {
  ty_outdated *entry = ty_heap_alloc(&source->object.engine->heap, sizeof *entry);
  if (!entry) return TY_ENOMEM;
  *entry = (ty_outdated){ty_retain(source), scope->outdated};
  scope->outdated = entry;
  return TY_OK;
}

void ty_batch_forget_outdated(ty_batch_scope *scope, ty_engine *engine) {
  for (ty_outdated *next = NULL; scope->outdated; scope->outdated = next) {
    next = scope->outdated->next;
    ty_release(scope->outdated->source);
    ty_heap_free(&engine->heap, scope->outdated, sizeof *next);
  }
}

/* How far the elements reach past the first, by the strides that are no multiples of `period`. */
static int64_t reach_within(const ty_tensor *self, int64_t period) {
  int64_t reach = 0;
  for (int axis = 0; axis < self->ndim; axis++)
    if (self->stride[axis] % period != 0) reach += (self->shape[axis] - 1) * self->stride[axis];
  return reach;
}

/* Whether one of the strides of `a` cuts the memory into rows of which the two have different columns. */
static bool take_turns(const ty_tensor *a, const ty_tensor *b) {
  for (int axis = 0; axis < a->ndim; axis++) {
    int64_t period = a->stride[axis];
    if (a->shape[axis] == 1 || period == 0) continue;
    int64_t gap = ((b->offset - a->offset) % period + period) % period;
    if (reach_within(a, period) < gap && gap + reach_within(b, period) < period) return true;
  }
  return false;
}

bool ty_batch_may_meet(const ty_tensor *a, const ty_tensor *b) {
  return ty_may_overlap(a, b) && !take_turns(a, b) && !take_turns(b, a);
}

ty_status ty_batch_check_current(const ty_tensor *self) {
  for (const ty_batch_scope *scope = self->object.engine->batching.scopes; scope; scope = scope->outer)
    for (const ty_outdated *entry = scope->outdated; entry; entry = entry->next)
      if (ty_batch_may_meet(self, entry->source))
        return ty_fail(TY_ESTATE, "under vmap this tensor shares memory with a mapped argument that the function has "
                                  "written to, and would not show the write: read that argument, or clone one of them");
  return TY_OK;
}

ty_status ty_batch_flush(ty_tensor *self, bool writing) {
  ty_engine *engine = self->object.engine;
  const ty_batch *batch = ty_batch_of(self);
  const ty_batch_scope *scope = ty_batch_scope_of(engine, batch->level.id);
  if (!scope && !engine->batching.passes) return ty_batch_escaped();
  if (!scope || !scope->lane || scope->lane > batch->level.size || writing) {
    engine->batching.refused = batch->level;
    return ty_fail(TY_ESTATE, "under vmap this tensor has other values for each example, so Lua can neither read them "
                              "nor branch on them: tycho.where chooses by value");
  }
  ty_array all;
  TY_TRY(ty_read(&all, batch->all));
  self->storage->data =
      (char *)all.data + (all.numel ? (scope->lane - 1) * all.stride[0] * ty_dtype_size(all.dtype) : 0);
  return TY_OK;
}

static void drop(ty_storage *storage, ty_engine *engine) {
  ty_batch *self = (ty_batch *)storage->deferred;
  storage->deferred = NULL;
  storage->data = self->own_data;
  storage->bytes = self->own_bytes;
  engine->batching.users--;
  ty_release(self->all);
  ty_heap_free(&engine->heap, self, sizeof *self);
}

bool ty_batch_fits(int64_t *stride, const ty_tensor *all) {
  ty_dense_strides(stride + 1, all->ndim - 1, all->shape + 1, all->stride + 1);
  bool fits = true;
  stride[0] = 1;
  for (int axis = 1; axis < all->ndim; axis++) {
    fits &= all->shape[axis] == 1 || all->stride[axis] == stride[axis];
    stride[0] *= all->shape[axis];
  }
  return all->numel == 0 || (fits && (all->shape[0] == 1 || all->stride[0] == 0 || all->stride[0] >= stride[0]));
}

/* Puts a batch of `bytes` for each example in place of what the storage of `self` had. */
static ty_status install(ty_tensor *self, ty_tensor *all, int64_t level, size_t bytes, bool borrowed) {
  ty_engine *engine = self->object.engine;
  ty_storage *storage = self->storage;
  if (ty_batch_of(all) && ty_batch_of(all)->level.id >= level)
    return ty_fail(TY_ESTATE,
                   "a kernel or a forward used a mapped tensor that is none of its arguments: pass it as one");
  TY_TRY(ty_unfuse(self));
  TY_AUTO ty_tensor *alias = NULL;
  TY_TRY(ty_alias(&alias, all));
  ty_batch *batch = ty_heap_alloc(&engine->heap, sizeof *batch);
  if (!batch) return TY_ENOMEM;
  if (storage->deferred) storage->deferred->drop(storage, engine);
  *batch = (ty_batch){.head = {ty_batch_flush, drop},
                      .level = {level, all->shape[0]},
                      .all = ty_take(&alias),
                      .version = ty_version_count(all),
                      .own_data = storage->data,
                      .own_bytes = storage->bytes,
                      .borrowed = borrowed || (all->numel > 0 && all->shape[0] > 1 && all->stride[0] == 0)};
  storage->deferred = &batch->head;
  storage->bytes = bytes;
  engine->batching.users++;
  return TY_OK;
}

ty_status ty_batch_wrap(ty_tensor **out, ty_tensor *all, int64_t level, bool borrowed) {
  TY_AUTO ty_tensor *holder = NULL;
  int64_t count = 0, dense[TY_MAX_DIMS];
  TY_TRY(ty_count_elements(&count, all->ndim - 1, all->shape + 1));
  TY_TRY(ty_empty(&holder, all->object.engine, all->device, all->dtype, 1, (int64_t[]){0}));
  TY_TRY(install(holder, all, level, (size_t)count * (size_t)ty_dtype_size(all->dtype), borrowed));
  holder->keys = all->keys & ~(DETACHED | UNTRACKED);
  if (all->numel == 0) ty_contiguous_strides(dense, all->ndim - 1, all->shape + 1);
  TY_TRY(ty_restride(out, holder, all->ndim - 1, all->shape + 1, all->numel ? all->stride + 1 : dense, 0));
  ty_status status = borrowed ? ty_share_version(*out, all) : TY_OK;
  if (status != TY_OK) ty_release(ty_take(out));
  return status;
}

ty_status ty_batch_replace(ty_tensor *self, ty_tensor *all, int64_t level) {
  size_t bytes = self->storage->bytes;
  if (all->ndim != 2 || !all->contiguous || all->dtype != self->dtype || all->storage == self->storage ||
      (size_t)all->shape[1] != bytes / (size_t)ty_dtype_size(self->dtype))
    return ty_fail(TY_ESHAPE, "expected a row for each example, got %s", TY_SHAPE(all));
  TY_TRY(install(self, all, level, bytes, false));
  ty_batch_of(self)->written = true;
  return TY_OK;
}

static bool is_whole(const ty_tensor *self, const ty_tensor *all) {
  if (self->offset != 0 || !ty_has_shape(self, all->ndim - 1, all->shape + 1)) return false;
  for (int axis = 0; axis < self->ndim; axis++)
    if (self->shape[axis] > 1 && self->stride[axis] != all->stride[axis + 1]) return false;
  return true;
}

static ty_status take_window(ty_tensor **out, const ty_tensor *self, ty_tensor *all) {
  if (self->ndim == TY_MAX_DIMS)
    return ty_fail(TY_ESHAPE, "a tensor has at most %d dims, and each vmap takes one of them", TY_MAX_DIMS);
  ty_window window = {{self->ndim + 1, {all->shape[0]}}, {all->stride[0]}, all->offset + self->offset};
  for (int axis = 0; axis < self->ndim; axis++) {
    window.shape.size[axis + 1] = self->shape[axis];
    window.stride[axis + 1] = self->stride[axis];
  }
  return ty_look_through(out, all, &window);
}

ty_status ty_batch_unwrap(ty_tensor **out, ty_tensor *self) {
  ty_engine *engine = self->object.engine;
  TY_AUTO ty_tensor *all = NULL, *detached = NULL;
  /* A script that got the batch's own tensor could change its geometry, or give it a history that owns the batch. */
  TY_TRY(ty_alias(&all, ty_batch_of(self)->all));
  ty_keyset cuts =
      engine->modes.interceptor || engine->modes.rewriter ? self->keys | (self->identity < 0) * DETACHED : 0;
  if (!(cuts & (DETACHED | UNTRACKED)) && is_whole(self, all)) {
    *out = ty_take(&all);
    return TY_OK;
  }
  ty_modes modes = engine->modes;
  engine->modes.flags |= TY_MODE_BELOW_AUTOGRAD | (cuts & UNTRACKED ? TY_MODE_NO_GRAD : 0);
  ty_status status = cuts & DETACHED ? TY_CALL(&detached, engine, TY_OP_DETACH, ty_tensor_value(all)) : TY_OK;
  if (status == TY_OK) status = take_window(out, self, detached ? detached : all);
  engine->modes = modes;
  return status;
}

ty_status ty_batch_unwrap_fully(ty_tensor **self) {
  while (ty_batch_of(*self)) {
    TY_AUTO ty_tensor *example = ty_take(self);
    TY_TRY(ty_batch_unwrap(self, example));
  }
  return TY_OK;
}

static bool draws(const ty_schema *schema) {
  for (int i = 0; i < schema->params; i++)
    if (schema->param[i].type == TY_T_GENERATOR) return true;
  return false;
}

static bool reads_only_geometry(const ty_op *op) {
  return op->builtin && (strstr(op->word, "_like") || strstr(op->word, "new_") == op->word);
}

/* A view changes only the geometry of the example. */
static ty_status take_view(ty_call *call) {
  ty_engine *engine = call->engine;
  TY_TRY(ty_redispatch(call, ~TY_DEVICE_KEYS));
  if (!call->op->builtin || !call->op->schema->has_views) return TY_OK;
  bool detaches = call->op == engine->registry->known[TY_OP_DETACH] || call->args[0].tensor->identity < 0;
  ty_tensors views = ty_tensors_in(call->results);
  for (int i = 0; i < views.count; i++)
    views.at[i]->keys |= (detaches ? DETACHED : 0) | (engine->modes.flags & TY_MODE_NO_GRAD ? UNTRACKED : 0);
  return TY_OK;
}

ty_status ty_batch_kernel(ty_call *call) {
  ty_engine *engine = call->engine;
  const ty_schema *schema = call->op->schema;
  bool views = schema->has_views || ty_op_restrides(call->op);
  const ty_batch_scope *scope = engine->batching.scopes;
  ty_batch_level top = {0};
  bool writes_outside = false; /* to memory from before the vmap, which may be a mapped argument's */
  TY_EACH_BIT(i, schema->tensor_params) {
    ty_tensors tensors = ty_tensors_in(&call->args[i]);
    bool writes = !views && schema->mutated_params >> i & 1;
    for (int j = 0; j < tensors.count; j++) {
      if (!tensors.at[j]) continue;
      writes_outside |= writes && scope && (int64_t)tensors.at[j]->storage->serial <= scope->level.id;
      if (!views && !writes && ty_batch_check_current(tensors.at[j]) != TY_OK && !reads_only_geometry(call->op)) {
        ty_blame_arg(call, (int)i);
        return TY_ESTATE;
      }
      ty_batch *batch = ty_batch_of(tensors.at[j]);
      if (!batch) continue;
      /* Only the backward steps of a function run after its vmap has returned. */
      if (!engine->batching.passes && !ty_batch_scope_of(engine, batch->level.id)) {
        ty_status status = ty_batch_escaped();
        ty_blame_arg(call, (int)i);
        return status;
      }
      if (batch->level.id > top.id) top = batch->level;
      batch->written |= writes;
    }
  }
  if (!top.id && !writes_outside && !(scope && draws(schema))) return ty_redispatch(call, TY_KEY_BIT(TY_KEY_BATCHED));
  return views ? take_view(call) : engine->host->run_batched(engine->host, call, top);
}
