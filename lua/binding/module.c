/* The module tycho.core: one binding and one engine for each Lua state. It is private to Tycho's own Lua files. */
#include "binding.h"

#include <stdlib.h>
#include <string.h>

void ty_lua_add_functions(lua_State *L, ty_binding *b, const luaL_Reg *functions) {
  lua_pushlightuserdata(L, b);
  luaL_setfuncs(L, functions, 1);
}

void ty_lua_push_helper(lua_State *L, const ty_binding *b, const char *name) {
  ty_lua_push_kept(L, b, TY_LUA_HELPERS);
  lua_getfield(L, -1, name);
  lua_remove(L, -2);
}

void ty_lua_attend(lua_State *L, ty_binding *b) {
  if (b->closed) luaL_error(L, "Tycho has shut down, since its Lua state is closing");
  if (b->mirrored) ty_lua_unmirror(b);
  if (b->holders) ty_lua_sync_modes(L, b);
}

/* Runs when the state closes. The binding's own memory lasts beyond every finalizer, so later ones get an error. */
static int close_binding(lua_State *L) {
  ty_binding *b = lua_touserdata(L, 1);
  b->closed = true;
  ty_lua_release_since(b, 0);
  ty_lua_free_rings(b);
  ty_engine_close(&b->engine);
  ty_lua_free_holders(b);
  ty_lua_end_spares(L, b);
  free(b->slots);
  free(b->used);
  free(b->root);
  b->pacer.trigger = SIZE_MAX;
  return 0;
}

static ty_binding *new_binding(lua_State *L) {
  ty_binding *b = memset(lua_newuserdatauv(L, sizeof *b, 1), 0, sizeof *b);
  b->spare = lua_newthread(L);
  lua_setiuservalue(L, -2, 1);
  lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
  b->main = lua_tothread(L, -1);
  lua_pop(L, 1);
  for (int i = 0; i < TY_LUA_KEPT_COUNT; i++) {
    if (i == TY_LUA_HANDLES || i == TY_LUA_THREADS)
      ty_lua_push_weak(L, "v");
    else
      lua_newtable(L);
    if (i < TY_LUA_METATABLES) b->metatables[i] = lua_topointer(L, -1);
    b->kept[i] = luaL_ref(L, LUA_REGISTRYINDEX);
  }
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, close_binding);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  luaL_ref(L, LUA_REGISTRYINDEX);
  return b;
}

/* set_root(prefix): chunks whose names start so are Tycho's own. */
static int set_root(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  char *root = strdup(luaL_checkstring(L, 1));
  free(b->root);
  b->root = root;
  return 0;
}

static void export_kept(lua_State *L, const ty_binding *b, const char *name, ty_lua_kept which) {
  ty_lua_push_kept(L, b, which);
  lua_setfield(L, -2, name);
}

__attribute__((visibility("default"))) int luaopen_tycho_core(lua_State *L) {
  luaL_checkversion(L);
  ty_binding *b = new_binding(L);
  ty_lua_init_host(b);
  TY_LUA_TRY(L, b, "tycho", ty_engine_open(&b->engine, &b->host));
  ty_lua_start_collector(L, b);
  ty_lua_start_spares(L, b);
  lua_newtable(L);
  ty_lua_add_functions(L, b, (const luaL_Reg[]){{"set_root", set_root}, {0}});
  export_kept(L, b, "helpers", TY_LUA_HELPERS);
  export_kept(L, b, "tensor_metatable", TY_LUA_TENSOR);
  export_kept(L, b, "node_metatable", TY_LUA_NODE);
  export_kept(L, b, "generator_metatable", TY_LUA_GENERATOR);
  export_kept(L, b, "dtype_metatable", TY_LUA_DTYPE);
  export_kept(L, b, "op_metatable", TY_LUA_OP);
  export_kept(L, b, "shape_metatable", TY_LUA_SHAPE);
  ty_lua_open_errors(L, b);
  ty_lua_open_values(L, b);
  ty_lua_open_calls(L, b);
  ty_lua_open_library(L, b);
  ty_lua_open_modes(L, b);
  ty_lua_open_tensor(L, b);
  ty_lua_open_elements(L, b);
  ty_lua_open_autograd(L, b);
  ty_lua_open_context(L, b);
  ty_lua_open_function(L, b);
  ty_lua_open_forward(L, b);
  ty_lua_open_extension(L, b);
  ty_lua_open_transforms(L, b);
  ty_lua_open_fusion(L, b);
  ty_lua_open_batching(L, b);
  ty_lua_open_profiler(L, b);
  ty_lua_open_process(L, b);
  ty_lua_open_gpus(L, b);
  ty_lua_open_nccl(L, b);
  ty_lua_open_files(L, b);
  ty_lua_open_canvas(L, b);
  ty_lua_open_json(L, b);
  ty_lua_open_interrupts(L, b);
  ty_lua_open_terminal(L, b);
  return 1;
}
