/* Paces Lua's collector, which sees a tensor as a few bytes, by the memory that the engine really holds. */
#include "binding.h"

enum {
  MIB = 1 << 20,
  MIN_STEP = 128 << 10, /* small tensors then die, and are reused, while they are still in the cache */
  MIN_REFS = 1000,
};

/* The sentinel is garbage from birth, so its finalizer runs once for each cycle of the collector. */
static void push_sentinel(lua_State *L, const ty_binding *b) {
  lua_newuserdatauv(L, 0, 0);
  ty_lua_push_kept(L, b, TY_LUA_SENTINEL);
  lua_setmetatable(L, -2);
}

static int after_cycle(lua_State *L) {
  ty_binding *b = lua_touserdata(L, lua_upvalueindex(1));
  if (b->closed) return 0;
  ty_lua_sweep(b);
  push_sentinel(L, b);
  /* Two cycles with no call between them are a script's own collectgarbage(): let the next one find the cycles. */
  if (!b->active && b->refs > 0 && !b->mirrored) ty_lua_mirror(L, b);
  b->active = false;
  return 0;
}

void ty_lua_start_collector(lua_State *L, ty_binding *b) {
  b->pacer = (ty_pacer){.trigger = MIB, .ref_limit = MIN_REFS};
  ty_lua_push_kept(L, b, TY_LUA_SENTINEL);
  ty_lua_add_functions(L, b, (const luaL_Reg[]){{"__gc", after_cycle}, {0}});
  push_sentinel(L, b);
  lua_pop(L, 2);
}

void ty_lua_collect(lua_State *L, ty_binding *b) {
  if (lua_gc(L, LUA_GCISRUNNING) != 1) return;
  if (b->refs > 0 && !b->mirrored) ty_lua_mirror(L, b);
  lua_gc(L, LUA_GCCOLLECT);
  ty_lua_sweep(b);
  ty_lua_focus(L, b);
  b->pacer.ref_limit = 2 * b->refs + MIN_REFS;
}

/* Full collections cost in proportion to Lua's heap. While they come often and free much, young objects are being
   promoted just before they die, and longer steps let them die young. */
static void adapt_boost(ty_pacer *pacer, size_t heap, size_t step, size_t freed) {
  if (pacer->allocated < 64 * heap && freed > step / 2)
    pacer->boost = TY_MIN(TY_MAX(2 * step, heap / 4), 4 * heap + (size_t)32 * MIB);
  else if (pacer->allocated > 256 * heap)
    pacer->boost /= 2;
  pacer->allocated = 0;
}

void ty_lua_pace(lua_State *L, ty_binding *b) {
  ty_pacer *pacer = &b->pacer;
  const size_t *live = &b->engine.heap.live;
  bool crowded = b->engine.crowded;
  b->engine.crowded = false;
  if (b->closed) return;
  if (lua_gc(L, LUA_GCISRUNNING) != 1) { /* stopped by the script, or this is a finalizer */
    pacer->trigger = *live + MIB;
    pacer->ref_limit = TY_MAX(pacer->ref_limit, b->refs + MIN_REFS);
    return;
  }
  size_t heap = (size_t)lua_gc(L, LUA_GCCOUNT) << 10;
  size_t step = TY_MAX(TY_MAX((size_t)MIN_STEP, heap / 16), pacer->boost);
  size_t slack = TY_MAX(TY_MAX(step, heap), pacer->peak / 8);
  pacer->allocated += *live - TY_MIN(pacer->floor, *live);
  /* In generational mode this is one young collection. In incremental mode it finishes a cycle, and returns 1. */
  b->active = true;
  bool whole = lua_gc(L, LUA_GCSTEP, 1 << 30) == 1;
  ty_lua_sweep(b);
  size_t survived = *live;
  bool full = ((!whole || b->refs > 0) && (crowded || survived > pacer->peak + slack)) || b->refs > pacer->ref_limit;
  if (full) ty_lua_collect(L, b);
  if (full) adapt_boost(pacer, heap, step, survived - TY_MIN(survived, *live));
  /* A step frees no cycle, so while there may be some, it says nothing about what is really needed. */
  if (full || (whole && b->refs == 0)) pacer->peak = TY_MAX(*live, pacer->peak - pacer->peak / 10);
  pacer->floor = *live;
  pacer->trigger = *live + TY_MAX(TY_MAX((size_t)MIN_STEP, whole ? heap : heap / 16), pacer->boost);
}
