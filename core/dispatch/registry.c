#include "dispatch/registry.h"

#include <stdlib.h>
#include <string.h>

static const char *const key_names[TY_KEYS_AND_ALIASES] = {
    [TY_KEY_CPU] = "CPU",
    [TY_KEY_CUDA] = "CUDA",
    [TY_KEY_INTERCEPT] = "Intercept",
    [TY_KEY_REWRITE] = "Rewrite",
    [TY_KEY_FUNCTIONALIZE] = "Functionalize",
    [TY_KEY_BATCHED] = "Batched",
    [TY_KEY_INPLACE_OR_VIEW] = "ADInplaceOrView",
    [TY_KEY_AUTOGRAD_CPU] = "AutogradCPU",
    [TY_KEY_AUTOGRAD_CUDA] = "AutogradCUDA",
    [TY_KEY_AUTOCAST_CPU] = "AutocastCPU",
    [TY_KEY_AUTOCAST_CUDA] = "AutocastCUDA",
    [TY_KEY_AUTOGRAD] = "Autograd",
    [TY_KEY_COMPOSITE_IMPLICIT] = "CompositeImplicitAutograd",
    [TY_KEY_COMPOSITE_EXPLICIT] = "CompositeExplicitAutograd",
};

const char *ty_key_name(ty_key key) { return key_names[key]; }

/* Scripts cannot register kernels at these. */
static bool is_for_handlers(ty_key key) {
  return key == TY_KEY_INTERCEPT || key == TY_KEY_REWRITE || key == TY_KEY_BATCHED;
}

ty_status ty_key_parse(ty_key *out, const char *name) {
  for (*out = 0; *out < TY_KEYS_AND_ALIASES; ++*out)
    if (!is_for_handlers(*out) && !(TY_KEY_BIT(*out) & TY_AUTOCAST_KEYS) && strcmp(name, key_names[*out]) == 0)
      return TY_OK;
  return ty_fail(TY_EVALUE,
                 "unknown dispatch key '%s': expected CPU, CUDA, ADInplaceOrView, AutogradCPU, AutogradCUDA, "
                 "Functionalize, Autograd, CompositeImplicitAutograd or CompositeExplicitAutograd",
                 name);
}

/* The key of the op's own kernel that serves `key`, or -1. */
static int own_key(const ty_op *op, ty_key key) {
  ty_registration *const *at = op->kernels;
  if (at[key]) return (int)key;
  if (TY_KEY_BIT(key) & TY_DEVICE_KEYS) {
    if (at[TY_KEY_COMPOSITE_EXPLICIT]) return TY_KEY_COMPOSITE_EXPLICIT;
    return at[TY_KEY_COMPOSITE_IMPLICIT] ? TY_KEY_COMPOSITE_IMPLICIT : -1;
  }
  if (!(TY_KEY_BIT(key) & TY_AUTOGRAD_KEYS)) return -1;
  /* A kernel for the device displaces a composite one, and the derivatives that came with it. */
  if (at[TY_KEY_COMPOSITE_IMPLICIT] && !at[TY_KEY_COMPOSITE_EXPLICIT] && !at[key - TY_KEY_AUTOGRAD_CPU])
    return TY_KEY_COMPOSITE_IMPLICIT;
  return at[TY_KEY_AUTOGRAD] ? TY_KEY_AUTOGRAD : -1;
}

static bool is_only_composite(const ty_op *op) {
  ty_registration *const *at = op->kernels;
  return at[TY_KEY_COMPOSITE_IMPLICIT] && !at[TY_KEY_COMPOSITE_EXPLICIT] && !at[TY_KEY_CPU] && !at[TY_KEY_CUDA];
}

ty_choice ty_choose_kernel(const ty_engine *engine, const ty_op *op, ty_key key) {
  const ty_registry *registry = engine->registry;
  int own = own_key(op, key);
  /* A composite op that autograd did not expand is expanded before a handler can see it. */
  if (is_for_handlers(key) && is_only_composite(op)) own = TY_KEY_COMPOSITE_IMPLICIT;
  if (own >= 0) return (ty_choice){TY_SOURCE_KERNEL, (ty_key)own, op->kernels[own]};
  bool has_default = registry->defaults[key];
  /* Autocast reaches into a script's composite, as into any function of the script. */
  if (TY_KEY_BIT(key) & TY_AUTOCAST_KEYS) has_default = op->builtin || !is_only_composite(op);
  if (key == TY_KEY_INPLACE_OR_VIEW) {
    /* No fallback may displace the counting of versions: derivatives rest on it. */
    has_default = (op->schema->mutated_params || op->schema->has_views) && !is_only_composite(op);
    if (has_default) return (ty_choice){TY_SOURCE_ENGINE, key, NULL};
  }
  if (registry->fallbacks[key]) return (ty_choice){TY_SOURCE_FALLBACK, key, registry->fallbacks[key]};
  return (ty_choice){has_default ? TY_SOURCE_ENGINE : TY_SOURCE_NOTHING, key, NULL};
}

