#include "context.h"

#include <string.h>

const char ty_note_keys[TY_NOTES];

/* The width of an argument or an output: these, or the length of a list. */
enum { NO_TENSOR = -2, ONE_TENSOR = -1 };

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
  bool tracked;
} known;

/* The arrays follow it, in this order, and then the node's word and its name. */
typedef struct {
  ty_node node;
  ty_ref ctx, backward;
  int kept_count, args, results;
  bool once, materializes;
  kept *kept;
  known *known;    /* for each input, then each output */
  int32_t *widths; /* for each argument, then each result */
  bool *constant;
} context_node;

static int32_t width_of(const ty_value *value) {
  return value->tag == TY_V_TENSOR ? ONE_TENSOR : value->tag == TY_V_TENSORS ? value->count : NO_TENSOR;
}

static int tensors_of(int32_t width) { return width == ONE_TENSOR ? 1 : TY_MAX(width, 0); }

int ty_context_note(lua_State *L, int index, ty_note note) {
  if (lua_rawgetp(L, index, &ty_note_keys[note]) != LUA_TTABLE) return 0;
  lua_rawgeti(L, -1, 0);
  lua_Integer count = lua_tointeger(L, -1);
  lua_pop(L, 1);
  return (int)TY_MAX(TY_MIN(count, 1 << 20), 0);
}

bool ty_context_names(lua_State *L, ty_binding *b, int index, ty_note note, const ty_tensor *tensor) {
  bool found = false;
  for (int i = ty_context_note(L, index, note); i > 0 && !found; i--) {
    lua_rawgeti(L, -1, i);
    found = tensor && ty_lua_to_tensor(L, b, -1) == tensor;
    lua_pop(L, 1);
  }
  lua_pop(L, 1);
  return found;
}

/* Pushes one entry of needs_input_grad, from the flags of its tensors. */
static void push_need(lua_State *L, int32_t width, bool (*needs)(const void *source, int at), const void *source) {
  if (width < 0) {
    lua_pushboolean(L, width == ONE_TENSOR && needs(source, 0));
    return;
  }
  lua_createtable(L, width, 0);
  for (int i = 0; i < width; i++) {
    lua_pushboolean(L, needs(source, i));
    lua_rawseti(L, -2, i + 1);
  }
}

static bool tensor_needs(const void *source, int at) {
  const ty_tensor *tensor = ((ty_tensor *const *)source)[at];
  return tensor && ty_requires_grad(tensor);
}

static bool flag_needs(const void *source, int at) { return ((const bool *)source)[at]; }

void ty_context_push_new(lua_State *L, ty_binding *b, const ty_recording *recording, int count) {
  lua_createtable(L, 0, 4);
  lua_createtable(L, count, 0);
  for (int i = 0; i < count; i++) {
    push_need(L, width_of(&recording->args[i]), tensor_needs, ty_tensors_in(&recording->args[i]).at);
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, "needs_input_grad");
  ty_lua_push_kept(L, b, TY_LUA_CONTEXT);
  lua_setmetatable(L, -2);
}

/* The backward step */

typedef struct {
  context_node *node;
  const ty_step *step;
  ty_tensor *scratch; /* owned */
  ty_status status;
} stepping;

/* The stack of a step. */
enum { CTX = 1, OLD_NEEDS, OLD_SAVED, NEEDS, RETURNED };

/* A failure of the engine ends the step with a status, so that the pass can say where it happened. */
#define STEP_TRY(s, L, b, call)                                                                                        \
  do {                                                                                                                 \
    ty_lua_focus(L, b);                                                                                                \
    if (((s)->status = (call)) == TY_ESCRIPT) lua_error(L);                                                            \
    if ((s)->status != TY_OK) return false;                                                                            \
  } while (0)

/* The tensor that the script saved, if that still has the values and the history that were saved. */
static ty_tensor *original_of(ty_binding *b, const kept *entry, const ty_tensor *unpacked) {
  ty_tensor *original = ty_lua_recall(b, entry->slot, entry->serial);
  if (!original || !ty_same_elements(original, unpacked) || ty_is_stale(original)) return NULL;
  const ty_node *node = original->history.requires_grad ? original->history.edge.node : NULL;
  return node == unpacked->history.edge.node ? original : NULL;
}

