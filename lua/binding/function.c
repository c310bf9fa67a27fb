/* Calls that have a ctx: `Function.apply`, and ops whose backward is one function. */
#include "context.h"

#include "autograd/spoiling.h"

#include <stdlib.h>
#include <string.h>

/* Function.apply. Its upvalues after the binding: */
enum { NAME = 2, FORWARD, CLASS, RULE, SETUP_CONTEXT, SETTINGS };

typedef struct {
  bool once, warned;
} settings;

/* Owned values: those of tensors and of sequences of tensors, and None for whatever else. */
typedef struct {
  ty_value *at;
  int count;
  ty_value room[4];
} value_array;

typedef struct {
  const char *word;
  settings *settings;
  ty_context_frame frame;
  ty_forward_watcher watcher; /* here, since an error leaves the body before the modes are restored */
  value_array args, returned, outputs;
  uint32_t *versions; /* of the inputs, before the forward */
  int version_count;
  ty_node *node, *spoiling;
  int rule; /* in the registry, while there are tangents */
} application;

/* The stack of an application: copies of four upvalues, then the arguments. */
enum { AT_FORWARD = 1, AT_CLASS, AT_RULE, AT_SETUP, AT_ARGS };

static void *allocate(lua_State *L, ty_binding *b, const char *word, size_t bytes) {
  void *memory = ty_heap_alloc(&b->engine.heap, bytes);
  if (!memory) ty_lua_raise(L, b, TY_ENOMEM, word);
  return memset(memory, 0, bytes);
}

static void make_values(value_array *out, lua_State *L, ty_binding *b, const char *word, int count) {
  out->at = count <= TY_COUNT(out->room) ? out->room : allocate(L, b, word, sizeof(ty_value) * (size_t)count);
  out->count = count;
}

static void free_values(value_array *values, ty_engine *engine) {
  for (int i = 0; i < values->count; i++) ty_value_clear(&values->at[i], engine);
  if (values->at != values->room) ty_heap_free(&engine->heap, values->at, sizeof(ty_value) * (size_t)values->count);
}

/* Reads `count` values from `first` on. A table that is no sequence of tensors is left to the helper `check`, if any.
 */
static void read_values(value_array *out, lua_State *L, ty_binding *b, const char *word, int first, int count,
                        const char *check) {
  static const ty_param list = {.type = TY_T_TENSOR, .list = true, .optional_entries = true};
  make_values(out, L, b, word, count);
  for (int i = 0; i < count; i++) {
    ty_value *value = &out->at[i];
    *value = ty_tensor_value(ty_retain(ty_lua_to_tensor(L, b, first + i)));
    if (value->tensor || !lua_istable(L, first + i)) continue;
    if (ty_lua_read_value(value, L, b, first + i, &list) == TY_OK) {
      bool any = false;
      for (int j = 0; j < value->count; j++) any |= value->tensors[j] != NULL;
      if (!any) ty_value_clear(value, &b->engine);
    } else if (check) {
      ty_lua_push_helper(L, b, check);
      lua_pushstring(L, word);
      lua_pushinteger(L, i + 1);
      lua_pushvalue(L, first + i);
      lua_call(L, 3, 0);
    }
  }
}

#define EACH_TENSOR(slot, values)                                                                                      \
  for (int value_ = 0; value_ < (values).count; value_++)                                                              \
    for (ty_tensor **slot = (ty_tensor **)ty_tensors_in(&(values).at[value_]).at,                                      \
                   **end_ = (slot) ? (slot) + ty_tensors_in(&(values).at[value_]).count : NULL;                        \
         (slot) != end_; (slot)++)

static bool holds(const value_array *values, const ty_tensor *tensor) {
  EACH_TENSOR(slot, *values) {
    if (*slot == tensor) return true;
  }
  return false;
}

/* Leaves the ctx and then the results on the stack. */
static void run_forward(lua_State *L, ty_binding *b, application *call) {
  int count = call->args.count, ctx = AT_ARGS + count;
  bool separate = !lua_isnil(L, AT_SETUP);
  call->frame.args = call->args.at;
  call->frame.arg_count = count;
  ty_context_push_new(L, &call->frame, AT_CLASS);
  lua_pushvalue(L, AT_FORWARD);
  if (!separate) lua_pushvalue(L, ctx);
  for (int i = 0; i < count; i++) lua_pushvalue(L, AT_ARGS + i);
  ty_lua_focus(L, b);
  ty_modes modes = b->engine.modes;
  ty_watch_forward(&call->watcher, &b->engine, call->word, &call->settings->warned, call->args.at, count);
  b->engine.modes.flags |= TY_MODE_NO_GRAD;
  lua_call(L, count + !separate, LUA_MULTRET);
  int results = lua_gettop(L) - ctx;
  luaL_checkstack(L, count + results + LUA_MINSTACK, NULL);
  if (separate) {
    ty_lua_push_helper(L, b, "setup_function");
    lua_pushvalue(L, AT_SETUP);
    lua_pushinteger(L, count);
    for (int i = AT_ARGS; i <= ctx + results; i++) lua_pushvalue(L, i);
    lua_call(L, 2 + count + 1 + results, 0);
  }
  ty_lua_focus(L, b);
  b->engine.modes = modes;
}

