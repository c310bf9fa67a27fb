/* Ctrl-C for the REPL. The signal sets a hook, which raises an error where one does no harm, and raises it again
   whenever a pcall or a resume swallows it. Nothing here runs unless the tycho command asks, and that has one Lua
   state, so the rest of the state is the process's, as a signal is. */
#include "binding.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>

/* A coroutine that the signal must reach. Its userdata keeps the coroutine alive until it has left the list. */
typedef struct watched {
  struct watched *volatile next;
  struct watched *previous;
  lua_State *thread;
} watched;

typedef enum { OFF, RUNNING, REQUESTED, UNWINDING } phase;

static struct {
  watched threads; /* the main thread, then the coroutines */
  const ty_binding *binding;
  lua_CFunction error; /* Lua's function of that name */
  pthread_t owner;
  struct sigaction displaced;
  volatile sig_atomic_t phase;
  volatile sig_atomic_t steps;      /* lines and calls since the request */
  volatile sig_atomic_t user_lines; /* the user's lines among them, in a row */
  int calls;                        /* that began during the unwinding, and have not returned */
} state;

static void enter(phase next) {
  state.steps = state.user_lines = 0;
  state.phase = next;
}

static bool is_users(const lua_Debug *frame) {
  return *frame->what != 'C' && strncmp(frame->source, state.binding->root, strlen(state.binding->root)) != 0;
}

static bool is_called_by_user(lua_State *L) {
  lua_Debug caller;
  return lua_getstack(L, 1, &caller) && lua_getinfo(L, "S", &caller) && is_users(&caller);
}

static bool is_closing_a_variable(lua_State *L) {
  enum { LEVELS = 32 };
  lua_Debug frame;
  for (int level = 0; level < LEVELS && lua_getstack(L, level, &frame); level++)
    if (lua_getinfo(L, "n", &frame) && strcmp(frame.namewhat, "metamethod") == 0 && strstr(frame.name, "close"))
      return true;
  return false;
}

/* Tycho's Lua code expects an error from any op, and built-in kernels and formulas leave nothing behind. Elsewhere it
   may be setting or restoring a mode, so it gets time to finish, as any __close does. The user's code stops at a call,
   or else finishes its line, which may be storing a guard. The frame's function is on top of the stack. */
static bool may_stop(lua_State *L, const lua_Debug *frame) {
  enum { PATIENCE = 100000 };
  bool is_line = frame->event == LUA_HOOKLINE;
  state.user_lines = is_line && is_users(frame) ? state.user_lines + 1 : 0;
  bool harmless = is_line
                      ? state.user_lines > 1
                      : ty_lua_op_of_function(L) || state.binding->scopes || is_users(frame) || is_called_by_user(L);
  return (harmless && !is_closing_a_variable(L)) || ++state.steps > PATIENCE;
}

static void hook(lua_State *L, lua_Debug *frame) {
  if (state.phase == UNWINDING) {
    /* Handlers of <close> variables run undisturbed. A return with no call before it means that the error is gone. */
    if (frame->event == LUA_HOOKCALL) state.calls++;
    if (frame->event == LUA_HOOKRET && state.calls-- == 0) enter(REQUESTED);
    return;
  }
  if (state.phase != REQUESTED) {
    lua_sethook(L, NULL, 0, 0);
    return;
  }
  if (frame->event == LUA_HOOKRET) return;
  lua_getinfo(L, "Sf", frame);
  bool raising = lua_tocfunction(L, -1) == state.error, stop = !raising && may_stop(L, frame);
  lua_pop(L, 1);
  if (!raising && !stop) return;
  state.calls = 0;
  enter(UNWINDING);
  if (!stop) return;
  lua_pushliteral(L, "interrupted");
  lua_error(L);
}

/* Lua allows lua_sethook in a signal handler. */
static void on_signal(int number) {
  if (!pthread_equal(pthread_self(), state.owner)) {
    pthread_kill(state.owner, number);
    return;
  }
  if (state.phase == OFF) return;
  enter(REQUESTED);
  for (const watched *each = &state.threads; each; each = each->next)
    if (lua_status(each->thread) == LUA_OK)
      lua_sethook(each->thread, hook, LUA_MASKCALL | LUA_MASKRET | LUA_MASKLINE, 0);
}

