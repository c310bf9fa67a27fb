/* A tensor's fields, and the methods that only describe it. Every other method is an op. */
#include "binding.h"

#include <string.h>

#define FIELDS(X)                                                                                                      \
  X(shape) X(ndim) X(dtype) X(device) X(requires_grad) X(grad) X(grad_fn) X(is_leaf) X(data) X(_version) X(_base)
#define FIELD_ID(name) FIELD_##name,
#define FIELD_NAME(name) #name,
typedef enum { FIELDS(FIELD_ID) FIELD_COUNT } field;

/* The values of `self`, with no history and a count of writes of their own. */
static void push_data(lua_State *L, ty_binding *b, ty_tensor *self) {
  ty_tensor *data = NULL;
  TY_LUA_TRY(L, b, "data", ty_restride(&data, self, self->ndim, self->shape, self->stride, self->offset));
  data->detached = true;
  data->identity = -imaxabs(self->identity);
  ty_lua_give(L, b, &data->object);
}

static void push_grad_fn(lua_State *L, ty_binding *b, ty_tensor *self) {
  ty_edge edge;
  TY_LUA_TRY(L, b, "grad_fn", ty_edge_of(&edge, self));
  ty_lua_give(L, b, (ty_object *)ty_node_retain(edge.node && !ty_is_leaf_node(edge.node) ? edge.node : NULL));
}

void ty_lua_note_measured(ty_binding *b, const ty_tensor *self) {
  b->engine.inspections++;
  b->measured = TY_MAX(b->measured, self->storage->serial);
}

static void push_field(lua_State *L, ty_binding *b, ty_tensor *self, field which) {
  b->engine.inspections += which <= FIELD_device;
  switch (which) {
  case FIELD_shape:
    ty_lua_note_measured(b, self);
    ty_lua_push_shape(L, b, self->ndim, self->shape);
    break;
  case FIELD_ndim: lua_pushinteger(L, self->ndim); break;
  case FIELD_dtype: ty_lua_push_value(L, b, (ty_value[]){ty_dtype_value(self->dtype)}); break;
  case FIELD_device: ty_lua_push_value(L, b, (ty_value[]){ty_device_value(self->device)}); break;
  case FIELD_requires_grad: lua_pushboolean(L, ty_requires_grad(self)); break;
  case FIELD_grad: ty_lua_push_tensor(L, b, self->history.grad); break;
  case FIELD_grad_fn: push_grad_fn(L, b, self); break;
  case FIELD_is_leaf: lua_pushboolean(L, ty_is_leaf(self)); break;
  case FIELD_data: push_data(L, b, self); break;
  case FIELD__version: lua_pushinteger(L, ty_version_count(self)); break;
  default: ty_lua_push_tensor(L, b, self->history.base);
  }
}

static int call_helper(lua_State *L, const ty_binding *b, const char *name) {
  int arguments = lua_gettop(L);
  ty_lua_push_helper(L, b, name);
  lua_insert(L, 1);
  lua_call(L, arguments, 1);
  return 1;
}

/* Pushes what the table of members, the second upvalue, has for the key: a method, or the number of a field. */
static int find_member(lua_State *L) {
  lua_pushvalue(L, 2);
  return lua_rawget(L, lua_upvalueindex(2));
}

static int get(lua_State *L) {
  int member = find_member(L);
  if (member == LUA_TFUNCTION) return 1;
  ty_binding *b = ty_lua_enter(L);
  ty_tensor *self = ty_lua_check_tensor(L, b, "index", 1, "tensor"), *slice = NULL;
  if (member == LUA_TNUMBER) {
    push_field(L, b, self, (field)lua_tointeger(L, -1));
    return 1;
  }
  int64_t offset = 0;
  lua_settop(L, 2);
  if (!lua_isinteger(L, 2) || !self->ndim || !ty_position_offset(&offset, lua_tointeger(L, 2), self->shape[0], true))
    return call_helper(L, b, "get_index");
  TY_LUA_TRY(L, b, "index",
             TY_CALL(&slice, &b->engine, TY_OP_SELECT, ty_tensor_value(self), ty_int(1), ty_int(lua_tointeger(L, 2))));
  ty_lua_give(L, b, &slice->object);
  return 1;
}

