#include "autograd/checkpoint.h"

#include "transforms/batch.h"

#include <stdlib.h>
#include <string.h>

/* One tensor that the function's ops save. */
typedef struct {
  uint64_t signature; /* of its dtype, shape and values in the first run */
  ty_saved again;
  bool forgotten;
} entry;

struct ty_checkpoint {
  ty_object object;
  ty_ref again;
  entry *entries;
  int entry_count;
  uint32_t levels; /* of forward mode, that were open when the current run began */
  int collected;   /* by the second run; -1 while none is going on */
  bool running;    /* the first run is */
};

static void destroy(ty_object *object) {
  ty_checkpoint *self = (ty_checkpoint *)object;
  for (int i = 0; i < self->entry_count; i++) ty_saved_release(&self->entries[i].again);
  object->engine->host->drop(object->engine->host, self->again);
  free(self->entries);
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

static uint64_t mix(uint64_t state, uint64_t word) {
  state = (state ^ word) * UINT64_C(0x9E3779B97F4A7C15);
  return state ^ state >> 29;
}

static uint64_t checksum(const char *data, size_t bytes) {
  enum { LANES = 4 }; /* independent chains, which hide the latency of the product */
  uint64_t lanes[LANES] = {0}, words[LANES], sum = 0;
  for (size_t at = 0; at < bytes; at += sizeof words) {
    if (bytes - at >= sizeof words)
      memcpy(words, data + at, sizeof words);
    else
      memcpy(memset(words, 0, sizeof words), data + at, bytes - at);
    for (int i = 0; i < LANES; i++) lanes[i] = mix(lanes[i], words[i]);
  }
  for (int i = 0; i < LANES; i++) sum = mix(sum, lanes[i]);
  return sum;
}

/* The function may depend on anything: upvalues, Lua numbers, generators. What matters to the gradient is only that it
   saves the same values again, so those are compared. */
static ty_status signature_of(uint64_t *out, ty_tensor *tensor) {
  ty_engine *engine = tensor->object.engine;
  TY_AUTO ty_tensor *packed = NULL;
  ty_array array;
  if (!tensor->contiguous) {
    ty_modes before = engine->modes;
    engine->modes.flags |= TY_MODE_BELOW_AUTOGRAD;
    ty_status status = TY_CALL(&packed, engine, TY_OP_ROW_MAJOR_COPY, ty_tensor_value(tensor));
    engine->modes = before;
    TY_TRY(status);
    if (!packed->contiguous) return ty_fail(TY_ESTATE, "expected a contiguous copy from the kernel of a script");
  }
  TY_TRY(ty_read(&array, packed ? packed : tensor));
  size_t bytes = (size_t)array.numel * (size_t)ty_dtype_size(array.dtype);
  if (tensor->device.kind == TY_CPU)
    *out = checksum(array.data, bytes);
  else
    TY_TRY(engine->gpus->checksum(out, engine, (ty_address){tensor->device, array.data}, bytes));
  *out = mix(*out, array.dtype);
  for (int axis = 0; axis < array.ndim; axis++) *out = mix(*out, (uint64_t)array.shape[axis] + 1);
  return TY_OK;
}

ty_status ty_checkpoint_run(ty_engine *engine, ty_ref again, ty_status (*body)(void *context), void *context) {
  static const ty_class type = {destroy, traverse};
  ty_checkpoint *self = ty_heap_alloc(&engine->heap, sizeof *self);
  if (!self) {
    engine->host->drop(engine->host, again);
    return TY_ENOMEM;
  }
  *self = (ty_checkpoint){.again = again, .levels = engine->open_levels, .collected = -1, .running = true};
  ty_object_start(&self->object, engine, &type);
  ty_modes modes = engine->modes;
  engine->modes.checkpoint = self;
  ty_status status = body(context);
  engine->modes = modes;
  self->running = false;
  ty_object_release(&self->object);
  return status;
}

static ty_status differs(void) {
  return ty_fail(TY_ESTATE,
                 "the function under checkpoint computed other values the second time: the tensors, upvalues and "
                 "generators that it uses, and the number of threads, must stay as they are until the backward pass");
}

static ty_status collect(ty_checkpoint *self, ty_tensor *tensor, uint64_t signature) {
  int index = self->collected++;
  if (index >= self->entry_count) return self->running ? TY_OK : differs();
  entry *slot = &self->entries[index];
  if (slot->signature != signature) return differs();
  if (slot->forgotten || slot->again.values) return TY_OK;
  slot->again = (ty_saved){.version = ty_version_count(tensor)};
  return ty_alias(&slot->again.values, tensor);
}

ty_status ty_checkpoint_pack(ty_checkpoint *self, ty_saved *saved, ty_tensor *tensor) {
  uint64_t signature = 0;
  /* A level that the function opens is closed by the time of the backward pass, so its tensors are kept as ever. */
  if (self->object.engine->open_levels != self->levels) return TY_OK;
  TY_AUTO ty_tensor *values = ty_retain(tensor);
  TY_TRY(ty_batch_unwrap_fully(&values));
  TY_TRY(signature_of(&signature, values));
  if (self->collected >= 0) return collect(self, tensor, signature);
  entry *entries = with_room(self->entries, self->entry_count, sizeof *entries);
  if (!entries) return TY_ENOMEM;
  self->entries = entries;
  entries[self->entry_count] = (entry){.signature = signature};
  saved->index = self->entry_count++;
  saved->checkpoint = self;
  self->object.refs++;
  return TY_OK;
}

static ty_status run_again(ty_checkpoint *self) {
  ty_engine *engine = self->object.engine;
  if (self->collected >= 0) return ty_fail(TY_ESTATE, "the function under checkpoint differentiates its own result");
  TY_AUTO ty_tensor *ignored = NULL;
  ty_modes modes = engine->modes;
  engine->modes = (ty_modes){.interceptor = modes.interceptor, .rewriter = modes.rewriter, .checkpoint = self};
  self->collected = 0;
  uint32_t levels = self->levels;
  self->levels = engine->open_levels;
  ty_status status = engine->host->call(engine->host, &ignored, self->again, NULL);
  if (status == TY_OK && self->collected < self->entry_count) status = differs();
  self->collected = -1;
  self->levels = levels;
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
