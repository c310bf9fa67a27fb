/* Turns failures into Lua errors that start with the script's place and name the op that the script called. */
#include "binding.h"

#include <stdio.h>
#include <string.h>

typedef struct {
  char place[LUA_IDSIZE + 16];
  const ty_op *inner, *outer; /* the built-in ops that are running between here and that place */
} caller;

static caller find_caller(lua_State *L, const ty_binding *b) {
  caller found = {.place = ""};
  lua_Debug frame;
  if (!lua_checkstack(L, 3)) return found;
  enum { DEEPEST = 2000 }; /* each frame takes a walk from the top to find */
  for (int level = 0; level < DEEPEST && lua_getstack(L, level, &frame); level++) {
    lua_getinfo(L, "Slf", &frame);
    const ty_op *op = ty_lua_op_of_frame(L, b, &frame);
    lua_pop(L, 1);
    if (op) found.outer = op;
    if (!found.inner) found.inner = found.outer;
    if (frame.currentline < 0 || (b->root && strncmp(frame.source, b->root, strlen(b->root)) == 0)) continue;
    (void)snprintf(found.place, sizeof found.place, "%s:%d", frame.short_src, frame.currentline);
    break;
  }
  return found;
}

void ty_lua_locate(lua_State *L, const ty_binding *b, char *place, size_t size) {
  (void)snprintf(place, size, "%s", find_caller(L, b).place);
}

/* The parameter of a composite that an inner op's parameter of another name must stand for, or -1. */
static int stand_in(const ty_schema *schema, const char *name) {
  static const struct {
    const char *name;
    ty_type type;
    bool list;
    int count; /* it is the last of so many of that type */
  } rules[] = {{"self", TY_T_TENSOR, false, 1},
               {"other", TY_T_TENSOR, false, 2},
               {"size", TY_T_INT, true, 1},
               {"index", TY_T_INDEX_TENSOR, false, 1}};
  for (int r = 0; r < TY_COUNT(rules); r++) {
    int count = 0, last = -1;
    for (int i = 0; i < schema->params && strcmp(name, rules[r].name) == 0; i++) {
      const ty_param *param = &schema->param[i];
      if (param->type == rules[r].type && param->list == rules[r].list && !param->optional) count++, last = i;
    }
    if (count == rules[r].count) return last;
  }
  return -1;
}

/* Rewrites the "argument 2 'x': " or "'x': " that starts a text for the op that the script called, with that op's
   position for the name. If it has no such parameter, the first form is dropped. Returns the rest of the text. */
static const char *reword_argument(char *out, size_t size, const ty_op *called, const char *text) {
  char name[TY_MAX_NAME];
  int length = 0;
  bool numbered = sscanf(text, "argument %*d '%63[^']':%n", name, &length) == 1;
  if ((!numbered && sscanf(text, "'%63[^']':%n", name, &length) != 1) || !length || text[length] != ' ') return text;
  for (int guessing = 0; guessing <= numbered; guessing++) {
    for (const ty_op *op = called; op && !*out; op = op->overloads) {
      int position = !op->schema ? -1 : guessing ? stand_in(op->schema, name) : ty_schema_find(op->schema, name);
      if (position >= 0)
        (void)snprintf(out, size, "argument %d '%s': ", position + 1, op->schema->param[position].name);
    }
  }
  return numbered || *out ? text + length + 1 : text;
}

/* The text is copied before Lua allocates: a finalizer could fail too. */
static void push_message(lua_State *L, const ty_binding *b, const char *word, const char *blamed, const char *text) {
  caller found = find_caller(L, b);
  const char *outer = found.outer ? found.outer->word : word ? word : blamed;
  const char *inner = *blamed ? blamed : word ? word : found.inner ? found.inner->word : "";
  char argument[2 * TY_MAX_NAME] = "", message[4096];
  /* What a built-in op is made of is its own affair. A script's op inside it, or inside a backward pass, is named. */
  bool hidden = found.outer && !strstr(inner, "::");
  if (hidden && (strcmp(inner, outer) != 0 || *text == '\''))
    text = reword_argument(argument, sizeof argument, found.outer, text);
  if (hidden || strcmp(inner, outer) == 0) inner = "";
  (void)snprintf(message, sizeof message, "%s%s%s%s%s%s%s%s", found.place, *found.place ? ": " : "", outer,
                 *outer ? ": " : "", inner, *inner ? ": " : "", argument, text);
  lua_pushstring(L, message);
}

#define REFUSED_YIELD "attempt to yield across a C-call boundary"

_Noreturn void ty_lua_raise(lua_State *L, ty_binding *b, ty_status status, const char *word) {
  /* Lua's own text has no place, and does not say what stood in the way. */
  if (status == TY_ESCRIPT && lua_type(L, -1) == LUA_TSTRING && strcmp(lua_tostring(L, -1), REFUSED_YIELD) == 0)
    status = ty_fail(TY_ESTATE, REFUSED_YIELD ": no coroutine can yield out of a kernel, hook, formula, Function, "
                                              "transform, dual_level, intercept or checkpoint");
  if (status != TY_ESCRIPT) push_message(L, b, word, ty_last_blamed(), ty_last_error());
  lua_error(L);
  __builtin_unreachable();
}

const char *ty_lua_type_name(lua_State *L, const ty_binding *b, int index) {
  static const char *const names[] = {[TY_LUA_TENSOR] = "Tensor",
                                      [TY_LUA_NODE] = "grad_fn",
                                      [TY_LUA_GENERATOR] = "Generator",
                                      [TY_LUA_DTYPE] = "dtype",
                                      [TY_LUA_OP] = "op"};
  if (ty_lua_test(L, b, index, TY_LUA_TENSOR) && !ty_lua_to_tensor(L, b, index))
    return "a tensor that was collected already, as happens to what only a finalizer can reach";
  for (int kind = 0; kind < TY_COUNT(names); kind++)
    if (ty_lua_test(L, b, index, (ty_lua_kept)kind)) return names[kind];
  return luaL_typename(L, index);
}

_Noreturn void ty_lua_bad_argument(lua_State *L, ty_binding *b, const char *word, int index, const char *name,
                                   const char *expected) {
  ty_lua_fail(L, b, word, "argument %d '%s': expected %s, got %s%s", index, name, expected,
              ty_lua_type_name(L, b, index),
              index == 1 && strcmp(name, "self") == 0 ? " (a method is called with ':', not '.')" : "");
}

/* message(text): the text of an error or a warning, as the binding would word it. */
static int message(lua_State *L) {
  push_message(L, ty_lua_enter(L), NULL, "", luaL_checkstring(L, 1));
  return 1;
}

static int locate(lua_State *L) {
  lua_pushstring(L, find_caller(L, ty_lua_enter(L)).place);
  return 1;
}

static int type_name(lua_State *L) {
  lua_settop(L, 1);
  lua_pushstring(L, ty_lua_type_name(L, ty_lua_enter(L), 1));
  return 1;
}

void ty_lua_open_errors(lua_State *L, ty_binding *b) {
  ty_lua_add_functions(L, b, (const luaL_Reg[]){{"message", message}, {"locate", locate}, {"type", type_name}, {0}});
}