static int set(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_tensor *self = ty_lua_check_tensor(L, b, "index", 1, "tensor"), *value = ty_lua_to_tensor(L, b, 3);
  field which = find_member(L) == LUA_TNUMBER ? (field)lua_tointeger(L, -1) : FIELD_COUNT;
  lua_settop(L, 3);
  if (which != FIELD_requires_grad && which != FIELD_grad && which != FIELD_data) return call_helper(L, b, "set_index");
  const char *name = lua_tostring(L, 2);
  if (which == FIELD_requires_grad ? !lua_isboolean(L, 3) : !value && (which == FIELD_data || lua_toboolean(L, 3)))
    ty_lua_fail(L, b, name, "expected %s, got %s", which == FIELD_requires_grad ? "boolean" : "Tensor",
                ty_lua_type_name(L, b, 3));
  TY_LUA_TRY(L, b, name,
             which == FIELD_grad   ? ty_lua_set_grad(b, self, value)
             : which == FIELD_data ? ty_set_data(self, value)
                                   : ty_set_requires_grad(self, lua_toboolean(L, 3)));
  return 0;
}

/* Refuses more than `count` arguments; a nil, or a table without keywords, is none. */
static void check_count(lua_State *L, ty_binding *b, const char *method, int count) {
  for (int i = count + 1; i <= lua_gettop(L); i++) {
    ty_table_keys keys = lua_istable(L, i) ? ty_lua_scan(L, i) : (ty_table_keys){.length = !lua_isnil(L, i)};
    if (keys.names || keys.length)
      ty_lua_fail(L, b, method, "expected at most %d arguments and no keywords, got %s as argument %d", count,
                  ty_lua_type_name(L, b, i), i);
  }
}

void ty_lua_take_self_by_name(lua_State *L) {
  int top = lua_gettop(L);
  lua_pushnil(L);
  if (lua_next(L, 1) && lua_type(L, -2) == LUA_TSTRING &&
      (strcmp(lua_tostring(L, -2), "input") == 0 || strcmp(lua_tostring(L, -2), "self") == 0)) {
    lua_insert(L, -2);
    if (!lua_next(L, 1)) lua_replace(L, 1);
  }
  lua_settop(L, top);
}

static ty_tensor *self_of(lua_State *L, const char *method, int count) {
  ty_binding *b = ty_lua_enter(L);
  if (TY_UNLIKELY(lua_istable(L, 1))) ty_lua_take_self_by_name(L);
  ty_tensor *self = ty_lua_check_tensor(L, b, method, 1, "self");
  check_count(L, b, method, count);
  ty_lua_note_measured(b, self);
  return self;
}

static int length(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  const ty_tensor *self = ty_lua_check_tensor(L, b, "#", 1, "self");
  if (self->ndim == 0) ty_lua_fail(L, b, NULL, "a 0-dim tensor has no length: x:item() gives its value");
  ty_lua_note_measured(b, self);
  lua_pushinteger(L, self->shape[0]);
  return 1;
}

/* Lua asks only about two different userdata. */
static int equal(lua_State *L) {
  const ty_binding *b = lua_touserdata(L, lua_upvalueindex(1));
  const ty_tensor *self = ty_lua_to_tensor(L, b, 1), *other = self && !self->ndim ? ty_lua_to_tensor(L, b, 2) : NULL;
  if (other && !other->ndim) call_helper(L, b, "compared_scalars");
  return 0;
}

