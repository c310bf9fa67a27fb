/* Defining ops and registering kernels. tycho.library checks a script's arguments before they come here. */
#include "binding.h"
#include "dispatch/autocast.h"

#include <string.h>

ty_op *ty_lua_check_defined(lua_State *L, ty_binding *b, int index) {
  ty_op *op = ty_lua_check_op(L, b, index);
  if (!op->schema) ty_lua_fail(L, b, NULL, "%s has only named overloads: choose one", op->name);
  return op;
}

static ty_key check_key(lua_State *L, ty_binding *b, int index) {
  ty_key key = TY_KEY_CPU;
  TY_LUA_TRY(L, b, NULL, ty_key_parse(&key, luaL_checkstring(L, index)));
  return key;
}

/* define(schema, place, replace) -> op */
static int define(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_op *op = NULL;
  size_t length = 0;
  const char *schema = luaL_checklstring(L, 1, &length), *place = luaL_checkstring(L, 2);
  if (strlen(schema) != length) ty_lua_fail(L, b, NULL, "the schema '%s...' holds a NUL byte", schema);
  TY_LUA_TRY(L, b, NULL, ty_op_define(&op, &b->engine, schema, place, lua_toboolean(L, 3)));
  ty_lua_push_op(L, b, op);
  return 1;
}

void ty_lua_declare_all(lua_State *L, ty_binding *b) {
  if (!b->engine.registry->sealed) return;
  ty_lua_push_helper(L, b, "declare_all");
  lua_call(L, 0, 0);
  ty_lua_focus(L, b);
}

/* find_op(name) -> op or nil */
static int find_op(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  const char *name = luaL_checkstring(L, 1);
  if (ty_is_builtin_name(name)) ty_lua_declare_all(L, b);
  ty_op *op = ty_op_find(&b->engine, name);
  if (op) ty_lua_push_op(L, b, op);
  return op != NULL;
}

/* op_names() -> the names of all ops, in order of declaration */
static int op_names(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  lua_Integer count = 0;
  ty_lua_declare_all(L, b);
  lua_newtable(L);
  for (const ty_op *op = b->engine.registry->first; op; op = op->next_declared) {
    lua_pushstring(L, op->name);
    lua_rawseti(L, -2, ++count);
  }
  return 1;
}

/* op_texts(op) -> name, schema or nil, place or nil */
static int op_texts(lua_State *L) {
  const ty_op *op = ty_lua_check_op(L, ty_lua_enter(L), 1);
  lua_pushstring(L, op->name);
  lua_pushstring(L, op->schema ? op->schema->text : NULL);
  lua_pushstring(L, op->place);
  return 3;
}

static void set_flag(lua_State *L, const char *name, bool value) {
  if (!value) return;
  lua_pushboolean(L, true);
  lua_setfield(L, -2, name);
}

static void push_params(lua_State *L, const ty_param *params, int count, int positional) {
  lua_createtable(L, count, 0);
  for (int i = 0; i < count; i++) {
    lua_createtable(L, 0, 2);
    lua_pushstring(L, params[i].name);
    lua_setfield(L, -2, "name");
    set_flag(L, "tensor", ty_holds_tensors(&params[i]));
    set_flag(L, "dim", params[i].type == TY_T_DIM);
    set_flag(L, "generator", params[i].type == TY_T_GENERATOR);
    set_flag(L, "list", params[i].list);
    set_flag(L, "mutated", params[i].mutated);
    set_flag(L, "keyword_only", i >= positional);
    set_flag(L, "has_other_default", params[i].optional && params[i].default_value.tag != TY_V_NONE);
    if (params[i].aliased >= 0) {
      lua_pushinteger(L, params[i].aliased + 1);
      lua_setfield(L, -2, "aliased");
    }
    lua_rawseti(L, -2, i + 1);
  }
}

static int push_signature(lua_State *L, ty_binding *b, void *context) {
  const ty_schema *schema = context;
  (void)b;
  push_params(L, schema->param, schema->params, schema->positional);
  push_params(L, schema->result, schema->results, schema->results);
  lua_pushstring(L, schema->name);
  return 3;
}

/* signature(schema) -> parameters, results, name */
static int signature(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_schema *schema = NULL;
  TY_LUA_TRY(L, b, NULL, ty_schema_parse(&schema, &b->engine, luaL_checkstring(L, 1)));
  ty_status status = ty_lua_protect(b, push_signature, schema, 0, false);
  ty_schema_release(schema, &b->engine);
  if (status != TY_OK) ty_lua_raise(L, b, status, NULL);
  return 3;
}

/* register(op or nil, key, kernel, place, with_keyset) -> id. Without an op, the kernel is a fallback. */
static int register_kernel(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_op *op = lua_isnil(L, 1) ? NULL : ty_lua_check_defined(L, b, 1);
  ty_key key = check_key(L, b, 2);
  const char *place = luaL_checkstring(L, 4);
  ty_lua_kernel_kind kind = !op ? TY_LUA_HANDLER : lua_toboolean(L, 5) ? TY_LUA_KEYSET_KERNEL : TY_LUA_PLAIN_KERNEL;
  uint64_t id = 0;
  TY_LUA_TRY(L, b, NULL, ty_register(&id, &b->engine, op, key, ty_lua_kernel(L, b, 3, kind), place));
  lua_pushinteger(L, (lua_Integer)id);
  return 1;
}

