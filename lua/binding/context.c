/* The methods and the computed fields of a ctx. */
#include "context.h"

typedef enum { NEEDS_INPUT_GRAD, SAVED_TENSORS } field;

enum { LONG_SEQUENCE = 8 }; /* worth keeping, since a loop may read the field for each entry */

void ty_context_leave(ty_binding *b, ty_context_frame *frame) {
  b->frames = frame->outer;
  for (ty_note note = 0; note < TY_NOTES; note++)
    if (frame->notes[note].tag != TY_V_NONE) ty_value_clear(&frame->notes[note], &b->engine);
  for (int i = 0; i < TY_COUNT(frame->cached); i++)
    if (frame->cached[i]) luaL_unref(b->spare, LUA_REGISTRYINDEX, frame->cached[i]);
}

void ty_context_push_new(lua_State *L, ty_context_frame *frame, int class) {
  lua_newtable(L);
  frame->ctx = lua_topointer(L, -1);
  lua_pushvalue(L, class);
  lua_setmetatable(L, -2);
}

static ty_context_frame *frame_of(lua_State *L, const ty_binding *b) {
  const void *ctx = lua_topointer(L, 1);
  ty_context_frame *frame = b->frames;
  while (frame && frame->ctx != ctx) frame = frame->outer;
  return ctx ? frame : NULL;
}

static ty_context_frame *check_forward(lua_State *L, ty_binding *b, const char *method) {
  ty_context_frame *frame = frame_of(L, b);
  if (frame && !frame->node) return frame;
  if (!lua_istable(L, 1)) ty_lua_bad_argument(L, b, method, 1, "self", "ctx");
  ty_lua_fail(L, b, method, "it can be called only in forward or setup_context");
}

static int note_tensors(lua_State *L, const char *method, ty_note note) {
  ty_binding *b = ty_lua_enter(L);
  ty_context_frame *frame = check_forward(L, b, method);
  ty_value *list = &frame->notes[note];
  int count = lua_gettop(L) - 1;
  if (list->tag != TY_V_NONE && note >= TY_NOTE_DIRTY) ty_lua_fail(L, b, method, "call it once, with all the tensors");
  ty_value_clear(list, &b->engine);
  if (note == TY_NOTE_SAVED) frame->falses = 0;
  TY_LUA_TRY(L, b, method, ty_list_new(list, &b->engine, TY_V_TENSORS, count));
  for (int i = 0; i < count; i++) {
    list->tensors[i] = ty_retain(ty_lua_to_tensor(L, b, i + 2));
    if (list->tensors[i]) continue;
    if (lua_toboolean(L, i + 2))
      ty_lua_fail(L, b, method, "argument %d: expected Tensor or nil, got %s: other values go in fields of the ctx",
                  i + 2, ty_lua_type_name(L, b, i + 2));
    if (note == TY_NOTE_SAVED && i < 64) frame->falses |= (uint64_t)lua_isboolean(L, i + 2) << i;
  }
  return 0;
}

static int save_for_backward(lua_State *L) { return note_tensors(L, "save_for_backward", TY_NOTE_SAVED); }
static int save_for_forward(lua_State *L) { return note_tensors(L, "save_for_forward", TY_NOTE_SAVED_FOR_FORWARD); }
static int mark_dirty(lua_State *L) { return note_tensors(L, "mark_dirty", TY_NOTE_DIRTY); }
static int mark_non_differentiable(lua_State *L) {
  return note_tensors(L, "mark_non_differentiable", TY_NOTE_CONSTANT);
}

static int set_materialize_grads(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  if (lua_istable(L, 2) && lua_getfield(L, 2, "value") == LUA_TBOOLEAN) lua_replace(L, 2);
  ty_context_frame *frame = check_forward(L, b, "set_materialize_grads");
  if (!lua_isboolean(L, 2)) ty_lua_bad_argument(L, b, "set_materialize_grads", 2, "value", "boolean");
  frame->keeps_absent = !lua_toboolean(L, 2);
  return 0;
}

