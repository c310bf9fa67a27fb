// A Lua module with which the stand-in's own specs call it. Every argument of its functions is an integer or a pointer.
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <lua.hpp>
#include <thread>

namespace {

using Word = intptr_t;

char *address_at(lua_State *L, int index) { return reinterpret_cast<char *>(luaL_checkinteger(L, index)); }

// call(library, name, ...) passes strings by address, and returns the status.
template <bool on_new_thread> int call(lua_State *L) {
  void *library = dlopen(luaL_checkstring(L, 1), RTLD_NOW);
  void *symbol = library ? dlsym(library, luaL_checkstring(L, 2)) : nullptr;
  if (!symbol) return luaL_error(L, "%s", dlerror());
  Word w[11];
  for (int i = 0; i < 11; i++)
    w[i] = lua_type(L, i + 3) == LUA_TSTRING ? Word(lua_tostring(L, i + 3)) : luaL_optinteger(L, i + 3, 0);
  auto function = reinterpret_cast<int (*)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word)>(symbol);
  int status;
  auto run = [&] { status = function(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10]); };
  on_new_thread ? std::thread(run).join() : run();
  lua_pushinteger(L, status);
  return 1;
}

// new(bytes) returns the address of a copy, which ends with a zero and is never freed.
int new_copy(lua_State *L) {
  size_t size;
  const char *bytes = luaL_checklstring(L, 1, &size);
  lua_pushinteger(L, Word(memcpy(malloc(size + 1), bytes, size + 1)));
  return 1;
}

int read_bytes(lua_State *L) {
  lua_pushlstring(L, address_at(L, 1), luaL_checkinteger(L, 2));
  return 1;
}

int write_bytes(lua_State *L) {
  size_t size;
  const char *bytes = luaL_checklstring(L, 2, &size);
  memcpy(address_at(L, 1), bytes, size);
  return 0;
}

} // namespace

extern "C" [[gnu::visibility("default")]] int luaopen_foreign(lua_State *L) {
  static const luaL_Reg functions[] = {{"call", call<false>},  {"call_on_new_thread", call<true>},
                                       {"new", new_copy},      {"read", read_bytes},
                                       {"write", write_bytes}, {}};
  luaL_newlib(L, functions);
  return 1;
}
