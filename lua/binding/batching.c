/* What vmap needs of the engine, and the engine's calls to the rules in tycho.func.batching. */
#include "binding.h"

#include "transforms/batch.h"

static ty_tensor *tensor_at(lua_State *L, ty_binding *b, int index) {
  return ty_lua_check_tensor(L, b, "vmap", index, "tensor");
}

static ty_tensor *batch_at(lua_State *L, ty_binding *b, int index) {
  ty_tensor *all = tensor_at(L, b, index);
  if (all->ndim == 0) ty_lua_fail(L, b, "vmap", "expected a dim of examples, got a 0-dim tensor");
  return all;
}

static int push_level(lua_State *L, ty_batch_level level) {
  lua_pushinteger(L, level.id);
  lua_pushinteger(L, level.size);
  return 2;
}

/* batch_of(value) -> the highest level, its size, whether it is borrowed, whether it was written to; or nothing */
static int batch_of(lua_State *L) {
  const ty_tensor *self = ty_lua_to_tensor(L, lua_touserdata(L, lua_upvalueindex(1)), 1);
  const ty_batch *batch = self ? ty_batch_of(self) : NULL;
  if (!batch) return 0;
  push_level(L, batch->level);
  lua_pushboolean(L, batch->borrowed);
  lua_pushboolean(L, batch->written);
  return 4;
}

/* wrap(all, level, borrowed) -> the tensor for each slice; or nil and the strides that a copy must have for that */
static int wrap(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_tensor *all = batch_at(L, b, 1), *example = NULL;
  lua_Integer level = luaL_checkinteger(L, 2);
  int64_t stride[TY_MAX_DIMS];
  if (!ty_batch_fits(stride, all)) {
    lua_pushnil(L);
    ty_lua_push_shape(L, b, all->ndim, stride);
    return 2;
  }
  TY_LUA_TRY(L, b, "vmap", ty_batch_wrap(&example, all, level, lua_toboolean(L, 3)));
  ty_lua_give(L, b, &example->object);
  return 1;
}

/* unwrap(value, level) -> the examples along a first dim, or nothing unless that is the tensor's highest level */
static int unwrap(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_tensor *self = ty_lua_to_tensor(L, b, 1), *all = NULL;
  if (!self || !ty_batch_of(self) || ty_batch_of(self)->level.id != luaL_checkinteger(L, 2)) return 0;
  TY_LUA_TRY(L, b, "vmap", ty_batch_unwrap(&all, self));
  ty_lua_give(L, b, &all->object);
  return 1;
}

/* unwrap_for_good(tensor) -> the same as a tensor of its own, which shares the count of writes of the example */
static int unwrap_for_good(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_tensor *self = tensor_at(L, b, 1), *all = NULL, *alias = NULL;
  luaL_argcheck(L, ty_batch_of(self), 1, "not batched");
  ty_status status = ty_batch_unwrap(&all, self);
  if (status == TY_OK) status = ty_alias(&alias, all);
  if (status == TY_OK) status = ty_share_version(alias, self);
  ty_release(all);
  if (status != TY_OK) {
    ty_release(alias);
    ty_lua_raise(L, b, status, "vmap");
  }
  ty_lua_give(L, b, &alias->object);
  return 1;
}

/* all_examples(tensor) -> its values for every example of every vmap, whose dims come first; else the tensor itself */
static int all_examples(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_tensor *all = ty_retain(tensor_at(L, b, 1));
  TY_LUA_TRY(L, b, "vmap", ty_batch_unwrap_fully(&all));
  ty_lua_give(L, b, &all->object);
  return 1;
}

/* rebatch(tensor, rows, level, blank): see ty_batch_replace. Blank rows count as a write, since the copy that is to
   fill them may fail. */
static int rebatch(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_tensor *self = tensor_at(L, b, 1);
  if (!ty_version_of(self)) ty_lua_raise(L, b, TY_ENOMEM, "vmap");
  TY_LUA_TRY(L, b, "vmap", ty_batch_replace(self, batch_at(L, b, 2), luaL_checkinteger(L, 3)));
  if (lua_toboolean(L, 4)) ty_count_write(self, "copy_");
  return 0;
}

