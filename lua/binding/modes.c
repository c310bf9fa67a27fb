/* Modes by coroutine. The engine has one set of modes. A coroutine that sets a mode becomes a holder: its settings are
   laid over that set while it runs, or waits for one that it resumed, and are taken off again once it has yielded. */
#include "binding.h"

#include <stdlib.h>

typedef struct ty_holder {
  struct ty_holder *next;
  struct ty_holder *below; /* in the stack of those in force */
  lua_Integer id;          /* its coroutine's key in the weak table: an address could be reused */
  uint32_t mask, own;      /* the flags that it has set, and their values */
  uint32_t under;          /* while in force: the flags that it was laid over */
  int distance;            /* resumptions from it to the running coroutine; -1 if it is not in force */
} ty_holder;

static uint32_t blend(uint32_t flags, uint32_t mask, uint32_t values) { return (flags & ~mask) | (values & mask); }

static lua_State *thread_of(const ty_binding *b, const ty_holder *holder) {
  ty_lua_push_kept(b->spare, b, TY_LUA_THREADS);
  lua_rawgeti(b->spare, -1, holder->id);
  lua_State *thread = lua_tothread(b->spare, -1);
  lua_pop(b->spare, 2);
  return thread;
}

/* The coroutine that `thread` waits for: the argument of coroutine.resume, or the upvalue of a wrapped function. */
static lua_State *resumed_by(lua_State *thread) {
  lua_Debug frame;
  int top = lua_gettop(thread);
  if (!lua_getstack(thread, 0, &frame) || !lua_checkstack(thread, 2)) return NULL;
  lua_getinfo(thread, "f", &frame);
  bool found = (lua_getupvalue(thread, -1, 1) && lua_isthread(thread, -1)) || lua_getlocal(thread, &frame, 1);
  lua_State *next = found ? lua_tothread(thread, -1) : NULL;
  lua_settop(thread, top);
  return next;
}

enum { MAX_NESTING = 256 }; /* above Lua's own limit */

static int distance_to(lua_State *L, lua_State *thread) {
  lua_Debug frame;
  if (thread != L && (lua_status(thread) != LUA_OK || !lua_getstack(thread, 0, &frame))) return -1;
  int distance = 0;
  for (; thread && thread != L && lua_status(thread) == LUA_OK && distance < MAX_NESTING; distance++)
    thread = resumed_by(thread);
  return distance;
}

static void lift_all(ty_binding *b) {
  uint32_t *flags = &b->engine.modes.flags;
  for (; b->top_holder; b->top_holder = b->top_holder->below) {
    b->top_holder->own = *flags;
    *flags = blend(*flags, b->top_holder->mask, b->top_holder->under);
  }
}

static void lay_running(lua_State *L, ty_binding *b) {
  for (ty_holder **link = &b->holders; *link;) {
    ty_holder *holder = *link;
    lua_State *thread = thread_of(b, holder);
    if (thread && holder->mask && lua_status(thread) <= LUA_YIELD) {
      holder->distance = distance_to(L, thread);
      link = &holder->next;
      continue;
    }
    *link = holder->next;
    ty_lua_push_kept(b->spare, b, TY_LUA_THREADS);
    lua_pushnil(b->spare);
    lua_rawseti(b->spare, -2, holder->id);
    lua_pop(b->spare, 1);
    free(holder);
  }
  for (uint32_t *flags = &b->engine.modes.flags;;) {
    ty_holder *outermost = NULL;
    for (ty_holder *holder = b->holders; holder; holder = holder->next)
      if (holder->distance > (outermost ? outermost->distance : -1)) outermost = holder;
    if (!outermost) return;
    outermost->distance = -1;
    outermost->under = *flags;
    outermost->below = b->top_holder;
    b->top_holder = outermost;
    *flags = blend(*flags, outermost->mask, outermost->own);
  }
}

void ty_lua_sync_modes(lua_State *L, ty_binding *b) {
  lift_all(b);
  lay_running(L, b);
}

void ty_lua_free_holders(ty_binding *b) {
  for (ty_holder *next = NULL; b->holders; b->holders = next) {
    next = b->holders->next;
    free(b->holders);
  }
  b->top_holder = NULL;
}

