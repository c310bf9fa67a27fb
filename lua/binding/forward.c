/* Forward mode: levels, dual tensors, and what tycho.autograd.tangents needs to apply an op's rule. */
#include "context.h"

static int push_body(lua_State *L, ty_binding *b, void *context) {
  static const ty_param list = {.type = TY_T_TENSOR, .list = true, .optional_entries = true};
  const ty_push *push = context;
  const ty_recording *recording = push->recording;
  ty_lua_push_helper(L, b, "push_forward");
  lua_createtable(L, 0, 9);
  ty_lua_push_values(L, b, recording->before, recording->arg_values, true);
  lua_setfield(L, -2, "args");
  ty_lua_push_values(L, b, recording->outputs, recording->output_values, true);
  lua_setfield(L, -2, "outputs");
  ty_lua_push_value(L, b, &push->tangents);
  lua_setfield(L, -2, "tangents");
  ty_lua_give(L, b, &ty_node_retain(push->node)->object);
  lua_setfield(L, -2, "node");
  lua_pushboolean(L, ty_context_push(L, b, push->node));
  lua_setfield(L, -3, "materializes");
  lua_setfield(L, -2, "ctx");
  lua_pushstring(L, recording->word);
  lua_setfield(L, -2, "name");
  lua_pushinteger(L, recording->differentiable == TY_ALL_ARGS ? -1 : (lua_Integer)recording->differentiable);
  lua_setfield(L, -2, "differentiable");
  lua_pushboolean(L, recording->recorded);
  lua_setfield(L, -2, "recorded");
  lua_pushboolean(L, recording->op && recording->op->builtin);
  lua_setfield(L, -2, "builtin");
  if (recording->op) {
    ty_lua_push_op(L, b, recording->op);
    lua_setfield(L, -2, "op");
  }
  if (push->rule) lua_rawgeti(L, LUA_REGISTRYINDEX, push->rule);
  lua_call(L, push->rule ? 2 : 1, 1);
  TY_LUA_TRY(L, b, recording->word, ty_lua_read_value(push->results, L, b, -1, &list));
  if (push->results->count != recording->output_count) ty_lua_fail(L, b, recording->word, "its jvp lost a result");
  return 0;
}

ty_status ty_lua_push_forward(ty_host *host, const ty_push *push) {
  const ty_op *op = push->recording->op;
  /* A script may have put a derivative of its own over a built-in op's. */
  bool builtin = op && op->builtin && op->kernels[TY_KEY_AUTOGRAD] && !op->kernels[TY_KEY_AUTOGRAD]->older;
  return ty_lua_protect(ty_binding_of_host(host), push_body, (void *)push, 0, builtin);
}

static ty_node *check_node(lua_State *L, ty_binding *b, int index) {
  ty_node *node = (ty_node *)ty_lua_to_object(L, b, index, &ty_node_object_class);
  luaL_argcheck(L, node && !ty_is_leaf_node(node), index, "expected the node of a call");
  return node;
}

static ty_status step_once(ty_value *lists, lua_State *L, ty_binding *b, ty_node *node) {
  static const ty_param tensors = {.type = TY_T_TENSOR, .list = true, .optional_entries = true},
                        flags = {.type = TY_T_BOOL, .list = true};
  TY_TRY(ty_lua_read_value(&lists[0], L, b, 2, &tensors));
  TY_TRY(ty_lua_read_value(&lists[1], L, b, 3, &flags));
  if (lists[0].count != node->outputs || lists[1].count != node->inputs) return ty_fail(TY_EVALUE, "wrong counts");
  bool *needed = (bool *)lists[1].integers; /* narrowed in place, from the front */
  for (int i = 0; i < node->inputs; i++) needed[i] = lists[1].integers[i] != 0;
  TY_TRY(ty_list_new(&lists[2], &b->engine, TY_V_TENSORS, node->inputs));
  return node->type->apply(node, &(ty_step){lists[0].tensors, needed, lists[2].tensors});
}

/* apply_node(node, grads, needed) -> a gradient or false for each input, not yet summed to its shape */
static int apply_node(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_node *node = check_node(L, b, 1);
  ty_value lists[3] = {0};
  ty_status status = step_once(lists, L, b, node);
  for (int i = 0; i < (status == TY_OK ? 2 : 3); i++) ty_value_clear(&lists[i], &b->engine);
  if (status != TY_OK) ty_lua_raise(L, b, status, node->word);
  return ty_lua_give_values(L, b, &lists[2], 1);
}

/* Pushes *tensor, which it takes, or raises. */
static int give_or_raise(lua_State *L, ty_binding *b, const char *word, ty_status status, ty_tensor **tensor) {
  if (status != TY_OK) {
    ty_release(*tensor);
    ty_lua_raise(L, b, status, word);
  }
  ty_lua_give(L, b, (ty_object *)*tensor);
  return 1;
}

/* guard_intermediate(tangent, node) -> the tangent, whose own derivative by the node's inputs is now an error */
static int guard_intermediate(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  const ty_node *node = check_node(L, b, 2);
  ty_tensor *tensor = ty_retain(ty_lua_check_tensor(L, b, node->word, 1, "tangent"));
  return give_or_raise(L, b, node->word, ty_guard(&tensor, node, TY_INTERMEDIATE_TEXT), &tensor);
}

/* holds_intermediate(node, table), for the node of a ctx */
static int holds_intermediate(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  const ty_node *node = check_node(L, b, 1);
  ty_context_push(L, b, node);
  lua_pushboolean(L, !lua_isnil(L, -1) && ty_context_holds_intermediate(L, b, node, 2));
  return 1;
}

