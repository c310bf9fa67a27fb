/* Matches the values of a Lua call against an op's schemas. */
#include "binding.h"
#include "misfits.h"
#include "transforms/batch.h"

#include <string.h>

typedef struct {
  lua_State *L;
  ty_binding *b;
  bool lenient; /* a tensor of one element may stand for a number: tried only if no overload fits without that */
  ty_misfit misfit;
} matcher;

static bool misfit(matcher *m, int kind, const char *got) {
  m->misfit.kind = kind;
  m->misfit.got = got;
  return false;
}

/* The type is named later, and only if the call fails. */
static const char *type_of(const matcher *m, int index) {
  return lua_type(m->L, index) == LUA_TUSERDATA && m->lenient ? ty_lua_type_name(m->L, m->b, index)
                                                              : luaL_typename(m->L, index);
}

#define wrong_type(m, index) misfit(m, TY_MISFIT_TYPE, type_of(m, index))

static bool read_number(matcher *m, int index, ty_value *out) {
  int type = lua_type(m->L, index);
  if (type == LUA_TNUMBER) {
    *out = lua_isinteger(m->L, index) ? ty_int(lua_tointeger(m->L, index)) : ty_float(lua_tonumber(m->L, index));
    return true;
  }
  if (type == LUA_TBOOLEAN) {
    *out = ty_bool(lua_toboolean(m->L, index));
    return true;
  }
  ty_tensor *tensor = m->lenient ? ty_lua_to_tensor(m->L, m->b, index) : NULL;
  if (!tensor || tensor->numel != 1) return wrong_type(m, index);
  if (ty_requires_grad(tensor) && ty_is_recording(&m->b->engine))
    return misfit(m, TY_MISFIT_TYPE, "a Tensor that requires grad (x:item() gives its value as a constant)");
  if (ty_has_tangent(tensor))
    return misfit(m, TY_MISFIT_TYPE, "a Tensor that has a tangent (x:item() gives its value as a constant)");
  return (ty_batch_check_current(tensor) == TY_OK && ty_read_element(out, tensor) == TY_OK) ||
         misfit(m, TY_MISFIT_FAILURE, NULL);
}

static bool read_whole(matcher *m, int index, ty_type type, ty_value *out) {
  if (!read_number(m, index, out)) return false;
  if (out->tag == TY_V_BOOL) return misfit(m, TY_MISFIT_TYPE, "boolean");
  if (out->tag == TY_V_FLOAT) {
    if (lua_type(m->L, index) != LUA_TNUMBER) return misfit(m, TY_MISFIT_TYPE, "a floating-point Tensor");
    if (!lua_numbertointeger(out->real, &out->integer) || (double)out->integer != lua_tonumber(m->L, index))
      return misfit(m, TY_MISFIT_TYPE, "a number that is not whole");
    out->tag = TY_V_INT;
  }
  return type == TY_T_INT || out->integer != 0 || misfit(m, TY_MISFIT_ZERO, type == TY_T_DIM ? "dim" : "index");
}

static bool read_text(matcher *m, int index, ty_type type, ty_value *out) {
  if (lua_type(m->L, index) != LUA_TSTRING) return wrong_type(m, index);
  size_t length = 0;
  const char *text = lua_tolstring(m->L, index, &length);
  if (length > INT32_MAX) return misfit(m, TY_MISFIT_TYPE, "a string that is too long");
  *out = (ty_value){.tag = TY_V_STRING, .count = (int32_t)length, .string = text};
  if (type == TY_T_STRING) return true;
  out->tag = TY_V_DEVICE;
  return ty_device_parse(&out->device, text) == TY_OK || misfit(m, TY_MISFIT_FAILURE, NULL);
}

