/* The state of one engine, and the counted objects that live in it. */
#ifndef TY_TENSOR_STATE_H
#define TY_TENSOR_STATE_H

#include "base/heap.h"

enum { TY_DEVICE_KINDS = TY_CUDA + 1, TY_MAX_LEVELS = 32 };

/* Dispatch keys, from the last to run to the first. A device's key is its ty_device_kind. */
typedef enum {
  TY_KEY_CPU,
  TY_KEY_CUDA,
  TY_KEY_INTERCEPT,
  TY_KEY_REWRITE,       /* where functionalize does its work, */
  TY_KEY_FUNCTIONALIZE, /* after any kernel that a script has for that */
  TY_KEY_BATCHED,       /* where vmap does its work */
  TY_KEY_INPLACE_OR_VIEW,
  TY_KEY_AUTOGRAD_CPU,
  TY_KEY_AUTOGRAD_CUDA,
  TY_KEY_AUTOCAST_CPU,
  TY_KEY_AUTOCAST_CUDA,
  TY_KEYS,
  /* Aliases: a kernel is registered at one, and serves several keys. */
  TY_KEY_AUTOGRAD = TY_KEYS,
  TY_KEY_COMPOSITE_IMPLICIT,
  TY_KEY_COMPOSITE_EXPLICIT,
  TY_KEYS_AND_ALIASES,
} ty_key;

typedef uint32_t ty_keyset;
#define TY_KEY_BIT(key) ((ty_keyset)1 << (key))
#define TY_DEVICE_KEYS (TY_KEY_BIT(TY_KEY_CPU) | TY_KEY_BIT(TY_KEY_CUDA))
#define TY_AUTOGRAD_KEYS (TY_KEY_BIT(TY_KEY_AUTOGRAD_CPU) | TY_KEY_BIT(TY_KEY_AUTOGRAD_CUDA))
#define TY_AUTOCAST_KEYS (TY_KEY_BIT(TY_KEY_AUTOCAST_CPU) | TY_KEY_BIT(TY_KEY_AUTOCAST_CUDA))

enum {
  TY_MODE_NO_GRAD = 1 << 0,
  TY_MODE_BELOW_AUTOGRAD = 1 << 1, /* the autograd keys are skipped */
  TY_MODE_INFERENCE = 1 << 2,
  TY_MODE_ANOMALY = 1 << 3,
  TY_MODE_FUSE = 1 << 10, /* see transforms/fusion.h */
  /* Shift these two by a ty_device_kind. The second asks for float16 on the CPU, and for bfloat16 on CUDA. */
  TY_MODE_AUTOCAST_CPU = 1 << 16,
  TY_MODE_AUTOCAST_OTHER_CPU = 1 << 18,
  TY_MODE_AUTOCAST = TY_MODE_AUTOCAST_CPU | TY_MODE_AUTOCAST_CPU << TY_CUDA,
  TY_MODE_BELOW_FUNCTIONALIZE = 1 << 8, /* that key is skipped, but not Rewrite */
};

/* Everything that changes what a call does. A scope copies it, changes it and copies it back. */
typedef struct {
  uint32_t flags;
  uint32_t hidden_levels;             /* of forward mode: ops neither read nor give tangents there */
  struct ty_interceptor *interceptor; /* the innermost of each */
  struct ty_interceptor *rewriter;
  struct ty_watcher *watcher;
  struct ty_checkpoint *checkpoint;
} ty_modes;

/* A value of the host's language that the engine keeps for it; 0 is none. */
typedef uint32_t ty_ref;

/* One run of vmap: the engine's serial at its start, which is never 0, and the count of its examples. */
typedef struct {
  int64_t id, size;
} ty_batch_level;

/* See transforms/batch.h. */
typedef struct {
  int users;                     /* batched storages and node outputs, and scopes; without any, no call looks further */
  int passes;                    /* backward passes that are running */
  struct ty_batch_scope *scopes; /* the innermost */
  ty_batch_level refused;        /* the level whose values were last asked for */
} ty_batching;

struct ty_call;
struct ty_node;
struct ty_push;
struct ty_step;