static bool push_saved(lua_State *L, ty_binding *b, stepping *s) {
  context_node *self = s->node;
  lua_createtable(L, self->kept_count, 0);
  for (int i = 0; i < self->kept_count; i++) {
    kept *entry = &self->kept[i];
    if (entry->kind == KEPT_NIL) continue;
    if (entry->kind == KEPT_FALSE) {
      lua_pushboolean(L, false);
    } else {
      STEP_TRY(s, L, b, ty_unpack(&s->scratch, &entry->saved, &self->node, true));
      if (entry->kind == KEPT_INTERMEDIATE) STEP_TRY(s, L, b, ty_guard(&s->scratch, &self->node, TY_INTERMEDIATE_TEXT));
      ty_tensor *original = original_of(b, entry, s->scratch);
      ty_lua_push_tensor(L, b, original ? original : s->scratch);
      ty_release(ty_take(&s->scratch));
    }
    lua_rawseti(L, -2, i + 1);
  }
  return true;
}

static const known *find_known(const context_node *self, const ty_tensor *tensor) {
  for (int i = 0; i < self->node.inputs + self->node.outputs; i++)
    if (self->known[i].serial == tensor->object.serial) return &self->known[i];
  return NULL;
}

/* A tensor in a field of the ctx is saved too, and must not have changed either. */
static ty_status check_fields(lua_State *L, ty_binding *b, const context_node *self) {
  for (lua_pushnil(L); lua_next(L, CTX); lua_pop(L, 1)) {
    const ty_tensor *tensor = ty_lua_to_tensor(L, b, -1);
    const known *found = tensor ? find_known(self, tensor) : NULL;
    if (found && found->tracked && found->version != ty_version_count(tensor))
      return ty_fail(TY_ESTATE, "a tensor of the shape %s in its ctx has since been modified in place, by %s",
                     TY_SHAPE(tensor), tensor->version->writer);
  }
  return TY_OK;
}

/* Whether the fields hold a floating-point tensor that has no history, and that the call neither took nor gave. */
static bool holds_intermediate(lua_State *L, ty_binding *b, const context_node *self) {
  bool found = false;
  ty_lua_push_helper(L, b, "tensors_in");
  lua_pushvalue(L, CTX);
  lua_call(L, 1, 1);
  for (lua_Integer i = (lua_Integer)lua_rawlen(L, -1); i > 0 && !found; i--) {
    lua_rawgeti(L, -1, i);
    const ty_tensor *tensor = ty_lua_to_tensor(L, b, -1);
    found = tensor && ty_is_floating(tensor->dtype) && !ty_requires_grad(tensor) && !find_known(self, tensor);
    lua_pop(L, 1);
  }
  lua_pop(L, 1);
  return found;
}

static bool push_grad(lua_State *L, ty_binding *b, stepping *s, int output) {
  ty_node *node = &s->node->node;
  s->scratch = ty_retain(s->step->grads[output]);
  if (!s->scratch && s->node->materializes && node->output[output].shape)
    STEP_TRY(s, L, b, ty_output_zeros(&s->scratch, (ty_edge){node, output}));
  ty_lua_give(L, b, (ty_object *)ty_take(&s->scratch));
  return true;
}

static bool push_grads(lua_State *L, ty_binding *b, stepping *s) {
  const context_node *self = s->node;
  for (int i = 0, output = 0; i < self->results; i++) {
    int32_t width = self->widths[self->args + i];
    if (width == NO_TENSOR) lua_pushnil(L);
    if (width == ONE_TENSOR && !push_grad(L, b, s, output++)) return false;
    if (width >= 0) lua_createtable(L, width, 0);
    for (int j = 0; j < width; j++) {
      if (!push_grad(L, b, s, output++)) return false;
      if (lua_isnil(L, -1)) lua_pushboolean(L, false), lua_remove(L, -2);
      lua_rawseti(L, -2, j + 1);
    }
  }
  return true;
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
    int32_t width = i < self->args ? self->widths[i] : NO_TENSOR;
    int index = RETURNED + i;
    for (int j = 0; i >= count && j < tensors_of(width); j++)
      if (step->needed[edge + j]) return false;
    if (i < count && lua_toboolean(L, index) &&
        !(width == ONE_TENSOR ? take_gradient(L, b, step, edge, index)
                              : take_list(L, b, step, edge, TY_MAX(width, 0), index)))
      return false;
    edge += tensors_of(width);
  }
  return true;
}

static void set_field(lua_State *L, const char *name) {
  lua_pushstring(L, name);
  lua_insert(L, -2);
  lua_rawset(L, CTX);
}

static void push_field(lua_State *L, const char *name) {
  lua_pushstring(L, name);
  lua_rawget(L, CTX);
}