/* Reads a value that is no list, as a borrowed one. */
static inline bool read_single(matcher *m, int index, ty_type type, ty_value *out) {
  switch (type) {
  case TY_T_TENSOR:
  case TY_T_INDEX_TENSOR:
    *out = (ty_value){.tag = TY_V_TENSOR, .tensor = ty_lua_to_tensor(m->L, m->b, index)};
    if (!out->tensor) return wrong_type(m, index);
    if (type == TY_T_TENSOR || ty_is_integer(out->tensor->dtype)) return true;
    return misfit(m, TY_MISFIT_TYPE,
                  out->tensor->dtype == TY_BOOL ? "a bool Tensor" : "a floating-point Tensor (x:long() converts it)");
  case TY_T_INT:
  case TY_T_DIM:
  case TY_T_INDEX: return read_whole(m, index, type, out);
  case TY_T_FLOAT:
  case TY_T_NUMBER:
  case TY_T_SCALAR:
    if (!read_number(m, index, out)) return false;
    if (out->tag == TY_V_BOOL && type != TY_T_SCALAR) return misfit(m, TY_MISFIT_TYPE, "boolean");
    if (type == TY_T_FLOAT) *out = ty_float(ty_real(*out));
    return true;
  case TY_T_BOOL: *out = ty_bool(lua_toboolean(m->L, index)); return lua_isboolean(m->L, index) || wrong_type(m, index);
  case TY_T_STRING:
  case TY_T_DEVICE: return read_text(m, index, type, out);
  case TY_T_DTYPE: {
    const ty_dtype *dtype = ty_lua_test(m->L, m->b, index, TY_LUA_DTYPE);
    if (dtype) *out = ty_dtype_value(*dtype);
    return dtype || wrong_type(m, index);
  }
  case TY_T_GENERATOR:
    out->tag = TY_V_GENERATOR;
    out->generator = (ty_generator *)ty_lua_to_object(m->L, m->b, index, &ty_generator_class);
    return out->generator || wrong_type(m, index);
  }
  return false;
}

static bool new_list(matcher *m, const ty_param *param, lua_Integer count, ty_value *out) {
  ty_tag tag = ty_holds_tensors(param)     ? TY_V_TENSORS
               : param->type == TY_T_FLOAT ? TY_V_FLOATS
               : param->type == TY_T_BOOL  ? TY_V_BOOLS
                                           : TY_V_INTS;
  return ty_list_new(out, &m->b->engine, tag, count) == TY_OK || misfit(m, TY_MISFIT_FAILURE, NULL);
}

static bool read_entry(matcher *m, int index, const ty_param *param, ty_value *list, int at) {
  ty_value entry = ty_none();
  if (param->optional_entries && lua_isboolean(m->L, index) && !lua_toboolean(m->L, index)) return true;
  if (!read_single(m, index, param->type, &entry)) {
    if (m->misfit.kind == TY_MISFIT_TYPE) m->misfit.kind = TY_MISFIT_ENTRY;
    m->misfit.entry = at + 1;
    ty_value_clear(list, &m->b->engine);
    return false;
  }
  if (list->tag == TY_V_TENSORS)
    list->tensors[at] = ty_retain(entry.tensor); /* a kernel could take it out of the table */
  else
    list->integers[at] = entry.integer; /* the bits of a double, for floats */
  return true;
}

/* Reads an owned list. `names`: the table also holds the call's keywords. */
static bool read_list(matcher *m, int index, const ty_param *param, bool names, ty_value *out) {
  lua_State *L = m->L;
  if (!lua_istable(L, index)) {
    ty_value one = ty_none();
    if (!param->repeat) return wrong_type(m, index);
    if (!read_single(m, index, param->type, &one) || !new_list(m, param, param->repeat, out)) return false;
    for (int i = 0; i < param->repeat; i++) out->integers[i] = one.integer;
    return true;
  }
  bool is_shape = !names && lua_getmetatable(L, index);
  if (is_shape) { /* which needs no search for holes and names */
    is_shape = lua_topointer(L, -1) == m->b->metatables[TY_LUA_SHAPE];
    lua_pop(L, 1);
  }
  ty_table_keys keys = is_shape ? (ty_table_keys){.length = (lua_Integer)lua_rawlen(L, index)} : ty_lua_scan(L, index);
  if (keys.holes) return misfit(m, TY_MISFIT_TYPE, "a table with a hole");
  if (keys.names && !names) return misfit(m, TY_MISFIT_TYPE, "a table with names (keywords go in the last table)");
  if (!new_list(m, param, keys.length, out)) return false;
  for (int i = 0; i < (int)keys.length; i++) {
    lua_rawgeti(L, index, i + 1);
    bool fits = read_entry(m, lua_gettop(L), param, out, i);
    lua_pop(L, 1);
    if (!fits) return false;
  }
  return true;
}

static bool read_spread(matcher *m, int first, int count, const ty_param *param, ty_value *out) {
  if (!new_list(m, param, count, out)) return false;
  for (int i = 0; i < count; i++)
    if (!read_entry(m, first + i, param, out, i)) return false;
  return true;
}