/* What the engine asks of the program that embeds it. */
typedef struct ty_host {
  /* Calls a function, with `tensor` unless that is NULL. *out is the tensor that it returns, or NULL. */
  ty_status (*call)(struct ty_host *host, ty_tensor **out, ty_ref function, ty_tensor *tensor);
  /* Gives the tangents of a call's outputs: see autograd/forward.h. */
  ty_status (*push_forward)(struct ty_host *host, const struct ty_push *push);
  /* Serves a call whose arguments are batched at `level` and none higher, or that draws random numbers under vmap. */
  ty_status (*run_batched)(struct ty_host *host, struct ty_call *call, ty_batch_level level);
  /* The sum of a tensor over the examples of a level, as a differentiable op. */
  ty_status (*sum_examples)(struct ty_host *host, ty_tensor **out, ty_tensor *tensor, ty_batch_level level);
  /* Forgets the failure of a step that asked for batched values, and runs it for one example at a time. */
  ty_status (*loop_step)(struct ty_host *host, struct ty_node *node, const struct ty_step *step, ty_status failure);
  /* Forgets a value. Runs no script. */
  void (*drop)(struct ty_host *host, ty_ref ref);
  /* May run a script, so kernels call it only while they hold no ty_array. */
  ty_status (*warn)(struct ty_host *host, const char *message);
  /* Writes "file:line" of the script that is calling. */
  void (*locate)(struct ty_host *host, char *place, size_t size);
} ty_host;

typedef struct ty_object ty_object;

/* Is shown what an object owns, so that the host can find the cycles that pass through its values. */
typedef struct ty_visitor {
  void (*object)(struct ty_visitor *visitor, ty_object *owned); /* accepts NULL */
  void (*ref)(struct ty_visitor *visitor, ty_ref owned);        /* accepts 0 */
} ty_visitor;

typedef struct {
  void (*destroy)(ty_object *self);                       /* releases what it owns and frees it */
  void (*traverse)(ty_object *self, ty_visitor *visitor); /* NULL if it owns nothing */
} ty_class;

/* The start of every tensor, node, generator and checkpoint. */
struct ty_object {
  const ty_class *type;
  ty_engine *engine;
  uint32_t refs;
  uint32_t slot; /* the host's, to find the object's handle; 0 when it has none */
  union {
    uint64_t serial; /* grows with each object made */
    ty_object *next_dying;
  };
};

struct ty_engine {
  ty_heap heap;
  bool crowded; /* a GPU's memory has grown so much that the host should collect its garbage, and clear this */
  ty_modes modes;
  ty_batching batching;
  ty_host *host;
  uint64_t serial;     /* of the newest object */
  size_t tensor_bytes; /* the elements of all storages on the CPU */
  uint64_t tensor_bytes_ever;
  struct ty_profiler *profiler; /* NULL unless a profile is being taken */
  uint64_t inspections;         /* counts the looks at a tensor's shape or dtype, by which a trace may be specialised */
  int rewriters;                /* that have begun and not ended, whatever the modes hide */
  ty_object *dying;             /* a work list, so that freeing a deep graph does not recurse */
  bool destroying;
  ty_dtype default_dtype;
  int autograd_fallback; /* a ty_fallback_mode */
  ty_generator *generator;
  uint32_t open_levels;                 /* of forward mode, bit n for level n */
  uint64_t level_opened[TY_MAX_LEVELS]; /* the serial then */
  struct ty_tangent *tangents[TY_MAX_LEVELS];
  struct ty_registry *registry;
  const struct ty_backend *backends[TY_DEVICE_KINDS]; /* NULL for a kind that this build cannot run on */
  const struct ty_gpus *gpus;
  struct {
    struct ty_queue *queues; /* NULL until a GPU is opened */
    uint64_t opened;         /* bit n for GPU n */
    const char *op;          /* whose native kernel ran last on one, */
    uint64_t calls;          /* and how many have */
  } gpu;
  struct {
    int64_t floor; /* on the CPU, a result with fewer elements is computed at once */
    size_t spared; /* bytes that deferred results have not allocated; the host clears it */
  } fusion;
};

/* Field by field: GCC would build a literal on the stack, and stall on reading it back. */
static inline void ty_object_start(ty_object *self, ty_engine *engine, const ty_class *type) {
  self->type = type;
  self->engine = engine;
  self->refs = 1;
  self->slot = 0;
  self->serial = ++engine->serial;
}

void ty_object_destroy(ty_object *self);

/* Gives up one reference. Accepts NULL. */
static inline void ty_object_release(ty_object *self) {
  if (self && --self->refs == 0) ty_object_destroy(self);
}

ty_status ty_warn(ty_engine *engine, const char *format, ...) TY_PRINTF(2);

#endif