/* In the forward, an input needs a gradient if it requires grad, or has a tangent, which backward may have to give. */
static bool is_tracked(const ty_context_frame *frame, const ty_tensor *input) {
  return input && (ty_requires_grad(input) || ty_levels_of(input) & frame->levels);
}
static void push_tracked(lua_State *L, const ty_context_frame *frame) {
  lua_createtable(L, frame->arg_count, 0);
  for (int i = 0; i < frame->arg_count; i++) {
    ty_tensors tensors = ty_tensors_in(&frame->args[i]);
    bool list = frame->args[i].tag == TY_V_TENSORS;
    if (list)
      lua_createtable(L, tensors.count, 0);
    else
      lua_pushboolean(L, tensors.count && is_tracked(frame, tensors.at[0]));
    for (int j = 0; list && j < tensors.count; j++) {
      lua_pushboolean(L, is_tracked(frame, tensors.at[j]));
      lua_rawseti(L, -2, j + 1);
    }
    lua_rawseti(L, -2, i + 1);
  }
}

/* What a jvp reads: the tensors saved for it, or else those saved for backward. */
static void push_noted(lua_State *L, ty_binding *b, const ty_context_frame *frame) {
  const ty_value *list = &frame->notes[TY_NOTE_SAVED_FOR_FORWARD];
  if (list->tag == TY_V_NONE) list = &frame->notes[TY_NOTE_SAVED];
  lua_createtable(L, list->count, 0);
  for (int i = 0; i < list->count; i++) {
    ty_lua_push_tensor(L, b, list->tensors[i]);
    lua_rawseti(L, -2, i + 1);
  }
}

/* The second upvalue has the methods, and the numbers of the fields. */
static int get(lua_State *L) {
  if (lua_rawget(L, lua_upvalueindex(2)) != LUA_TNUMBER) return 1;
  ty_binding *b = ty_lua_enter(L);
  ty_context_frame *frame = frame_of(L, b);
  field which = (field)lua_tointeger(L, -1);
  if (!frame) return 0;
  if (frame->cached[which]) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, frame->cached[which]);
    return 1;
  }
  if (which == NEEDS_INPUT_GRAD)
    (frame->node ? ty_context_push_needs : push_tracked)(L, frame);
  else
    (frame->node ? ty_context_push_saved : push_noted)(L, b, frame);
  if (which == NEEDS_INPUT_GRAD || (frame->node && lua_rawlen(L, -1) >= LONG_SEQUENCE)) {
    lua_pushvalue(L, -1);
    frame->cached[which] = luaL_ref(L, LUA_REGISTRYINDEX);
  }
  return 1;
}

/* context_class(backward): the metatable of the contexts of one Function or op, which also keeps its backward. */
static int context_class(lua_State *L) {
  const ty_binding *b = ty_lua_enter(L);
  lua_settop(L, 1);
  lua_createtable(L, 1, 3);
  lua_insert(L, 1);
  lua_rawseti(L, 1, 1);
  ty_lua_push_kept(L, b, TY_LUA_CONTEXT);
  for (lua_pushnil(L); lua_next(L, 2); lua_rawset(L, 1)) {
    lua_pushvalue(L, -2);
    lua_insert(L, -2);
  }
  lua_settop(L, 1);
  return 1;
}

void ty_lua_open_context(lua_State *L, ty_binding *b) {
  static const luaL_Reg methods[] = {{"save_for_backward", save_for_backward},
                                     {"save_for_forward", save_for_forward},
                                     {"mark_dirty", mark_dirty},
                                     {"mark_non_differentiable", mark_non_differentiable},
                                     {"set_materialize_grads", set_materialize_grads},
                                     {0}};
  ty_lua_add_functions(L, b, (const luaL_Reg[]){{"context_class", context_class}, {0}});
  ty_lua_push_kept(L, b, TY_LUA_CONTEXT);
  lua_pushlightuserdata(L, b);
  lua_newtable(L);
  ty_lua_add_functions(L, b, methods);
  lua_pushinteger(L, NEEDS_INPUT_GRAD);
  lua_setfield(L, -2, "needs_input_grad");
  lua_pushinteger(L, SAVED_TENSORS);
  lua_setfield(L, -2, "saved_tensors");
  lua_pushcclosure(L, get, 2);
  lua_setfield(L, -2, "__index");
  lua_pushliteral(L, "tycho.Context");
  lua_setfield(L, -2, "__metatable");
  lua_pop(L, 1);
}