/* in_batch(level, size, lane, fn, ...): calls fn in a scope, where it cannot yield. */
static int in_batch(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_batch_scope scope = {.level = {luaL_checkinteger(L, 1), luaL_checkinteger(L, 2)},
                          .lane = luaL_checkinteger(L, 3),
                          .outer = b->engine.batching.scopes};
  luaL_argcheck(L, scope.lane >= 0 && scope.lane <= scope.level.size, 3, "no such example");
  luaL_checkany(L, 4);
  b->engine.batching.scopes = &scope;
  b->engine.batching.users++;
  ty_status status = ty_lua_protect(b, ty_lua_call_rest, NULL, lua_gettop(L) - 3, false);
  b->engine.batching.users--;
  b->engine.batching.scopes = scope.outer;
  ty_batch_forget_outdated(&scope, &b->engine);
  if (status != TY_OK) ty_lua_raise(L, b, status, "vmap");
  return lua_gettop(L) - 3;
}

/* outdate(level [, source]): see ty_batch_outdate. Without a tensor, the level's arguments are current again. */
static int outdate(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_batch_scope *first = NULL;
  for (ty_batch_scope *scope = b->engine.batching.scopes; scope; scope = scope->outer)
    if (scope->level.id == luaL_checkinteger(L, 1)) first = scope;
  luaL_argcheck(L, first, 1, "no such level");
  if (lua_isnone(L, 2))
    ty_batch_forget_outdated(first, &b->engine);
  else
    TY_LUA_TRY(L, b, "vmap", ty_batch_outdate(first, tensor_at(L, b, 2)));
  return 0;
}

/* was_reached(tensor): see ty_batch_was_reached. */
static int was_reached(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  lua_pushboolean(L, ty_batch_was_reached(tensor_at(L, b, 1)));
  return 1;
}

/* is_mapping(level): whether the code that is running does so for each of its examples, and whether that is summed */
static int is_mapping(lua_State *L) {
  const ty_binding *b = ty_lua_enter(L);
  const ty_batch_scope *scope = ty_batch_scope_of(&b->engine, luaL_checkinteger(L, 1));
  lua_pushboolean(L, scope != NULL);
  /* A step may run a checkpoint's function again, whose products are not the step's. */
  lua_pushboolean(L, scope && scope->summed && !b->engine.modes.checkpoint);
  return 2;
}

/* refused_batch([level, size]) -> the level whose values were last asked for, and its size, or nothing. It is replaced.
 */
static int refused_batch(lua_State *L) {
  ty_batch_level *refused = &ty_lua_enter(L)->engine.batching.refused, level = *refused;
  *refused = (ty_batch_level){luaL_optinteger(L, 1, 0), luaL_optinteger(L, 2, 0)};
  return level.id ? push_level(L, level) : 0;
}

/* has_derivatives(tensor): whether the ops that take it are differentiated */
static int has_derivatives(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  lua_pushboolean(L, ty_has_derivatives(tensor_at(L, b, 1)));
  return 1;
}

/* may_meet(a, b): see ty_batch_may_meet. */
static int may_meet(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  lua_pushboolean(L, ty_batch_may_meet(tensor_at(L, b, 1), tensor_at(L, b, 2)));
  return 1;
}

void ty_lua_open_batching(lua_State *L, ty_binding *b) {
  static const luaL_Reg functions[] = {{"batch_of", batch_of},
                                       {"wrap", wrap},
                                       {"unwrap", unwrap},
                                       {"unwrap_for_good", unwrap_for_good},
                                       {"all_examples", all_examples},
                                       {"rebatch", rebatch},
                                       {"in_batch", in_batch},
                                       {"outdate", outdate},
                                       {"was_reached", was_reached},
                                       {"is_mapping", is_mapping},
                                       {"refused_batch", refused_batch},
                                       {"has_derivatives", has_derivatives},
                                       {"may_meet", may_meet},
                                       {0}};
  ty_lua_add_functions(L, b, functions);
}

/* The host */

typedef struct {
  ty_call *call;
  ty_batch_level level;
  ty_tensor *tensor, **out;
} job;

static int call_helper(lua_State *L, ty_binding *b, const job *self, const char *name) {
  const ty_call *call = self->call;
  luaL_checkstack(L, call->op->schema->params + LUA_MINSTACK, NULL);
  ty_lua_push_helper(L, b, name);
  ty_lua_push_op(L, b, call->op);
  lua_pushinteger(L, call->keys & ~TY_KEY_BIT(TY_KEY_BATCHED));
  push_level(L, self->level);
  for (int i = 0; i < call->op->schema->params; i++)
    ty_lua_push_argument(L, b, &call->op->schema->param[i], &call->args[i]);
  lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
  ty_lua_read_results(L, b, self->call);
  return 0;
}

