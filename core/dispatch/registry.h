/* The ops of one engine, their kernels, and the tables that say which kernel serves each key. */
#ifndef TY_DISPATCH_REGISTRY_H
#define TY_DISPATCH_REGISTRY_H

#include "dispatch/call.h"
#include "dispatch/schema.h"

#define TY_BUILTIN_PREFIX "tycho::"

/* A kernel and what comes with it. */
typedef struct {
  ty_kernel *run;
  const void *data;
  void (*drop)(ty_engine *engine, const void *data); /* frees `data`, perhaps while `run` is running; may be NULL */
  bool native; /* built in and written in C: it calls no op, and its results are exactly what its schema says */
} ty_functor;

typedef struct ty_registration {
  struct ty_registration *older; /* what it hides */
  ty_functor functor;
  uint64_t id;
  bool builtin;
  char place[]; /* where it was written */
} ty_registration;

/* What a key's slot in an op's table was filled from. */
typedef enum {
  TY_SOURCE_NOTHING,
  TY_SOURCE_KERNEL, /* one of the op's own, perhaps through an alias */
  TY_SOURCE_FALLBACK,
  TY_SOURCE_ENGINE,
} ty_source;

typedef struct {
  ty_source source;
  ty_key key; /* at which it was registered */
  const ty_registration *registration;
} ty_choice;

/* An op lives as long as its engine; declaring it again changes its schema and kernels in place. */
struct ty_op {
  ty_schema *schema; /* NULL for a name that has only named overloads */
  ty_keyset served;  /* the keys that a call stops at */
  uint32_t running;  /* calls in progress */
  struct {
    ty_kernel *run;
    const void *data;
  } table[TY_KEYS];
  bool native;      /* every device kernel is */
  bool direct;      /* a call on the CPU that has no derivative, under no mode, needs only the device's kernel */
  bool builtin;     /* of the namespace `tycho` */
  bool bare;        /* its name has no overload part, so a call to it tries the whole chain */
  bool fuses;       /* on large tensors it runs as under fuse */
  bool warned;      /* about a tensor that its forward uses without taking it */
  ty_op *original;  /* of a derived `name_`: the op that computes the new values */
  ty_op *overloads; /* the next one of the same name; the chain starts at the op without an overload's name */
  ty_op *next_in_bucket, *next_declared;
  ty_registration *kernels[TY_KEYS_AND_ALIASES];
  int host_ref;
  char *place;      /* of the definition */
  const char *word; /* the name in messages: "add" for tycho::add.Scalar, "demo::f" for demo::f */
  char name[];
};

/* The built-in ops that the engine itself calls. */
#define TY_KNOWN_OPS(X)                                                                                                \
  X(ADD, "add")                                                                                                        \
  X(ADD_, "add_")                                                                                                      \
  X(ANY, "any")                                                                                                        \
  X(AS_STRIDED, "_as_strided")                                                                                         \
  X(CLONE, "clone")                                                                                                    \
  X(COPY_, "copy_")                                                                                                    \
  X(DETACH, "detach")                                                                                                  \
  X(EMPTY_STRIDED, "_empty_strided")                                                                                   \
  X(ISNAN, "isnan")                                                                                                    \
  X(ONES, "ones")                                                                                                      \
  X(RESIZE_, "resize_")                                                                                                \
  X(ROW_MAJOR_COPY, "_row_major_copy")                                                                                 \
  X(SELECT, "select")                                                                                                  \
  X(SUM, "sum")                                                                                                        \
  X(TO_COPY, "_to_copy")                                                                                               \
  X(VIEW, "view")                                                                                                      \
  X(ZEROS, "zeros")

#define TY_KNOWN_OP_ID(id, name) TY_OP_##id,
typedef enum { TY_KNOWN_OPS(TY_KNOWN_OP_ID) TY_KNOWN_OP_COUNT } ty_known_op;

enum { TY_OP_BUCKETS = 1024 };

typedef struct ty_registry {
  ty_op *buckets[TY_OP_BUCKETS];
  ty_op *first, **last; /* in order of declaration */
  ty_op *known[TY_KNOWN_OP_COUNT];
  ty_registration *fallbacks[TY_KEYS];
  ty_kernel *defaults[TY_KEYS]; /* the engine's own kernel for an op that has none at a key */
  ty_kernel *run_fusing;        /* comes before all the kernels of an op that fuses */
  uint64_t last_id;
  bool sealed; /* false only while built-in ops are being declared */
} ty_registry;

const char *ty_key_name(ty_key key);
ty_status ty_key_parse(ty_key *out, const char *name);

ty_status ty_registry_new(ty_engine *engine);
void ty_registry_free(ty_engine *engine);

bool ty_is_builtin_name(const char *name);
/* By its full name, or NULL. */
ty_op *ty_op_find(const ty_engine *engine, const char *name);
/* With `replace`, an earlier op of that name loses its kernels and takes the new schema. */
ty_status ty_op_define(ty_op **out, ty_engine *engine, const char *schema, const char *place, bool replace);

/* Puts a kernel over those at `key`: of `op`, or with NULL a fallback for all ops. Takes `functor`, on failure too. */
ty_status ty_register(uint64_t *id, ty_engine *engine, ty_op *op, ty_key key, ty_functor functor, const char *place);
/* Does nothing if it is gone already. */
void ty_unregister(ty_engine *engine, ty_op *op, uint64_t id);

/* Which kernel serves `key`, by PyTorch's precedence. */
ty_choice ty_choose_kernel(const ty_engine *engine, const ty_op *op, ty_key key);

#endif