/* The ops that a kernel at Functionalize calls, its own too, get the engine's treatment. */
static ty_status run_at_functionalize(ty_call *call) {
  const ty_functor *functor = call->data;
  ty_modes *modes = &call->engine->modes, before = *modes;
  modes->flags |= TY_MODE_BELOW_AUTOGRAD | TY_MODE_BELOW_FUNCTIONALIZE;
  call->data = functor->data;
  ty_status status = functor->run(call);
  *modes = before;
  return status;
}

static void fill_table(const ty_engine *engine, ty_op *op) {
  if (!op->schema) return;
  op->served = 0;
  op->native = true;
  op->direct = op->builtin && !op->schema->mutated_params && !op->schema->has_views && op->schema->device_param < 0;
  for (ty_key key = 0; key < TY_KEYS; key++) {
    ty_choice choice = ty_choose_kernel(engine, op, key);
    const ty_functor *functor = choice.registration ? &choice.registration->functor : NULL;
    op->table[key].run = functor ? functor->run : engine->registry->defaults[key];
    op->table[key].data = functor ? functor->data : NULL;
    if (functor && key == TY_KEY_FUNCTIONALIZE) {
      op->table[key].run = run_at_functionalize;
      op->table[key].data = functor;
    }
    if (choice.source != TY_SOURCE_NOTHING) op->served |= TY_KEY_BIT(key);
    if (functor && key <= TY_KEY_INPLACE_OR_VIEW) op->native &= functor->native;
    if (functor && !choice.registration->builtin) op->direct = false;
  }
  op->direct &= op->kernels[TY_KEY_CPU] && op->kernels[TY_KEY_CPU]->functor.native;
}

static void fill_tables(const ty_engine *engine, ty_op *op) {
  if (op)
    fill_table(engine, op);
  else
    for (op = engine->registry->first; op; op = op->next_declared) fill_table(engine, op);
}

static void pop_registration(ty_engine *engine, ty_registration **link) {
  ty_registration *registration = *link;
  *link = registration->older;
  if (registration->functor.drop) registration->functor.drop(engine, registration->functor.data);
  free(registration);
}

ty_status ty_register(uint64_t *id, ty_engine *engine, ty_op *op, ty_key key, ty_functor functor, const char *place) {
  ty_status status = TY_OK;
  ty_registration *registration = NULL;
  if (!op && key >= TY_KEYS)
    status = ty_fail(TY_EVALUE, "a fallback needs a single key such as CPU or AutogradCPU, got %s", ty_key_name(key));
  else if (!(registration = malloc(sizeof *registration + strlen(place) + 1)))
    status = ty_fail(TY_ENOMEM, "out of memory");
  if (status != TY_OK) {
    if (functor.drop) functor.drop(engine, functor.data);
    return status;
  }
  ty_registration **newest = op ? &op->kernels[key] : &engine->registry->fallbacks[key];
  *registration =
      (ty_registration){*newest, functor, ++engine->registry->last_id, .builtin = !engine->registry->sealed};
  memcpy(registration->place, place, strlen(place) + 1);
  *newest = registration;
  if (id) *id = registration->id;
  fill_tables(engine, op);
  return TY_OK;
}

void ty_unregister(ty_engine *engine, ty_op *op, uint64_t id) {
  for (int key = 0; key < (op ? TY_KEYS_AND_ALIASES : TY_KEYS); key++) {
    ty_registration **link = op ? &op->kernels[key] : &engine->registry->fallbacks[key];
    while (*link && (*link)->id != id) link = &(*link)->older;
    if (*link) pop_registration(engine, link);
  }
  fill_tables(engine, op);
}

static ty_op **bucket_of(ty_registry *registry, const char *name) {
  uint32_t hash = 0;
  while (*name) hash = hash * 31 + (unsigned char)*name++;
  return &registry->buckets[hash % TY_OP_BUCKETS];
}

ty_op *ty_op_find(const ty_engine *engine, const char *name) {
  ty_op *op = *bucket_of(engine->registry, name);
  while (op && strcmp(op->name, name) != 0) op = op->next_in_bucket;
  return op;
}