/* Counts the writes that the forward declared, and refuses those that it did not. */
static void settle_writes(lua_State *L, ty_binding *b, application *call, ty_recording *recording) {
  const ty_value *dirty = &call->frame.notes[TY_NOTE_DIRTY];
  for (int i = 1; i <= dirty->count; i++) {
    ty_tensor *tensor = dirty->tensors[i - 1];
    if (!tensor || !holds(&call->args, tensor) || !holds(&call->returned, tensor))
      ty_lua_fail(L, b, call->word, "mark_dirty: tensor %d must be an argument of forward, and one of its results", i);
    if (!ty_version_of(tensor)) ty_lua_raise(L, b, TY_ENOMEM, call->word);
    ty_count_write(tensor, "a Function");
    recording->mutated = TY_ALL_ARGS;
    if (ty_is_recording(&b->engine)) TY_LUA_TRY(L, b, call->word, ty_check_write(tensor, &recording->recorded));
  }
  const uint32_t *version = call->versions;
  EACH_TENSOR(slot, call->args) {
    const ty_tensor *input = *slot;
    if (!input || *version++ == ty_version_count(input) || !recording->differentiable) continue;
    if (ty_has_derivatives(input) && !ty_context_names(&call->frame, TY_NOTE_DIRTY, input))
      ty_lua_fail(L, b, call->word,
                  "its forward changed an argument in place, by %s: say so with ctx:mark_dirty(x), "
                  "and return x",
                  input->version->writer);
  }
}

/* A trace sees only ops. A result that no op of the forward made gets one, or its graph would skip the backward. */
static ty_status show_result(ty_tensor **result, uint64_t started) {
  ty_engine *engine = (*result)->object.engine;
  if (!engine->modes.interceptor || (*result)->object.serial > started) return TY_OK;
  TY_AUTO ty_tensor *held = ty_take(result);
  ty_shape shape = ty_shape_of(held);
  ty_modes modes = engine->modes;
  engine->modes.flags |= TY_MODE_NO_GRAD;
  ty_status status = TY_CALL(result, engine, TY_OP_VIEW, ty_tensor_value(held), ty_ints(shape.ndim, shape.size));
  engine->modes = modes;
  return status;
}

static void claim_outputs(lua_State *L, ty_binding *b, application *call, bool gets_node) {
  int count = call->returned.count;
  make_values(&call->outputs, L, b, call->word, count);
  for (int i = 0; i < count; i++) {
    TY_LUA_TRY(L, b, call->word, ty_watch_tensors(&call->watcher, &call->returned.at[i]));
    TY_LUA_TRY(L, b, call->word, ty_value_copy(&call->outputs.at[i], &b->engine, call->returned.at[i]));
  }
  EACH_TENSOR(slot, call->outputs) {
    if (!*slot || ty_context_names(&call->frame, TY_NOTE_DIRTY, *slot)) continue;
    TY_LUA_TRY(L, b, call->word, show_result(slot, call->watcher.started));
    TY_LUA_TRY(L, b, call->word,
               gets_node ? ty_claim_result(slot, call->watcher.started, call->args.at, call->args.count)
                         : ty_disown_result(slot));
  }
}

static void record_application(lua_State *L, ty_binding *b, application *call, ty_recording *recording, int ctx) {
  if (recording->levels && !lua_isnil(L, AT_RULE)) {
    lua_pushvalue(L, AT_RULE);
    call->rule = luaL_ref(L, LUA_REGISTRYINDEX);
  }
  ty_context_call details = {&call->frame,         ctx, call->settings->once, call->rule, call->returned.at,
                             call->watcher.started};
  ty_context_record(&call->node, L, b, recording, &details);
}

