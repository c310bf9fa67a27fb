/* The node of a call that has a ctx. */
#include "context.h"

#include <string.h>

typedef struct {
  ty_saved saved;
  uint64_t serial; /* with `slot`, finds the very tensor again while the script still has it */
  uint32_t slot;
  enum { KEPT_NIL, KEPT_FALSE, KEPT_TENSOR, KEPT_INTERMEDIATE } kind;
} kept;

/* An input or an output, to know it again in a field of the ctx. */
typedef struct {
  uint64_t serial;
  uint32_t version;
} known;

/* The arrays follow it, in this order, and then the node's word and its name. */
typedef struct {
  ty_node node;
  ty_ref ctx;
  uint64_t started; /* what is newer, and older than the node, was made by the forward */
  int kept_count, args, results;
  bool once, materializes;
  kept *kept;
  known *known;    /* for each input, then each output */
  int32_t *widths; /* for each argument, then each result */
  bool *constant;
} context_node;

static int tensors_of(int32_t width) { return width == TY_ONE_TENSOR ? 1 : TY_MAX(width, 0); }

/* The backward step */

/* The stack of a step. */
enum { CTX = 1, RETURNED };

/* Whether the tensor that the script saved still has the values and the history that were saved. */
static bool is_as_saved(const ty_tensor *original, const ty_saved *saved, const ty_tensor *values,
                        const ty_node *saver) {
  if (!original || !ty_same_elements(original, values) || ty_is_stale(original)) return false;
  const ty_node *node = original->history.requires_grad ? original->history.edge.node : NULL;
  return node == (saved->is_result ? saver : saved->node);
}

static ty_status unpack(ty_tensor **out, context_node *self, kept *entry) {
  TY_AUTO ty_tensor *tensor = NULL;
  TY_TRY(ty_unpack(&tensor, &entry->saved, &self->node, false));
  ty_tensor *original = ty_lua_recall(ty_binding_of(self->node.object.engine), entry->slot, entry->serial);
  bool same = is_as_saved(original, &entry->saved, tensor, &self->node);
  ty_release(ty_take(&tensor));
  if (same)
    tensor = ty_retain(original);
  else
    TY_TRY(ty_unpack(&tensor, &entry->saved, &self->node, true));
  if (entry->kind == KEPT_INTERMEDIATE) TY_TRY(ty_guard(&tensor, &self->node, TY_INTERMEDIATE_TEXT));
  *out = ty_take(&tensor);
  return TY_OK;
}

void ty_context_push_saved(lua_State *L, ty_binding *b, const ty_context_frame *frame) {
  context_node *self = (context_node *)frame->node;
  lua_createtable(L, self->kept_count, 0);
  for (int i = 0; i < self->kept_count; i++) {
    ty_tensor *tensor = NULL;
    if (self->kept[i].kind >= KEPT_TENSOR) TY_LUA_TRY(L, b, self->node.word, unpack(&tensor, self, &self->kept[i]));
    if (self->kept[i].kind == KEPT_FALSE)
      lua_pushboolean(L, false);
    else
      ty_lua_give(L, b, (ty_object *)tensor);
    lua_rawseti(L, -2, i + 1);
  }
}

void ty_context_push_needs(lua_State *L, const ty_context_frame *frame) {
  const context_node *self = (context_node *)frame->node;
  const bool *needed = frame->step->needed;
  lua_createtable(L, self->args, 0);
  for (int i = 0; i < self->args; i++) {
    if (self->widths[i] < 0)
      lua_pushboolean(L, self->widths[i] == TY_ONE_TENSOR && *needed++);
    else
      lua_createtable(L, self->widths[i], 0);
    for (int j = 0; j < self->widths[i]; j++) {
      lua_pushboolean(L, *needed++);
      lua_rawseti(L, -2, j + 1);
    }
    lua_rawseti(L, -2, i + 1);
  }
}

static const known *find_known(const context_node *self, const ty_tensor *tensor) {
  for (int i = 0; i < self->node.inputs + self->node.outputs; i++)
    if (self->known[i].serial == tensor->object.serial) return &self->known[i];
  return NULL;
}