bool ty_is_builtin_name(const char *name) { return strncmp(name, TY_BUILTIN_PREFIX, strlen(TY_BUILTIN_PREFIX)) == 0; }

static ty_status add_op(ty_op **out, ty_registry *registry, const char *name) {
  size_t size = strlen(name) + 1;
  ty_op *op = *out = calloc(1, sizeof *op + 2 * size);
  if (!op) return ty_fail(TY_ENOMEM, "out of memory");
  memcpy(op->name, name, size);
  op->bare = !strchr(name, '.');
  op->builtin = ty_is_builtin_name(name);
  const char *word = op->builtin ? name + strlen(TY_BUILTIN_PREFIX) : name;
  op->word = strncat(op->name + size, word, op->builtin ? strcspn(word, ".") : strlen(word));
  op->next_in_bucket = *bucket_of(registry, name);
  *bucket_of(registry, name) = *registry->last = op;
  registry->last = &op->next_declared;
#define TY_KNOWN_OP_NAME(id, name) name,
  static const char *const known[] = {TY_KNOWN_OPS(TY_KNOWN_OP_NAME)};
  for (int i = 0; op->builtin && i < TY_KNOWN_OP_COUNT; i++)
    if (strcmp(word, known[i]) == 0) registry->known[i] = op;
  return TY_OK;
}

/* Adds an op to the end of its name's chain of overloads, which it may have to start. */
static ty_status add_overload(ty_op **out, ty_engine *engine, const ty_schema *schema) {
  char bare[sizeof schema->name] = "";
  strncat(bare, schema->name, strcspn(schema->name, "."));
  if (strcmp(bare, schema->name) == 0) return add_op(out, engine->registry, bare);
  ty_op *last = ty_op_find(engine, bare);
  if (!last) TY_TRY(add_op(&last, engine->registry, bare));
  while (last->overloads) last = last->overloads;
  TY_TRY(add_op(out, engine->registry, schema->name));
  last->overloads = *out;
  return TY_OK;
}

static void clear_op(ty_engine *engine, ty_op *op) {
  for (int key = 0; key < TY_KEYS_AND_ALIASES; key++)
    while (op->kernels[key]) pop_registration(engine, &op->kernels[key]);
  ty_schema_release(op->schema, engine);
  free(op->place);
  op->warned = false;
}

static ty_status find_or_add(ty_op **out, ty_engine *engine, const ty_schema *schema, bool replace) {
  ty_op *op = *out = ty_op_find(engine, schema->name);
  if (engine->registry->sealed && ty_is_builtin_name(schema->name))
    return ty_fail(TY_EVALUE, "cannot declare %s: the namespace 'tycho' is for built-in ops", schema->name);
  if (!op) return add_overload(out, engine, schema);
  if (op->schema && !replace) return ty_fail(TY_EVALUE, "%s is defined already, at %s", op->name, op->place);
  return op->running ? ty_fail(TY_ESTATE, "cannot declare %s again while it is running", op->name) : TY_OK;
}

ty_status ty_op_define(ty_op **out, ty_engine *engine, const char *schema, const char *place, bool replace) {
  ty_schema *parsed = NULL;
  TY_TRY(ty_schema_parse(&parsed, engine, schema));
  char *copy = strdup(place);
  ty_status status = copy ? find_or_add(out, engine, parsed, replace) : ty_fail(TY_ENOMEM, "out of memory");
  if (status != TY_OK) {
    free(copy);
    ty_schema_release(parsed, engine);
    return status;
  }
  clear_op(engine, *out);
  (*out)->schema = parsed;
  (*out)->place = copy;
  fill_table(engine, *out);
  return TY_OK;
}

ty_status ty_registry_new(ty_engine *engine) {
  engine->registry = calloc(1, sizeof *engine->registry);
  if (!engine->registry) return ty_fail(TY_ENOMEM, "out of memory");
  engine->registry->last = &engine->registry->first;
  engine->registry->sealed = true;
  return TY_OK;
}

void ty_registry_free(ty_engine *engine) {
  ty_registry *registry = engine->registry;
  if (!registry) return;
  for (ty_op *op = registry->first, *next = NULL; op; op = next) {
    next = op->next_declared;
    clear_op(engine, op);
    free(op);
  }
  for (int key = 0; key < TY_KEYS; key++)
    while (registry->fallbacks[key]) pop_registration(engine, &registry->fallbacks[key]);
  free(registry);
}
