/* JSON text to and from Lua values: sequences, strings, integers, finite floats and booleans. */
#include "binding.h"

#include <jansson.h>

/* Deeper than any tree that is saved, and far from the end of the C stack. */
enum { MAX_DEPTH = 256 };

static int release_json(lua_State *L) {
  json_t **owned = lua_touserdata(L, 1);
  json_decref(*owned);
  *owned = NULL;
  return 0;
}

/* NULL if the value at the top of the stack has no such form, or memory is out. Never raises. */
static json_t *json_of(lua_State *L, int depth) {
  switch (lua_type(L, -1)) {
  case LUA_TBOOLEAN: return json_boolean(lua_toboolean(L, -1));
  case LUA_TNUMBER: return lua_isinteger(L, -1) ? json_integer(lua_tointeger(L, -1)) : json_real(lua_tonumber(L, -1));
  case LUA_TSTRING: return json_stringn(lua_tostring(L, -1), lua_rawlen(L, -1));
  case LUA_TTABLE: break;
  default: return NULL;
  }
  json_t *array = depth < MAX_DEPTH && lua_checkstack(L, 1) ? json_array() : NULL;
  for (lua_Integer i = 1, count = (lua_Integer)lua_rawlen(L, -1); array && i <= count; i++) {
    lua_rawgeti(L, -1, i);
    if (json_array_append_new(array, json_of(L, depth + 1)) != 0) {
      json_decref(array);
      array = NULL;
    }
    lua_pop(L, 1);
  }
  return array;
}

/* to_json(value): its text. */
static int to_json(lua_State *L) {
  json_t **json = ty_lua_push_guard(L, sizeof *json, release_json);
  lua_pushvalue(L, 1);
  *json = json_of(L, 0);
  size_t length = *json ? json_dumpb(*json, NULL, 0, JSON_COMPACT) : 0;
  luaL_Buffer buffer;
  if (length == 0 || json_dumpb(*json, luaL_buffinitsize(L, &buffer, length), length, JSON_COMPACT) != length)
    return luaL_error(L, "cannot make JSON of the value, or memory is out");
  luaL_pushresultsize(&buffer, length);
  return 1;
}

/* False for an object, a null, or too deep a nest. */
static bool push_json(lua_State *L, const json_t *json, int depth) {
  switch (json_typeof(json)) {
  case JSON_TRUE:
  case JSON_FALSE: lua_pushboolean(L, json_is_true(json)); return true;
  case JSON_INTEGER: lua_pushinteger(L, json_integer_value(json)); return true;
  case JSON_REAL: lua_pushnumber(L, json_real_value(json)); return true;
  case JSON_STRING: lua_pushlstring(L, json_string_value(json), json_string_length(json)); return true;
  case JSON_ARRAY: break;
  default: return false;
  }
  if (depth == MAX_DEPTH) return false;
  luaL_checkstack(L, 3, NULL);
  lua_createtable(L, (int)json_array_size(json), 0);
  for (size_t i = 0; i < json_array_size(json); i++) {
    if (!push_json(L, json_array_get(json, i), depth + 1)) return false;
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  return true;
}

/* from_json(text): the sequence that it spells, or nil and the reason. */
static int from_json(lua_State *L) {
  size_t length;
  const char *text = luaL_checklstring(L, 1, &length);
  json_t **json = ty_lua_push_guard(L, sizeof *json, release_json);
  json_error_t error;
  *json = json_loadb(text, length, 0, &error);
  if (*json && push_json(L, *json, 0)) return 1;
  lua_pushnil(L);
  lua_pushstring(L, *json ? "it holds an object, a null, or arrays nested too deep" : error.text);
  return 2;
}

void ty_lua_open_json(lua_State *L, ty_binding *b) {
  ty_lua_add_functions(L, b, (const luaL_Reg[]){{"to_json", to_json}, {"from_json", from_json}, {0}});
}
