/* The Lua values that the engine's objects hold: hooks and contexts. One that can reach its own tensor makes a cycle
   which Lua cannot see. So, for a collection, each object is mirrored by a table of what it owns, tied to its handle by
   an ephemeron, and the values are held through the mirror alone. The next call into the binding takes them back. */
#include "binding.h"

/* The entry of a ref that is free holds the next free one. */
ty_ref ty_lua_hold(lua_State *L, ty_binding *b, int index) {
  if (b->mirrored) ty_lua_unmirror(b);
  ty_ref ref = b->free_ref ? b->free_ref : (ty_ref)b->refs + 1;
  ty_lua_push_kept(L, b, TY_LUA_HELD);
  lua_rawgeti(L, -1, ref);
  lua_pushvalue(L, index);
  lua_rawseti(L, -3, ref);
  b->free_ref = (ty_ref)lua_tointeger(L, -1);
  b->refs++;
  lua_pop(L, 2);
  return ref;
}

void ty_lua_push_held(lua_State *L, const ty_binding *b, ty_ref ref) {
  ty_lua_push_kept(L, b, TY_LUA_HELD);
  lua_rawgeti(L, -1, ref);
  lua_replace(L, -2);
}

void ty_lua_drop(ty_host *host, ty_ref ref) {
  ty_binding *b = ty_binding_of_host(host);
  if (!ref) return;
  ty_lua_push_kept(b->spare, b, TY_LUA_HELD);
  lua_pushinteger(b->spare, b->free_ref);
  lua_rawseti(b->spare, -2, ref);
  b->free_ref = ref;
  lua_pop(b->spare, 1);
  b->refs--;
}

/* The stack while the mirror is built. */
enum { VALUES = 1, TIES, ROOTS, MIRRORS, QUEUE, CURRENT };
/* What a mirror says of itself; the positive keys are what its object owns. */
enum { OBJECT = 0, OWNERS = -1 };

typedef struct {
  ty_visitor visitor;
  lua_State *L;
  ty_binding *b;
} builder;

static void append(lua_State *L, int table) { lua_rawseti(L, table, (lua_Integer)lua_rawlen(L, table) + 1); }

/* Pushes the mirror of an object, and counts one more reference as explained. */
static void push_mirror(lua_State *L, ty_object *object) {
  if (lua_rawgetp(L, MIRRORS, object) == LUA_TNIL) {
    lua_pop(L, 1);
    lua_createtable(L, 2, 2);
    lua_pushlightuserdata(L, object);
    lua_rawseti(L, -2, OBJECT);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, MIRRORS, object);
    lua_pushvalue(L, -1);
    append(L, QUEUE);
  }
  lua_rawgeti(L, -1, OWNERS);
  lua_pushinteger(L, lua_tointeger(L, -1) + 1);
  lua_rawseti(L, -3, OWNERS);
  lua_pop(L, 1);
}

void ty_lua_ignore_ref(ty_visitor *visitor, ty_ref owned) { (void)visitor, (void)owned; }

typedef struct {
  ty_visitor visitor;
  bool found;
} probe;

static void note_object(ty_visitor *visitor, ty_object *owned) { ((probe *)visitor)->found |= owned != NULL; }

/* Most tensors own nothing, and need no mirror. */
static bool is_worth_a_mirror(ty_object *object) {
  if (!object || !object->type->traverse) return false;
  probe owns = {{note_object, ty_lua_ignore_ref}, object->type != &ty_tensor_class};
  if (!owns.found) object->type->traverse(object, &owns.visitor);
  return owns.found;
}

static void visit_object(ty_visitor *visitor, ty_object *owned) {
  if (!is_worth_a_mirror(owned)) return;
  push_mirror(((builder *)visitor)->L, owned);
  append(((builder *)visitor)->L, CURRENT);
}

static void visit_ref(ty_visitor *visitor, ty_ref owned) {
  lua_State *L = ((builder *)visitor)->L;
  if (!owned) return;
  ty_lua_push_held(L, ((builder *)visitor)->b, owned);
  lua_pushvalue(L, -1);
  lua_rawseti(L, VALUES, owned);
  append(L, CURRENT);
}