/* unregister(op or nil, id) */
static int unregister(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_unregister(&b->engine, lua_isnil(L, 1) ? NULL : ty_lua_check_op(L, b, 1), (uint64_t)luaL_checkinteger(L, 2));
  return 0;
}

static int register_native(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  TY_LUA_TRY(L, b, NULL, ty_register_native(&b->engine, ty_lua_check_defined(L, b, 1)));
  return 0;
}

/* register_autocast(op, device_type, policy): an op without an overload's name stands for them all. */
static int register_autocast(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_op *named = ty_lua_check_op(L, b, 1);
  ty_device_kind kind = (ty_device_kind)luaL_checkoption(L, 2, NULL, (const char *const[]){"cpu", "cuda", NULL});
  const char *policy = luaL_checkstring(L, 3);
  for (ty_op *op = named; op; op = named->bare ? op->overloads : NULL)
    if (op->schema) TY_LUA_TRY(L, b, "register_autocast", ty_register_autocast(&b->engine, op, kind, policy));
  return 0;
}

/* derive_inplace(op, original) */
static int derive_inplace(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  if (b->engine.registry->sealed) ty_lua_fail(L, b, NULL, "only built-in ops have derived forms");
  TY_LUA_TRY(L, b, NULL, ty_derive_inplace(&b->engine, ty_lua_check_defined(L, b, 1), ty_lua_check_defined(L, b, 2)));
  return 0;
}

/* call_it(op, word): what messages call a built-in op that is public under a shorter name. */
static int call_it(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  const ty_op *op = ty_lua_check_op(L, b, 1);
  size_t length = 0;
  const char *word = luaL_checklstring(L, 2, &length);
  luaL_argcheck(L, !b->engine.registry->sealed && length <= strlen(op->name), 2, "too late or too long");
  memcpy((char *)op->word, word, length + 1);
  return 0;
}

/* declare_builtins(fn) -> whether it called fn, which it does not do from inside another such call. The ops that
   fn declares are built in. The collector waits, so that no finalizer finds the registry open or a family half there.
 */
static int declare_builtins(lua_State *L) {
  ty_registry *registry = ty_lua_enter(L)->engine.registry;
  if (!registry->sealed) return 0;
  lua_settop(L, 1);
  bool collecting = lua_gc(L, LUA_GCISRUNNING) == 1;
  if (collecting) lua_gc(L, LUA_GCSTOP);
  registry->sealed = false;
  int outcome = lua_pcall(L, 0, 0, 0);
  registry->sealed = true;
  if (collecting) lua_gc(L, LUA_GCRESTART);
  if (outcome != LUA_OK) return lua_error(L);
  lua_pushboolean(L, true);
  return 1;
}

typedef struct {
  ty_formulas *formulas;
  const ty_schema *schema;
  const char *word;
} declaration;

/* Adds the formulas at index 1 (for a parameter's position, the names that it reads and then its function) and the
   rule for tangents at index 2. */
static int add_formulas(lua_State *L, ty_binding *b, void *context) {
  const declaration *declared = context;
  if (!lua_isnil(L, 2)) ty_formulas_derivative(declared->formulas)->rule = luaL_ref(L, LUA_REGISTRYINDEX);
  luaL_checkstack(L, TY_MAX_READS + LUA_MINSTACK, NULL);
  TY_EACH_BIT(param, declared->schema->tensor_params) {
    const char *names[TY_MAX_READS];
    lua_settop(L, 1);
    if (lua_rawgeti(L, 1, (lua_Integer)param + 1) != LUA_TTABLE) continue;
    int count = 0;
    for (; count < TY_MAX_READS && lua_rawgeti(L, 2, count + 1) == LUA_TSTRING; count++)
      names[count] = lua_tostring(L, -1);
    if (count == TY_MAX_READS) ty_lua_fail(L, b, declared->word, "a formula has too many parameters");
    int function = luaL_ref(L, LUA_REGISTRYINDEX);
    ty_status status = ty_formulas_add(declared->formulas, (int)param, function, names, count);
    if (status == TY_OK) continue;
    luaL_unref(L, LUA_REGISTRYINDEX, function);
    ty_lua_raise(L, b, status, declared->word);
  }
  return 0;
}

/* Reads the formulas at index 2, and `once`, the node's name and the rule from index 4 on. */
static ty_status read_formulas(ty_derivative **out, lua_State *L, ty_binding *b, ty_schema *schema, const char *word) {
  declaration declared = {NULL, schema, word};
  TY_TRY(ty_formulas_new(&declared.formulas, &b->engine, schema, word, &ty_lua_formula_host,
                         lua_type(L, 5) == LUA_TSTRING ? lua_tostring(L, 5) : NULL, lua_toboolean(L, 4)));
  lua_pushvalue(L, 2);
  lua_pushvalue(L, 6);
  ty_status status = ty_lua_protect(b, add_formulas, &declared, 2, false);
  *out = status == TY_OK ? ty_formulas_derivative(declared.formulas) : NULL;
  if (status != TY_OK) ty_derivative_release(ty_formulas_derivative(declared.formulas), &b->engine);
  return status;
}

