/* A C program that embeds Tycho: it runs a script in eight Lua states at once, each on a thread of its own.

     cc host.c -o host -pthread $(pkg-config --cflags --libs lua5.4)
     ./host worker.lua */
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>

enum { WORKERS = 8 };

typedef struct {
  pthread_t thread;
  const char *script;
  int number;
  bool started, succeeded;
  char report[512];
} worker;

/* The script gets the worker's number, and returns a line of text. */
static void *work(void *context) {
  worker *self = context;
  lua_State *L = luaL_newstate();
  if (!L) return NULL;
  luaL_openlibs(L);
  if (luaL_loadfile(L, self->script) == LUA_OK) {
    lua_pushinteger(L, self->number);
    self->succeeded = lua_pcall(L, 1, 1, 0) == LUA_OK;
  }
  (void)snprintf(self->report, sizeof self->report, "%s", lua_isstring(L, -1) ? lua_tostring(L, -1) : "(no text)");
  lua_close(L);
  return NULL;
}

int main(int argc, char **argv) {
  if (argc != 2) {
    (void)fputs("usage: host SCRIPT\n", stderr);
    return 2;
  }
  worker workers[WORKERS];
  int failures = 0;
  for (int i = 0; i < WORKERS; i++) {
    workers[i] = (worker){.script = argv[1], .number = i + 1, .report = "it could not start"};
    workers[i].started = pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0;
  }
  for (int i = 0; i < WORKERS; i++) {
    if (workers[i].started) pthread_join(workers[i].thread, NULL);
    printf("worker %d: %s\n", workers[i].number, workers[i].report);
    failures += !workers[i].succeeded;
  }
  return failures > 0;
}
