/* Calls from the engine into Lua: kernels, formulas, hooks and warnings. Each runs under lua_pcall. */
#include "binding.h"

typedef struct {
  ty_lua_body *body;
  ty_binding *b;
  void *context;
} job;

static int run_job(lua_State *L) {
  const job *running = lua_touserdata(L, -1);
  lua_pop(L, 1);
  return running->body(L, running->b, running->context);
}

ty_status ty_lua_protect(ty_binding *b, ty_lua_body *body, void *context, int arguments, bool builtin) {
  lua_State *L = b->L, *outer_thread = b->callback_thread;
  if (!lua_checkstack(L, 2)) return ty_fail(TY_ENOMEM, "the Lua stack is full");
  ty_modes modes = b->engine.modes;
  uint64_t stamp = b->stamp, foreign = b->foreign += !builtin;
  job running = {body, b, context};
  lua_pushcfunction(L, run_job);
  if (arguments) lua_insert(L, -1 - arguments);
  lua_pushlightuserdata(L, &running);
  lua_Integer outer_callback = b->callback;
  b->callback = ++b->callbacks;
  b->callback_thread = L;
  b->scopes += builtin;
  int outcome = lua_pcall(L, arguments + 1, LUA_MULTRET, 0);
  b->scopes -= builtin;
  b->callback_thread = outer_thread;
  b->callback = outer_callback;
  ty_lua_focus(L, b);
  b->engine.modes = modes;
  if (outcome != LUA_OK) return TY_ESCRIPT;
  if (builtin && b->foreign == foreign) ty_lua_release_since(b, stamp);
  return TY_OK;
}

int ty_lua_call_rest(lua_State *L, ty_binding *b, void *context) {
  (void)b, (void)context;
  lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
  return lua_gettop(L);
}

/* Kernels. Their data is a number: the function's place in the registry, its kind and whether it is built in. */

enum { KIND_BITS = 2, REF_SHIFT = KIND_BITS + 1 };

void ty_lua_push_argument(lua_State *L, ty_binding *b, const ty_param *param, const ty_value *value) {
  if (value->tag == TY_V_NONE && param->default_value.tag != TY_V_NONE)
    lua_pushboolean(L, false);
  else
    ty_lua_push_value(L, b, value);
}

static void push_for_handler(lua_State *L, ty_binding *b, const ty_call *call) {
  const ty_schema *schema = call->op->schema;
  ty_lua_push_op(L, b, call->op);
  for (int i = 0; i < schema->positional; i++) ty_lua_push_argument(L, b, &schema->param[i], &call->args[i]);
  if (schema->positional < schema->params) lua_createtable(L, 0, schema->params - schema->positional);
  for (int i = schema->positional; i < schema->params; i++) {
    ty_lua_push_argument(L, b, &schema->param[i], &call->args[i]);
    lua_setfield(L, -2, schema->param[i].name);
  }
}

void ty_lua_read_results(lua_State *L, ty_binding *b, ty_call *call) {
  const ty_schema *schema = call->op->schema;
  if (schema->results > 0 && lua_gettop(L) > schema->results)
    ty_lua_fail(L, b, call->op->word, "its kernel returned %d values, but the schema has %d", lua_gettop(L),
                schema->results);
  luaL_checkstack(L, TY_MAX_RESULTS + LUA_MINSTACK, NULL);
  lua_settop(L, schema->results);
  for (int i = 0; i < schema->results; i++) {
    const ty_param *result = &schema->result[i];
    if (result->mutated)
      ty_return(call, i, ty_retain(call->args[result->aliased].tensor));
    else if (ty_lua_read_value(&call->results[i], L, b, i + 1, result) != TY_OK)
      ty_lua_fail(L, b, call->op->word, "result %d of its kernel: %s", i + 1, ty_last_error());
  }
}

