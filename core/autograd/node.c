#include "autograd/node.h"

#include "autograd/batched.h"

#include <stdlib.h>
#include <string.h>

static void free_shape(ty_engine *engine, ty_node_output *output) {
  if (output->ndim > TY_INLINE_DIMS) ty_heap_free(&engine->heap, output->shape, sizeof(int64_t) * (size_t)output->ndim);
}

static void pop_hook(ty_engine *engine, ty_hook **link) {
  ty_hook *hook = *link;
  *link = hook->next;
  engine->host->drop(engine->host, hook->function);
  ty_heap_free(&engine->heap, hook, sizeof *hook);
}

static void destroy(ty_object *object) {
  ty_node *self = (ty_node *)object;
  if (self->type->release) self->type->release(self);
  if (self->type->destroy) self->type->destroy(self);
  for (int i = 0; i < self->inputs; i++) ty_node_release(self->edges[i].node);
  for (int i = 0; i < self->outputs; i++) {
    ty_node_output *output = &self->output[i];
    if (output->owner) output->owner->history.sink = NULL;
    while (output->hooks) pop_hook(object->engine, &output->hooks);
    if (TY_UNLIKELY(output->batches)) (void)ty_note_batches(output, object->engine, NULL);
    free_shape(object->engine, output);
  }
  if (self->place) free(self->place);
  ty_heap_free(&object->engine->heap, self, self->bytes);
}

static void traverse(ty_object *object, ty_visitor *visitor) {
  ty_node *self = (ty_node *)object;
  for (int i = 0; i < self->inputs; i++) visitor->object(visitor, (ty_object *)self->edges[i].node);
  for (int i = 0; i < self->outputs; i++)
    for (const ty_hook *hook = self->output[i].hooks; hook; hook = hook->next) visitor->ref(visitor, hook->function);
  if (self->type->traverse) self->type->traverse(self, visitor);
}

const ty_class ty_node_object_class = {destroy, traverse};

ty_status ty_node_new(ty_node **out, ty_engine *engine, const ty_node_class *type, size_t size, int inputs,
                      int outputs) {
  size = (size + sizeof(int64_t) - 1) & ~(sizeof(int64_t) - 1);
  size_t bytes = size + sizeof(ty_edge) * (size_t)inputs + sizeof(ty_node_output) * (size_t)outputs;
  ty_node *self = *out = ty_heap_alloc(&engine->heap, bytes);
  if (!self) return TY_ENOMEM;
  memset(self, 0, bytes);
  ty_object_start(&self->object, engine, &ty_node_object_class);
  self->type = type;
  self->inputs = inputs;
  self->outputs = outputs;
  self->edges = (ty_edge *)((char *)self + size);
  self->output = (ty_node_output *)(self->edges + inputs);
  self->bytes = bytes;
  self->fused = engine->modes.flags & TY_MODE_FUSE;
  if (TY_UNLIKELY(engine->modes.flags & TY_MODE_ANOMALY)) {
    char place[256];
    engine->host->locate(engine->host, place, sizeof place);
    self->place = strdup(place);
  }
  return TY_OK;
}

ty_status ty_node_describe(ty_node *self, int output, const ty_tensor *like) {
  ty_node_output *described = &self->output[output];
  int64_t *shape = described->inline_shape;
  if (like->ndim > TY_INLINE_DIMS) shape = ty_heap_alloc(&self->object.engine->heap, sizeof(int64_t) * like->ndim);
  if (!shape) return TY_ENOMEM;
  free_shape(self->object.engine, described);
  for (int axis = 0; axis < like->ndim; axis++) shape[axis] = like->shape[axis];
  described->shape = shape;
  described->ndim = like->ndim;
  described->dtype = like->dtype;
  described->device = like->device;
  return TY_UNLIKELY(self->object.engine->batching.users) ? ty_note_batches(described, self->object.engine, like)
                                                          : TY_OK;
}

