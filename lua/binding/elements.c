/* Elements to and from Lua: nested tables, single values and strings of bytes. */
#include "binding.h"

#include "base/room.h"
#include "transforms/batch.h"

#include <string.h>

/* A walk over nested tables. It allocates nothing in Lua, so they cannot change between its two passes. */
typedef struct {
  lua_State *L;
  ty_binding *b;
  ty_shape shape;
  int64_t at[TY_MAX_DIMS]; /* the position of the entry that is being read */
  ty_dtype dtype;
  char *next; /* where to store it; NULL in the pass that checks and infers the dtype */
} walk;

static ty_status refuse(const walk *w, int depth, const char *expected, const char *got) {
  if (depth == 0) return ty_fail(TY_EVALUE, "expected %s, got %s", expected, got);
  return ty_fail(TY_EVALUE, "expected %s at the position %s, got %s", expected, ty_shape_text(depth, w->at).text, got);
}

/* The shape that the first entry at each depth gives. */
static ty_status measure(walk *w, int index) {
  int top = lua_gettop(w->L);
  lua_pushvalue(w->L, index);
  for (; lua_istable(w->L, -1); lua_rawgeti(w->L, -1, 1)) {
    if (w->shape.ndim == TY_MAX_DIMS)
      return ty_fail(TY_ESHAPE, "a tensor has at most %d dims, but the table is nested deeper, or holds itself",
                     TY_MAX_DIMS);
    w->shape.size[w->shape.ndim++] = (int64_t)lua_rawlen(w->L, -1);
  }
  lua_settop(w->L, top);
  int64_t numel = 0;
  TY_TRY(ty_count_elements(&numel, w->shape.ndim, w->shape.size));
  /* Only tables that share their rows can claim so much, and the walk would not end. */
  return numel > (int64_t)1 << 34 ? ty_fail(TY_ENOMEM, "the table is too large") : TY_OK;
}

static ty_status read_element(walk *w, int depth) {
  lua_State *L = w->L;
  ty_value number = ty_bool(lua_toboolean(L, -1));
  ty_dtype dtype = TY_BOOL;
  ty_tensor *tensor = ty_lua_to_tensor(L, w->b, -1);
  if (lua_type(L, -1) == LUA_TNUMBER) {
    number = lua_isinteger(L, -1) ? ty_int(lua_tointeger(L, -1)) : ty_float(lua_tonumber(L, -1));
    dtype = number.tag == TY_V_INT ? TY_INT64 : w->b->engine.default_dtype;
  } else if (tensor) {
    if (tensor->numel != 1 || (ty_requires_grad(tensor) && ty_is_recording(&w->b->engine)))
      return refuse(w, depth, "a number",
                    tensor->numel == 1 ? "a Tensor that requires grad (tycho.stack joins tensors and keeps gradients)"
                                       : "a Tensor of several elements (tycho.stack joins tensors)");
    if (ty_has_tangent(tensor))
      return refuse(w, depth, "a number", "a Tensor that has a tangent (tycho.stack joins tensors and keeps tangents)");
    TY_TRY(ty_batch_check_current(tensor));
    TY_TRY(ty_read_element(&number, tensor));
    dtype = tensor->dtype;
  } else if (!lua_isboolean(L, -1)) {
    return refuse(w, depth, "a number or a boolean", ty_lua_type_name(L, w->b, -1));
  }
  if (!w->next) {
    w->dtype = ty_promote(w->dtype, dtype);
    return TY_OK;
  }
  if (ty_is_integer(w->dtype)) TY_TRY(ty_check_fits(number, w->dtype));
  ty_element_store(w->next, w->dtype, number);
  w->next += ty_dtype_size(w->dtype);
  return TY_OK;
}

/* Reads the value on top of the stack. The outermost table may also hold the call's keywords. */
static ty_status read_nested(walk *w, int depth) { // NOLINT(misc-no-recursion): at most TY_MAX_DIMS deep
  lua_State *L = w->L;
  if (depth == w->shape.ndim) return read_element(w, depth);
  if (!w->next) {
    if (!lua_istable(L, -1)) return refuse(w, depth, "a table", ty_lua_type_name(L, w->b, -1));
    ty_table_keys keys = ty_lua_scan(L, -1);
    if (keys.holes || (keys.names && depth > 0))
      return refuse(w, depth, "a sequence", keys.holes ? "a table with a hole" : "a table with names");
    if (keys.length != w->shape.size[depth])
      return ty_fail(TY_ESHAPE, "expected %" PRId64 " entries at the position %s, as in the first row, got %lld",
                     w->shape.size[depth], ty_shape_text(depth, w->at).text, (long long)keys.length);
  }
  for (w->at[depth] = 1; w->at[depth] <= w->shape.size[depth]; w->at[depth]++) {
    lua_rawgeti(L, -1, w->at[depth]);
    TY_TRY(read_nested(w, depth + 1));
    lua_pop(L, 1);
  }
  return TY_OK;
}

static ty_status read_tensor(ty_tensor **out, walk *w, const ty_dtype *dtype) {
  TY_AUTO ty_tensor *tensor = NULL;
  ty_array array;
  TY_TRY(measure(w, 1));
  lua_pushvalue(w->L, 1);
  TY_TRY(read_nested(w, 0));
  bool empty = w->shape.ndim && w->shape.size[w->shape.ndim - 1] == 0;
  w->dtype = dtype ? *dtype : empty ? w->b->engine.default_dtype : w->dtype;
  TY_TRY(ty_empty(&tensor, &w->b->engine, TY_CPU_DEVICE, w->dtype, w->shape.ndim, w->shape.size));
  TY_TRY(ty_write(&array, tensor));
  w->next = array.data;
  TY_TRY(read_nested(w, 0));
  *out = ty_take(&tensor);
  return TY_OK;
}