/* Replaces the value on top of the stack with a metatable that has it for `event`. */
static void make_metatable(lua_State *L, const char *event) {
  lua_newtable(L);
  lua_insert(L, -2);
  lua_setfield(L, -2, event);
}

static int release_interrupts(lua_State *L) {
  (void)L;
  sigaction(SIGINT, &state.displaced, NULL);
  return 0;
}

/* take_interrupts(): until its result is closed, Ctrl-C stops what `interruptible` runs, and nothing else. */
static int take_interrupts(lua_State *L) {
  state.binding = ty_lua_enter(L);
  state.threads.thread = state.binding->main;
  state.owner = pthread_self();
  lua_getglobal(L, "error");
  state.error = lua_iscfunction(L, -1) ? lua_tocfunction(L, -1) : lua_error;
  lua_newtable(L);
  lua_pushcfunction(L, release_interrupts);
  make_metatable(L, "__close");
  lua_setmetatable(L, -2);
  /* Without SA_RESTART, so that a read that waits comes back. */
  sigaction(SIGINT, &(struct sigaction){.sa_handler = on_signal}, &state.displaced);
  return 1;
}

/* interruptible(fn, ...): whether Ctrl-C came, then the results of `fn`, which must catch its own errors. */
static int interruptible(lua_State *L) {
  enter(RUNNING);
  int outcome = lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0);
  bool interrupted = state.phase != RUNNING;
  enter(OFF);
  if (outcome != LUA_OK && !interrupted) return lua_error(L);
  luaL_checkstack(L, 1, NULL);
  lua_pushboolean(L, interrupted);
  lua_insert(L, 1);
  return lua_gettop(L);
}

static int forget_thread(lua_State *L) {
  const watched *node = lua_touserdata(L, 1);
  node->previous->next = node->next;
  if (node->next) node->next->previous = node->previous;
  return 0;
}

/* Stands in for coroutine.create or coroutine.wrap, its first upvalue, and returns what that returns. */
static int make_watched(lua_State *L) {
  lua_tocfunction(L, lua_upvalueindex(1))(L);
  int made = lua_gettop(L);
  if (lua_isthread(L, made) || !lua_getupvalue(L, made, 1)) lua_pushvalue(L, made);
  if (lua_isthread(L, -1)) {
    watched *node = lua_newuserdatauv(L, sizeof *node, 1);
    lua_pushvalue(L, -2);
    lua_setiuservalue(L, -2, 1);
    *node = (watched){.next = state.threads.next, .previous = &state.threads, .thread = lua_tothread(L, -2)};
    if (node->next) node->next->previous = node;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    state.threads.next = node;
    lua_pushvalue(L, lua_upvalueindex(3));
    lua_setmetatable(L, -2);
    lua_rawset(L, lua_upvalueindex(2));
  }
  lua_settop(L, made);
  return 1;
}

/* watching(fn): coroutine.create or coroutine.wrap, changed so that Ctrl-C reaches its coroutines. A hook belongs to
   one thread, and Lua does not tell which is running. */
static int watching(lua_State *L) {
  lua_settop(L, 1);
  if (!lua_iscfunction(L, 1) || lua_getupvalue(L, 1, 1)) { /* not Lua's own, or changed already */
    lua_settop(L, 1);
    return 1;
  }
  lua_newtable(L);
  lua_pushliteral(L, "k");
  make_metatable(L, "__mode");
  lua_setmetatable(L, -2);
  lua_pushcfunction(L, forget_thread);
  make_metatable(L, "__gc");
  lua_pushcclosure(L, make_watched, 3);
  return 1;
}

void ty_lua_open_interrupts(lua_State *L, ty_binding *b) {
  ty_lua_add_functions(
      L, b,
      (const luaL_Reg[]){
          {"take_interrupts", take_interrupts}, {"interruptible", interruptible}, {"watching", watching}, {0}});
}