static int apply_body(lua_State *L, ty_binding *b, void *context) {
  application *call = context;
  ty_engine *engine = &b->engine;
  int count = lua_gettop(L) - AT_ARGS + 1, ctx = AT_ARGS + count;
  bool below = engine->modes.flags & (TY_MODE_BELOW_AUTOGRAD | TY_MODE_INFERENCE);
  bool differentiates = !below && (ty_is_recording(engine) || ty_visible_levels(engine));
  luaL_checkstack(L, count + LUA_MINSTACK, NULL);
  read_values(&call->args, L, b, call->word, AT_ARGS, count, differentiates ? "check_argument" : NULL);
  ty_recording recording = {.engine = engine,
                            .word = call->word,
                            .args = call->args.at,
                            .before = call->args.at,
                            .arg_values = count,
                            .differentiable = differentiates ? TY_ALL_ARGS : 0};
  TY_LUA_TRY(L, b, call->word, ty_survey(&recording));
  call->versions = allocate(L, b, call->word, sizeof(uint32_t) * (size_t)recording.input_count);
  call->version_count = recording.input_count;
  uint32_t *version = call->versions;
  EACH_TENSOR(slot, call->args) {
    if (*slot) *version++ = ty_version_count(*slot);
  }
  call->frame.levels = recording.levels;
  if (recording.recorded || recording.levels)
    TY_LUA_TRY(L, b, call->word, ty_prepare_spoiling(&call->spoiling, &recording, TY_ALL_ARGS));
  run_forward(L, b, call);
  int results = lua_gettop(L) - ctx;
  read_values(&call->returned, L, b, call->word, ctx + 1, results, recording.tracked ? "check_result" : NULL);
  settle_writes(L, b, call, &recording);
  bool gets_node = recording.recorded || recording.levels;
  claim_outputs(L, b, call, gets_node);
  recording.outputs = call->outputs.at;
  recording.output_values = results;
  if (gets_node && ty_count_outputs(&recording)) record_application(L, b, call, &recording, ctx);
  for (int i = 0; i < results; i++) {
    const ty_value *output = &call->outputs.at[i];
    if (output->tag == TY_V_NONE || output->tensor == call->returned.at[i].tensor) continue;
    ty_lua_push_value(L, b, output);
    lua_replace(L, ctx + 1 + i);
  }
  return results;
}

static int apply(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  application call = {.word = lua_tostring(L, lua_upvalueindex(NAME)),
                      .settings = lua_touserdata(L, lua_upvalueindex(SETTINGS))};
  call.frame.applies = true;
  call.frame.grad_enabled = !(b->engine.modes.flags & TY_MODE_NO_GRAD);
  for (int i = FORWARD; i <= SETUP_CONTEXT; i++) lua_pushvalue(L, lua_upvalueindex(i));
  lua_rotate(L, 1, AT_ARGS - 1);
  ty_context_enter(b, &call.frame);
  ty_status status = ty_lua_protect(b, apply_body, &call, lua_gettop(L), false);
  if (status != TY_OK && call.spoiling) ty_spoil_written(call.spoiling, &call.frame.notes[TY_NOTE_DIRTY]);
  ty_context_leave(b, &call.frame);
  free_values(&call.args, &b->engine);
  free_values(&call.returned, &b->engine);
  free_values(&call.outputs, &b->engine);
  ty_heap_free(&b->engine.heap, call.versions, sizeof(uint32_t) * (size_t)call.version_count);
  ty_node_release(call.node);
  ty_node_release(call.spoiling);
  if (call.rule) luaL_unref(b->spare, LUA_REGISTRYINDEX, call.rule);
  if (status != TY_OK) ty_lua_raise(L, b, status, call.word);
  return lua_gettop(L);
}

/* new_function(name, forward, context class, rule, setup_context, once) -> apply */
static int new_function(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  bool once = lua_toboolean(L, SETTINGS - 1);
  luaL_checkstring(L, 1);
  luaL_checktype(L, CLASS - 1, LUA_TTABLE);
  lua_settop(L, SETUP_CONTEXT - 1);
  lua_pushlightuserdata(L, b);
  lua_insert(L, 1);
  *(settings *)lua_newuserdatauv(L, sizeof(settings), 0) = (settings){.once = once};
  lua_pushcclosure(L, apply, SETTINGS);
  return 1;
}

/* applications() -> for each Function that is being applied, the outermost first, whether its caller enabled grad */
static int applications(lua_State *L) {
  lua_settop(L, 0);
  for (const ty_context_frame *frame = ty_lua_enter(L)->frames; frame; frame = frame->outer) {
    if (!frame->applies) continue;
    luaL_checkstack(L, 1, NULL);
    lua_pushboolean(L, frame->grad_enabled);
    lua_insert(L, 1);
  }
  return lua_gettop(L);
}

/* Ops */

typedef struct {
  ty_derivative derivative;
  int class, setup_context; /* in the registry */
  bool once;
} op_backward;

typedef struct {
  ty_node **out;
  const op_backward *self;
  ty_recording *recording;
  ty_context_frame frame;
} op_record;

static void push_setup_arguments(lua_State *L, ty_binding *b, const ty_recording *recording) {
  const ty_schema *schema = recording->op->schema;
  ty_lua_push_values(L, b, recording->before, schema->positional, true);
  if (recording->output_values == 1)
    ty_lua_push_value(L, b, recording->outputs);
  else
    ty_lua_push_values(L, b, recording->outputs, recording->output_values, false);
  lua_createtable(L, 0, schema->params - schema->positional);
  for (int i = schema->positional; i < schema->params; i++) {
    ty_lua_push_value(L, b, &recording->args[i]);
    lua_setfield(L, -2, schema->param[i].name);
  }
}