/* from_table(data, dtype, name, position): the dtype may be nil; the last two place `data` in messages */
static int from_table(lua_State *L) {
  const char *name = luaL_checkstring(L, 3);
  int position = (int)luaL_checkinteger(L, 4);
  luaL_checkstack(L, TY_MAX_DIMS + LUA_MINSTACK, NULL);
  walk w = {.L = L, .b = ty_lua_enter(L), .dtype = TY_BOOL};
  ty_tensor *tensor = NULL;
  ty_status status = read_tensor(&tensor, &w, ty_lua_test(L, w.b, 2, TY_LUA_DTYPE));
  if (status != TY_OK) ty_set_error("argument %d 'data': %s", position, ty_last_error());
  TY_LUA_TRY(L, w.b, name, status);
  ty_lua_give(L, w.b, &tensor->object);
  return 1;
}

/* Pushes a contiguous copy of `self` that no finalizer can reach, and opens it. */
static ty_array push_snapshot(lua_State *L, ty_binding *b, const char *method) {
  ty_tensor *self = ty_lua_check_tensor(L, b, method, 1, "self"), *copy = NULL;
  ty_array array;
  TY_LUA_TRY(L, b, method, ty_batch_check_current(self));
  TY_LUA_TRY(L, b, method, ty_empty(&copy, &b->engine, TY_CPU_DEVICE, self->dtype, self->ndim, self->shape));
  ty_status status = ty_copy(copy, self);
  ty_lua_give(L, b, &copy->object);
  if (status != TY_OK) ty_lua_raise(L, b, status, method);
  TY_LUA_TRY(L, b, method, ty_read(&array, copy));
  return array;
}

static void push_nested(lua_State *L, ty_binding *b, const ty_array *array, int axis, // NOLINT(misc-no-recursion)
                        const char **next) {
  if (axis == array->ndim) {
    ty_lua_push_value(L, b, (ty_value[]){ty_element_load(*next, array->dtype)});
    *next += ty_dtype_size(array->dtype);
    return;
  }
  lua_createtable(L, (int)array->shape[axis], 0);
  for (int64_t i = 1; i <= array->shape[axis]; i++) {
    push_nested(L, b, array, axis + 1, next);
    lua_rawseti(L, -2, i);
  }
}

static int tolist(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  const ty_tensor *self = ty_lua_check_tensor(L, b, "tolist", 1, "self");
  enum { ENTRY_BYTES = 16, TABLE_BYTES = 56 };
  double entries = 1, bytes = 0;
  for (int axis = 0; axis < self->ndim; axis++) {
    double size = (double)self->shape[axis];
    bytes += entries * (TABLE_BYTES + size * ENTRY_BYTES);
    entries *= size;
    if (entries > INT32_MAX) ty_lua_fail(L, b, "tolist", "the shape %s is too large for Lua's tables", TY_SHAPE(self));
  }
  if (!ty_has_room(bytes)) ty_lua_fail(L, b, "tolist", "out of memory: cannot hold the shape %s", TY_SHAPE(self));
  ty_array array = push_snapshot(L, b, "tolist");
  const char *next = array.data;
  luaL_checkstack(L, TY_MAX_DIMS + LUA_MINSTACK, NULL);
  push_nested(L, b, &array, 0, &next);
  return 1;
}

static int item(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_tensor *self = ty_lua_check_tensor(L, b, "item", 1, "self");
  ty_value value;
  if (self->numel != 1)
    ty_lua_fail(L, b, "item", "expected a tensor of one element, got the shape %s: x:tolist() gives all the values",
                TY_SHAPE(self));
  TY_LUA_TRY(L, b, "item", ty_batch_check_current(self));
  TY_LUA_TRY(L, b, "item", ty_read_element(&value, self));
  ty_lua_push_value(L, b, &value);
  return 1;
}

static int tobytes(lua_State *L) {
  ty_array array = push_snapshot(L, ty_lua_enter(L), "tobytes");
  lua_pushlstring(L, array.data, (size_t)array.numel * (size_t)ty_dtype_size(array.dtype));
  return 1;
}

/* from_bytes(bytes, dtype): a vector of the whole elements that the string holds. */
static int from_bytes(lua_State *L) {
  size_t length = 0;
  const char *bytes = luaL_checklstring(L, 1, &length);
  ty_binding *b = ty_lua_enter(L);
  const ty_dtype *dtype = ty_lua_test(L, b, 2, TY_LUA_DTYPE);
  if (!dtype) ty_lua_bad_argument(L, b, "frombuffer", 2, "dtype", "dtype");
  int64_t count = (int64_t)length / ty_dtype_size(*dtype);
  ty_tensor *tensor = NULL;
  ty_array array;
  TY_LUA_TRY(L, b, "frombuffer", ty_empty(&tensor, &b->engine, TY_CPU_DEVICE, *dtype, 1, &count));
  ty_lua_give(L, b, &tensor->object);
  TY_LUA_TRY(L, b, "frombuffer", ty_write(&array, tensor));
  memcpy(array.data, bytes, (size_t)(count * ty_dtype_size(*dtype)));
  for (int64_t i = 0; *dtype == TY_BOOL && i < count; i++) ((uint8_t *)array.data)[i] = bytes[i] != 0;
  return 1;
}

void ty_lua_open_elements(lua_State *L, ty_binding *b) {
  ty_lua_add_functions(L, b, (const luaL_Reg[]){{"from_table", from_table}, {"from_bytes", from_bytes}, {0}});
  lua_getfield(L, -1, "members");
  ty_lua_add_functions(L, b, (const luaL_Reg[]){{"tolist", tolist}, {"item", item}, {"tobytes", tobytes}, {0}});
  lua_pop(L, 1);
}
