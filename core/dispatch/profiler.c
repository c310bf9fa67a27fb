#include "dispatch/profiler.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

ty_status ty_profiler_start(ty_engine *engine) {
  if (!engine->profiler) {
    engine->profiler = calloc(1, sizeof *engine->profiler);
    if (!engine->profiler) return ty_fail(TY_ENOMEM, "out of memory");
    engine->profiler->serial = ++engine->serial;
  }
  engine->profiler->profiles++;
  return TY_OK;
}

void ty_profiler_stop(ty_engine *engine) {
  if (engine->profiler && --engine->profiler->profiles == 0) ty_profiler_free(engine);
}

void ty_profiler_free(ty_engine *engine) {
  if (!engine->profiler) return;
  free(engine->profiler->events);
  free(engine->profiler->names);
  free(engine->profiler);
  engine->profiler = NULL;
}

/* `array`, moved if it must be to hold more than `count` items. NULL if memory is out. */
static void *with_room(void *array, size_t *capacity, size_t count, size_t size) {
  if (count < *capacity) return array;
  size_t wanted = 2 * count + 1024;
  void *grown = realloc(array, wanted * size);
  if (grown) *capacity = wanted;
  return grown;
}

ty_span ty_span_begin(ty_engine *engine, ty_event_kind kind, const char *name, size_t length) {
  ty_profiler *log = engine->profiler;
  ty_event *events = with_room(log->events, &log->capacity, log->count, sizeof *events);
  if (events) log->events = events;
  char *names = with_room(log->names, &log->names_capacity, log->names_used + length, 1);
  if (names) log->names = names;
  if (!events || !names) {
    log->incomplete = true;
    return (ty_span){0};
  }
  memcpy(names + log->names_used, name, length);
  events[log->count] = (ty_event){now(), -1, engine->tensor_bytes_ever, log->names_used, length, kind};
  log->names_used += length;
  return (ty_span){engine, log->serial, log->count++};
}

void ty_span_end(const ty_span *span) {
  const ty_profiler *log = span->engine->profiler;
  if (!log || log->serial != span->log || span->index >= log->count || log->events[span->index].end >= 0) return;
  ty_event *event = &log->events[span->index];
  event->end = now();
  event->bytes = span->engine->tensor_bytes_ever - event->bytes;
}