static inline bool means_none(lua_State *L, int index, const ty_param *param) {
  bool takes_booleans = !param->list && (param->type == TY_T_BOOL || param->type == TY_T_SCALAR);
  return param->optional && !takes_booleans && lua_isboolean(L, index) && !lua_toboolean(L, index);
}

static inline bool read_param(matcher *m, int index, const ty_param *param, bool names, ty_value *out) {
  if (means_none(m->L, index, param)) {
    *out = ty_none();
    return true;
  }
  return param->list ? read_list(m, index, param, names, out) : read_single(m, index, param->type, out);
}

/* The values of one call. */
typedef struct {
  int first, count;
  bool last_is_plain; /* a table without a metatable */
  ty_table_keys last;
  bool flat;
} call_shape;

static inline bool take(matcher *m, ty_arguments *out, int position, int index, bool names) {
  const ty_param *param = &m->misfit.schema->param[position];
  m->misfit.position = position;
  if (!read_param(m, index, param, names, &out->values[position])) return false;
  out->owned |= (uint32_t)param->list << position;
  m->misfit.progress++;
  return true;
}

static bool has_only_tensor_results(const ty_schema *schema) {
  for (int i = 0; i < schema->results; i++)
    if (schema->result[i].type != TY_T_TENSOR || schema->result[i].list || schema->result[i].alias) return false;
  return schema->results > 0;
}

static bool is_factory(const ty_op *op) { return op->builtin && op->schema->device_param >= op->schema->positional; }

/* Reads the value on top of the stack as the keyword `name`. */
static bool take_keyword(matcher *m, ty_arguments *out, const ty_op *op, const char *name, uint32_t *given) {
  lua_State *L = m->L;
  int position = ty_schema_find(op->schema, name), index = lua_gettop(L);
  if (position < 0 && strcmp(name, "out") == 0 && has_only_tensor_results(op->schema)) {
    out->out = lua_toboolean(L, index) ? index : 0;
    return true;
  }
  if (position < 0 && strcmp(name, "requires_grad") == 0 && is_factory(op)) {
    out->requires_grad = lua_toboolean(L, index);
    if (lua_isboolean(L, index)) return true;
    m->misfit.position = -1;
    ty_set_error("keyword 'requires_grad': expected boolean, got %s", ty_lua_type_name(L, m->b, index));
    return misfit(m, TY_MISFIT_FAILURE, NULL);
  }
  if (position < 0) return misfit(m, TY_MISFIT_UNKNOWN_KEY, name);
  m->misfit.position = position;
  if (*given >> position & 1) return misfit(m, TY_MISFIT_TWICE, NULL);
  *given |= 1U << position;
  return take(m, out, position, index, false);
}

/* The values stay on the stack, so that they outlive any change to the table. */
static bool take_keywords(matcher *m, ty_arguments *out, const ty_op *op, int table, uint32_t *given) {
  lua_State *L = m->L;
  if (!lua_checkstack(L, TY_MAX_PARAMS + LUA_MINSTACK)) return misfit(m, TY_MISFIT_UNKNOWN_KEY, "(no stack is left)");
  for (lua_pushnil(L); lua_next(L, table);) {
    if (lua_isinteger(L, -2) && lua_tointeger(L, -2) > 0) {
      lua_pop(L, 1);
      continue;
    }
    if (lua_type(L, -2) != LUA_TSTRING) return misfit(m, TY_MISFIT_UNKNOWN_KEY, "(a key that is no string)");
    lua_insert(L, -2);
    lua_pushvalue(L, -2);
    bool fits = take_keyword(m, out, op, lua_tostring(L, -2), given);
    if (out->out == lua_gettop(L)) out->out -= 2;
    lua_pop(L, 1);
    if (!fits) return false;
  }
  return true;
}

/* Whether the parameter is a list of integers and the only positional one besides `self`. */
static bool spreads(const ty_schema *schema, int position) {
  const ty_param *param = &schema->param[position];
  return param->list && position == schema->positional - 1 && param->type >= TY_T_INT && param->type <= TY_T_INDEX &&
         (position == 0 || (position == 1 && schema->param[0].type == TY_T_TENSOR));
}

