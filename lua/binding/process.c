/* Settings and counters: threads, the clock, memory, the default dtype and the state of generators. */
#include "binding.h"

#include "base/room.h"
#include "cpu/blas.h"

#include <time.h>

static int get_num_threads(lua_State *L) {
  lua_pushinteger(L, ty_get_threads());
  return 1;
}

static int set_num_threads(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  TY_LUA_TRY(L, b, "set_num_threads", ty_set_threads(luaL_checkinteger(L, 1)));
  return 0;
}

static int share_threads(lua_State *L) {
  ty_share_threads(luaL_checkinteger(L, 1));
  return 0;
}

static int monotonic_seconds(lua_State *L) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  lua_pushnumber(L, (double)now.tv_sec + 1e-9 * (double)now.tv_nsec);
  return 1;
}

static int memory_allocated(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)ty_lua_enter(L)->engine.tensor_bytes);
  return 1;
}

static int has_room(lua_State *L) {
  lua_pushboolean(L, ty_has_room(luaL_checknumber(L, 1)));
  return 1;
}

/* default_dtype([dtype]) -> the one before */
static int default_dtype(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  const ty_dtype *dtype = ty_lua_test(L, b, 1, TY_LUA_DTYPE);
  ty_lua_push_value(L, b, (ty_value[]){ty_dtype_value(b->engine.default_dtype)});
  if (dtype && ty_is_floating(*dtype)) b->engine.default_dtype = *dtype;
  return 1;
}

/* result_dtype(...): of an elementwise op on two tensors or numbers; of promoting them, for two dtypes. */
static int result_dtype(lua_State *L) {
  static const ty_param tensor = {.type = TY_T_TENSOR}, scalar = {.type = TY_T_SCALAR};
  ty_binding *b = ty_lua_enter(L);
  const ty_dtype *first = ty_lua_test(L, b, 1, TY_LUA_DTYPE), *second = ty_lua_test(L, b, 2, TY_LUA_DTYPE);
  ty_value operands[2] = {0};
  for (int i = 0; i < 2 && !(first && second); i++)
    (void)ty_lua_read_value(&operands[i], L, b, i + 1, lua_isuserdata(L, i + 1) ? &tensor : &scalar);
  ty_dtype result = first && second ? ty_promote(*first, *second) : ty_result_dtype(&b->engine, operands, 2);
  for (int i = 0; i < 2; i++) ty_value_clear(&operands[i], &b->engine);
  ty_lua_push_value(L, b, (ty_value[]){ty_dtype_value(result)});
  return 1;
}

static int info(lua_State *L) {
  const ty_binding *b = ty_lua_enter(L);
  lua_createtable(L, 0, 2);
  lua_pushstring(L, b->engine.backends[TY_CPU]->name);
  lua_setfield(L, -2, "isa");
  lua_pushstring(L, ty_blas_describe());
  lua_setfield(L, -2, "blas");
  return 1;
}

/* new_generator(seed) */
static int new_generator(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_generator *generator = NULL;
  TY_LUA_TRY(L, b, "Generator", ty_generator_new(&generator, &b->engine, (uint64_t)luaL_checkinteger(L, 1)));
  ty_lua_give(L, b, &generator->object);
  return 1;
}

/* generator_state(generator [, seed, counter]) -> the seed and the counter before */
static int generator_state(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_generator *generator = (ty_generator *)ty_lua_to_object(L, b, 1, &ty_generator_class);
  if (!generator) ty_lua_bad_argument(L, b, "Generator", 1, "self", "Generator");
  lua_Integer seed = (lua_Integer)generator->seed, counter = (lua_Integer)generator->counter;
  generator->seed = (uint64_t)luaL_optinteger(L, 2, seed);
  generator->counter = (uint64_t)luaL_optinteger(L, 3, counter);
  lua_pushinteger(L, seed);
  lua_pushinteger(L, counter);
  return 2;
}

void ty_lua_open_process(lua_State *L, ty_binding *b) {
  static const luaL_Reg functions[] = {
      {"get_num_threads", get_num_threads}, {"set_num_threads", set_num_threads},   {"share_threads", share_threads},
      {"clock", monotonic_seconds},         {"memory_allocated", memory_allocated}, {"has_room", has_room},
      {"default_dtype", default_dtype},     {"result_dtype", result_dtype},         {"info", info},
      {"new_generator", new_generator},     {"generator_state", generator_state},   {0}};
  ty_lua_add_functions(L, b, functions);
  ty_lua_push_value(L, b, &(ty_value){.tag = TY_V_GENERATOR, .generator = b->engine.generator});
  lua_setfield(L, -2, "default_generator");
  lua_pushliteral(L, TY_VERSION);
  lua_setfield(L, -2, "version");
}
