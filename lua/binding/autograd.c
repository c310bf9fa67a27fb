/* Backward passes, hooks, checkpoints and the nodes of the graph. */
#include "binding.h"

/* Reads a tensor, a sequence of tensors or nil into an owned value. */
static ty_status read_tensors(ty_value *out, lua_State *L, ty_binding *b, int index, const char *name, bool holes) {
  static const ty_param one = {.type = TY_T_TENSOR}, full = {.type = TY_T_TENSOR, .list = true},
                        sparse = {.type = TY_T_TENSOR, .list = true, .optional_entries = true};
  if (index > 1 && lua_isnil(L, index)) return TY_OK; /* only the outputs are required */
  if (ty_lua_read_value(out, L, b, index, !lua_istable(L, index) ? &one : holes ? &sparse : &full) == TY_OK)
    return TY_OK;
  return ty_fail(TY_EVALUE, "'%s': %s", name, ty_last_error());
}

enum { OUTPUTS, SEEDS, INPUTS, GRADIENTS, LISTS };
enum { RETAIN_GRAPH = 4, CREATE_GRAPH, ALLOW_UNUSED, MATERIALIZE };

static ty_status run_pass(ty_value *lists, lua_State *L, ty_binding *b, bool collects) {
  TY_TRY(read_tensors(&lists[OUTPUTS], L, b, 1, collects ? "outputs" : "tensors", false));
  TY_TRY(read_tensors(&lists[SEEDS], L, b, 2, collects ? "grad_outputs" : "gradient", true));
  TY_TRY(read_tensors(&lists[INPUTS], L, b, 3, "inputs", false));
  ty_pass_request request = {.outputs = ty_tensors_in(&lists[OUTPUTS]),
                             .seeds = ty_tensors_in(&lists[SEEDS]),
                             .inputs = ty_tensors_in(&lists[INPUTS]),
                             .create_graph = lua_toboolean(L, CREATE_GRAPH),
                             .materialize = lua_toboolean(L, MATERIALIZE)};
  request.retain_graph = lua_isnil(L, RETAIN_GRAPH) ? request.create_graph : lua_toboolean(L, RETAIN_GRAPH);
  request.allow_unused = request.materialize || lua_toboolean(L, ALLOW_UNUSED);
  if (request.inputs.count == 0 && (collects || lists[INPUTS].tag != TY_V_NONE))
    return ty_fail(TY_EVALUE, "'inputs': expected at least one Tensor");
  if (lists[SEEDS].tag != TY_V_NONE && request.seeds.count != request.outputs.count)
    return ty_fail(TY_EVALUE, "expected a gradient for each of %d outputs, got %d", request.outputs.count,
                   request.seeds.count);
  if (collects) TY_TRY(ty_list_new(&lists[GRADIENTS], &b->engine, TY_V_TENSORS, request.inputs.count));
  request.gradients = collects ? lists[GRADIENTS].tensors : NULL;
  b->measured = UINT64_MAX; /* formulas get the shapes that were saved */
  return ty_backward(&b->engine, &request);
}

/* (outputs, seeds, inputs, retain_graph, create_graph, allow_unused, materialize_grads) */
static int differentiate(lua_State *L, bool collects) {
  lua_settop(L, MATERIALIZE);
  ty_binding *b = ty_lua_enter(L);
  ty_value lists[LISTS] = {0};
  size_t before = b->engine.heap.live;
  ty_status status = run_pass(lists, L, b, collects);
  for (int i = 0; i < (status == TY_OK ? GRADIENTS : LISTS); i++) ty_value_clear(&lists[i], &b->engine);
  /* What the pass has freed is no room for more garbage. */
  size_t freed = before - TY_MIN(before, b->engine.heap.live);
  b->pacer.trigger = TY_MIN(b->pacer.trigger, TY_MAX(b->pacer.trigger, before) - freed);
  if (status != TY_OK) ty_lua_raise(L, b, status, collects ? "grad" : "backward");
  return ty_lua_give_values(L, b, &lists[GRADIENTS], collects);
}

static int backward(lua_State *L) { return differentiate(L, false); }
static int grad(lua_State *L) { return differentiate(L, true); }

/* Whether the value is a table with items, and without names. */
static bool is_bare_sequence(lua_State *L, int index) {
  if (!lua_istable(L, index)) return false;
  lua_Unsigned entries = 0;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) entries++;
  return entries > 0 && entries <= lua_rawlen(L, index);
}

/* tycho.autograd.grad. A call with only outputs and a sequence of inputs has no keywords for the helper to read. */
static int public_grad(lua_State *L) {
  if (lua_gettop(L) == 2 && is_bare_sequence(L, 2)) {
    lua_pushnil(L);
    lua_insert(L, 2);
  } else {
    ty_lua_push_helper(L, ty_lua_enter(L), "read_grad");
    lua_insert(L, 1);
    lua_call(L, lua_gettop(L) - 1, MATERIALIZE);
  }
  return grad(L);
}

