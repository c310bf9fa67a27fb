/* The file formats of core/io. Each function returns nil and the cause when a file is at fault, and leaves it to
   Tycho's Lua files to check the arguments and to word the error. */
#include "binding.h"

#include "io/idx.h"
#include "io/safetensors.h"

#include <string.h>

void *ty_lua_push_guard(lua_State *L, size_t size, lua_CFunction release) {
  void *memory = memset(lua_newuserdatauv(L, size, 0), 0, size);
  lua_createtable(L, 0, 2);
  lua_pushcfunction(L, release);
  lua_setfield(L, -2, "__close");
  lua_pushcfunction(L, release); /* a coroutine that dies of an error closes nothing */
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  lua_toclose(L, -1);
  return memory;
}

static int push_failure(lua_State *L) {
  lua_pushnil(L);
  lua_pushstring(L, ty_last_error());
  return 2;
}

/* Whether to try once more, now that the garbage is gone. */
static bool collect_after(lua_State *L, ty_binding *b, ty_status status) {
  if (status == TY_ENOMEM) ty_lua_collect(L, b);
  return status == TY_ENOMEM;
}

/* save_tensors(path, names, tensors [, tree]) -> true */
static int save_tensors(lua_State *L) {
  enum { PATH = 1, NAMES, TENSORS, TREE };
  ty_binding *b = ty_lua_enter(L);
  const char *path = luaL_checkstring(L, PATH);
  luaL_checktype(L, NAMES, LUA_TTABLE);
  luaL_checktype(L, TENSORS, LUA_TTABLE);
  ty_archive archive = {.count = lua_rawlen(L, NAMES)};
  archive.tree = luaL_optlstring(L, TREE, NULL, &archive.tree_length);
  archive.tensors = lua_newuserdatauv(L, archive.count * sizeof *archive.tensors, 0);
  ty_lua_focus(L, b);
  for (size_t i = 0; i < archive.count; i++) { /* the two tables keep what is borrowed here */
    luaL_argcheck(L, lua_rawgeti(L, NAMES, (lua_Integer)i + 1) == LUA_TSTRING, NAMES, "expected strings");
    lua_rawgeti(L, TENSORS, (lua_Integer)i + 1);
    archive.tensors[i] = (ty_named_tensor){lua_tostring(L, -2), ty_lua_to_tensor(L, b, -1)};
    if (!archive.tensors[i].tensor) ty_lua_fail(L, b, "save", "expected Tensor, got %s", ty_lua_type_name(L, b, -1));
    lua_pop(L, 2);
  }
  if (ty_safetensors_save(path, &archive) != TY_OK) return push_failure(L);
  lua_pushboolean(L, true);
  return 1;
}

static int release_archive(lua_State *L) {
  ty_archive_clear(lua_touserdata(L, 1));
  return 0;
}

/* load_tensors(path) -> the tensors by name, and the tree if the file has one */
static int load_tensors(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  const char *path = luaL_checkstring(L, 1);
  ty_archive *archive = ty_lua_push_guard(L, sizeof *archive, release_archive);
  ty_lua_focus(L, b);
  ty_status status = ty_safetensors_load(archive, &b->engine, path);
  if (collect_after(L, b, status)) status = ty_safetensors_load(archive, &b->engine, path);
  if (status != TY_OK) return push_failure(L);
  lua_createtable(L, 0, (int)archive->count);
  for (size_t i = 0; i < archive->count; i++) {
    ty_lua_give(L, b, (ty_object *)ty_take(&archive->tensors[i].tensor));
    lua_setfield(L, -2, archive->tensors[i].name);
  }
  if (!archive->tree) return 1;
  lua_pushlstring(L, archive->tree, archive->tree_length);
  return 2;
}

/* read_idx(path) -> a tensor */
static int read_idx(lua_State *L) {
  const char *path = luaL_checkstring(L, 1);
  ty_binding *b = ty_lua_enter(L);
  ty_tensor *tensor;
  ty_status status = ty_idx_load(&tensor, &b->engine, path);
  if (collect_after(L, b, status)) status = ty_idx_load(&tensor, &b->engine, path);
  if (status != TY_OK) return push_failure(L);
  ty_lua_give(L, b, &tensor->object);
  return 1;
}

void ty_lua_open_files(lua_State *L, ty_binding *b) {
  static const luaL_Reg functions[] = {
      {"save_tensors", save_tensors}, {"load_tensors", load_tensors}, {"read_idx", read_idx}, {0}};
  ty_lua_add_functions(L, b, functions);
  lua_pushinteger(L, TY_MAX_HEADER_BYTES);
  lua_setfield(L, -2, "max_header_bytes");
}