static ty_holder *holder_of(lua_State *L, ty_binding *b) {
  if (b->top_holder && thread_of(b, b->top_holder) == L) return b->top_holder;
  lua_Integer id = (lua_Integer)++b->stamp;
  ty_lua_push_kept(L, b, TY_LUA_THREADS);
  lua_pushthread(L);
  lua_rawseti(L, -2, id);
  ty_holder *holder = malloc(sizeof *holder);
  if (!holder) ty_lua_fail(L, b, NULL, "out of memory");
  *holder = (ty_holder){.next = b->holders, .id = id};
  return b->holders = holder;
}

/* enter_mode(mask, values): sets those flags for this coroutine. Returns what leave_mode needs after the mask. The
   owner is the id of a holder, or else the negated serial of the innermost callback. */
static int enter_mode(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  uint32_t mask = (uint32_t)luaL_checkinteger(L, 1), values = (uint32_t)luaL_checkinteger(L, 2);
  uint32_t before = b->engine.modes.flags;
  /* A callback cannot yield, and its modes end with it. */
  ty_holder *holder = L == b->main || L == b->callback_thread ? NULL : holder_of(L, b);
  lua_pushinteger(L, before);
  lua_pushinteger(L, holder ? holder->id : -b->callback);
  lua_pushinteger(L, holder ? holder->mask : 0);
  if (!holder) {
    b->engine.modes.flags = blend(before, mask, values);
    return 3;
  }
  lift_all(b);
  holder->mask |= mask;
  holder->own = blend(holder->own, mask, values);
  lay_running(L, b);
  return 3;
}

/* Whether the innermost callback began under the modes of `thread`, and so will bring those back when it returns. */
static bool encloses_callback(const ty_binding *b, lua_State *thread) {
  for (int i = 0; thread && lua_status(thread) == LUA_OK && i < MAX_NESTING; i++, thread = resumed_by(thread))
    if (thread == b->callback_thread) return true;
  return false;
}

/* leave_mode(mask, values, owner, held): flags that the coroutine had not set before follow its resumer again. */
static int leave_mode(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  uint32_t mask = (uint32_t)luaL_checkinteger(L, 1), values = (uint32_t)luaL_checkinteger(L, 2);
  lua_Integer owner = luaL_checkinteger(L, 3), held = luaL_checkinteger(L, 4);
  ty_holder *holder = owner > 0 ? b->holders : NULL;
  while (holder && holder->id != owner) holder = holder->next;
  if (owner > 0 ? !holder : -owner > b->callback) return 0; /* its modes have ended with it */
  if (holder ? b->callback && encloses_callback(b, thread_of(b, holder)) : -owner < b->callback)
    ty_lua_fail(L, b, NULL, "a guard cannot be closed in a kernel, hook, formula or transform that did not open it");
  lift_all(b);
  if (holder) {
    holder->mask = blend(holder->mask, mask, (uint32_t)held);
    holder->own = blend(holder->own, mask, values);
  } else {
    b->engine.modes.flags = blend(b->engine.modes.flags, mask, values);
  }
  lay_running(L, b);
  return 0;
}

/* unyielding(fn, ...): calls fn where it cannot yield. Unlike a callback, it leaves the modes as fn has set them. */
static int unyielding(lua_State *L) {
  luaL_checkany(L, 1);
  if (lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0) != LUA_OK)
    ty_lua_raise(L, lua_touserdata(L, lua_upvalueindex(1)), TY_ESCRIPT, NULL);
  return lua_gettop(L);
}

static int mode_flags(lua_State *L) {
  lua_pushinteger(L, ty_lua_enter(L)->engine.modes.flags);
  return 1;
}

void ty_lua_open_modes(lua_State *L, ty_binding *b) {
  static const struct {
    const char *name;
    uint32_t flag;
  } flags[] = {{"NO_GRAD", TY_MODE_NO_GRAD},
               {"BELOW_AUTOGRAD", TY_MODE_BELOW_AUTOGRAD},
               {"INFERENCE", TY_MODE_INFERENCE},
               {"AUTOCAST_CPU", TY_MODE_AUTOCAST_CPU},
               {"AUTOCAST_OTHER_CPU", TY_MODE_AUTOCAST_OTHER_CPU},
               {"ANOMALY", TY_MODE_ANOMALY}};
  for (int i = 0; i < TY_COUNT(flags); i++) {
    lua_pushinteger(L, flags[i].flag);
    lua_setfield(L, -2, flags[i].name);
  }
  static const luaL_Reg functions[] = {{"enter_mode", enter_mode},
                                       {"leave_mode", leave_mode},
                                       {"unyielding", unyielding},
                                       {"mode_flags", mode_flags},
                                       {0}};
  ty_lua_add_functions(L, b, functions);
}
