/* What the files of the binding share. Only the binding raises Lua errors. Any Lua call that allocates may raise or
   run finalizers, so a function owns nothing across one, unless it runs under ty_lua_protect. */
#ifndef TY_BINDING_H
#define TY_BINDING_H

#include "engine.h"

#include <lauxlib.h>
#include <lua.h>

/* The Lua values that the binding keeps in the registry. */
typedef enum {
  TY_LUA_TENSOR, /* metatables */
  TY_LUA_NODE,
  TY_LUA_GENERATOR,
  TY_LUA_DTYPE,
  TY_LUA_OP,
  TY_LUA_SHAPE,
  TY_LUA_CONTEXT,
  TY_LUA_SENTINEL,
  TY_LUA_METATABLES,
  TY_LUA_HANDLES = TY_LUA_METATABLES, /* weak: slot -> userdata */
  TY_LUA_HELD,                        /* ty_ref -> value */
  TY_LUA_MIRROR,                      /* see cycles.c */
  TY_LUA_THREADS,                     /* weak: the coroutines that hold a mode */
  TY_LUA_DTYPES,
  TY_LUA_SPARE_SHAPE,
  TY_LUA_HELPERS, /* functions written in Lua that the binding calls, by name */
  TY_LUA_KEPT_COUNT,
} ty_lua_kept;

typedef struct {
  ty_object *object;  /* owned; NULL while the slot is free */
  const void *handle; /* the address of its userdata */
  uint64_t stamp;     /* grows with each slot taken */
  uint32_t generation;
  uint32_t next_free;
  bool newborn;    /* its userdata is still being made */
  bool recyclable; /* free, and its last userdata, a tensor's, is unreachable */
} ty_slot;

typedef struct {
  size_t trigger, peak, boost, allocated, floor;
  int ref_limit;
  unsigned calm;        /* grows while full collections come neither too often nor too seldom */
  bool watched;         /* there is a sentinel, as far as the last full collection showed */
  const void *sentinel; /* the latest, which alone counts */
} ty_pacer;

typedef struct ty_binding {
  ty_engine engine; /* first, so that an engine leads to its binding */
  ty_host host;
  lua_State *L;     /* the thread that is calling the engine */
  lua_State *spare; /* for table accesses that must work at any time */
  lua_State *main;
  lua_State *callback_thread;      /* of the innermost callback */
  lua_Integer callback, callbacks; /* the serial of that, or 0, and of the latest */
  int kept[TY_LUA_KEPT_COUNT];
  const void *metatables[TY_LUA_METATABLES];

  ty_slot *slots;
  uint32_t *used; /* the slots in use, the oldest first */
  uint32_t slot_count, slot_capacity, used_count, free_slot;
  uint64_t stamp;
  int scopes;       /* built-in callbacks that are running */
  uint64_t foreign; /* counts the times that other code got to run */

  uint64_t measured; /* the serial of the newest storage whose tensor was asked for a size, since a trace cleared it */

  ty_pacer pacer;
  struct ty_spares *spares; /* NULL if the host has an allocator of its own */
  int refs;                 /* values held for the engine */
  ty_ref free_ref;
  struct ty_tangent *suspects; /* the tensors whose `grad` may lead back to them */
  int active;                  /* not beside the flags below: reading them together would wait for the write to this */
  bool mirrored, closed;
  struct ty_holder *holders, *top_holder;
  struct ty_context_frame *frames; /* the innermost */

  char *root; /* how the chunk names of Tycho's own Lua files start */
} ty_binding;

static inline ty_binding *ty_binding_of(ty_engine *engine) { return (ty_binding *)engine; }
static inline ty_binding *ty_binding_of_host(ty_host *host) {
  return (ty_binding *)((char *)host - offsetof(ty_binding, host));
}
static inline void ty_lua_push_kept(lua_State *L, const ty_binding *b, ty_lua_kept which) {
  lua_rawgeti(L, LUA_REGISTRYINDEX, b->kept[which]);
}

/* module.c */

/* Adds functions to the table on top of the stack. Each gets the binding as its first upvalue. */
void ty_lua_add_functions(lua_State *L, ty_binding *b, const luaL_Reg *functions);
/* Pushes the helper of that name, which Tycho's Lua files have set. */
void ty_lua_push_helper(lua_State *L, const ty_binding *b, const char *name);
void ty_lua_attend(lua_State *L, ty_binding *b);