static int record_body(lua_State *L, ty_binding *b, void *context) {
  op_record *job = context;
  uint64_t started = b->engine.serial;
  lua_rawgeti(L, LUA_REGISTRYINDEX, job->self->class);
  ty_context_push_new(L, &job->frame, 1);
  if (job->self->setup_context != LUA_REFNIL) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, job->self->setup_context);
    lua_pushvalue(L, 2);
    push_setup_arguments(L, b, job->recording);
    ty_lua_focus(L, b);
    ty_modes modes = b->engine.modes;
    b->engine.modes.flags |= TY_MODE_NO_GRAD;
    b->engine.modes.hidden_levels |= b->engine.open_levels;
    lua_call(L, 4, 0);
    ty_lua_focus(L, b);
    b->engine.modes = modes;
  }
  ty_context_call details = {&job->frame, 2, job->self->once, job->self->derivative.rule, job->recording->outputs,
                             started};
  ty_context_record(job->out, L, b, job->recording, &details);
  return 0;
}

static ty_status record_op(ty_node **out, ty_derivative *derivative, ty_recording *recording) {
  ty_binding *b = ty_binding_of(recording->engine);
  op_record job = {
      out,
      (op_backward *)derivative,
      recording,
      {.args = recording->args, .levels = recording->levels, .arg_count = recording->op->schema->positional}};
  ty_context_enter(b, &job.frame);
  ty_status status = ty_lua_protect(b, record_body, &job, 0, false);
  ty_context_leave(b, &job.frame);
  return status;
}

/* A setup_context may save any argument, and a mutated one means its value before the call. */
static uint32_t keeps_all(const ty_derivative *self, uint32_t tracked) {
  (void)self;
  return tracked ? TY_ALL_ARGS : 0;
}

static void destroy_op_backward(ty_derivative *derivative, ty_engine *engine) {
  op_backward *self = (op_backward *)derivative;
  lua_State *L = ty_binding_of(engine)->spare;
  luaL_unref(L, LUA_REGISTRYINDEX, self->class);
  luaL_unref(L, LUA_REGISTRYINDEX, self->setup_context);
  if (derivative->rule) luaL_unref(L, LUA_REGISTRYINDEX, derivative->rule);
  free(self);
}

/* Keeps the values on the stack: the class, the setup_context and the rule. */
static int keep_functions(lua_State *L, ty_binding *b, void *context) {
  op_backward *self = context;
  (void)b;
  if (!lua_isnil(L, 3)) self->derivative.rule = luaL_ref(L, LUA_REGISTRYINDEX);
  lua_settop(L, 2);
  self->setup_context = luaL_ref(L, LUA_REGISTRYINDEX);
  self->class = luaL_ref(L, LUA_REGISTRYINDEX);
  return 0;
}

/* register_backward(op, context class or nil, setup_context, place, once, rule) -> id. With nil, only tangents work. */
static int register_backward(lua_State *L) {
  lua_settop(L, 6);
  ty_binding *b = ty_lua_enter(L);
  ty_op *op = ty_lua_check_defined(L, b, 1);
  const char *place = luaL_checkstring(L, 4);
  luaL_argexpected(L, lua_isnil(L, 2) || lua_istable(L, 2), 2, "table");
  op_backward *self = malloc(sizeof *self);
  uint64_t id = 0;
  if (!self) ty_lua_fail(L, b, op->word, "out of memory");
  *self = (op_backward){{.refs = 1,
                         .differentiable = TY_ALL_ARGS,
                         .keeps = lua_isnil(L, 3) ? NULL : keeps_all,
                         .record = lua_isnil(L, 2) ? ty_record_missing : record_op,
                         .destroy = destroy_op_backward},
                        LUA_REFNIL,
                        LUA_REFNIL,
                        lua_toboolean(L, 5)};
  lua_pushvalue(L, 2);
  lua_pushvalue(L, 3);
  lua_pushvalue(L, 6);
  ty_status status = ty_lua_protect(b, keep_functions, self, 3, false);
  if (status != TY_OK) {
    destroy_op_backward(&self->derivative, &b->engine);
    ty_lua_raise(L, b, status, op->word);
  }
  TY_LUA_TRY(L, b, op->word, ty_register_derivative(&id, &b->engine, op, &self->derivative, place));
  lua_pushinteger(L, (lua_Integer)id);
  return 1;
}

void ty_lua_open_function(lua_State *L, ty_binding *b) {
  static const luaL_Reg functions[] = {
      {"new_function", new_function}, {"applications", applications}, {"register_backward", register_backward}, {0}};
  ty_lua_add_functions(L, b, functions);
}
