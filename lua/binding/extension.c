/* Where a C extension finds the engine of its Lua state: see TY_EXTENSION in tycho.h. */
#include "binding.h"

/* The second upvalue lists the extensions that are loaded, so that loading one again does nothing. */
static int load_extension(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  luaL_checktype(L, 1, LUA_TLIGHTUSERDATA);
  const ty_extension *extension = lua_touserdata(L, 1);
  if (lua_rawgetp(L, lua_upvalueindex(2), extension) != LUA_TNIL) return 0;
  ty_lua_declare_all(L, b);
  TY_LUA_TRY(L, b, NULL, ty_extension_open(&b->engine, extension));
  lua_pushboolean(L, true);
  lua_rawsetp(L, lua_upvalueindex(2), extension);
  return 0;
}

void ty_lua_open_extension(lua_State *L, ty_binding *b) {
  lua_pushlightuserdata(L, b);
  lua_newtable(L);
  lua_pushcclosure(L, load_extension, 2);
  lua_setfield(L, LUA_REGISTRYINDEX, TY_EXTENSION_LOADER);
}
