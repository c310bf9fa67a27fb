/* A Lua module that runs steps in a child process, under a cap on its memory and on the time of each step. Linux only.
 */
#include <errno.h>
#include <fcntl.h>
#include <lauxlib.h>
#include <lua.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { POLL_MICROSECONDS = 5000, IDLE_SECONDS = 120 };

static atomic_llong *current_step; /* shared with the child */

static double seconds(clockid_t clock) {
  struct timespec now = {0};
  clock_gettime(clock, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* A sanitizer has reserved terabytes, so the cap counts from what is mapped now. */
static int cap_memory(rlim_t bytes) {
  char pages[32] = "";
  int file = open("/proc/self/statm", O_RDONLY);
  if (file < 0 || read(file, pages, sizeof pages - 1) <= 0 || close(file) != 0) return -1;
  rlim_t cap = strtoull(pages, NULL, 10) * (rlim_t)sysconf(_SC_PAGESIZE) + bytes;
  return setrlimit(RLIMIT_AS, &(struct rlimit){cap, cap});
}

static int confine(const char *log, rlim_t bytes) {
  int file = open(log, O_WRONLY | O_CREAT | O_TRUNC, 0600);
  if (file < 0 || dup2(file, STDOUT_FILENO) < 0 || dup2(file, STDERR_FILENO) < 0 || close(file) != 0) return -1;
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) != 0) return -1;
  return cap_memory(bytes);
}

/* start(log, bytes) -> the id of the child; in the child, whose output goes to the file `log`, nothing */
static int start(lua_State *L) {
  const char *log = luaL_checkstring(L, 1);
  rlim_t bytes = (rlim_t)luaL_checkinteger(L, 2);
  *current_step = -1;
  (void)fflush(NULL);
  pid_t child = fork();
  if (child < 0) return luaL_error(L, "cannot start a process: %s", strerror(errno));
  if (child == 0 && confine(log, bytes) != 0) {
    perror("cannot confine the process");
    _exit(EXIT_FAILURE);
  }
  lua_pushinteger(L, child);
  return child > 0;
}

/* step(number): the child begins a step. One whose number is negative may take any time. */
static int step(lua_State *L) {
  *current_step = luaL_checkinteger(L, 1);
  return 0;
}

/* wait(child, seconds) -> "ended", "crashed" or "hung", and the last step. The limit is on the processor's time, which
   the machine's load does not change. A child that hangs is aborted, so that a sanitizer says where it was. */
static int wait_for(lua_State *L) {
  pid_t child = (pid_t)luaL_checkinteger(L, 1);
  double limit = luaL_checknumber(L, 2), worked = 0, began = 0;
  clockid_t work = CLOCK_MONOTONIC;
  (void)clock_getcpuclockid(child, &work);
  int status = 0, hung = 0;
  for (long long seen = -1; waitpid(child, &status, WNOHANG) == 0; usleep(POLL_MICROSECONDS)) {
    if (seen != *current_step || seen < 0) {
      seen = *current_step;
      worked = seconds(work);
      began = seconds(CLOCK_MONOTONIC);
    } else if (!hung && (seconds(work) - worked > limit || seconds(CLOCK_MONOTONIC) - began > IDLE_SECONDS)) {
      hung = kill(child, SIGABRT) == 0;
    }
  }
  lua_pushstring(L, hung ? "hung" : status == 0 ? "ended" : "crashed");
  lua_pushinteger(L, *current_step);
  return 2;
}

int luaopen_isolate(lua_State *L) {
  current_step = mmap(NULL, sizeof *current_step, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (current_step == MAP_FAILED) return luaL_error(L, "cannot share memory: %s", strerror(errno));
  lua_newtable(L);
  luaL_setfuncs(L, (const luaL_Reg[]){{"start", start}, {"step", step}, {"wait", wait_for}, {0}}, 0);
  return 1;
}
