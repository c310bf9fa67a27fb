/* Hands libFuzzer's inputs to the Lua target that TYCHO_FUZZ_TARGET names, for TYCHO_FUZZ_SECONDS. All times are of
   the processor, so a busy machine neither shortens a run nor makes an input look hung. */
#include <lauxlib.h>
#include <lualib.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

int __lsan_do_recoverable_leak_check(void); /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

enum { EDGES = 1 << 15, LINES = 1 << 20, HUNG_SECONDS = 5 };

/* libFuzzer takes these for coverage: one counts the steps from one line of Tycho's Lua to another. */
__attribute__((used, section("__libfuzzer_extra_counters"))) static uint8_t edges[EDGES];

static struct {
  lua_State *L; /* with the target's function on its stack; NULL after the run */
  double seconds;
  timer_t watchdog;
  uint32_t last_line;
  bool reached[LINES];
  int reached_count;
} run;

/* A hash of a chunk's name, or 0 if it is not Tycho's. */
static uint32_t file_of(const char *source) {
  static const char *last_source;
  static uint32_t hash;
  if (source == last_source) return hash;
  last_source = source;
  hash = 0;
  for (const char *at = strstr(source, "lua/tycho/"); at && *at; at++) hash = hash * 31 + (uint8_t)*at;
  return hash;
}

static void count_line(lua_State *L, lua_Debug *place) {
  lua_getinfo(L, "S", place);
  uint32_t file = file_of(place->source);
  if (!file) return;
  uint32_t line = (file + (uint32_t)place->currentline) * 0x9E3779B1U / (UINT32_MAX / LINES + 1);
  uint8_t *edge = &edges[(line ^ run.last_line >> 1) % EDGES];
  *edge += *edge < UINT8_MAX;
  run.last_line = line;
  run.reached_count += !run.reached[line];
  run.reached[line] = true;
}

static int add_traceback(lua_State *L) {
  luaL_traceback(L, L, luaL_tolstring(L, 1, NULL), 1);
  return 1;
}

/* Calls the function below the one argument. An error is a finding. */
static void call(int results) {
  if (lua_pcall(run.L, 1, results, 1) == LUA_OK) return;
  (void)fprintf(stderr, "FINDING: %s\n", lua_tostring(run.L, -1));
  abort();
}

static void set_watchdog(time_t seconds) {
  timer_settime(run.watchdog, 0, &(struct itimerspec){.it_value.tv_sec = seconds}, NULL);
}

/* Leaks are looked for once, since after a single input Lua's garbage would hide them. */
static void finish(double seconds) {
  lua_close(run.L);
  run.L = NULL;
  if (__lsan_do_recoverable_leak_check()) _Exit(EXIT_FAILURE);
  (void)fprintf(stderr, "stat::cpu_seconds: %.0f\nstat::lua_lines: %d\n", seconds, run.reached_count);
  (void)raise(SIGUSR1); /* asks libFuzzer to stop */
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
  (void)argc, (void)argv;
  const char *target = getenv("TYCHO_FUZZ_TARGET"), *seconds = getenv("TYCHO_FUZZ_SECONDS");
  struct sigevent hung = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGABRT};
  run.L = luaL_newstate();
  if (!target || !seconds || !run.L || timer_create(CLOCK_PROCESS_CPUTIME_ID, &hung, &run.watchdog) != 0) {
    (void)fputs("cannot start; run this by ./dev stress fuzz\n", stderr);
    _Exit(EXIT_FAILURE);
  }
  run.seconds = strtod(seconds, NULL);
  luaL_openlibs(run.L);
  lua_pushcfunction(run.L, add_traceback);
  lua_getglobal(run.L, "require");
  lua_pushliteral(run.L, "spec.stress.fuzz.prepare");
  call(1);
  lua_pushstring(run.L, target);
  call(1);
  lua_sethook(run.L, count_line, LUA_MASKLINE, 0);
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (!run.L) return 0;
  run.last_line = 0;
  lua_pushvalue(run.L, -1);
  lua_pushlstring(run.L, (const char *)data, size);
  set_watchdog(HUNG_SECONDS);
  call(0);
  set_watchdog(0);
  double seconds = (double)clock() / CLOCKS_PER_SEC;
  if (seconds >= run.seconds) finish(seconds);
  return 0;
}