static void tie_handles(lua_State *L, const ty_binding *b) {
  ty_lua_push_kept(L, b, TY_LUA_HANDLES);
  for (uint32_t i = 0; i < b->used_count; i++) {
    ty_object *object = b->slots[b->used[i]].object;
    if (!is_worth_a_mirror(object)) continue;
    bool has_handle = lua_rawgeti(L, -1, b->used[i]) != LUA_TNIL;
    push_mirror(L, object);
    if (has_handle) {
      lua_rawset(L, TIES);
    } else {
      append(L, ROOTS);
      lua_pop(L, 1);
    }
  }
  lua_pop(L, 1);
}

static int build(lua_State *L) {
  builder walk = {{visit_object, visit_ref}, L, lua_touserdata(L, 1)};
  ty_binding *b = walk.b;
  lua_settop(L, 0);
  ty_lua_push_weak(L, "v");
  ty_lua_push_weak(L, "k");
  for (int i = ROOTS; i < CURRENT; i++) lua_newtable(L);
  tie_handles(L, b);
  for (lua_Integer i = 1; lua_rawgeti(L, QUEUE, i) != LUA_TNIL; i++, lua_settop(L, QUEUE)) {
    lua_rawgeti(L, CURRENT, OBJECT);
    ty_object *object = lua_touserdata(L, -1);
    object->type->traverse(object, &walk.visitor);
  }
  /* An object with more references than the mirror explains is held by a running call. */
  lua_settop(L, QUEUE);
  for (lua_Integer i = 1; lua_rawgeti(L, QUEUE, i) != LUA_TNIL; i++, lua_settop(L, QUEUE)) {
    lua_rawgeti(L, CURRENT, OBJECT);
    lua_rawgeti(L, CURRENT, OWNERS);
    bool rooted = ((ty_object *)lua_touserdata(L, -2))->refs > lua_tointeger(L, -1);
    lua_settop(L, CURRENT);
    if (rooted) append(L, ROOTS);
  }
  lua_createtable(L, ROOTS, 0); /* nothing below allocates */
  for (int i = VALUES; i <= ROOTS; i++) {
    lua_pushvalue(L, i);
    lua_rawseti(L, -2, i);
  }
  lua_rawseti(L, LUA_REGISTRYINDEX, b->kept[TY_LUA_MIRROR]);
  b->mirrored = true;
  ty_lua_push_kept(L, b, TY_LUA_HELD);
  for (lua_pushnil(L); lua_next(L, VALUES);) {
    lua_pushboolean(L, false);
    lua_rawseti(L, -4, lua_tointeger(L, -3));
    lua_pop(L, 1);
  }
  return 0;
}

/* If memory is out, the cycles wait for another time. */
void ty_lua_mirror(lua_State *L, ty_binding *b) {
  if (!lua_checkstack(L, 2)) return;
  bool running = lua_gc(L, LUA_GCISRUNNING) == 1;
  if (running) lua_gc(L, LUA_GCSTOP); /* a finalizer could change the graph */
  lua_pushcfunction(L, build);
  lua_pushlightuserdata(L, b);
  if (lua_pcall(L, 1, 0, 0) != LUA_OK) lua_pop(L, 1);
  if (running) lua_gc(L, LUA_GCRESTART);
}

void ty_lua_unmirror(ty_binding *b) {
  lua_State *L = b->spare;
  int top = lua_gettop(L), mirror = top + 1, values = top + 2, held = top + 3;
  ty_lua_push_kept(L, b, TY_LUA_MIRROR);
  lua_rawgeti(L, mirror, VALUES);
  ty_lua_push_kept(L, b, TY_LUA_HELD);
  for (lua_pushnil(L); lua_next(L, values); lua_settop(L, held + 1)) {
    lua_Integer ref = lua_tointeger(L, -2);
    if (lua_rawgeti(L, held, ref) != LUA_TBOOLEAN) continue; /* dropped meanwhile */
    lua_pop(L, 1);
    lua_rawseti(L, held, ref);
  }
  for (int i = VALUES; i <= ROOTS; i++) {
    lua_pushboolean(L, false);
    lua_rawseti(L, mirror, i);
  }
  lua_settop(L, top);
  b->mirrored = false;
}