/* Makes the engine ready for a call from `L`. Finalizers can undo this, so it follows the last allocation. */
static inline void ty_lua_focus(lua_State *L, ty_binding *b) {
  b->L = L;
  b->active = true;
  if (TY_UNLIKELY(b->mirrored || b->closed || b->holders)) ty_lua_attend(L, b);
}

void ty_lua_pace(lua_State *L, ty_binding *b);

/* The first thing that a function of the binding does. It may collect garbage. */
static inline ty_binding *ty_lua_enter(lua_State *L) {
  ty_binding *b = lua_touserdata(L, lua_upvalueindex(1));
  if (TY_UNLIKELY(b->engine.heap.live > b->pacer.trigger || b->refs > b->pacer.ref_limit || b->engine.crowded))
    ty_lua_pace(L, b);
  if (b->scopes && lua_gc(L, LUA_GCISRUNNING) != 1) b->foreign++; /* perhaps a finalizer is calling */
  ty_lua_focus(L, b);
  return b;
}

/* errors.c */

/* Raises the last failure, after the script's place and `word`, which may be NULL. For TY_ESCRIPT, raises the value
   on top of the stack. */
_Noreturn void ty_lua_raise(lua_State *L, ty_binding *b, ty_status status, const char *word);
#define ty_lua_fail(L, b, word, ...) ty_lua_raise(L, b, ty_fail(TY_EVALUE, __VA_ARGS__), word)
/* "argument 2 'name': expected ..., got ...", for the value at `index`. */
_Noreturn void ty_lua_bad_argument(lua_State *L, ty_binding *b, const char *word, int index, const char *name,
                                   const char *expected);

/* Makes a call to the engine, and raises if it fails. */
#define TY_LUA_TRY(L, b, word, call)                                                                                   \
  do {                                                                                                                 \
    ty_lua_focus(L, b);                                                                                                \
    ty_status checked_ = (call);                                                                                       \
    if (TY_UNLIKELY(checked_ != TY_OK)) ty_lua_raise(L, b, checked_, word);                                            \
  } while (0)

/* The nearest "file:line" outside Tycho, or "". */
void ty_lua_locate(lua_State *L, const ty_binding *b, char *place, size_t size);
/* "Tensor", "dtype", "string". */
const char *ty_lua_type_name(lua_State *L, const ty_binding *b, int index);

/* handles.c */

typedef struct {
  uint32_t slot, generation;
} ty_handle;

/* The userdata at `index` if it has that metatable, else NULL. */
static inline void *ty_lua_test(lua_State *L, const ty_binding *b, int index, ty_lua_kept metatable) {
  if (lua_type(L, index) != LUA_TUSERDATA || !lua_getmetatable(L, index)) return NULL;
  bool matches = lua_topointer(L, -1) == b->metatables[metatable];
  lua_pop(L, 1);
  return matches ? lua_touserdata(L, index) : NULL;
}

/* The object of that class at `index`, borrowed, or NULL; also NULL for a handle that was collected and then
   resurrected. A userdata is a handle if its slot points back at it, which is quicker to ask than its metatable. */
static inline ty_object *ty_lua_to_object(lua_State *L, const ty_binding *b, int index, const ty_class *type) {
  const ty_handle *handle = lua_touserdata(L, index);
  if (!handle || lua_rawlen(L, index) != sizeof *handle || handle->slot - 1 >= b->slot_count) return NULL;
  const ty_slot *slot = &b->slots[handle->slot];
  bool current = slot->handle == handle && slot->generation == handle->generation;
  return current && slot->object->type == type ? slot->object : NULL;
}

static inline ty_tensor *ty_lua_to_tensor(lua_State *L, const ty_binding *b, int index) {
  return (ty_tensor *)ty_lua_to_object(L, b, index, &ty_tensor_class);
}

ty_tensor *ty_lua_check_tensor(lua_State *L, ty_binding *b, const char *word, int index, const char *name);

/* Pushes the one Lua value of an object, or nil for NULL. Takes the caller's reference, even if it raises. */
void ty_lua_give(lua_State *L, ty_binding *b, ty_object *object);
/* The same for a borrowed tensor. */
static inline void ty_lua_push_tensor(lua_State *L, ty_binding *b, ty_tensor *tensor) {
  ty_lua_give(L, b, (ty_object *)ty_retain(tensor));
}
/* The tensor with this serial if the slot still holds it and Lua can still reach it, else NULL. */
ty_tensor *ty_lua_recall(ty_binding *b, uint32_t slot, uint64_t serial);
/* Releases the objects whose handles the collector has cleared. */
void ty_lua_sweep(ty_binding *b);
/* Releases the objects that got their handles after `stamp`. Nothing may be able to reach those handles. */
void ty_lua_release_since(ty_binding *b, uint64_t stamp);