/* open_level() -> level */
static int open_level(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  int level = 0;
  TY_LUA_TRY(L, b, "dual_level", ty_level_open(&level, &b->engine));
  b->engine.modes.hidden_levels &= ~(1U << level);
  lua_pushinteger(L, level);
  return 1;
}

static int check_level(lua_State *L, const ty_binding *b, int index) {
  lua_Integer level = luaL_checkinteger(L, index);
  luaL_argcheck(L, level >= 0 && level < TY_MAX_LEVELS && b->engine.open_levels >> level & 1, index, "no such level");
  return (int)level;
}

static int close_level(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_level_close(&b->engine, check_level(L, b, 1));
  return 0;
}

/* visible_levels() -> those that ops compute, bit n for level n */
static int visible_levels(lua_State *L) {
  lua_pushinteger(L, ty_visible_levels(&ty_lua_enter(L)->engine));
  return 1;
}

/* tangent_of(tensor, level) -> tangent or nil */
static int tangent_of(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_tensor *self = ty_lua_check_tensor(L, b, "unpack_dual", 1, "tensor"), *tangent = NULL;
  return give_or_raise(L, b, "unpack_dual", ty_tangent_of(&tangent, self, check_level(L, b, 2)), &tangent);
}

/* has_tangent(tensor): at any level that ops compute */
static int has_tangent(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  lua_pushboolean(L, ty_has_tangent(ty_lua_check_tensor(L, b, NULL, 1, "tensor")));
  return 1;
}

/* set_tangent(view, level, tangent or nil) */
static int set_tangent(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_tensor *self = ty_lua_check_tensor(L, b, "make_dual", 1, "primal");
  TY_LUA_TRY(L, b, "make_dual", ty_set_tangent(self, check_level(L, b, 2), ty_lua_to_tensor(L, b, 3)));
  return 0;
}

/* without_history(tensor): as detach, but the tangents stay */
static int without_history(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_tensor *alias = NULL;
  return give_or_raise(L, b, NULL, ty_dual_alias(&alias, ty_lua_check_tensor(L, b, NULL, 1, "tensor")), &alias);
}

/* pinned(tensor): an alias that keeps the history that the tensor has now, whatever is written to it later */
static int pinned(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_tensor *self = ty_lua_check_tensor(L, b, NULL, 1, "tensor"), *alias = NULL;
  ty_edge edge;
  TY_LUA_TRY(L, b, NULL, ty_edge_of(&edge, self));
  TY_LUA_TRY(L, b, NULL, ty_alias(&alias, self));
  ty_set_edge(alias, edge);
  ty_lua_give(L, b, &alias->object);
  return 1;
}

/* forbid_writes(view): a write through it would pass its node by. */
static int forbid_writes(lua_State *L) {
  ty_lua_check_tensor(L, ty_lua_enter(L), NULL, 1, "view")->history.origin = TY_VIEW_TRANSFORMED;
  return 1;
}

static int serial(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)ty_lua_enter(L)->engine.serial);
  return 1;
}

/* reaches_older(tensors, serial) */
static int reaches_older(lua_State *L) {
  static const ty_param list = {.type = TY_T_TENSOR, .list = true};
  ty_binding *b = ty_lua_enter(L);
  uint64_t since = (uint64_t)luaL_checkinteger(L, 2);
  ty_value tensors = ty_none();
  bool found = false;
  TY_LUA_TRY(L, b, NULL, ty_lua_read_value(&tensors, L, b, 1, &list));
  ty_status status = ty_reaches_older(&found, &b->engine, ty_tensors_in(&tensors), since);
  ty_value_clear(&tensors, &b->engine);
  if (status != TY_OK) ty_lua_raise(L, b, status, NULL);
  lua_pushboolean(L, found);
  return 1;
}

static int call_sealed(lua_State *L, ty_binding *b, void *context) {
  (void)context;
  uint32_t mask = (uint32_t)luaL_checkinteger(L, 1), values = (uint32_t)luaL_checkinteger(L, 2);
  b->engine.modes.flags = (b->engine.modes.flags & ~mask) | (values & mask);
  lua_call(L, lua_gettop(L) - 3, LUA_MULTRET);
  return lua_gettop(L) - 2;
}

/* sealed(mask, values, fn, ...): calls fn with those flags set, where it cannot yield. An error closes the <close>
   variables of fn at once, as it would not if it ended a coroutine. */
static int sealed(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  luaL_checkany(L, 3);
  TY_LUA_TRY(L, b, NULL, ty_lua_protect(b, call_sealed, NULL, lua_gettop(L), false));
  return lua_gettop(L);
}

void ty_lua_open_forward(lua_State *L, ty_binding *b) {
  static const luaL_Reg functions[] = {{"apply_node", apply_node},
                                       {"guard_intermediate", guard_intermediate},
                                       {"open_level", open_level},
                                       {"close_level", close_level},
                                       {"visible_levels", visible_levels},
                                       {"holds_intermediate", holds_intermediate},
                                       {"pinned", pinned},
                                       {"forbid_writes", forbid_writes},
                                       {"tangent_of", tangent_of},
                                       {"has_tangent", has_tangent},
                                       {"set_tangent", set_tangent},
                                       {"without_history", without_history},
                                       {"serial", serial},
                                       {"reaches_older", reaches_older},
                                       {"sealed", sealed},
                                       {0}};
  ty_lua_add_functions(L, b, functions);
}
