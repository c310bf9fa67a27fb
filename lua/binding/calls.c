/* The one generic op call, and ops as Lua values. */
#include "binding.h"
#include "dispatch/autocast.h"

/* Memory may be held by tensors that are unreachable, so a call that has changed nothing gets a second try. */
static ty_status dispatch_after_collecting(ty_value *results, lua_State *L, ty_binding *b, ty_op *op,
                                           const ty_arguments *arguments) {
  op->running++;
  ty_lua_collect(L, b);
  ty_blocks_trim();
  TY_EACH_BIT(gpu, b->engine.gpu.opened)(void) b->engine.gpus->empty_cache(&b->engine, (int)gpu);
  op->running--;
  return (arguments->out ? ty_dispatch_uncast : ty_dispatch)(results, &b->engine, op, arguments->values);
}

static ty_tensor *out_tensor(lua_State *L, ty_binding *b, const ty_op *op, int out, int result, int results) {
  if (results > 1 && lua_istable(L, out))
    lua_rawgeti(L, out, result + 1);
  else
    lua_pushvalue(L, out);
  ty_tensor *tensor = results == 1 || lua_istable(L, out) ? ty_lua_to_tensor(L, b, -1) : NULL;
  if (tensor) return tensor;
  ty_lua_fail(L, b, op->word, "keyword 'out': expected %s, got %s",
              results == 1 ? "Tensor" : "a sequence with a Tensor for each result", ty_lua_type_name(L, b, -1));
}

/* Stores the results on top of the stack in the tensors of the keyword `out`, and pushes those. */
static void store_results(lua_State *L, ty_binding *b, const ty_op *op, int out, int count) {
  int first = lua_gettop(L) - count + 1;
  luaL_checkstack(L, count + LUA_MINSTACK, NULL);
  for (int i = 0; i < count; i++) {
    const ty_tensor *into = out_tensor(L, b, op, out, i, count), *result = ty_lua_to_tensor(L, b, first + i);
    if (!result) ty_lua_fail(L, b, op->word, "keyword 'out': result %d is absent", i + 1);
    bool may_move = result->device.kind == TY_CPU && (result->ndim == 0 || !op->schema->tensor_params);
    if (!may_move) TY_LUA_TRY(L, b, op->word, ty_expect_device("a tensor for 'out'", into, result->device));
    if (ty_is_recording(&b->engine) && (ty_requires_grad(into) || ty_requires_grad(result)))
      ty_lua_fail(L, b, op->word, "a call with 'out' cannot be differentiated, but an argument requires grad");
    TY_LUA_TRY(L, b, op->word, ty_check_out(into, result));
    ty_lua_note_measured(b, result);
  }
  for (int i = 0; i < count; i++)
    TY_LUA_TRY(L, b, op->word,
               ty_store_out(ty_lua_to_tensor(L, b, first + count + i), ty_lua_to_tensor(L, b, first + i)));
}

static inline int call(lua_State *L, ty_binding *b, ty_op *packet, int first, bool flat, const ty_keyset *keys) {
  ty_arguments arguments;
  ty_value results[TY_MAX_RESULTS];
  ty_op *op = ty_lua_match(&arguments, L, b, packet, first, flat);
  int count = op->schema->results;
  ty_status status = keys            ? ty_dispatch_keys(results, &b->engine, op, arguments.values, *keys)
                     : arguments.out ? ty_dispatch_uncast(results, &b->engine, op, arguments.values)
                                     : ty_dispatch(results, &b->engine, op, arguments.values);
  if (TY_UNLIKELY(status == TY_ENOMEM) && op->native && !op->schema->mutated_params && !keys)
    status = dispatch_after_collecting(results, L, b, op, &arguments);
  if (arguments.owned) ty_arguments_clear(&arguments, &b->engine);
  if (TY_UNLIKELY(status != TY_OK)) ty_lua_raise(L, b, status, op->word);
  ty_lua_give_values(L, b, results, count);
  if (TY_UNLIKELY(arguments.out)) store_results(L, b, op, arguments.out, count);
  if (TY_UNLIKELY(arguments.requires_grad))
    TY_LUA_TRY(L, b, op->word, ty_set_requires_grad(ty_lua_check_tensor(L, b, op->word, -1, "result"), true));
  return count;
}

/* An op as a plain function: its second upvalue says which. */
static int call_function(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  return call(L, b, lua_touserdata(L, lua_upvalueindex(2)), 1, false, NULL);
}