ty_status ty_output_zeros(ty_tensor **out, ty_edge edge) {
  const ty_node_output *output = &edge.node->output[edge.output];
  return TY_CALL(out, edge.node->object.engine, TY_OP_ZEROS, ty_ints(output->ndim, output->shape),
                 ty_dtype_value(output->dtype), ty_device_value(output->device));
}

static ty_status sum_dims(ty_tensor **grad, int64_t *dims, int count, bool keep) {
  if (count == 0) return TY_OK;
  TY_AUTO ty_tensor *wide = ty_take(grad);
  return TY_CALL(grad, wide->object.engine, TY_OP_SUM, ty_tensor_value(wide), ty_ints(count, dims), ty_bool(keep));
}

static ty_status sum_to(ty_tensor **grad, const ty_node_output *output) {
  if (!ty_broadcasts_to(output->ndim, output->shape, (*grad)->ndim, (*grad)->shape))
    return ty_fail(TY_ESHAPE, "expected a gradient of the shape %s, got %s",
                   ty_shape_text(output->ndim, output->shape).text, TY_SHAPE(*grad));
  int64_t leading[TY_MAX_DIMS], stretched[TY_MAX_DIMS];
  int extra = (*grad)->ndim - output->ndim, count = 0;
  for (int axis = 0; axis < extra; axis++) leading[axis] = ty_offset_position(axis);
  for (int axis = 0; axis < output->ndim; axis++)
    if (output->shape[axis] != (*grad)->shape[extra + axis]) stretched[count++] = ty_offset_position(axis);
  TY_TRY(sum_dims(grad, leading, extra, false));
  return sum_dims(grad, stretched, count, true);
}

ty_status ty_output_fit(ty_tensor **grad, ty_edge edge) {
  const ty_node_output *output = &edge.node->output[edge.output];
  if (!ty_has_shape(*grad, output->ndim, output->shape)) TY_TRY(sum_to(grad, output));
  if ((*grad)->dtype == output->dtype && ty_same_device((*grad)->device, output->device)) return TY_OK;
  TY_AUTO ty_tensor *other = ty_take(grad);
  return TY_CALL(grad, other->object.engine, TY_OP_TO_COPY, ty_tensor_value(other), ty_dtype_value(output->dtype),
                 ty_device_value(output->device));
}

ty_status ty_hook_add(uint64_t *id, ty_edge edge, ty_ref function, bool late) {
  ty_engine *engine = edge.node->object.engine;
  ty_hook *hook = ty_heap_alloc(&engine->heap, sizeof *hook), **link = &edge.node->output[edge.output].hooks;
  if (!hook) {
    engine->host->drop(engine->host, function);
    return TY_ENOMEM;
  }
  *id = ++engine->serial;
  *hook = (ty_hook){.id = *id, .function = function, .late = late};
  while (*link) link = &(*link)->next;
  *link = hook;
  return TY_OK;
}

void ty_hook_remove(ty_edge edge, uint64_t id) {
  ty_hook **link = &edge.node->output[edge.output].hooks;
  while (*link && (*link)->id != id) link = &(*link)->next;
  if (*link) pop_hook(edge.node->object.engine, link);
}

static ty_status run_hook(ty_tensor **grad, ty_edge edge, ty_ref function) {
  ty_engine *engine = edge.node->object.engine;
  TY_AUTO ty_tensor *replacement = NULL;
  TY_TRY(engine->host->call(engine->host, &replacement, function, *grad));
  if (replacement) {
    ty_release(*grad);
    *grad = ty_take(&replacement);
  }
  const ty_node_output *output = &edge.node->output[edge.output];
  TY_TRY(ty_expect_device("a hook's gradient", *grad, output->device));
  if (ty_has_shape(*grad, output->ndim, output->shape) && (*grad)->dtype == output->dtype) return TY_OK;
  return ty_fail(TY_ESHAPE, "a hook must return a gradient like the one it got: expected %s %s, got %s %s",
                 ty_dtype_name(output->dtype), ty_shape_text(output->ndim, output->shape).text,
                 ty_dtype_name((*grad)->dtype), TY_SHAPE(*grad));
}