/* batching.c: the host's part in vmap */

ty_status ty_lua_run_batched(ty_host *host, ty_call *call, ty_batch_level level);
/* Runs the kernel of a composite op; for one example at a time if it asks for the values of a batched tensor. */
ty_status ty_lua_run_composite(ty_call *call, ty_kernel *kernel);
ty_status ty_lua_sum_examples(ty_host *host, ty_tensor **out, ty_tensor *tensor, ty_batch_level level);
ty_status ty_lua_loop_step(ty_host *host, ty_node *node, const ty_step *step, ty_status failure);

/* collector.c, cycles.c and rings.c */

void ty_lua_start_collector(lua_State *L, ty_binding *b);
/* Collects all that is unreachable, cycles through the engine too. */
void ty_lua_collect(lua_State *L, ty_binding *b);
/* Keeps the value at `index`, which counts from the bottom, for an object of the engine. */
ty_ref ty_lua_hold(lua_State *L, ty_binding *b, int index);
void ty_lua_push_held(lua_State *L, const ty_binding *b, ty_ref ref);
void ty_lua_drop(ty_host *host, ty_ref ref);
void ty_lua_mirror(lua_State *L, ty_binding *b);
void ty_lua_unmirror(ty_binding *b);
/* For a ty_visitor that looks only at objects. */
void ty_lua_ignore_ref(ty_visitor *visitor, ty_ref owned);
/* Frees the objects that only own each other. Runs no script. */
void ty_lua_free_rings(ty_binding *b);
/* As ty_set_grad, for a tensor of the script's choice, which may close a ring. */
ty_status ty_lua_set_grad(ty_binding *b, ty_tensor *self, ty_tensor *grad);

/* spares.c */

void ty_lua_start_spares(lua_State *L, ty_binding *b);
void ty_lua_end_spares(lua_State *L, ty_binding *b);

/* modes.c */

/* Puts the modes of the coroutines that are running into force. */
void ty_lua_sync_modes(lua_State *L, ty_binding *b);
void ty_lua_free_holders(ty_binding *b);

/* values.c */

/* Pushes a borrowed value. */
void ty_lua_push_value(lua_State *L, ty_binding *b, const ty_value *value);
void ty_lua_push_shape(lua_State *L, const ty_binding *b, int ndim, const int64_t *shape);
/* Pushes owned values and clears them, even if it raises. Returns `count`. */
int ty_lua_give_values(lua_State *L, ty_binding *b, ty_value *values, int count);

/* Pushes borrowed values as one sequence, with `n` if `counted`. */
void ty_lua_push_values(lua_State *L, ty_binding *b, const ty_value *values, int count, bool counted);

/* The keys of a table. */
typedef struct {
  lua_Integer length; /* the largest positive integer */
  bool holes;
  bool names; /* any other key */
} ty_table_keys;
ty_table_keys ty_lua_scan(lua_State *L, int index);
/* Pushes an empty table with that `__mode`. */
void ty_lua_push_weak(lua_State *L, const char *mode);
/* Sets a field of the table on top of the stack. */
void ty_lua_set_integer(lua_State *L, const char *name, int64_t value);

/* tensor.c */

/* Tells any trace that what follows may depend on the shape of `self`. */
void ty_lua_note_measured(ty_binding *b, const ty_tensor *self);
/* Replaces a first argument, which is a table, by x if it is { input = x } or { self = x }. */
void ty_lua_take_self_by_name(lua_State *L);

/* arguments.c */

/* The arguments of one call. Lists are owned; the rest is borrowed from the stack. */
typedef struct {
  ty_value values[TY_MAX_PARAMS];
  uint32_t owned;
  int out; /* the stack index of the keyword `out`, or 0 */
  bool requires_grad;
} ty_arguments;

/* Finds the overload of `op` that the values from `first` up fit, or raises. `flat`: every parameter comes by position,
   and only `op` itself is tried. Only under a trace may it run Lua. */
ty_op *ty_lua_match(ty_arguments *out, lua_State *L, ty_binding *b, ty_op *op, int first, bool flat);
void ty_arguments_clear(ty_arguments *self, ty_engine *engine);
/* Converts one value, into an owned one. On failure, sets the text "expected ..., got ...". */
ty_status ty_lua_read_value(ty_value *out, lua_State *L, ty_binding *b, int index, const ty_param *param);

/* calls.c */

