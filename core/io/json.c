/* Jansson does not check that the buffer of a token has grown. It then drops characters, reads past the end of a
   string, or aborts after a number. So once an allocation has failed, the later ones of that parse fail too, which ends
   it at the next value; but the first sizes of that buffer, powers of two that hold any number, come from a reserve. */
#include "io/json.h"

#include "io/input.h"

#include <pthread.h>
#include <stdalign.h>

enum { SMALLEST_GROWTH = 32, RESERVE_BYTES = 4096 };

typedef struct {
  bool failed;
  size_t used;
  alignas(max_align_t) char reserve[RESERVE_BYTES];
} parse;

static _Thread_local parse *running;

/* What Jansson had before. Its other users in the process still get just these. */
static json_malloc_t plain_allocate;
static json_free_t plain_free;

static void *allocate(size_t bytes) {
  if (!running) return plain_allocate(bytes);
  void *memory = running->failed ? NULL : plain_allocate(bytes);
  if (memory) return memory;
  running->failed = true;
  if (bytes < SMALLEST_GROWTH || bytes & (bytes - 1) || bytes > RESERVE_BYTES - running->used) return NULL;
  running->used += bytes;
  return running->reserve + running->used - bytes;
}

static void release(void *memory) {
  if (!running || (uintptr_t)memory - (uintptr_t)running->reserve >= RESERVE_BYTES) plain_free(memory);
}

static void take_over_allocations(void) {
  json_get_alloc_funcs(&plain_allocate, &plain_free);
  json_set_alloc_funcs(allocate, release);
}

ty_status ty_json_parse(json_t **out, json_error_t *error, const char *text, size_t length, size_t flags) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, take_over_allocations);
  parse current = {0};
  running = &current;
  json_t *parsed = json_loadb(text, length, flags, error);
  if (current.failed) json_decref(parsed);
  running = NULL;
  *out = current.failed ? NULL : parsed;
  return current.failed ? ty_out_of_memory() : TY_OK;
}