/* The first hook of a kind after the one numbered *done, which it moves on, or NULL. Hooks may add and remove hooks, so
   the list is searched anew each time, and those after `newest` are left out. */
static const ty_hook *next_hook(uint64_t *done, uint64_t newest, ty_edge edge, bool late) {
  const ty_hook *hook = edge.node->output[edge.output].hooks;
  while (hook && (hook->id <= *done || hook->late != late)) hook = hook->next;
  if (!hook || hook->id > newest) return NULL;
  *done = hook->id;
  return hook;
}

ty_status ty_hooks_run(ty_tensor **grad, ty_edge edge) {
  ty_engine *engine = edge.node->object.engine;
  uint64_t done = 0, newest = engine->serial;
  if (!next_hook(&(uint64_t){0}, newest, edge, false)) return TY_OK;
  /* A hook may write to its gradient, which must then be no other branch's. */
  if (!ty_is_unshared(*grad) || !ty_is_dense(*grad)) {
    TY_AUTO ty_tensor *shared = ty_take(grad);
    TY_TRY(TY_CALL(grad, engine, TY_OP_CLONE, ty_tensor_value(shared)));
  }
  for (const ty_hook *hook; (hook = next_hook(&done, newest, edge, false));)
    TY_TRY(run_hook(grad, edge, hook->function));
  return TY_OK;
}

ty_status ty_late_hooks_run(ty_tensor *leaf, ty_edge edge) {
  ty_engine *engine = edge.node->object.engine;
  uint64_t done = 0, newest = engine->serial;
  for (const ty_hook *hook; (hook = next_hook(&done, newest, edge, true));) {
    TY_AUTO ty_tensor *unused = NULL;
    TY_TRY(engine->host->call(engine->host, &unused, hook->function, leaf));
  }
  return TY_OK;
}

typedef struct {
  ty_node node;
  ty_plain_kind kind;
  char text[];
} plain_node;

static ty_status apply_plain(ty_node *node, const ty_step *step) {
  const plain_node *self = (plain_node *)node;
  if (self->kind == TY_PLAIN_ZEROS) /* a write through a view may be needed for the base alone, and have no edge */
    return step->needed[0] && node->edges[0].node ? ty_output_zeros(&step->results[0], node->edges[0]) : TY_OK;
  if (self->kind == TY_PLAIN_WARNS) TY_TRY(ty_warn(node->object.engine, "%s: %s", node->word, self->text));
  for (int i = self->kind == TY_PLAIN_GUARDS; self->kind != TY_PLAIN_WARNS && i < node->inputs; i++)
    if (step->needed[i]) return ty_fail(TY_ESTATE, "%s", self->text);
  if (node->inputs > 0 && step->needed[0]) step->results[0] = ty_retain(step->grads[0]);
  return TY_OK;
}

ty_status ty_plain_node_new(ty_node **out, ty_engine *engine, ty_plain_kind kind, const char *word, const char *text,
                            int inputs, int outputs) {
  static const ty_node_class type = {.apply = apply_plain};
  static const char *const names[] = {[TY_PLAIN_RAISES] = "NotImplemented",
                                      [TY_PLAIN_ZEROS] = "ZeroBackward",
                                      [TY_PLAIN_GUARDS] = "OnceDifferentiable",
                                      [TY_PLAIN_WARNS] = "WarnNotImplemented"};
  size_t text_size = strlen(text) + 1, word_size = strlen(word) + 1;
  TY_TRY(ty_node_new(out, engine, &type, sizeof(plain_node) + text_size + word_size, inputs, outputs));
  plain_node *self = (plain_node *)*out;
  self->kind = kind;
  memcpy(self->text, text, text_size);
  self->node.word = memcpy(self->text + text_size, word, word_size);
  self->node.name = names[kind];
  return TY_OK;
}