static void push_needs(lua_State *L, const context_node *self, const ty_step *step) {
  lua_createtable(L, self->args, 0);
  for (int i = 0, edge = 0; i < self->args; edge += tensors_of(self->widths[i++])) {
    push_need(L, self->widths[i], flag_needs, step->needed + edge);
    lua_rawseti(L, -2, i + 1);
  }
}

/* Calls backward. The ctx shows this pass only meanwhile, since passes through the same node may nest. */
static bool call_backward(lua_State *L, ty_binding *b, stepping *s) {
  const context_node *self = s->node;
  ty_lua_push_held(L, b, self->backward);
  lua_pushvalue(L, CTX);
  if (!push_grads(L, b, s) || !push_saved(L, b, s)) return false;
  set_field(L, "saved_tensors");
  lua_pushvalue(L, NEEDS);
  set_field(L, "needs_input_grad");
  uint32_t flags = b->engine.modes.flags;
  if (self->once) b->engine.modes.flags |= TY_MODE_NO_GRAD;
  int outcome = lua_pcall(L, 1 + self->results, LUA_MULTRET, 0);
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  ty_lua_focus(L, b);
  b->engine.modes.flags = flags;
  lua_pushvalue(L, OLD_NEEDS);
  set_field(L, "needs_input_grad");
  lua_pushvalue(L, OLD_SAVED);
  set_field(L, "saved_tensors");
  if (outcome != LUA_OK) lua_error(L);
  return true;
}

static bool run_step(lua_State *L, ty_binding *b, stepping *s) {
  const context_node *self = s->node;
  luaL_checkstack(L, self->results + LUA_MINSTACK, NULL);
  ty_lua_push_held(L, b, self->ctx);
  if (!lua_istable(L, CTX)) STEP_TRY(s, L, b, ty_fail(TY_ESTATE, "its ctx was collected already"));
  STEP_TRY(s, L, b, check_fields(L, b, self));
  bool differentiated = ty_is_recording(&b->engine) || self->node.levels;
  bool suspect = differentiated && !self->once && holds_intermediate(L, b, self);
  push_field(L, "needs_input_grad");
  push_field(L, "saved_tensors");
  push_needs(L, self, s->step);
  if (!call_backward(L, b, s)) return false;
  if (!take_results(L, b, self, s->step)) {
    ty_lua_push_helper(L, b, "describe_misfit");
    lua_insert(L, NEEDS);
    lua_call(L, lua_gettop(L) - NEEDS, 1);
    STEP_TRY(s, L, b, ty_fail(TY_EVALUE, "%s", lua_tostring(L, -1)));
  }
  if (self->once || suspect)
    STEP_TRY(s, L, b,
             ty_guard_step(&self->node, s->step, self->once, self->once ? TY_ONCE_TEXT : TY_INTERMEDIATE_TEXT));
  return true;
}

static int step_body(lua_State *L, ty_binding *b, void *context) {
  run_step(L, b, context);
  return 0;
}

static ty_status apply(ty_node *node, const ty_step *step) {
  stepping s = {(context_node *)node, step, NULL, TY_OK};
  ty_status status = ty_lua_protect(ty_binding_of(node->object.engine), step_body, &s, 0, false);
  ty_release(s.scratch);
  return status == TY_OK ? s.status : status;
}

static void release(ty_node *node) {
  context_node *self = (context_node *)node;
  for (int i = 0; i < self->kept_count; i++) ty_saved_release(&self->kept[i].saved);
}

static void destroy(ty_node *node) {
  ty_host *host = node->object.engine->host;
  host->drop(host, ((context_node *)node)->ctx);
  host->drop(host, ((context_node *)node)->backward);
}

static void traverse(ty_node *node, ty_visitor *visitor) {
  const context_node *self = (context_node *)node;
  visitor->ref(visitor, self->ctx);
  visitor->ref(visitor, self->backward);
  for (int i = 0; i < self->kept_count; i++) ty_saved_traverse(&self->kept[i].saved, visitor);
}

static const ty_node_class context_class = {apply, release, destroy, traverse};

