/* The log of a profile: when each op, backward step and named region began and ended, and what it allocated. */
#ifndef TY_DISPATCH_PROFILER_H
#define TY_DISPATCH_PROFILER_H

#include "tensor/state.h"

typedef enum { TY_EVENT_OP, TY_EVENT_NODE, TY_EVENT_REGION } ty_event_kind;

typedef struct {
  int64_t start, end;       /* in nanoseconds; `end` is -1 until then */
  uint64_t bytes;           /* of the tensors allocated meanwhile; until the end, the engine's count at the start */
  size_t name, name_length; /* in the log's `names` */
  ty_event_kind kind;
} ty_event;

typedef struct ty_profiler {
  ty_event *events; /* in the order in which they began */
  char *names;
  size_t count, capacity, names_used, names_capacity;
  uint64_t serial;
  int profiles;    /* that share the log, one inside another */
  bool incomplete; /* memory ran out */
} ty_profiler;

/* An event that has begun. It may outlive its log. */
typedef struct {
  ty_engine *engine;
  uint64_t log; /* the log's serial; 0 for no event */
  size_t index;
} ty_span;

/* Each start needs one stop. The log lasts until the last. */
ty_status ty_profiler_start(ty_engine *engine);
void ty_profiler_stop(ty_engine *engine);
void ty_profiler_free(ty_engine *engine);

/* A profile must be running. Copies `name`. */
ty_span ty_span_begin(ty_engine *engine, ty_event_kind kind, const char *name, size_t length);
/* Does nothing if the event has ended, or its log is gone. */
void ty_span_end(const ty_span *span);

static inline void ty_span_leave(const ty_span *span) {
  if (TY_UNLIKELY(span->log)) ty_span_end(span);
}

static inline ty_span ty_span_enter(ty_engine *engine, ty_event_kind kind, const char *name) {
  return TY_UNLIKELY(engine->profiler) ? ty_span_begin(engine, kind, name, __builtin_strlen(name)) : (ty_span){0};
}

/* Makes the rest of the block one event, if a profile is running. */
#define TY_PROFILED(engine, kind, name)                                                                                \
  __attribute__((cleanup(ty_span_leave), unused)) const ty_span span_ = ty_span_enter(engine, kind, name)

#endif