static inline bool take_positional(matcher *m, ty_arguments *out, const call_shape *call, int count, bool shared,
                                   uint32_t *given) {
  const ty_schema *schema = m->misfit.schema;
  int limit = call->flat ? schema->params : schema->positional;
  for (int i = 0; i < count; i++) {
    int index = call->first + i, type = lua_type(m->L, index);
    if (type == LUA_TNIL) continue;
    if (i >= limit) {
      m->misfit.position = count;
      return misfit(m, TY_MISFIT_TOO_MANY, NULL);
    }
    *given |= 1U << i;
    if ((type == LUA_TNUMBER || (type == LUA_TUSERDATA && m->lenient)) && !call->flat && spreads(schema, i) &&
        (count > i + 1 || !schema->param[i].repeat)) {
      m->misfit.position = i;
      if (!read_spread(m, index, count - i, &schema->param[i], &out->values[i])) return false;
      out->owned |= 1U << i;
      m->misfit.progress++;
      return true;
    }
    if (!take(m, out, i, index, shared && i == count - 1)) return false;
  }
  return true;
}

/* Whether the last table is the value of the parameter at which it stands, whatever keywords it holds too. */
static bool last_is_a_value(const call_shape *call, const ty_schema *schema) {
  if (call->last.length > 0) return true;
  const ty_param *param = call->count <= schema->positional ? &schema->param[call->count - 1] : NULL;
  return param && param->list && !call->last.names && !param->has_default && !param->optional;
}

static inline bool fit(matcher *m, ty_arguments *out, const ty_op *op, const call_shape *call) {
  const ty_schema *schema = op->schema;
  uint32_t given = 0;
  int count = call->count - (call->last_is_plain && !last_is_a_value(call, schema));
  m->misfit.schema = schema;
  m->misfit.progress = 0;
  if (!take_positional(m, out, call, count, call->last_is_plain && count == call->count, &given)) return false;
  if (call->last.names && !take_keywords(m, out, op, call->first + call->count - 1, &given)) return false;
  for (int i = 0; i < schema->params; i++) {
    const ty_param *param = &schema->param[i];
    if (given >> i & 1) continue;
    m->misfit.position = i;
    if (!param->has_default && !param->optional) return misfit(m, TY_MISFIT_MISSING, "nil");
    out->values[i] = param->default_value;
  }
  return true;
}

void ty_arguments_clear(ty_arguments *self, ty_engine *engine) {
  TY_EACH_BIT(i, self->owned) ty_value_clear(&self->values[i], engine);
  self->owned = 0;
}

/* Tries the overloads in turn. With a verdict, leniently, and noting why each does not fit. */
static inline ty_op *try_overloads(ty_arguments *out, matcher *m, ty_op *op, const call_shape *call, ty_verdict *best) {
  bool all = op && op->bare && !call->flat;
  for (; op; op = all ? op->overloads : NULL) {
    if (!op->schema) continue;
    out->owned = 0;
    out->out = 0;
    out->requires_grad = false;
    if (fit(m, out, op, call)) return op;
    if (best) ty_weigh_misfit(best, &m->misfit);
    ty_arguments_clear(out, &m->b->engine);
    if (call->last.names) lua_settop(m->L, call->first + call->count - 1);
  }
  return NULL;
}

static int call_assume_numbers(lua_State *L, ty_binding *b, void *op) {
  ty_lua_push_helper(L, b, "assume_numbers");
  if (lua_isnil(L, -1)) return 0; /* nothing has ever been traced */
  ty_lua_push_op(L, b, op);
  lua_rotate(L, 1, 2);
  lua_call(L, lua_gettop(L) - 1, 0);
  return 0;
}

/* A handler gets only the numbers, so a trace must be told which tensors they were read from. */
static void tell_traces(ty_arguments *out, const matcher *m, ty_op *op, const call_shape *call) {
  ty_status status = lua_checkstack(m->L, call->count) ? TY_OK : ty_fail(TY_ENOMEM, "the Lua stack is full");
  for (int i = 0; status == TY_OK && i < call->count; i++) lua_pushvalue(m->L, call->first + i);
  op->running++;
  if (status == TY_OK) status = ty_lua_protect(m->b, call_assume_numbers, op, call->count, false);
  op->running--;
  if (status == TY_OK) return;
  ty_arguments_clear(out, &m->b->engine);
  ty_lua_raise(m->L, m->b, status, op->word);
}