/* An input or an output in a field of the ctx, or in a table there, is saved too, and must not have changed either. */
static ty_status check_fields(lua_State *L, ty_binding *b, const context_node *self, int index, bool nested) {
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    if (!nested && lua_istable(L, -1)) TY_TRY(check_fields(L, b, self, lua_gettop(L), true));
    const ty_tensor *tensor = ty_lua_to_tensor(L, b, -1);
    const known *found = tensor ? find_known(self, tensor) : NULL;
    if (found && found->version != ty_version_count(tensor))
      return ty_fail(TY_ESTATE,
                     "a tensor of the shape %s in its ctx has since been modified in place, by %s: keep x.data "
                     "there if that is meant",
                     TY_SHAPE(tensor), tensor->version->writer);
  }
  return TY_OK;
}

/* Of what only a closure reaches, just the tensors that the forward made count: the rest is the whole program. */
bool ty_context_holds_intermediate(lua_State *L, ty_binding *b, const ty_node *node, int index) {
  const context_node *self = (const context_node *)node;
  bool found = false;
  ty_lua_push_helper(L, b, "tensors_in");
  lua_pushvalue(L, index);
  lua_pushboolean(L, true);
  lua_call(L, 2, 2);
  lua_Integer direct = lua_tointeger(L, -1);
  for (lua_Integer i = (lua_Integer)lua_rawlen(L, -2); i > 0 && !found; i--, lua_pop(L, 1)) {
    lua_rawgeti(L, -2, i);
    const ty_tensor *tensor = ty_lua_to_tensor(L, b, -1);
    if (!tensor || !ty_is_floating(tensor->dtype) || find_known(self, tensor)) continue;
    bool made = tensor->object.serial > self->started && tensor->object.serial < node->object.serial;
    found = made || (i <= direct && !ty_requires_grad(tensor));
  }
  lua_pop(L, 2);
  return found;
}

static void push_grad(lua_State *L, ty_binding *b, context_node *self, const ty_step *step, int output) {
  ty_tensor *grad = ty_retain(step->grads[output]);
  if (!grad && self->materializes && self->node.output[output].shape)
    TY_LUA_TRY(L, b, self->node.word, ty_output_zeros(&grad, (ty_edge){&self->node, output}));
  ty_lua_give(L, b, (ty_object *)grad);
}

static void push_grads(lua_State *L, ty_binding *b, context_node *self, const ty_step *step) {
  for (int i = 0, output = 0; i < self->results; i++) {
    int32_t width = self->widths[self->args + i];
    if (width == TY_NO_TENSOR) lua_pushnil(L);
    if (width == TY_ONE_TENSOR) push_grad(L, b, self, step, output++);
    if (width >= 0) lua_createtable(L, width, 0);
    for (int j = 0; j < width; j++) {
      push_grad(L, b, self, step, output++);
      if (lua_isnil(L, -1)) { /* a sequence has no holes */
        lua_pop(L, 1);
        lua_pushboolean(L, false);
      }
      lua_rawseti(L, -2, j + 1);
    }
  }
}

/* Takes the value at `index` as the gradient for one edge. */
static bool take_gradient(lua_State *L, ty_binding *b, const ty_step *step, int edge, int index) {
  ty_tensor *grad = ty_lua_to_tensor(L, b, index);
  if (step->needed[edge]) step->results[edge] = ty_retain(grad);
  return grad || !lua_toboolean(L, index);
}

static bool take_list(lua_State *L, ty_binding *b, const ty_step *step, int first, int32_t width, int index) {
  if (!lua_istable(L, index)) return false;
  ty_table_keys keys = ty_lua_scan(L, index);
  bool fits = !keys.names && keys.length <= width;
  for (int j = 0; j < width && fits; j++) {
    bool left_out = lua_rawgeti(L, index, j + 1) == LUA_TNIL;
    fits = left_out ? !step->needed[first + j] : take_gradient(L, b, step, first + j, -1);
    lua_pop(L, 1);
  }
  return fits;
}

/* Whether what backward returned has the structure of the arguments. */
static bool take_results(lua_State *L, ty_binding *b, const context_node *self, const ty_step *step) {
  int count = lua_gettop(L) - RETURNED + 1;
  for (int i = 0, edge = 0; i < TY_MAX(count, self->args); i++) {
    int32_t width = i < self->args ? self->widths[i] : TY_NO_TENSOR;
    int index = RETURNED + i;
    for (int j = 0; i >= count && j < tensors_of(width); j++)
      if (step->needed[edge + j]) return false;
    if (i < count && lua_toboolean(L, index) &&
        !(width == TY_ONE_TENSOR ? take_gradient(L, b, step, edge, index)
                                 : take_list(L, b, step, edge, TY_MAX(width, 0), index)))
      return false;
    edge += tensors_of(width);
  }
  return true;
}

