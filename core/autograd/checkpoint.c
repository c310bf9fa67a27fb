#include "autograd/checkpoint.h"

#include <stdlib.h>

/* One tensor that the function's ops save. */
typedef struct {
  uint64_t signature; /* of its dtype and shape in the first run */
  ty_saved again;
  bool forgotten;
} entry;

/* A tensor that existed before the function ran, and that it used. */
typedef struct {
  ty_tensor *values;
  uint32_t version;
} input;

struct ty_checkpoint {
  ty_object object;
  ty_ref again;
  entry *entries;
  input *inputs;
  int entry_count, input_count;
  int collected; /* by the second run; -1 while none is going on */
  bool running;  /* the first run is */
};

static void destroy(ty_object *object) {
  ty_checkpoint *self = (ty_checkpoint *)object;
  for (int i = 0; i < self->entry_count; i++) ty_saved_release(&self->entries[i].again);
  for (int i = 0; i < self->input_count; i++) ty_release(self->inputs[i].values);
  object->engine->host->drop(object->engine->host, self->again);
  free(self->entries);
  free(self->inputs);
  ty_heap_free(&object->engine->heap, self, sizeof *self);
}

static void traverse(ty_object *object, ty_visitor *visitor) {
  visitor->ref(visitor, ((ty_checkpoint *)object)->again);
}

/* An array with room for one more than `count`; its capacity is the next power of two. NULL if memory is out. */
static void *with_room(void *array, int count, size_t size) {
  if (count & (count - 1)) return array;
  void *grown = realloc(array, size * (size_t)(count ? 2 * count : 1));
  if (!grown) ty_set_error("out of memory");
  return grown;
}

static uint64_t signature_of(const ty_tensor *tensor) {
  uint64_t signature = tensor->dtype;
  for (int axis = 0; axis < tensor->ndim; axis++) signature = signature * 1000003 + (uint64_t)tensor->shape[axis] + 1;
  return signature;
}

typedef struct {
  ty_watcher watcher;
  ty_checkpoint *checkpoint;
} input_watcher;

static ty_status note_input(ty_checkpoint *self, ty_tensor *tensor) {
  if (!tensor || tensor->object.serial > self->object.serial) return TY_OK;
  for (int i = self->input_count - 1; i >= 0; i--)
    if (self->inputs[i].values->version == tensor->version) return TY_OK;
  input *inputs = with_room(self->inputs, self->input_count, sizeof *inputs);
  if (!inputs) return TY_ENOMEM;
  self->inputs = inputs;
  input *noted = &inputs[self->input_count];
  TY_TRY(ty_alias(&noted->values, tensor));
  noted->version = ty_version_count(tensor);
  self->input_count++;
  return TY_OK;
}

static ty_status note_inputs(ty_watcher *watcher, const ty_call *call) {
  TY_EACH_BIT(i, call->op->schema->tensor_params) {
    ty_tensors tensors = ty_tensors_in(&call->args[i]);
    for (int j = 0; j < tensors.count; j++) TY_TRY(note_input(((input_watcher *)watcher)->checkpoint, tensors.at[j]));
  }
  return TY_OK;
}

ty_status ty_checkpoint_run(ty_engine *engine, ty_ref again, ty_status (*body)(void *context), void *context) {
  static const ty_class type = {destroy, traverse};
  ty_checkpoint *self = ty_heap_alloc(&engine->heap, sizeof *self);
  if (!self) {
    engine->host->drop(engine->host, again);
    return TY_ENOMEM;
  }
  *self = (ty_checkpoint){.object = ty_object_start(engine, &type), .again = again, .collected = -1, .running = true};
  ty_modes modes = engine->modes;
  input_watcher watcher = {{note_inputs, modes.watcher}, self};
  engine->modes.watcher = &watcher.watcher;
  engine->modes.checkpoint = self;
  ty_status status = body(context);
  engine->modes = modes;
  self->running = false;
  ty_object_release(&self->object);
  return status;
}

static ty_status differs(void) {
  return ty_fail(TY_ESTATE, "the function under checkpoint ran other ops the second time: it must depend only on its "
                            "arguments and on what stays the same until the backward pass");
}

static ty_status collect(ty_checkpoint *self, ty_tensor *tensor) {
  int index = self->collected++;
  if (index >= self->entry_count) return self->running ? TY_OK : differs();
  entry *slot = &self->entries[index];
  if (slot->signature != signature_of(tensor)) return differs();
  if (slot->forgotten || slot->again.values) return TY_OK;
  slot->again = (ty_saved){.version = ty_version_count(tensor)};
  return ty_alias(&slot->again.values, tensor);
}

ty_status ty_checkpoint_pack(ty_checkpoint *self, ty_saved *saved, ty_tensor *tensor) {
  if (self->collected >= 0) return collect(self, tensor);
  entry *entries = with_room(self->entries, self->entry_count, sizeof *entries);
  if (!entries) return TY_ENOMEM;
  self->entries = entries;
  entries[self->entry_count] = (entry){.signature = signature_of(tensor)};
  saved->index = self->entry_count++;
  saved->checkpoint = self;
  self->object.refs++;
  return TY_OK;
}

static ty_status run_again(ty_checkpoint *self) {
  ty_engine *engine = self->object.engine;
  for (int i = 0; i < self->input_count; i++) {
    const ty_tensor *values = self->inputs[i].values;
    if (values->version->count != self->inputs[i].version)
      return ty_fail(TY_ESTATE,
                     "a tensor of the shape %s that the function under checkpoint uses has been modified in place, by "
                     "%s, so the function cannot be run again",
                     TY_SHAPE(values), values->version->writer);
  }
  if (self->collected >= 0) return ty_fail(TY_ESTATE, "the function under checkpoint differentiates its own result");
  TY_AUTO ty_tensor *ignored = NULL;
  ty_modes modes = engine->modes;
  engine->modes = (ty_modes){.interceptor = modes.interceptor, .rewriter = modes.rewriter, .checkpoint = self};
  self->collected = 0;
  ty_status status = engine->host->call(engine->host, &ignored, self->again, NULL);
  if (status == TY_OK && self->collected < self->entry_count) status = differs();
  self->collected = -1;
  engine->modes = modes;
  for (int i = 0; status != TY_OK && i < self->entry_count; i++) ty_saved_release(&self->entries[i].again);
  return status;
}

ty_status ty_checkpoint_unpack(const ty_saved **out, const ty_saved *saved) {
  ty_checkpoint *self = saved->checkpoint;
  int index = saved->index;
  self->object.refs++; /* the function could run a pass that frees `saved` */
  ty_status status = self->entries[index].again.values ? TY_OK : run_again(self);
  *out = saved->checkpoint ? &self->entries[index].again : saved;
  ty_object_release(&self->object);
  return status;
}

void ty_checkpoint_forget(const ty_saved *saved) {
  entry *slot = &saved->checkpoint->entries[saved->index];
  ty_saved_release(&slot->again);
  slot->forgotten = true;
  ty_object_release(&saved->checkpoint->object);
}
