/* JSON text to and from Lua values. */
#include "binding.h"

#include "io/json.h"

#include <math.h>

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

/* to_json(value): the text of nested sequences, strings, integers, finite floats and booleans. */
static int to_json(lua_State *L) {
  json_t **json = ty_lua_push_guard(L, sizeof *json, release_json);
  lua_pushvalue(L, 1);
  *json = json_of(L, 0);
  size_t length = *json ? json_dumpb(*json, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY) : 0;
  luaL_Buffer buffer;
  if (length == 0 ||
      json_dumpb(*json, luaL_buffinitsize(L, &buffer, length), length, JSON_COMPACT | JSON_ENCODE_ANY) != length)
    return luaL_error(L, "cannot make JSON of the value, or memory is out");
  luaL_pushresultsize(&buffer, length);
  return 1;
}

typedef struct {
  bool objects;           /* and nulls, which become false */
  bool integers_as_reals; /* the parser was told to read them so */
} json_reading;

static void push_real(lua_State *L, double real, json_reading how) {
  if (how.integers_as_reals && fabs(real) < 0x1p53 && real == floor(real))
    lua_pushinteger(L, (lua_Integer)real);
  else
    lua_pushnumber(L, real);
}

/* False for what `how` does not allow, and for too deep a nest. */
static bool push_json(lua_State *L, json_t *json, json_reading how, int depth) {
  if (!how.objects && (json_is_object(json) || json_is_null(json))) return false;
  switch (json_typeof(json)) {
  case JSON_NULL:
  case JSON_TRUE:
  case JSON_FALSE: lua_pushboolean(L, json_is_true(json)); return true;
  case JSON_INTEGER: lua_pushinteger(L, json_integer_value(json)); return true;
  case JSON_REAL: push_real(L, json_real_value(json), how); return true;
  case JSON_STRING: lua_pushlstring(L, json_string_value(json), json_string_length(json)); return true;
  default: break;
  }
  if (depth == MAX_DEPTH) return false;
  luaL_checkstack(L, 3, NULL);
  lua_createtable(L, (int)json_array_size(json), (int)json_object_size(json));
  for (size_t i = 0; i < json_array_size(json); i++) {
    if (!push_json(L, json_array_get(json, i), how, depth + 1)) return false;
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  const char *key;
  json_t *value;
  json_object_foreach(json, key, value) {
    if (!push_json(L, value, how, depth + 1)) return false;
    lua_setfield(L, -2, key);
  }
  return true;
}

/* from_json(text [, any]): the nested sequences that it spells or, with `any`, whatever value. Or nil and the reason.
 */
static int from_json(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  size_t length;
  const char *text = luaL_checklstring(L, 1, &length);
  json_reading how = {.objects = lua_toboolean(L, 2)};
  size_t flags = how.objects ? JSON_DECODE_ANY | JSON_ALLOW_NUL : 0;
  json_t **json = ty_lua_push_guard(L, sizeof *json, release_json);
  json_error_t error;
  ty_status status = ty_json_parse(json, &error, text, length, flags);
  /* Tokenizers' settings spell "no limit" as an integer of 31 digits. */
  how.integers_as_reals =
      status == TY_OK && !*json && how.objects && json_error_code(&error) == json_error_numeric_overflow;
  if (how.integers_as_reals) status = ty_json_parse(json, &error, text, length, flags | JSON_DECODE_INT_AS_REAL);
  if (status != TY_OK) ty_lua_raise(L, b, status, NULL);
  if (*json && push_json(L, *json, how, 0)) return 1;
  lua_pushnil(L);
  if (*json)
    lua_pushstring(L, how.objects ? "it is nested too deep" : "it holds an object, a null, or arrays nested too deep");
  else
    lua_pushfstring(L, "line %d: %s", error.line, error.text);
  return 2;
}

void ty_lua_open_json(lua_State *L, ty_binding *b) {
  ty_lua_add_functions(L, b, (const luaL_Reg[]){{"to_json", to_json}, {"from_json", from_json}, {0}});
}
