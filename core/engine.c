#include "engine.h"

#include "cpu/isa.h"
#include "cuda/gpus.h"
#include "dispatch/autocast.h"
#include "ops/placement.h"
#include "transforms/batch.h"
#include "transforms/fusion.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

#define TY_FAMILY(name) extern const ty_native ty_native_##name[];
#include "ops/natives.def"
#undef TY_FAMILY

#define TY_FAMILY(name) ty_native_##name,
static const ty_native *const families[] = {
#include "ops/natives.def"
};

static const ty_native *find_native(const char *name) {
  for (int i = 0; i < TY_COUNT(families); i++)
    for (const ty_native *native = families[i]; native->name; native++)
      if (native->name[0] == name[0] && strcmp(native->name, name) == 0) return native;
  return NULL;
}

ty_status ty_register_native(ty_engine *self, ty_op *op) {
  const ty_native *native = find_native(op->name + strlen(TY_BUILTIN_PREFIX));
  if (!native) native = find_native(op->word);
  if (!native || !op->builtin) return ty_fail(TY_EVALUE, "%s has no kernel in C, so it needs a 'composite'", op->name);
  ty_functor functor = {.run = native->kernel, .data = native->data, .native = true};
  TY_TRY(ty_register(NULL, self, op, TY_KEY_CPU, functor, op->place));
  ty_functor placed = {.run = ty_placed_kernel, .data = native, .native = true};
  bool serves_gpus = self->backends[TY_CUDA] && !op->kernels[TY_KEY_CUDA]; /* the declaration may have its own */
  return serves_gpus ? ty_register(NULL, self, op, TY_KEY_CUDA, placed, op->place) : TY_OK;
}

/* Until a script sets a seed, each engine draws other numbers. */
static uint64_t fresh_seed(const ty_engine *self) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return ((uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec) ^ (uint64_t)getpid() << 40 ^ (uintptr_t)self;
}

ty_status ty_engine_open(ty_engine *self, ty_host *host) {
  /* The C library makes a thread's variables on their first use, and ends the process if memory is then out. */
  ty_set_error("%s", "");
  self->host = host;
  self->default_dtype = TY_FLOAT32;
  self->fusion.floor = TY_FUSION_FLOOR;
  self->gpus = &ty_cuda_gpus;
  self->backends[TY_CUDA] = self->gpus->kernels;
  TY_TRY(ty_cpu_backend(&self->backends[TY_CPU]));
  TY_TRY(ty_generator_new(&self->generator, self, fresh_seed(self)));
  TY_TRY(ty_registry_new(self));
  ty_kernel **defaults = self->registry->defaults;
  defaults[TY_KEY_AUTOGRAD_CPU] = defaults[TY_KEY_AUTOGRAD_CUDA] = ty_autograd_fallback_kernel;
  defaults[TY_KEY_AUTOCAST_CPU] = defaults[TY_KEY_AUTOCAST_CUDA] = ty_uncast_kernel;
  defaults[TY_KEY_INPLACE_OR_VIEW] = ty_inplace_or_view_kernel;
  defaults[TY_KEY_BATCHED] = ty_batch_kernel;
  defaults[TY_KEY_INTERCEPT] = ty_intercept_kernel;
  defaults[TY_KEY_REWRITE] = ty_rewrite_kernel;
  self->registry->run_fusing = ty_run_fusing;
  return TY_OK;
}

void ty_engine_close(ty_engine *self) {
  for (int level = 0; level < TY_MAX_LEVELS; level++) ty_level_close(self, level);
  ty_profiler_free(self);
  ty_registry_free(self);
  ty_object_release((ty_object *)self->generator);
  if (self->gpu.queues) self->gpus->close(self);
  ty_heap_trim(&self->heap);
}