void ty_lua_push_op(lua_State *L, ty_binding *b, ty_op *op);
ty_op *ty_lua_check_op(lua_State *L, ty_binding *b, int index);
/* The same, for an op that has a schema. */
ty_op *ty_lua_check_defined(lua_State *L, ty_binding *b, int index);
/* The built-in op that the function on top of the stack calls, or NULL. */
const ty_op *ty_lua_op_of_function(lua_State *L);
/* The same for the function of a frame, which may also be calling an op's object. The stack has room for two more. */
const ty_op *ty_lua_op_of_frame(lua_State *L, const ty_binding *b, const lua_Debug *frame);

/* library.c */

/* Declares the built-in ops that no script has needed yet, so that the engine can find any by name. */
void ty_lua_declare_all(lua_State *L, ty_binding *b);

/* callbacks.c */

/* Runs under ty_lua_protect, so it may raise. Returns the count of its results, which are on the stack. */
typedef int ty_lua_body(lua_State *L, ty_binding *b, void *context);

/* Calls `body` on the current thread with the top `arguments` values. If that raises, the error stays on the stack and
   the status is TY_ESCRIPT. The modes are afterwards as before. `builtin`: the body runs only Tycho's own Lua code,
   which keeps no tensor, and has no results, so the tensors that it made are released at once. */
ty_status ty_lua_protect(ty_binding *b, ty_lua_body *body, void *context, int arguments, bool builtin);
/* The body that calls the first of its values with the others. */
ty_lua_body ty_lua_call_rest;

typedef enum {
  TY_LUA_PLAIN_KERNEL,
  TY_LUA_KEYSET_KERNEL, /* gets the keys first */
  TY_LUA_HANDLER,       /* gets the op first, and the arguments as the op takes them */
} ty_lua_kernel_kind;

/* Pushes an argument as the op takes it: `nil` would ask for the default, which need not be None. */
void ty_lua_push_argument(lua_State *L, ty_binding *b, const ty_param *param, const ty_value *value);
/* Takes the results of a call from the stack, which holds only what its kernel returned, or raises. */
void ty_lua_read_results(lua_State *L, ty_binding *b, ty_call *call);

/* The Lua function at `index` as a kernel. */
ty_functor ty_lua_kernel(lua_State *L, ty_binding *b, int index, ty_lua_kernel_kind kind);
extern const ty_formula_host ty_lua_formula_host;
void ty_lua_init_host(ty_binding *b);

/* files.c */

/* Pushes zeroed memory that `release` gets, as its first argument, when the calling function returns or raises, and
   again when the memory is collected. */
void *ty_lua_push_guard(lua_State *L, size_t size, lua_CFunction release);

/* forward.c */

ty_status ty_lua_push_forward(ty_host *host, const ty_push *push);

/* Each of these adds its functions to the module, which is on top of the stack. */
void ty_lua_open_errors(lua_State *L, ty_binding *b);
void ty_lua_open_values(lua_State *L, ty_binding *b);
void ty_lua_open_calls(lua_State *L, ty_binding *b);
void ty_lua_open_library(lua_State *L, ty_binding *b);
void ty_lua_open_modes(lua_State *L, ty_binding *b);
void ty_lua_open_tensor(lua_State *L, ty_binding *b);
void ty_lua_open_elements(lua_State *L, ty_binding *b);
void ty_lua_open_autograd(lua_State *L, ty_binding *b);
void ty_lua_open_context(lua_State *L, ty_binding *b);
void ty_lua_open_function(lua_State *L, ty_binding *b);
void ty_lua_open_forward(lua_State *L, ty_binding *b);
void ty_lua_open_extension(lua_State *L, ty_binding *b);
void ty_lua_open_transforms(lua_State *L, ty_binding *b);
void ty_lua_open_fusion(lua_State *L, ty_binding *b);
void ty_lua_open_batching(lua_State *L, ty_binding *b);
void ty_lua_open_profiler(lua_State *L, ty_binding *b);
void ty_lua_open_process(lua_State *L, ty_binding *b);
void ty_lua_open_gpus(lua_State *L, ty_binding *b);
void ty_lua_open_nccl(lua_State *L, ty_binding *b);
void ty_lua_open_files(lua_State *L, ty_binding *b);
void ty_lua_open_canvas(lua_State *L, ty_binding *b);
void ty_lua_open_json(lua_State *L, ty_binding *b);
void ty_lua_open_interrupts(lua_State *L, ty_binding *b);
void ty_lua_open_terminal(lua_State *L, ty_binding *b);

#endif
