/* Paces Lua's collector, which sees a tensor as a few bytes, by the memory that the engine really holds. */
#include "binding.h"

enum {
  MIB = 1 << 20,
  MIN_STEP = 128 << 10, /* small tensors then die, and are reused, while they are still in the cache */
  MIN_REFS = 1000,
  MAX_CALM = 31,
};

/* The sentinel is garbage from birth, so its finalizer runs once for each cycle of the collector. */
static int make_sentinel(lua_State *L) {
  lua_newuserdatauv(L, 0, 0);
  lua_insert(L, 1);
  lua_setmetatable(L, 1);
  return 1;
}

/* False if memory is out. */
static bool post_sentinel(lua_State *L, ty_binding *b) {
  if (!lua_checkstack(L, 2)) return false;
  lua_pushcfunction(L, make_sentinel);
  ty_lua_push_kept(L, b, TY_LUA_SENTINEL);
  bool posted = lua_pcall(L, 1, 1, 0) == LUA_OK;
  if (posted) b->pacer.sentinel = lua_touserdata(L, -1);
  lua_pop(L, 1);
  return posted;
}

static int after_cycle(lua_State *L) {
  ty_binding *b = lua_touserdata(L, lua_upvalueindex(1));
  /* One that a stale register kept alive may have been replaced. A second sweep would release a newborn's object. */
  if (b->closed || lua_touserdata(L, 1) != b->pacer.sentinel) return 0;
  ty_lua_sweep(b);
  b->pacer.watched = true;
  if (!post_sentinel(L, b) && lua_getmetatable(L, 1)) lua_setmetatable(L, 1); /* this one serves again */
  /* Two cycles with no call between them are a script's own collectgarbage(): let the next one find the cycles. */
  if (!b->active) ty_lua_free_rings(b);
  if (!b->active && b->refs > 0 && !b->mirrored) ty_lua_mirror(L, b);
  b->active = false;
  return 0;
}

void ty_lua_start_collector(lua_State *L, ty_binding *b) {
  b->pacer = (ty_pacer){.trigger = MIB, .ref_limit = MIN_REFS};
  ty_lua_push_kept(L, b, TY_LUA_SENTINEL);
  ty_lua_add_functions(L, b, (const luaL_Reg[]){{"__gc", after_cycle}, {0}});
  lua_pop(L, 1);
  b->pacer.watched = post_sentinel(L, b);
}

void ty_lua_collect(lua_State *L, ty_binding *b) {
  if (lua_gc(L, LUA_GCISRUNNING) != 1) return;
  if (b->refs > 0 && !b->mirrored) ty_lua_mirror(L, b);
  b->pacer.watched = false;
  lua_gc(L, LUA_GCCOLLECT);
  if (!b->pacer.watched) b->pacer.trigger = 0; /* Lua drops a finalizer that it has no memory to call */
  ty_lua_sweep(b);
  ty_lua_free_rings(b);
  ty_lua_focus(L, b);
  b->pacer.ref_limit = 2 * b->refs + MIN_REFS;
}

/* Full collections cost in proportion to Lua's heap. While they come often and free much, young objects are being
   promoted just before they die, and longer steps let them die young. The step doubles at first, and changes little
   once most collections are on time: else one that came early by chance would double a long run's memory. */
static void adapt_boost(ty_pacer *pacer, size_t heap, size_t step, size_t freed) {
  if (pacer->allocated < 64 * heap && freed > step / 2) {
    pacer->boost = TY_MIN(TY_MAX(step + step / (1 + pacer->calm), heap / 4), 4 * heap + (size_t)32 * MIB);
    pacer->calm -= TY_MIN(pacer->calm, 4U);
  } else if (pacer->allocated > 256 * heap) {
    pacer->boost -= pacer->boost / (2 + pacer->calm);
    pacer->calm -= TY_MIN(pacer->calm, 4U);
  } else if (pacer->allocated >= 64 * heap) {
    pacer->boost -= pacer->boost / 512;
    pacer->calm += pacer->calm < MAX_CALM;
  }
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
  pacer->watched = false;
  bool whole = lua_gc(L, LUA_GCSTEP, 1 << 30) == 1;
  ty_lua_sweep(b);
  if (!pacer->watched) pacer->watched = post_sentinel(L, b);
  size_t survived = *live;
  bool may_have_cycles = b->refs > 0 || b->engine.open_levels || b->suspects;
  bool full =
      ((!whole || may_have_cycles) && (crowded || survived > pacer->peak + slack)) || b->refs > pacer->ref_limit;
  if (full) ty_lua_collect(L, b);
  if (full) adapt_boost(pacer, heap, step, survived - TY_MIN(survived, *live));
  /* A step frees no cycle, so while there may be some, it says nothing about what is really needed. */
  if (full || (whole && !may_have_cycles)) pacer->peak = TY_MAX(*live, pacer->peak - pacer->peak / 10);
  pacer->floor = *live;
  /* Garbage that has survived shortens a long step, so the most that is ever held does not depend on luck. */
  size_t ceiling = pacer->peak + TY_MAX(slack, pacer->boost) + pacer->boost / 4;
  size_t boost = TY_MIN(pacer->boost, TY_MAX(ceiling - TY_MIN(ceiling, *live), pacer->boost / 4));
  pacer->trigger = *live + TY_MAX(TY_MAX((size_t)MIN_STEP, whole ? heap : heap / 16), boost);
  if (!pacer->watched) pacer->trigger = 0;
}