/* add_hook(tensor, fn) -> node, output, id */
static int add_hook(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_edge edge;
  uint64_t id = 0;
  luaL_checkany(L, 2);
  bool late = lua_toboolean(L, 3);
  TY_LUA_TRY(L, b, "register_hook", ty_edge_of(&edge, ty_lua_check_tensor(L, b, "register_hook", 1, "self")));
  if (!edge.node) ty_lua_fail(L, b, "register_hook", "the tensor does not require grad");
  ty_lua_give(L, b, &ty_node_retain(edge.node)->object);
  TY_LUA_TRY(L, b, "register_hook", ty_hook_add(&id, edge, ty_lua_hold(L, b, 2), late));
  lua_pushinteger(L, edge.output);
  lua_pushinteger(L, (lua_Integer)id);
  return 3;
}

static ty_node *check_node(lua_State *L, const char *method) {
  ty_binding *b = ty_lua_enter(L);
  ty_node *node = (ty_node *)ty_lua_to_object(L, b, 1, &ty_node_object_class);
  if (!node) ty_lua_bad_argument(L, b, method, 1, "self", "grad_fn");
  return node;
}

/* remove_hook(node, output, id) */
static int remove_hook(lua_State *L) {
  ty_node *node = check_node(L, "remove");
  lua_Integer output = luaL_checkinteger(L, 2);
  luaL_argcheck(L, output >= 0 && output < node->outputs, 2, "no such output");
  ty_hook_remove((ty_edge){node, (int32_t)output}, (uint64_t)luaL_checkinteger(L, 3));
  return 0;
}

static int node_name(lua_State *L) {
  lua_pushstring(L, check_node(L, "name")->name);
  return 1;
}

static int push_edge(lua_State *L, ty_binding *b, ty_edge edge) {
  ty_lua_give(L, b, (ty_object *)ty_node_retain(edge.node));
  lua_pushinteger(L, edge.output + 1);
  return 2;
}

/* edge_of(tensor) -> the node that its gradient goes to, or nil, and which output of that node it is */
static int edge_of(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_edge edge;
  TY_LUA_TRY(L, b, "graph", ty_edge_of(&edge, ty_lua_check_tensor(L, b, "graph", 1, "tensor")));
  return push_edge(L, b, edge);
}

/* node_edge(node, position) -> the same for one of its inputs; nothing past the last */
static int node_edge(lua_State *L) {
  ty_node *node = check_node(L, "graph");
  lua_Integer position = luaL_checkinteger(L, 2);
  return position >= 1 && position <= node->inputs ? push_edge(L, ty_lua_enter(L), node->edges[position - 1]) : 0;
}

/* node_serial(node) -> a number that is higher for a newer node */
static int node_serial(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)check_node(L, "graph")->object.serial);
  return 1;
}

/* node_shape(node, position) -> the shape of one of its outputs; nothing past the last */
static int node_shape(lua_State *L) {
  ty_node *node = check_node(L, "graph");
  lua_Integer position = luaL_checkinteger(L, 2);
  if (position < 1 || position > node->outputs) return 0;
  ty_lua_push_shape(L, ty_lua_enter(L), node->output[position - 1].ndim, node->output[position - 1].shape);
  return 1;
}

static int retain_grad(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  TY_LUA_TRY(L, b, "retain_grad", ty_retain_grad(ty_lua_check_tensor(L, b, "retain_grad", 1, "self")));
  return 0;
}

static int detach_in_place(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  if (lua_istable(L, 1)) ty_lua_take_self_by_name(L);
  TY_LUA_TRY(L, b, "detach_", ty_detach_in_place(ty_lua_check_tensor(L, b, "detach_", 1, "self")));
  lua_settop(L, 1);
  return 1;
}

static ty_status first_run(void *context) {
  ty_binding *b = context;
  return ty_lua_protect(b, ty_lua_call_rest, NULL, lua_gettop(b->L) - 1, false);
}

/* checkpoint(again, fn, ...) */
static int checkpoint(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  luaL_checkany(L, 2);
  TY_LUA_TRY(L, b, "checkpoint", ty_checkpoint_run(&b->engine, ty_lua_hold(L, b, 1), first_run, b));
  return lua_gettop(L) - 1;
}

void ty_lua_open_autograd(lua_State *L, ty_binding *b) {
  static const luaL_Reg functions[] = {
      {"backward", backward},       {"grad", grad},           {"public_grad", public_grad}, {"add_hook", add_hook},
      {"remove_hook", remove_hook}, {"node_name", node_name}, {"checkpoint", checkpoint},   {0}};
  ty_lua_add_functions(L, b, functions);
  ty_lua_add_functions(L, b,
                       (const luaL_Reg[]){{"edge_of", edge_of},
                                          {"node_edge", node_edge},
                                          {"node_shape", node_shape},
                                          {"node_serial", node_serial},
                                          {0}});
  lua_getfield(L, -1, "members");
  ty_lua_add_functions(L, b, (const luaL_Reg[]){{"retain_grad", retain_grad}, {"detach_", detach_in_place}, {0}});
  lua_pop(L, 1);
}
