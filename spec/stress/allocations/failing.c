/* Makes allocations fail on request. Preloaded, it stands before the allocator of the C library or of a sanitizer, so
   it tries Tycho's modules as they are released. It is also the Lua module that makes the requests. */
#include <dlfcn.h>
#include <errno.h>
#include <lauxlib.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OF_C = 1, OF_LUA = 2 };

/* The allocations of these kinds are numbered from 1, and those from `first` to `last` fail. */
static struct {
  atomic_int kinds;
  atomic_llong seen;
  lua_Integer first, last;
} plan;

static _Thread_local bool spared __attribute__((tls_model("initial-exec")));

static bool fails(int kind) {
  if (!(plan.kinds & kind) || spared) return false;
  lua_Integer number = ++plan.seen;
  if (number < plan.first || number > plan.last) return false;
  errno = ENOMEM;
  return true;
}

/* Declares `next`, the function of that name which this file hides. */
#define FIND_NEXT(name)                                                                                                \
  static __typeof__(name) *next;                                                                                       \
  if (!next) next = (__typeof__(name) *)dlsym(RTLD_NEXT, #name)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

void *malloc(size_t bytes) {
  FIND_NEXT(malloc);
  return fails(OF_C) ? NULL : next(bytes);
}

void *calloc(size_t count, size_t size) {
  FIND_NEXT(calloc);
  return fails(OF_C) ? NULL : next(count, size);
}

static void *reallocate(int kind, void *memory, size_t bytes) {
  FIND_NEXT(realloc);
  return fails(kind) ? NULL : next(memory, bytes);
}

void *realloc(void *memory, size_t bytes) { return reallocate(OF_C, memory, bytes); }

void *aligned_alloc(size_t alignment, size_t bytes) {
  FIND_NEXT(aligned_alloc);
  return fails(OF_C) ? NULL : next(alignment, bytes);
}

int posix_memalign(void **out, size_t alignment, size_t bytes) {
  FIND_NEXT(posix_memalign);
  return fails(OF_C) ? ENOMEM : next(out, alignment, bytes);
}

/* A sanitizer's own does not call malloc. */
char *strdup(const char *text) {
  char *copy = malloc(strlen(text) + 1);
  return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

void *mmap(void *address, size_t bytes, int protection, int flags, int descriptor, off_t offset) {
  FIND_NEXT(mmap);
  return fails(OF_C) ? MAP_FAILED : next(address, bytes, protection, flags, descriptor, offset);
}

/* A sanitizer calls this in each new thread, and ends the process if it fails. */
int pthread_getattr_np(pthread_t thread, pthread_attr_t *out) {
  FIND_NEXT(pthread_getattr_np);
  spared = true;
  int error = next(thread, out);
  spared = false;
  return error;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

static void *allocate_for_lua(void *unused, void *memory, size_t before, size_t bytes) {
  (void)unused, (void)before;
  if (bytes) return reallocate(OF_LUA, memory, bytes);
  free(memory);
  return NULL;
}

/* call(whose, first, count, fn): calls `fn` while `count` allocations fail, from the one numbered `first`. Returns how
   many were asked for, and then as pcall does, with one result. */
static int call(lua_State *L) {
  static const char *const names[] = {"C", "Lua", "both", NULL};
  int kinds = luaL_checkoption(L, 1, NULL, names) + 1;
  plan.first = luaL_checkinteger(L, 2);
  plan.last = plan.first + luaL_checkinteger(L, 3) - 1;
  plan.seen = 0;
  lua_settop(L, 4);
  plan.kinds = kinds;
  int status = lua_pcall(L, 0, 1, 0);
  plan.kinds = 0;
  lua_pushinteger(L, plan.seen);
  lua_pushboolean(L, status == LUA_OK);
  lua_rotate(L, 4, 2);
  return 3;
}

/* apart(fn): calls `fn` in a copy of this process. Returns whether it returned true, and the copy then ended well. */
static int apart(lua_State *L) {
  int status = 0;
  (void)fflush(NULL);
  pid_t child = fork();
  if (child == 0) {
    bool raised = lua_pcall(L, 0, 1, 0) != LUA_OK;
    if (raised) puts(luaL_tolstring(L, -1, NULL));
    exit(raised || !lua_toboolean(L, -1));
  }
  if (child < 0 || waitpid(child, &status, 0) < 0) return luaL_error(L, "%s", strerror(errno));
  if (WIFSIGNALED(status)) puts(strsignal(WTERMSIG(status)));
  lua_pushboolean(L, status == 0);
  return 1;
}

int luaopen_failing(lua_State *L) {
  static const luaL_Reg functions[] = {{"call", call}, {"apart", apart}, {NULL, NULL}};
  lua_setallocf(L, allocate_for_lua, NULL);
  luaL_newlib(L, functions);
  return 1;
}