static void call_backward(lua_State *L, ty_binding *b, context_node *self, const ty_step *step) {
  lua_getmetatable(L, CTX);
  lua_rawgeti(L, -1, 1);
  lua_replace(L, -2);
  lua_pushvalue(L, CTX);
  push_grads(L, b, self, step);
  uint32_t flags = b->engine.modes.flags;
  if (self->once) b->engine.modes.flags |= TY_MODE_NO_GRAD;
  lua_call(L, 1 + self->results, LUA_MULTRET);
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  ty_lua_focus(L, b);
  b->engine.modes.flags = flags;
}

static int step_body(lua_State *L, ty_binding *b, void *context) {
  ty_context_frame *frame = context;
  context_node *self = (context_node *)frame->node;
  const char *word = self->node.word;
  if (self->results > 1) luaL_checkstack(L, self->results + LUA_MINSTACK, NULL);
  ty_lua_push_held(L, b, self->ctx);
  if (!lua_istable(L, CTX)) ty_lua_fail(L, b, word, "its ctx was collected already");
  frame->ctx = lua_topointer(L, CTX);
  TY_LUA_TRY(L, b, word, check_fields(L, b, self, CTX, false));
  bool differentiated = ty_is_recording(&b->engine) || self->node.levels;
  bool suspect = differentiated && !self->once && ty_context_holds_intermediate(L, b, &self->node, CTX);
  call_backward(L, b, self, frame->step);
  if (!take_results(L, b, self, frame->step)) {
    ty_lua_push_helper(L, b, "describe_misfit");
    ty_context_push_needs(L, frame);
    lua_rotate(L, RETURNED, 2);
    lua_call(L, lua_gettop(L) - RETURNED, 1);
    ty_lua_fail(L, b, word, "%s", lua_tostring(L, -1));
  }
  if (self->once || suspect)
    TY_LUA_TRY(L, b, word,
               ty_guard_step(&self->node, frame->step, self->once, self->once ? TY_ONCE_TEXT : TY_INTERMEDIATE_TEXT));
  return 0;
}

static ty_status apply(ty_node *node, const ty_step *step) {
  ty_binding *b = ty_binding_of(node->object.engine);
  ty_context_frame frame = {.node = node, .step = step};
  ty_context_enter(b, &frame);
  ty_status status = ty_lua_protect(b, step_body, &frame, 0, false);
  ty_context_leave(b, &frame);
  return status;
}

static void release(ty_node *node) {
  context_node *self = (context_node *)node;
  for (int i = 0; i < self->kept_count; i++) ty_saved_release(&self->kept[i].saved);
}

static void destroy(ty_node *node) {
  ty_host *host = node->object.engine->host;
  host->drop(host, ((context_node *)node)->ctx);
}

static void traverse(ty_node *node, ty_visitor *visitor) {
  const context_node *self = (context_node *)node;
  visitor->ref(visitor, self->ctx);
  for (int i = 0; i < self->kept_count; i++) ty_saved_traverse(&self->kept[i].saved, visitor);
}

static const ty_node_class context_class = {apply, release, destroy, traverse};

bool ty_context_push(lua_State *L, const ty_binding *b, const ty_node *node) {
  const context_node *self = node->type == &context_class ? (const context_node *)node : NULL;
  if (self)
    ty_lua_push_held(L, b, self->ctx);
  else
    lua_pushnil(L);
  return !self || self->materializes;
}

/* Recording */

/* Where `tensor` is among the tensors of the values, or -1. */
static int position_in(const ty_value *values, int count, const ty_tensor *tensor) {
  for (int i = 0, at = 0; i < count; i++) {
    ty_tensors tensors = ty_tensors_in(&values[i]);
    for (int j = 0; j < tensors.count; j++, at++)
      if (tensors.at[j] == tensor) return at;
  }
  return -1;
}