static int kernel_body(lua_State *L, ty_binding *b, void *context) {
  ty_call *call = context;
  uintptr_t data = (uintptr_t)call->data;
  ty_lua_kernel_kind kind = (ty_lua_kernel_kind)(data & ((1 << KIND_BITS) - 1));
  luaL_checkstack(L, call->op->schema->params + LUA_MINSTACK, NULL);
  lua_rawgeti(L, LUA_REGISTRYINDEX, (lua_Integer)(data >> REF_SHIFT));
  if (kind == TY_LUA_KEYSET_KERNEL) lua_pushinteger(L, call->keys);
  if (kind == TY_LUA_HANDLER) push_for_handler(L, b, call);
  for (int i = 0; kind != TY_LUA_HANDLER && i < call->op->schema->params; i++) ty_lua_push_value(L, b, &call->args[i]);
  lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
  ty_lua_read_results(L, b, call);
  return 0;
}

/* A composite never reaches the key that counts writes, so one that its own ops did not count is counted here. */
static ty_status run_mutating_composite(ty_call *call) {
  uint32_t mutated = call->op->schema->mutated_params;
  uint64_t before[TY_MAX_PARAMS];
  TY_EACH_BIT(i, mutated) before[i] = ty_sum_of_versions(ty_tensors_in(&call->args[i]));
  TY_TRY(ty_lua_protect(ty_binding_of(call->engine), kernel_body, call, 0, false));
  TY_EACH_BIT(i, mutated) {
    ty_tensors tensors = ty_tensors_in(&call->args[i]);
    bool uncounted = before[i] == ty_sum_of_versions(ty_tensors_in(&call->args[i]));
    for (int j = 0; j < tensors.count && uncounted; j++) {
      if (tensors.at[j] && !ty_version_of(tensors.at[j])) return TY_ENOMEM;
      if (tensors.at[j]) ty_count_write(tensors.at[j], call->op->word);
    }
  }
  return TY_OK;
}

static ty_status run_function(ty_call *call) {
  return ty_lua_protect(ty_binding_of(call->engine), kernel_body, call, 0, (uintptr_t)call->data >> KIND_BITS & 1);
}

static ty_status run_kernel(ty_call *call) {
  const ty_op *op = call->op;
  if (!op->builtin && op->schema->mutated_params && !(op->served & TY_KEY_BIT(TY_KEY_INPLACE_OR_VIEW)))
    return run_mutating_composite(call);
  if (TY_UNLIKELY(call->engine->batching.users) && op->kernels[TY_KEY_COMPOSITE_IMPLICIT])
    return ty_lua_run_composite(call, run_function);
  return run_function(call);
}

static void drop_function(ty_engine *engine, int ref) {
  luaL_unref(ty_binding_of(engine)->spare, LUA_REGISTRYINDEX, ref);
}

static void drop_kernel(ty_engine *engine, const void *data) {
  drop_function(engine, (int)((uintptr_t)data >> REF_SHIFT));
}

ty_functor ty_lua_kernel(lua_State *L, ty_binding *b, int index, ty_lua_kernel_kind kind) {
  lua_pushvalue(L, index);
  uintptr_t ref = (uintptr_t)luaL_ref(L, LUA_REGISTRYINDEX), builtin = !b->engine.registry->sealed;
  const void *data = (const void *)(ref << REF_SHIFT | builtin << KIND_BITS | kind); // NOLINT(*-int-to-ptr)
  return (ty_functor){.run = run_kernel, .data = data, .drop = drop_kernel};
}

/* Formulas */

typedef struct {
  ty_value *out;
  int formula;
  const ty_value *values;
  int count, entries;
  const ty_param *param;
  bool builtin;
  ty_status status;
} formula_call;

/* A built-in formula keeps no shape, so one table can serve them all in turn. */
static void push_spare_shape(lua_State *L, ty_binding *b, const ty_value *shape) {
  ty_lua_push_kept(L, b, TY_LUA_SPARE_SHAPE);
  for (int axis = TY_MAX((int)lua_rawlen(L, -1), shape->count); axis > 0; axis--) {
    if (axis > shape->count)
      lua_pushnil(L);
    else
      lua_pushinteger(L, shape->integers[axis - 1]);
    lua_rawseti(L, -2, axis);
  }
}