/* register_formulas(op, formulas or false, place, once, node_name, rule) -> id. False: no result is differentiable. */
static int register_formulas(lua_State *L) {
  lua_settop(L, 6);
  ty_binding *b = ty_lua_enter(L);
  ty_op *op = ty_lua_check_defined(L, b, 1);
  const char *place = luaL_checkstring(L, 3);
  ty_derivative *derivative = NULL;
  uint64_t id = 0;
  if (lua_istable(L, 2)) TY_LUA_TRY(L, b, op->word, read_formulas(&derivative, L, b, op->schema, op->word));
  TY_LUA_TRY(L, b, op->word, ty_register_derivative(&id, &b->engine, op, derivative, place));
  lua_pushinteger(L, (lua_Integer)id);
  return 1;
}

/* check_formulas(schema, formulas): raises what register_formulas would, before a script's op is replaced. */
static int check_formulas(lua_State *L) {
  lua_settop(L, 6);
  ty_binding *b = ty_lua_enter(L);
  ty_schema *schema = NULL;
  ty_derivative *derivative = NULL;
  if (!b->engine.registry->sealed || !lua_istable(L, 2)) return 0;
  TY_LUA_TRY(L, b, NULL, ty_schema_parse(&schema, &b->engine, luaL_checkstring(L, 1)));
  ty_status status = read_formulas(&derivative, L, b, schema, schema->name);
  ty_derivative_release(derivative, &b->engine);
  ty_schema_release(schema, &b->engine);
  if (status != TY_OK) ty_lua_raise(L, b, status, NULL);
  return 0;
}

/* has_kernel(op, key): whether one is registered at exactly that key or alias. */
static int has_kernel(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  lua_pushboolean(L, ty_lua_check_op(L, b, 1)->kernels[check_key(L, b, 2)] != NULL);
  return 1;
}

/* is_constant(op): whether it is declared with `backward = false`. */
static int is_constant(lua_State *L) {
  lua_pushboolean(L, ty_op_is_constant(ty_lua_check_op(L, ty_lua_enter(L), 1)));
  return 1;
}

/* choose_kernel(op, key) -> "nothing", "kernel", "fallback" or "engine"; the key it was registered at; its place */
static int choose_kernel(lua_State *L) {
  static const char *const sources[] = {"nothing", "kernel", "fallback", "engine"};
  ty_binding *b = ty_lua_enter(L);
  ty_key key = check_key(L, b, 2);
  luaL_argcheck(L, key < TY_KEYS, 2, "an alias");
  ty_choice choice = ty_choose_kernel(&b->engine, ty_lua_check_defined(L, b, 1), key);
  lua_pushstring(L, choice.registration ? choice.registration->place : NULL);
  lua_pushstring(L, sources[choice.source]);
  lua_pushstring(L, ty_key_name(choice.key));
  lua_rotate(L, -3, -1);
  return 3;
}

/* key_bits(key) -> the set of keys that it stands for */
static int key_bits(lua_State *L) {
  ty_key key = check_key(L, ty_lua_enter(L), 1);
  lua_pushinteger(L, key < TY_KEYS ? TY_KEY_BIT(key) : key == TY_KEY_AUTOGRAD ? TY_AUTOGRAD_KEYS : TY_DEVICE_KEYS);
  return 1;
}

/* fallback_mode([mode]) -> the mode before */
static int fallback_mode(lua_State *L) {
  static const char *const modes[] = {"error", "warn", "nothing", NULL};
  ty_engine *engine = &ty_lua_enter(L)->engine;
  const char *before = modes[engine->autograd_fallback];
  engine->autograd_fallback = luaL_checkoption(L, 1, before, modes);
  lua_pushstring(L, before);
  return 1;
}

void ty_lua_open_library(lua_State *L, ty_binding *b) {
  static const luaL_Reg functions[] = {{"define", define},
                                       {"find_op", find_op},
                                       {"op_names", op_names},
                                       {"op_texts", op_texts},
                                       {"signature", signature},
                                       {"register", register_kernel},
                                       {"unregister", unregister},
                                       {"register_native", register_native},
                                       {"register_autocast", register_autocast},
                                       {"derive_inplace", derive_inplace},
                                       {"call_it", call_it},
                                       {"declare_builtins", declare_builtins},
                                       {"register_formulas", register_formulas},
                                       {"check_formulas", check_formulas},
                                       {"has_kernel", has_kernel},
                                       {"is_constant", is_constant},
                                       {"choose_kernel", choose_kernel},
                                       {"key_bits", key_bits},
                                       {"fallback_mode", fallback_mode},
                                       {0}};
  ty_lua_add_functions(L, b, functions);
}