static __attribute__((noinline)) ty_op *match_leniently(ty_arguments *out, matcher *m, ty_op *op,
                                                        const call_shape *call) {
  ty_verdict best = {0};
  m->lenient = true;
  ty_op *found = try_overloads(out, m, op, call, &best);
  if (found && (m->b->engine.modes.interceptor || m->b->engine.modes.rewriter)) tell_traces(out, m, found, call);
  if (found) return found;
  lua_Debug frame;
  best.dotted = lua_getstack(m->L, 0, &frame) && lua_getinfo(m->L, "n", &frame) && strcmp(frame.namewhat, "field") == 0;
  if (call->count > 0 && luaL_getmetafield(m->L, call->first, "tycho_names") != LUA_TNIL)
    ty_set_error("argument 1 is a namespace, whose functions are called with '.', not ':'");
  else if (best.misfit.schema)
    ty_describe_verdict(&best);
  else
    ty_set_error("it has only named overloads: choose one");
  ty_lua_raise(m->L, m->b, TY_EVALUE, op->word);
}

static __attribute__((noinline)) ty_op *match_fully(ty_arguments *out, lua_State *L, ty_binding *b, ty_op *op,
                                                    int first, bool flat) {
  int top = lua_gettop(L);
  matcher m;
  m.L = L;
  m.b = b;
  m.lenient = false;
  call_shape call = {.first = first, .count = top - first + 1, .flat = flat};
  if (call.count > 0 && !flat && lua_istable(L, top)) {
    call.last_is_plain = !lua_getmetatable(L, top);
    lua_settop(L, top);
    if (call.last_is_plain) call.last = ty_lua_scan(L, top);
  }
  ty_op *found = try_overloads(out, &m, op, &call, NULL);
  return found ? found : match_leniently(out, &m, op, &call);
}

/* Most calls pass only tensors and numbers, to parameters that take them as they are. That needs no matcher. */

typedef struct {
  int count;
  uint32_t tensors, integers, others; /* bit n for argument n; the others are floats and 0 */
} plain_call;

static inline bool read_plainly(plain_call *call, ty_value *values, lua_State *L, const ty_binding *b, int first) {
  if (call->count > TY_MAX_PARAMS) return false;
  for (int i = 0; i < call->count; i++) {
    ty_tensor *tensor = ty_lua_to_tensor(L, b, first + i);
    if (tensor) {
      values[i] = ty_tensor_value(tensor);
      call->tensors |= 1U << i;
    } else if (lua_isinteger(L, first + i)) {
      values[i] = ty_int(lua_tointeger(L, first + i));
      *(values[i].integer ? &call->integers : &call->others) |= 1U << i;
    } else if (lua_type(L, first + i) == LUA_TNUMBER) {
      values[i] = ty_float(lua_tonumber(L, first + i));
      call->others |= 1U << i;
    } else {
      return false;
    }
  }
  return true;
}

/* The first overload that fits, or NULL if only the matcher can tell. */
static inline ty_op *fit_plainly(ty_value *values, const plain_call *call, ty_op *op, bool all) {
  for (; op && op->schema; op = all ? op->overloads : NULL) {
    const ty_schema *schema = op->schema;
    uint32_t misfits = (call->tensors & ~schema->takes_tensor) | (call->integers & ~schema->takes_integer) |
                       (call->others & ~schema->takes_number);
    if (misfits & -misfits & (schema->takes_tensor | schema->takes_number)) continue;
    if (misfits || call->count < schema->required) return NULL;
    for (int i = call->count; i < schema->params; i++) values[i] = schema->param[i].default_value;
    return op;
  }
  return NULL;
}

ty_op *ty_lua_match(ty_arguments *out, lua_State *L, ty_binding *b, ty_op *op, int first, bool flat) {
  plain_call call = {lua_gettop(L) - first + 1};
  out->owned = 0;
  out->out = 0;
  out->requires_grad = false;
  ty_op *found =
      read_plainly(&call, out->values, L, b, first) ? fit_plainly(out->values, &call, op, op->bare && !flat) : NULL;
  return found ? found : match_fully(out, L, b, op, first, flat);
}

ty_status ty_lua_read_value(ty_value *out, lua_State *L, ty_binding *b, int index, const ty_param *param) {
  matcher m = {.L = L, .b = b};
  ty_value value = ty_none();
  index = lua_absindex(L, index);
  if ((param->optional && lua_isnoneornil(L, index)) || read_param(&m, index, param, false, &value)) {
    if (param->list) *out = value;
    return param->list ? TY_OK : ty_value_copy(out, &b->engine, value);
  }
  if (m.misfit.kind == TY_MISFIT_TYPE && strcmp(m.misfit.got, "userdata") == 0)
    m.misfit.got = ty_lua_type_name(L, b, index);
  ty_describe_value(&m.misfit, ty_param_text(param), ty_last_error());
  return TY_EVALUE;
}