/* x:size([dim]) and x:stride([dim]); the dim may come as a keyword. */
static int push_dims(lua_State *L, const char *method, bool strides) {
  ty_binding *b = ty_lua_enter(L);
  const ty_tensor *self = self_of(L, method, 2);
  lua_settop(L, 2);
  if (lua_istable(L, 2)) {
    lua_pushnil(L);
    for (lua_pushnil(L); lua_next(L, 2); lua_replace(L, 3))
      if (lua_type(L, -2) != LUA_TSTRING || strcmp(lua_tostring(L, -2), "dim") != 0)
        ty_lua_fail(L, b, method, "expected an integer or the keyword 'dim', got a table with other keys");
    lua_replace(L, 2);
  }
  const int64_t *dims = strides ? self->stride : self->shape;
  if (!lua_toboolean(L, 2)) {
    ty_lua_push_shape(L, b, self->ndim, dims);
    return 1;
  }
  int whole = 0;
  int64_t axis = 0, dim = lua_type(L, 2) == LUA_TNUMBER ? lua_tointegerx(L, 2, &whole) : 0;
  if (!whole) ty_lua_bad_argument(L, b, method, 2, "dim", "integer");
  if (!ty_position_offset(&axis, dim, self->ndim, true)) {
    ty_set_position_error("dim", dim, self->ndim);
    ty_lua_fail(L, b, method, "argument 2 'dim': %s", ty_last_error());
  }
  lua_pushinteger(L, dims[axis]);
  return 1;
}

static int size(lua_State *L) { return push_dims(L, "size", false); }
static int stride(lua_State *L) { return push_dims(L, "stride", true); }

#define QUERY(name, push, expression)                                                                                  \
  static int name(lua_State *L) {                                                                                      \
    const ty_tensor *self = self_of(L, #name, 1);                                                                      \
    push(L, expression);                                                                                               \
    return 1;                                                                                                          \
  }
QUERY(dim, lua_pushinteger, self->ndim)
QUERY(numel, lua_pushinteger, self->numel)
QUERY(storage_offset, lua_pushinteger, self->offset)
QUERY(element_size, lua_pushinteger, ty_dtype_size(self->dtype))
QUERY(is_contiguous, lua_pushboolean, self->contiguous)
QUERY(is_floating_point, lua_pushboolean, ty_is_floating(self->dtype))
QUERY(is_inference, lua_pushboolean, ty_is_inference(self))
QUERY(overlaps_itself, lua_pushboolean, ty_overlaps_itself(self))
QUERY(is_dense, lua_pushboolean, ty_is_dense(self))

static int is_tensor(lua_State *L) {
  lua_pushboolean(L, ty_lua_test(L, lua_touserdata(L, lua_upvalueindex(1)), 1, TY_LUA_TENSOR) != NULL);
  return 1;
}

/* shares_storage(a, b) */
static int shares_storage(lua_State *L) {
  const ty_tensor *self = self_of(L, "shares_storage", 2);
  lua_pushboolean(L, self->storage == ty_lua_check_tensor(L, ty_lua_enter(L), NULL, 2, "other")->storage);
  return 1;
}

/* core.members is where the methods go. */
void ty_lua_open_tensor(lua_State *L, ty_binding *b) {
  static const char *const fields[] = {FIELDS(FIELD_NAME)};
  static const luaL_Reg methods[] = {{"size", size},
                                     {"stride", stride},
                                     {"dim", dim},
                                     {"numel", numel},
                                     {"storage_offset", storage_offset},
                                     {"element_size", element_size},
                                     {"is_contiguous", is_contiguous},
                                     {"is_floating_point", is_floating_point},
                                     {"is_inference", is_inference},
                                     {0}};
  static const luaL_Reg functions[] = {{"is_tensor", is_tensor},
                                       {"overlaps_itself", overlaps_itself},
                                       {"is_dense", is_dense},
                                       {"shares_storage", shares_storage},
                                       {0}};
  ty_lua_add_functions(L, b, functions);
  lua_newtable(L);
  ty_lua_add_functions(L, b, methods);
  for (int i = 0; i < FIELD_COUNT; i++) {
    lua_pushinteger(L, i);
    lua_setfield(L, -2, fields[i]);
  }
  ty_lua_push_kept(L, b, TY_LUA_TENSOR);
  lua_pushlightuserdata(L, b);
  lua_pushvalue(L, -3);
  luaL_setfuncs(L, (const luaL_Reg[]){{"__index", get}, {"__newindex", set}, {"__len", length}, {"__eq", equal}, {0}},
                2);
  lua_pop(L, 1);
  lua_setfield(L, -2, "members");
}