void ty_context_push(lua_State *L, const ty_binding *b, const ty_node *node) {
  if (node->type == &context_class)
    ty_lua_push_held(L, b, ((const context_node *)node)->ctx);
  else
    lua_pushnil(L);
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
  bool is_input = position_in(recording->args, recording->arg_values, tensor) >= 0;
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

static ty_status new_node(ty_node **out, const ty_recording *recording, const ty_context_call *call, int kept_count) {
  char name[4 * TY_MAX_NAME];
  size_t word_size = strnlen(recording->word, 3 * (size_t)TY_MAX_NAME);
  if (recording->op)
    ty_node_name(name, recording->op->name);
  else
    memcpy((char *)memcpy(name, recording->word, word_size) + word_size, "Backward", sizeof "Backward");
  int tensors = recording->input_count + recording->output_count, values = call->positional + recording->output_values;
  size_t size = sizeof(context_node) + sizeof(kept) * (size_t)kept_count + sizeof(known) * (size_t)tensors +
                sizeof(int32_t) * (size_t)values + (size_t)recording->output_count + word_size + strlen(name) + 2;
  TY_TRY(ty_node_new(out, recording->engine, &context_class, size, recording->input_count, recording->output_count));
  context_node *self = (context_node *)*out;
  self->kept_count = kept_count;
  self->args = call->positional;
  self->results = recording->output_values;
  self->once = call->once;
  self->kept = (kept *)(self + 1);
  self->known = (known *)(self->kept + kept_count);
  self->widths = (int32_t *)(self->known + tensors);
  self->constant = (bool *)(self->widths + values);
  char *texts = (char *)(self->constant + recording->output_count);
  self->node.word = memcpy(texts, recording->word, word_size);
  self->node.name = memcpy(texts + word_size + 1, name, strlen(name) + 1);
  for (int i = 0; i < self->args; i++) self->widths[i] = width_of(&recording->args[i]);
  for (int i = 0; i < self->results; i++) self->widths[self->args + i] = width_of(&recording->outputs[i]);
  return TY_OK;
}

static known *note_known(known *next, const ty_value *values, int count, bool are_outputs) {
  for (int i = 0; i < count; i++) {
    ty_tensors tensors = ty_tensors_in(&values[i]);
    for (int j = 0; j < tensors.count; j++, next++)
      if (tensors.at[j])
        *next = (known){tensors.at[j]->object.serial, ty_version_count(tensors.at[j]),
                        are_outputs || ty_requires_grad(tensors.at[j])};
  }
  return next;
}

static void mark_constants(lua_State *L, ty_binding *b, context_node *self, const ty_context_call *call) {
  for (int i = 0, output = 0; i < self->results; i++) {
    ty_tensors tensors = ty_tensors_in(&call->returned[i]);
    for (int j = 0; j < tensors.count; j++)
      self->constant[output++] = ty_context_names(L, b, call->ctx, TY_NOTE_CONSTANT, tensors.at[j]);
  }
}

void ty_context_record(ty_node **out, lua_State *L, ty_binding *b, ty_recording *recording,
                       const ty_context_call *call) {
  int count = ty_context_note(L, call->ctx, TY_NOTE_SAVED), saved = lua_gettop(L);
  TY_LUA_TRY(L, b, recording->word, new_node(out, recording, call, count));
  context_node *self = (context_node *)*out;
  self->ctx = ty_lua_hold(L, b, call->ctx);
  self->backward = ty_lua_hold(L, b, call->backward);
  self->materializes = lua_rawgetp(L, call->ctx, &ty_note_keys[TY_NOTE_KEEP_ABSENT]) == LUA_TNIL;
  note_known(note_known(self->known, recording->args, recording->arg_values, false), recording->outputs,
             recording->output_values, true);
  mark_constants(L, b, self, call);
  for (int i = 0; i < count; i++, lua_pop(L, 1)) {
    self->kept[i].kind = lua_rawgeti(L, saved, i + 1) == LUA_TNIL ? KEPT_NIL : KEPT_FALSE;
    ty_tensor *tensor = ty_lua_to_tensor(L, b, -1);
    if (tensor) TY_LUA_TRY(L, b, recording->word, keep(self, &self->kept[i], tensor, recording, call->returned));
  }
  recording->constant = self->constant;
  TY_LUA_TRY(L, b, recording->word, ty_finish_recording(recording, *out, call->rule));
  /* The node has what it needs, and a ctx that held its own outputs would make a cycle. */
  for (ty_note note = 0; note < TY_NOTE_KEEP_ABSENT; note++) {
    if (lua_rawgetp(L, call->ctx, &ty_note_keys[note]) == LUA_TNIL) continue;
    lua_pushnil(L);
    lua_rawsetp(L, call->ctx, &ty_note_keys[note]);
  }
  lua_settop(L, saved - 1);
}