/* Lua passes the operand of a unary operator twice. */
static int call_unary_operator(lua_State *L) {
  lua_settop(L, 1);
  return call_function(L);
}

const ty_op *ty_lua_op_of_function(lua_State *L) {
  lua_CFunction function = lua_tocfunction(L, -1);
  if ((function != call_function && function != call_unary_operator) || !lua_getupvalue(L, -1, 2)) return NULL;
  const ty_op *op = lua_touserdata(L, -1);
  lua_pop(L, 1);
  return op;
}

void ty_lua_push_op(lua_State *L, ty_binding *b, ty_op *op) {
  if (!op->host_ref) {
    *(ty_op **)lua_newuserdatauv(L, sizeof(ty_op *), 0) = op;
    ty_lua_push_kept(L, b, TY_LUA_OP);
    lua_setmetatable(L, -2);
    op->host_ref = luaL_ref(L, LUA_REGISTRYINDEX);
  }
  lua_rawgeti(L, LUA_REGISTRYINDEX, op->host_ref);
}

ty_op *ty_lua_check_op(lua_State *L, ty_binding *b, int index) {
  ty_op **op = ty_lua_test(L, b, index, TY_LUA_OP);
  if (!op) ty_lua_bad_argument(L, b, NULL, index, index == 1 ? "self" : "op", "op");
  return *op;
}

static int call_object(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  return call(L, b, ty_lua_check_op(L, b, 1), 2, false, NULL);
}

const ty_op *ty_lua_op_of_frame(lua_State *L, const ty_binding *b, const lua_Debug *frame) {
  if (lua_tocfunction(L, -1) != call_object || !lua_getlocal(L, frame, 1)) return ty_lua_op_of_function(L);
  ty_op *const *op = ty_lua_test(L, b, -1, TY_LUA_OP);
  lua_pop(L, 1);
  return op && (*op)->builtin ? *op : NULL;
}

/* redispatch(op, keys, ...): every parameter comes by position. Without keys it is an ordinary call. */
static int redispatch(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  ty_keyset keys = (ty_keyset)luaL_optinteger(L, 2, 0);
  return call(L, b, ty_lua_check_op(L, b, 1), 3, true, lua_isnoneornil(L, 2) ? NULL : &keys);
}

static int push_closure(lua_State *L, ty_binding *b, lua_CFunction function, const ty_op *op) {
  lua_pushlightuserdata(L, b);
  lua_pushlightuserdata(L, (void *)op);
  lua_pushcclosure(L, function, 2);
  return 1;
}

/* op_function(op): a function that calls the op, as a method or a binary operator does. */
static int op_function(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  return push_closure(L, b, call_function, ty_lua_check_op(L, b, 1));
}

/* unary_operator(op's function) */
static int unary_operator(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  const ty_op *op = ty_lua_op_of_function(L);
  luaL_argexpected(L, op, 1, "an op's function");
  return push_closure(L, b, call_unary_operator, op);
}

typedef struct {
  ty_arguments arguments;
  int count;
} bound;

static int push_bound(lua_State *L, ty_binding *b, void *context) {
  const bound *call = context;
  ty_lua_push_values(L, b, call->arguments.values, call->count, true);
  return 1;
}

/* bind(op, ...): the overload that the call would run, and its arguments by position, with defaults and `n`. */
static int bind(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  bound call;
  ty_op *op = ty_lua_match(&call.arguments, L, b, ty_lua_check_op(L, b, 1), 2, false);
  call.count = op->schema->params;
  op->running++;
  ty_status status = ty_lua_protect(b, push_bound, &call, 0, false);
  op->running--;
  ty_arguments_clear(&call.arguments, &b->engine);
  if (status != TY_OK) ty_lua_raise(L, b, status, op->word);
  ty_lua_push_op(L, b, op);
  lua_insert(L, -2);
  return 2;
}

void ty_lua_open_calls(lua_State *L, ty_binding *b) {
  static const luaL_Reg functions[] = {{"redispatch", redispatch},
                                       {"op_function", op_function},
                                       {"unary_operator", unary_operator},
                                       {"bind", bind},
                                       {0}};
  ty_lua_add_functions(L, b, functions);
  ty_lua_push_kept(L, b, TY_LUA_OP);
  ty_lua_add_functions(L, b, (const luaL_Reg[]){{"__call", call_object}, {0}});
  lua_pop(L, 1);
}
