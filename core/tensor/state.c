#include "tensor/state.h"

#include <stdio.h>

void ty_object_destroy(ty_object *self) {
  ty_engine *engine = self->engine;
  self->next_dying = engine->dying;
  engine->dying = self;
  if (engine->destroying) return;
  engine->destroying = true;
  while (engine->dying) {
    ty_object *object = engine->dying;
    engine->dying = object->next_dying;
    object->type->destroy(object);
  }
  engine->destroying = false;
}

ty_status ty_warn(ty_engine *engine, const char *format, ...) {
  char message[1024];
  va_list args;
  va_start(args, format);
  (void)vsnprintf(message, sizeof message, format, args);
  va_end(args);
  return engine->host->warn(engine->host, message);
}
