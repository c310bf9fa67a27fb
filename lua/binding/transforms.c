/* Handlers of calls, and what functionalize and trace need of the engine besides. None of it is seen as an op. */
#include "binding.h"

static ty_tensor *tensor_at(lua_State *L, ty_binding *b, int index) {
  return ty_lua_check_tensor(L, b, NULL, index, "tensor");
}

typedef struct {
  ty_interceptor interceptor;
  ty_interceptor **chain; /* in the modes */
} handling;

static int handled_body(lua_State *L, ty_binding *b, void *context) {
  handling *self = context;
  *self->chain = &self->interceptor;
  if (self->chain == &b->engine.modes.rewriter) b->engine.modes.flags &= ~(uint32_t)TY_MODE_BELOW_FUNCTIONALIZE;
  return ty_lua_call_rest(L, b, NULL);
}

/* (handler, fn, ...): calls `fn` with the handler at the head of a chain. */
static int call_handled(lua_State *L, ty_binding *b, ty_interceptor **chain, const char *word) {
  luaL_checkany(L, 2);
  ty_functor handler = ty_lua_kernel(L, b, 1, TY_LUA_HANDLER);
  handling context = {{handler.run, handler.data, *chain}, chain};
  ty_status status = ty_lua_protect(b, handled_body, &context, lua_gettop(L) - 1, false);
  handler.drop(&b->engine, handler.data);
  if (status != TY_OK) ty_lua_raise(L, b, status, word);
  return lua_gettop(L) - 1;
}

static int intercept(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  return call_handled(L, b, &b->engine.modes.interceptor, "intercept");
}

static int rewrite(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  return call_handled(L, b, &b->engine.modes.rewriter, "functionalize");
}

static int is_rewriting(lua_State *L) {
  lua_pushboolean(L, ty_lua_enter(L)->engine.modes.rewriter != NULL);
  return 1;
}

/* count_rewriters(change): while there are any, a deferred value lasts beyond a read of the bytes. */
static int count_rewriters(lua_State *L) {
  ty_lua_enter(L)->engine.rewriters += luaL_checkinteger(L, 1) > 0 ? 1 : -1;
  return 0;
}

static int inspections(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)ty_lua_enter(L)->engine.inspections);
  return 1;
}

/* measured([clear]) -> the serial of the newest storage whose tensor has been asked for a size since the last clearing
 */
static int measured(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  bool clears = lua_toboolean(L, 1);
  lua_pushinteger(L, (lua_Integer)TY_MIN(b->measured, INT64_MAX));
  if (clears) b->measured = 0;
  return 1;
}

/* identify(tensor) -> its identity, the serial of its storage, the elements of that */
static int identify(lua_State *L) {
  const ty_tensor *self = tensor_at(L, ty_lua_enter(L), 1);
  lua_pushinteger(L, self->identity);
  lua_pushinteger(L, (lua_Integer)self->storage->serial);
  lua_pushinteger(L, (lua_Integer)self->storage->bytes / ty_dtype_size(self->dtype));
  return 3;
}

static ty_shape check_dims(lua_State *L, int index) {
  luaL_checktype(L, index, LUA_TTABLE);
  luaL_argcheck(L, lua_rawlen(L, index) <= TY_MAX_DIMS, index, "too many dims");
  ty_shape dims = {.ndim = (int)lua_rawlen(L, index)};
  for (int axis = 0; axis < dims.ndim; axis++) {
    lua_rawgeti(L, index, axis + 1);
    dims.size[axis] = lua_tointeger(L, -1);
    lua_pop(L, 1);
  }
  return dims;
}

/* window(tensor, size, stride, offset [, identity]): a plain tensor on that storage, with its own count of writes. */
static int window(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_shape size = check_dims(L, 2), stride = check_dims(L, 3);
  lua_Integer offset = luaL_checkinteger(L, 4), identity = luaL_optinteger(L, 5, 0);
  ty_tensor *made = NULL;
  TY_LUA_TRY(L, b, NULL, ty_restride(&made, tensor_at(L, b, 1), size.ndim, size.size, stride.size, offset));
  made->keys = TY_KEY_BIT(made->device.kind) | TY_KEY_BIT(TY_KEY_AUTOGRAD_CPU + made->device.kind);
  if (identity) made->identity = identity;
  ty_lua_give(L, b, &made->object);
  return 1;
}

/* take_geometry(tensor, view): the tensor becomes that view of its own storage. */
static int take_geometry(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_tensor *self = tensor_at(L, b, 1), *view = tensor_at(L, b, 2);
  ty_keyset keys = self->keys;
  luaL_argcheck(L, self->storage == view->storage, 2, "on another storage");
  TY_LUA_TRY(L, b, NULL, ty_assign(self, view));
  self->keys = keys;
  return 0;
}

/* defer_write(target, key, value or nil) */
static int defer_write(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  TY_LUA_TRY(L, b, "functionalize",
             ty_defer_write(tensor_at(L, b, 1), luaL_checkinteger(L, 2), ty_lua_to_tensor(L, b, 3)));
  return 0;
}

/* deferred_value(tensor, key) -> an alias of the value, or nothing */
static int deferred_value(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_tensor *value = ty_deferred_value(tensor_at(L, b, 1), luaL_checkinteger(L, 2)), *alias = NULL;
  if (value) TY_LUA_TRY(L, b, NULL, ty_alias(&alias, value));
  ty_lua_give(L, b, (ty_object *)alias);
  return 1;
}

/* original_op(op) -> the op that a derived `name_` takes its values from, or nothing */
static int original_op(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_op *original = ty_lua_check_op(L, b, 1)->original;
  if (original) ty_lua_push_op(L, b, original);
  return original != NULL;
}

/* check_fits_in_place(result, self) */
static int check_fits_in_place(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  TY_LUA_TRY(L, b, NULL, ty_check_fits_in_place(tensor_at(L, b, 1), tensor_at(L, b, 2)));
  return 0;
}

void ty_lua_open_transforms(lua_State *L, ty_binding *b) {
  static const luaL_Reg functions[] = {{"intercept", intercept},
                                       {"rewrite", rewrite},
                                       {"is_rewriting", is_rewriting},
                                       {"count_rewriters", count_rewriters},
                                       {"inspections", inspections},
                                       {"measured", measured},
                                       {"identify", identify},
                                       {"window", window},
                                       {"take_geometry", take_geometry},
                                       {"defer_write", defer_write},
                                       {"deferred_value", deferred_value},
                                       {"original_op", original_op},
                                       {"check_fits_in_place", check_fits_in_place},
                                       {0}};
  ty_lua_add_functions(L, b, functions);
}