static int call_body(lua_State *L, ty_binding *b, void *context) {
  b->engine.modes.flags |= TY_MODE_BELOW_AUTOGRAD;
  return call_helper(L, b, context, "run_batched");
}

ty_status ty_lua_run_batched(ty_host *host, ty_call *call, ty_batch_level level) {
  return ty_lua_protect(ty_binding_of_host(host), call_body, &(job){.call = call, .level = level}, 0, true);
}

static int composite_body(lua_State *L, ty_binding *b, void *context) {
  return call_helper(L, b, context, "loop_composite");
}

static bool takes_batch(const ty_call *call, int64_t level) {
  TY_EACH_BIT(i, call->op->schema->tensor_params) {
    ty_tensors tensors = ty_tensors_in(&call->args[i]);
    for (int j = 0; j < tensors.count; j++)
      if (tensors.at[j] && ty_batch_of(tensors.at[j]) && ty_batch_of(tensors.at[j])->level.id >= level) return true;
  }
  return false;
}

ty_status ty_lua_run_composite(ty_call *call, ty_kernel *kernel) {
  ty_binding *b = ty_binding_of(call->engine);
  ty_batch_level *refused = &b->engine.batching.refused;
  refused->id = 0;
  ty_status status = kernel(call);
  const ty_schema *schema = call->op->schema;
  if (status != TY_ESCRIPT || !refused->id || schema->mutated_params || schema->has_views ||
      !takes_batch(call, refused->id))
    return status;
  job again = {.call = call, .level = *refused};
  refused->id = 0;
  lua_pop(b->L, 1);
  for (int i = 0; i < schema->results; i++) ty_value_clear(&call->results[i], &b->engine);
  return ty_lua_protect(b, composite_body, &again, 0, false);
}

static int sum_body(lua_State *L, ty_binding *b, void *context) {
  const job *self = context;
  ty_lua_push_helper(L, b, "sum_examples");
  ty_lua_push_tensor(L, b, self->tensor);
  lua_call(L, 1 + push_level(L, self->level), 1);
  *self->out = ty_retain(tensor_at(L, b, 1));
  return 0;
}

ty_status ty_lua_sum_examples(ty_host *host, ty_tensor **out, ty_tensor *tensor, ty_batch_level level) {
  return ty_lua_protect(ty_binding_of_host(host), sum_body, &(job){NULL, level, tensor, out}, 0, true);
}

typedef struct {
  ty_node *node;
  const ty_step *step;
} step_job;

static int step_body(lua_State *L, ty_binding *b, void *context) {
  const step_job *self = context;
  ty_node *node = self->node;
  b->engine.modes.flags |= TY_MODE_NO_GRAD;
  b->engine.modes.hidden_levels |= b->engine.open_levels;
  ty_lua_push_helper(L, b, "loop_step");
  ty_lua_give(L, b, &ty_node_retain(node)->object);
  ty_lua_push_value(
      L, b, &(ty_value){.tag = TY_V_TENSORS, .count = node->outputs, .tensors = (ty_tensor **)self->step->grads});
  lua_createtable(L, node->inputs, 0);
  for (int i = 0; i < node->inputs; i++) {
    lua_pushboolean(L, self->step->needed[i]);
    lua_rawseti(L, -2, i + 1);
  }
  lua_call(L, 3, 1);
  luaL_checktype(L, -1, LUA_TTABLE);
  for (int i = 0; i < node->inputs; i++) {
    lua_rawgeti(L, -1, i + 1);
    self->step->results[i] = ty_retain(ty_lua_to_tensor(L, b, -1));
    lua_pop(L, 1);
  }
  return 0;
}

ty_status ty_lua_loop_step(ty_host *host, ty_node *node, const ty_step *step, ty_status failure) {
  ty_binding *b = ty_binding_of_host(host);
  if (failure == TY_ESCRIPT) lua_pop(b->L, 1);
  return ty_lua_protect(b, step_body, &(step_job){node, step}, 0, false);
}
