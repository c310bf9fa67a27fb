/* The C interface of Tycho, for extensions that bring their own ops and kernels. */
#ifndef TYCHO_H
#define TYCHO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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

#endif
