/* The C interface of Tycho, for extensions that bring their own ops and kernels. An extension links with no library
   of Tycho's: it is handed a table of functions. See docs/custom-ops.md. */
#ifndef TYCHO_H
#define TYCHO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An extension loads only into a Tycho of the same ABI version, and of the same or a later revision. A revision adds
   to the end of ty_api and of the enums, and changes nothing else. */
#define TY_ABI_VERSION 1
#define TY_ABI_REVISION 0

#define TY_MAX_DIMS 16

typedef struct ty_engine ty_engine; /* one for each Lua state, used by one thread at a time */
typedef struct ty_tensor ty_tensor; /* reference counted */
typedef struct ty_generator ty_generator;

typedef enum {
  TY_OK,
  TY_EVALUE,  /* an argument has a wrong type or value */
  TY_ESHAPE,  /* shapes do not fit */
  TY_ESTATE,  /* the call is not allowed now, or has no derivative */
  TY_ENOMEM,  /* memory cannot hold it */
  TY_EIO,     /* a file cannot be read or written */
  TY_ESCRIPT, /* a script's callback raised an error: return this status to let it pass */
} ty_status;

typedef enum {
  TY_BOOL,
  TY_UINT8,
  TY_INT8,
  TY_INT16,
  TY_INT32,
  TY_INT64,
  TY_FLOAT16,
  TY_BFLOAT16,
  TY_FLOAT32,
  TY_FLOAT64,
} ty_dtype;

typedef enum { TY_CPU, TY_CUDA } ty_device_kind;

typedef struct {
  int16_t kind; /* a ty_device_kind */
  int16_t index;
} ty_device;

typedef enum {
  TY_V_NONE,
  TY_V_TENSOR,
  TY_V_INT,
  TY_V_FLOAT,
  TY_V_BOOL, /* in `integer`, as 0 or 1 */
  TY_V_STRING,
  TY_V_DTYPE,
  TY_V_DEVICE,
  TY_V_GENERATOR,
  TY_V_TENSORS, /* an absent entry of a `Tensor?[]` is NULL */
  TY_V_INTS,
  TY_V_FLOATS,
  TY_V_BOOLS, /* in `integers` */
} ty_tag;

/* An argument or a result of an op. Dims and indices count from 1, as they do in Lua. */
typedef struct {
  int32_t tag;   /* a ty_tag */
  int32_t count; /* the entries of a list, or the bytes of a string before its final NUL */
  union {
    ty_tensor *tensor;
    int64_t integer;
    double real;
    const char *string;
    ty_dtype dtype;
    ty_device device;
    ty_generator *generator;
    ty_tensor **tensors;
    int64_t *integers;
    double *reals;
  };
} ty_value;

/* The elements of a tensor. It is valid until the tensor is released, resized or passed to an op. */
typedef struct {
  void *data; /* the first element */
  ty_dtype dtype;
  int ndim;
  int64_t numel;
  const int64_t *shape;
  const int64_t *stride; /* in elements, never negative */
} ty_array;

typedef struct ty_api ty_api;

/* One call of an extension's kernel. */
typedef struct {
  const ty_api *api;
  ty_engine *engine;
  /* Borrowed: one for each parameter, of its type, with defaults filled in. An absent optional is TY_V_NONE. */
  const ty_value *args;
  /* They start as TY_V_NONE. The engine takes what the kernel stores here, even if the kernel then fails. A result
     Tensor(a!) is filled in by the engine. */
  ty_value *results;
  void *data; /* as given to `impl` */
} ty_kernel_call;

typedef ty_status ty_extension_kernel(const ty_kernel_call *call);

/* Functions borrow their arguments. On TY_OK the caller owns *out; another status is to be returned as it is. */
struct ty_api {
  /* Keeps a text, formatted as by printf, for the error that the script will get, and returns `status`. */
  ty_status (*fail)(ty_status status, const char *format, ...);

  /* As tycho.library.define and impl. `op` is a name such as "demo::add", `key` one such as "CPU". */
  ty_status (*define)(ty_engine *engine, const char *schema);
  ty_status (*impl)(ty_engine *engine, const char *op, const char *key, ty_extension_kernel *kernel, void *data);
  /* Calls an op by its full name, such as "tycho::add.Scalar", with the first `count` of its parameters. `results`
     has room for `result_count`, which must be the op's; each is to be cleared. */
  ty_status (*call)(ty_value *results, int result_count, ty_engine *engine, const char *op, const ty_value *args,
                    int count);

  /* An uninitialised, contiguous tensor. */
  ty_status (*empty)(ty_tensor **out, ty_engine *engine, ty_device device, ty_dtype dtype, int ndim,
                     const int64_t *shape);
  /* The values of `tensor`, contiguous and of `dtype`, with no history: a copy, or the same memory. */
  ty_status (*contiguous)(ty_tensor **out, ty_tensor *tensor, ty_dtype dtype);
  /* Open the elements. Write only to a new tensor, or to an argument that the schema declares as Tensor(a!). */
  ty_status (*read)(ty_array *out, ty_tensor *tensor);
  ty_status (*write)(ty_array *out, ty_tensor *tensor);
  ty_device (*device)(const ty_tensor *tensor);
  ty_tensor *(*retain)(ty_tensor *tensor);
  void (*release)(ty_tensor *tensor); /* accepts NULL */

  /* A list of `count` zeros or NULLs, for a result. It owns the tensors that are put in it. */
  ty_status (*list)(ty_value *out, ty_engine *engine, ty_tag tag, int64_t count);
  /* An owned copy of a value, as a string must be to become a result. */
  ty_status (*copy)(ty_value *out, ty_engine *engine, ty_value value);
  /* Releases an owned value, and leaves TY_V_NONE. */
  void (*clear)(ty_value *value, ty_engine *engine);

  /* Runs `task` over ranges of at least `grain` of the `count` items, on Tycho's threads, and waits for all. A task
     must call nothing in this table. */
  void (*parallel_for)(int64_t count, int64_t grain, void (*task)(void *context, int64_t begin, int64_t end, int part),
                       void *context);
};

typedef struct {
  uint32_t abi_version, abi_revision;
  const char *name;
  ty_status (*open)(const ty_api *api, ty_engine *engine); /* runs once for each Lua state that loads it */
} ty_extension;

/* Makes a shared library a Lua module called `name`, which `require` and tycho.ops.load_library both load. `open` is
   the function of ty_extension. Write it once, at file scope, after including lua.h. */
#define TY_EXTENSION(name, open)                                                                                       \
  TY_EXPORT int luaopen_##name(lua_State *L) {                                                                         \
    static const ty_extension extension = {TY_ABI_VERSION, TY_ABI_REVISION, #name, open};                              \
    if (lua_getfield(L, LUA_REGISTRYINDEX, TY_EXTENSION_LOADER) == LUA_TNIL) {                                         \
      lua_getglobal(L, "require");                                                                                     \
      lua_pushliteral(L, "tycho");                                                                                     \
      lua_call(L, 1, 0);                                                                                               \
      lua_getfield(L, LUA_REGISTRYINDEX, TY_EXTENSION_LOADER);                                                         \
    }                                                                                                                  \
    lua_pushlightuserdata(L, (void *)&extension);                                                                      \
    lua_call(L, 1, 0);                                                                                                 \
    return 0;                                                                                                          \
  }                                                                                                                    \
  TY_EXPORT int tycho_extension_open(lua_State *L) { return luaopen_##name(L); }

#define TY_EXTENSION_LOADER "tycho.extension_loader"
#ifdef __cplusplus
#define TY_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define TY_EXPORT __attribute__((visibility("default")))
#endif

#endif
