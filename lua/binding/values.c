/* The engine's values as Lua values. */
#include "binding.h"

#include <string.h>

ty_table_keys ty_lua_scan(lua_State *L, int index) {
  ty_table_keys keys = {0};
  lua_Integer count = 0;
  index = lua_absindex(L, index);
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    lua_Integer key = lua_isinteger(L, -2) ? lua_tointeger(L, -2) : 0;
    keys.names |= key < 1;
    keys.length = TY_MAX(keys.length, key);
    count += key > 0;
  }
  keys.holes = count != keys.length;
  return keys;
}

void ty_lua_push_weak(lua_State *L, const char *mode) {
  lua_newtable(L);
  lua_createtable(L, 0, 1);
  lua_pushstring(L, mode);
  lua_setfield(L, -2, "__mode");
  lua_setmetatable(L, -2);
}

void ty_lua_set_integer(lua_State *L, const char *name, int64_t value) {
  lua_pushinteger(L, value);
  lua_setfield(L, -2, name);
}

void ty_lua_push_shape(lua_State *L, const ty_binding *b, int ndim, const int64_t *shape) {
  int64_t sizes[TY_MAX_DIMS]; /* a finalizer could resize the tensor */
  memcpy(sizes, shape, sizeof *sizes * (size_t)ndim);
  lua_createtable(L, ndim, 0);
  for (int axis = 0; axis < ndim; axis++) {
    lua_pushinteger(L, sizes[axis]);
    lua_rawseti(L, -2, axis + 1);
  }
  ty_lua_push_kept(L, b, TY_LUA_SHAPE);
  lua_setmetatable(L, -2);
}

static void push_shapes(lua_State *L, const ty_binding *b, const ty_value *value) {
  lua_newtable(L);
  for (int at = 0, count = 0; at < value->count; at += 1 + (int)value->integers[at]) {
    ty_lua_push_shape(L, b, (int)value->integers[at], &value->integers[at + 1]);
    lua_rawseti(L, -2, ++count);
  }
}

static void push_list(lua_State *L, ty_binding *b, const ty_value *list) {
  lua_createtable(L, list->count, 0);
  for (int i = 0; i < list->count; i++) {
    if (list->tag == TY_V_INTS)
      lua_pushinteger(L, list->integers[i]);
    else if (list->tag == TY_V_FLOATS)
      lua_pushnumber(L, list->reals[i]);
    else if (list->tag == TY_V_TENSORS && list->tensors[i])
      ty_lua_push_tensor(L, b, list->tensors[i]);
    else
      lua_pushboolean(L, list->tag == TY_V_BOOLS && list->integers[i]);
    lua_rawseti(L, -2, i + 1);
  }
}

void ty_lua_push_value(lua_State *L, ty_binding *b, const ty_value *value) {
  switch (value->tag) {
  case TY_V_NONE: lua_pushnil(L); break;
  case TY_V_TENSOR: ty_lua_push_tensor(L, b, value->tensor); break;
  case TY_V_INT: lua_pushinteger(L, value->integer); break;
  case TY_V_FLOAT: lua_pushnumber(L, value->real); break;
  case TY_V_BOOL: lua_pushboolean(L, value->integer != 0); break;
  case TY_V_STRING: lua_pushlstring(L, value->string, (size_t)value->count); break;
  case TY_V_DEVICE: lua_pushstring(L, ty_device_text(value->device).text); break;
  case TY_V_SHAPE: ty_lua_push_shape(L, b, value->count, value->integers); break;
  case TY_V_SHAPES: push_shapes(L, b, value); break;
  case TY_V_GENERATOR:
    value->generator->object.refs++;
    ty_lua_give(L, b, &value->generator->object);
    break;
  case TY_V_DTYPE:
    ty_lua_push_kept(L, b, TY_LUA_DTYPES);
    lua_rawgeti(L, -1, (lua_Integer)value->dtype + 1);
    lua_replace(L, -2);
    break;
  default: push_list(L, b, value);
  }
}

void ty_lua_push_values(lua_State *L, ty_binding *b, const ty_value *values, int count, bool counted) {
  lua_createtable(L, count, counted);
  for (int i = 0; i < count; i++) {
    ty_lua_push_value(L, b, &values[i]);
    lua_rawseti(L, -2, i + 1);
  }
  if (!counted) return;
  lua_pushinteger(L, count);
  lua_setfield(L, -2, "n");
}

typedef struct {
  const ty_value *values;
  int count;
} batch;

static int push_batch(lua_State *L, ty_binding *b, void *context) {
  const batch *all = context;
  luaL_checkstack(L, all->count + LUA_MINSTACK, NULL);
  for (int i = 0; i < all->count; i++) ty_lua_push_value(L, b, &all->values[i]);
  return all->count;
}

int ty_lua_give_values(lua_State *L, ty_binding *b, ty_value *values, int count) {
  if (count == 1 && values->tag == TY_V_TENSOR) {
    ty_lua_give(L, b, &values->tensor->object);
    return 1;
  }
  uint64_t foreign = b->foreign;
  ty_status status = count ? ty_lua_protect(b, push_batch, &(batch){values, count}, 0, false) : TY_OK;
  if (b->foreign == foreign + 1) b->foreign = foreign; /* no script has run */
  for (int i = 0; i < count; i++) ty_value_clear(&values[i], &b->engine);
  if (status != TY_OK) ty_lua_raise(L, b, status, NULL);
  return count;
}

/* dtype_facts(dtype) -> its name, its size in bytes, whether it is floating point */
static int dtype_facts(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  const ty_dtype *dtype = ty_lua_test(L, b, 1, TY_LUA_DTYPE);
  if (!dtype) ty_lua_bad_argument(L, b, NULL, 1, "dtype", "dtype");
  lua_pushstring(L, ty_dtype_name(*dtype));
  lua_pushinteger(L, ty_dtype_size(*dtype));
  lua_pushboolean(L, ty_is_floating(*dtype));
  return 3;
}

/* core.dtypes has the dtypes by name. */
void ty_lua_open_values(lua_State *L, ty_binding *b) {
  ty_lua_add_functions(L, b, (const luaL_Reg[]){{"dtype_facts", dtype_facts}, {0}});
  ty_lua_push_kept(L, b, TY_LUA_SPARE_SHAPE);
  ty_lua_push_kept(L, b, TY_LUA_SHAPE);
  lua_setmetatable(L, -2);
  lua_pop(L, 1);
  lua_newtable(L);
  ty_lua_push_kept(L, b, TY_LUA_DTYPES);
  for (ty_dtype dtype = 0; (int)dtype < TY_DTYPES; dtype++) {
    *(ty_dtype *)lua_newuserdatauv(L, sizeof dtype, 0) = dtype;
    ty_lua_push_kept(L, b, TY_LUA_DTYPE);
    lua_setmetatable(L, -2);
    lua_pushvalue(L, -1);
    lua_rawseti(L, -3, (lua_Integer)dtype + 1);
    lua_setfield(L, -3, ty_dtype_name(dtype));
  }
  lua_pop(L, 1);
  lua_setfield(L, -2, "dtypes");
}
