/* The engine's log of events, for tycho.profiler. */
#include "binding.h"

static int start_profile(lua_State *L) {
  ty_binding *b = ty_lua_enter(L);
  TY_LUA_TRY(L, b, "profile", ty_profiler_start(&b->engine));
  return 0;
}

static int stop_profile(lua_State *L) {
  ty_profiler_stop(&ty_lua_enter(L)->engine);
  return 0;
}

/* begin_region(name) -> log, index; nothing if no profile is running */
static int begin_region(lua_State *L) {
  size_t length = 0;
  const char *name = luaL_checklstring(L, 1, &length);
  ty_engine *engine = &ty_lua_enter(L)->engine;
  if (!engine->profiler) return 0;
  ty_span span = ty_span_begin(engine, TY_EVENT_REGION, name, length);
  lua_pushinteger(L, (lua_Integer)span.log);
  lua_pushinteger(L, (lua_Integer)span.index);
  return 2;
}

/* end_region(log, index) */
static int end_region(lua_State *L) {
  ty_span_end(&(ty_span){&ty_lua_enter(L)->engine, (uint64_t)luaL_checkinteger(L, 1), (size_t)luaL_checkinteger(L, 2)});
  return 0;
}

/* logged_event(index) -> name, kind, start, end, bytes; the last two are nil if it has not ended. Nothing past the
   last event. */
static int logged_event(lua_State *L) {
  static const char *const kinds[] = {"op", "backward", "region"};
  ty_binding *b = ty_lua_enter(L);
  const ty_profiler *log = b->engine.profiler;
  size_t index = (size_t)luaL_checkinteger(L, 1);
  if (log && log->incomplete) ty_lua_fail(L, b, "profile", "out of memory for the events");
  if (!log || index >= log->count) return 0;
  ty_event event = log->events[index]; /* a finalizer could add events */
  lua_pushlstring(L, log->names + event.name, event.name_length);
  lua_pushstring(L, kinds[event.kind]);
  lua_pushinteger(L, event.start);
  lua_pushinteger(L, event.end);
  lua_pushinteger(L, (lua_Integer)event.bytes);
  if (event.end >= 0) return 5;
  lua_pop(L, 2);
  return 3;
}

void ty_lua_open_profiler(lua_State *L, ty_binding *b) {
  static const luaL_Reg functions[] = {{"start_profile", start_profile}, {"stop_profile", stop_profile},
                                       {"begin_region", begin_region},   {"end_region", end_region},
                                       {"logged_event", logged_event},   {0}};
  ty_lua_add_functions(L, b, functions);
}
