#include "tensor/generator.h"

static void destroy(ty_object *self) { ty_heap_free(&self->engine->heap, self, sizeof(ty_generator)); }

const ty_class ty_generator_class = {destroy, NULL};

ty_status ty_generator_new(ty_generator **out, ty_engine *engine, uint64_t seed) {
  *out = ty_heap_alloc(&engine->heap, sizeof **out);
  if (!*out) return TY_ENOMEM;
  **out = (ty_generator){.seed = seed};
  ty_object_start(&(*out)->object, engine, &ty_generator_class);
  return TY_OK;
}
