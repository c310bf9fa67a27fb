/* NCCL for tycho.distributed, which sees to it that every rank makes the same calls. */
#include "binding.h"

#include "cuda/collectives.h"

/* The GPU that argument 1 numbers, which this state has opened. */
static int check_gpu(lua_State *L, const ty_binding *b) {
  lua_Integer index = luaL_checkinteger(L, 1);
  luaL_argcheck(L, index >= 0 && index < 64 && b->engine.gpu.opened >> index & 1, 1, "no such GPU");
  return (int)index;
}

/* nccl_prepare(gpu, names) -> an id, which is zeros unless this rank names the group; nothing if there is no NCCL */
static int nccl_prepare(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  char id[TY_GROUP_ID_BYTES] = "";
  int gpu = check_gpu(L, b);
  if (!ty_cuda_collectives || ty_cuda_collectives->prepare(lua_toboolean(L, 2) ? id : NULL, &b->engine, gpu) != TY_OK)
    return 0;
  lua_pushlstring(L, id, sizeof id);
  return 1;
}

static const ty_collectives *collectives(lua_State *L) {
  if (!ty_cuda_collectives) luaL_error(L, "this build has no NCCL");
  return ty_cuda_collectives;
}

/* nccl_join(gpu, id, rank, ranks) */
static int nccl_join(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  size_t length = 0;
  const char *id = luaL_checklstring(L, 2, &length);
  luaL_argcheck(L, length == TY_GROUP_ID_BYTES, 2, "no id");
  int gpu = check_gpu(L, b), rank = (int)luaL_checkinteger(L, 3), ranks = (int)luaL_checkinteger(L, 4);
  TY_LUA_TRY(L, b, NULL, collectives(L)->join(&b->engine, gpu, id, rank, ranks));
  return 0;
}

/* nccl_start(gpu, data, kind, root) */
static int nccl_start(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  int gpu = check_gpu(L, b), root = (int)luaL_checkinteger(L, 4);
  ty_group_kind kind = ty_group_kind_named(luaL_checkstring(L, 3));
  ty_tensor *data = ty_lua_check_tensor(L, b, NULL, 2, "data");
  bool is_there = ty_same_device(data->device, (ty_device){TY_CUDA, (int16_t)gpu});
  luaL_argcheck(L, is_there && data->contiguous && kind <= TY_GROUP_GATHER, 2, "no collective");
  ty_array array;
  TY_LUA_TRY(L, b, NULL, ty_write(&array, data));
  TY_LUA_TRY(L, b, NULL, collectives(L)->start(&b->engine, gpu, &array, kind, root));
  return 0;
}

/* nccl_wait(gpu) */
static int nccl_wait(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  int gpu = check_gpu(L, b);
  TY_LUA_TRY(L, b, NULL, collectives(L)->wait(&b->engine, gpu));
  return 0;
}

void ty_lua_open_nccl(lua_State *L, ty_binding *b) {
  static const luaL_Reg functions[] = {{"nccl_prepare", nccl_prepare},
                                       {"nccl_join", nccl_join},
                                       {"nccl_start", nccl_start},
                                       {"nccl_wait", nccl_wait},
                                       {0}};
  ty_lua_add_functions(L, b, functions);
}