static int formula_body(lua_State *L, ty_binding *b, void *context) {
  formula_call *call = context;
  bool spare = call->builtin && b->scopes == 1;
  if (call->count > LUA_MINSTACK / 2) luaL_checkstack(L, call->count + LUA_MINSTACK, NULL);
  lua_rawgeti(L, LUA_REGISTRYINDEX, call->formula);
  for (int i = 0; i < call->count; i++) {
    bool lent = spare && call->values[i].tag == TY_V_SHAPE;
    (lent ? push_spare_shape : ty_lua_push_value)(L, b, &call->values[i]);
    spare &= !lent;
  }
  lua_call(L, call->count, 1);
  static const ty_param one = {.type = TY_T_TENSOR},
                        many = {.type = TY_T_TENSOR, .list = true, .optional_entries = true};
  if (ty_lua_read_value(call->out, L, b, 1, call->param->list ? &many : &one) != TY_OK)
    call->status = ty_fail(TY_EVALUE, "the formula for '%s': %s", call->param->name, ty_last_error());
  else if (call->param->list && call->out->count != call->entries)
    call->status = ty_fail(TY_EVALUE, "the formula for '%s': expected %d gradients, got %d", call->param->name,
                           call->entries, call->out->count);
  return 0;
}

static ty_status run_formula(ty_value *out, ty_engine *engine, int formula, const ty_value *values, int count,
                             const ty_param *param, int entries, bool builtin) {
  formula_call call = {out, formula, values, count, entries, param, builtin, TY_OK};
  TY_TRY(ty_lua_protect(ty_binding_of(engine), formula_body, &call, 0, builtin));
  return call.status;
}

const ty_formula_host ty_lua_formula_host = {run_formula, drop_function};

/* The host */

typedef struct {
  ty_tensor **out;
  ty_ref function;
  ty_tensor *tensor;
} held_call;

static int held_body(lua_State *L, ty_binding *b, void *context) {
  const held_call *call = context;
  ty_lua_push_held(L, b, call->function);
  if (call->tensor) ty_lua_push_tensor(L, b, call->tensor);
  lua_call(L, call->tensor != NULL, 1);
  *call->out = ty_retain(ty_lua_to_tensor(L, b, -1));
  if (!*call->out && lua_toboolean(L, -1))
    ty_lua_fail(L, b, "backward", "a hook must return a Tensor or nothing, got %s", ty_lua_type_name(L, b, -1));
  return 0;
}

static ty_status call_held(ty_host *host, ty_tensor **out, ty_ref function, ty_tensor *tensor) {
  return ty_lua_protect(ty_binding_of_host(host), held_body, &(held_call){out, function, tensor}, 0, false);
}

static int warning_body(lua_State *L, ty_binding *b, void *message) {
  /* The handler is no part of the computation that it is told about. */
  b->engine.modes.watcher = NULL;
  b->engine.modes.interceptor = NULL;
  ty_lua_push_helper(L, b, "warn");
  lua_pushstring(L, message);
  lua_call(L, 1, 0);
  return 0;
}

static ty_status warn(ty_host *host, const char *message) {
  return ty_lua_protect(ty_binding_of_host(host), warning_body, (void *)message, 0, false);
}

static void locate(ty_host *host, char *place, size_t size) {
  const ty_binding *b = ty_binding_of_host(host);
  ty_lua_locate(b->L, b, place, size);
}

void ty_lua_init_host(ty_binding *b) {
  b->host = (ty_host){.call = call_held,
                      .push_forward = ty_lua_push_forward,
                      .drop = ty_lua_drop,
                      .warn = warn,
                      .locate = locate,
                      .run_batched = ty_lua_run_batched,
                      .sum_examples = ty_lua_sum_examples,
                      .loop_step = ty_lua_loop_step};
}