static ty_status keep(context_node *self, kept *entry, ty_tensor *tensor, const ty_recording *recording,
                      const ty_value *returned) {
  bool is_input = position_in(recording->args, recording->arg_values, tensor) >= 0 ||
                  position_in(recording->before, recording->arg_values, tensor) >= 0;
  /* An input that is returned as it is stays an input. */
  int output = position_in(is_input ? recording->outputs : returned, recording->output_values, tensor);
  entry->slot = tensor->object.slot;
  entry->serial = tensor->object.serial;
  entry->kind = is_input || output >= 0 || !ty_is_floating(tensor->dtype) ? KEPT_TENSOR : KEPT_INTERMEDIATE;
  if (output < 0) return ty_save(&entry->saved, tensor);
  bool constant = self->constant[output];
  return ty_save_result(&entry->saved, tensor, output, recording->recorded && !constant,
                        constant ? 0 : recording->levels);
}

static ty_status new_node(ty_node **out, const ty_recording *recording, const ty_context_call *call) {
  int kept_count = call->frame->notes[TY_NOTE_SAVED].count;
  char name[4 * TY_MAX_NAME];
  size_t word_size = strnlen(recording->word, 3 * (size_t)TY_MAX_NAME);
  if (recording->op)
    ty_node_name(name, recording->op->name);
  else
    memcpy((char *)memcpy(name, recording->word, word_size) + word_size, "Backward", sizeof "Backward");
  int tensors = recording->input_count + recording->output_count,
      values = call->frame->arg_count + recording->output_values;
  size_t size = sizeof(context_node) + sizeof(kept) * (size_t)kept_count + sizeof(known) * (size_t)tensors +
                sizeof(int32_t) * (size_t)values + (size_t)recording->output_count + word_size + strlen(name) + 2;
  TY_TRY(ty_node_new(out, recording->engine, &context_class, size, recording->input_count, recording->output_count));
  context_node *self = (context_node *)*out;
  self->kept_count = kept_count;
  self->args = call->frame->arg_count;
  self->results = recording->output_values;
  self->once = call->once;
  self->kept = (kept *)(self + 1);
  self->known = (known *)(self->kept + kept_count);
  self->widths = (int32_t *)(self->known + tensors);
  self->constant = (bool *)(self->widths + values);
  char *texts = (char *)(self->constant + recording->output_count);
  self->node.word = memcpy(texts, recording->word, word_size);
  self->node.name = memcpy(texts + word_size + 1, name, strlen(name) + 1);
  for (int i = 0; i < self->args; i++) self->widths[i] = ty_width_of(&recording->args[i]);
  for (int i = 0; i < self->results; i++) self->widths[self->args + i] = ty_width_of(&recording->outputs[i]);
  return TY_OK;
}

static known *note_known(known *next, const ty_value *values, int count) {
  for (int i = 0; i < count; i++) {
    ty_tensors tensors = ty_tensors_in(&values[i]);
    for (int j = 0; j < tensors.count; j++, next++)
      if (tensors.at[j]) *next = (known){tensors.at[j]->object.serial, ty_version_count(tensors.at[j])};
  }
  return next;
}

static ty_status fill_node(context_node *self, const ty_recording *recording, const ty_context_call *call) {
  const ty_context_frame *frame = call->frame;
  self->materializes = !frame->keeps_absent;
  self->started = call->started;
  note_known(note_known(self->known, recording->before, recording->arg_values), recording->outputs,
             recording->output_values);
  for (int i = 0, output = 0; i < self->results; i++) {
    ty_tensors tensors = ty_tensors_in(&call->returned[i]);
    for (int j = 0; j < tensors.count; j++)
      self->constant[output++] = ty_context_names(frame, TY_NOTE_CONSTANT, tensors.at[j]);
  }
  for (int i = 0; i < self->kept_count; i++) {
    ty_tensor *tensor = frame->notes[TY_NOTE_SAVED].tensors[i];
    self->kept[i].kind = i < 64 && frame->falses >> i & 1 ? KEPT_FALSE : KEPT_NIL;
    if (tensor) TY_TRY(keep(self, &self->kept[i], tensor, recording, call->returned));
  }
  return TY_OK;
}

void ty_context_record(ty_node **out, lua_State *L, ty_binding *b, ty_recording *recording,
                       const ty_context_call *call) {
  TY_LUA_TRY(L, b, recording->word, new_node(out, recording, call));
  context_node *self = (context_node *)*out;
  self->ctx = ty_lua_hold(L, b, call->ctx);
  recording->constant = self->constant;
  TY_LUA_TRY(L, b, recording->word, fill_node(self, recording, call));
  TY_LUA_TRY(L, b, recording->word, ty_finish_recording(recording, *out, call->rule));
}
