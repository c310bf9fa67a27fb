/* One call of an op, as a kernel sees it. */
#ifndef TY_DISPATCH_CALL_H
#define TY_DISPATCH_CALL_H

#include "dispatch/value.h"
#include "tensor/geometry.h"

typedef struct ty_op ty_op;

typedef struct ty_call {
  ty_engine *engine;
  ty_op *op;
  /* One for each parameter of the schema, of its type, with defaults filled in. A `float` is always TY_V_FLOAT, a
     `Scalar` or `Number` keeps its tag, and an absent optional is TY_V_NONE. */
  const ty_value *args;
  /* They start as None. The kernel stores owned values; if it then fails, the dispatcher releases them. */
  ty_value *results;
  /* In a derived `name_`, the tensor that the result will be copied into. A kernel that is past its checks may write
     there directly and return it, if shape and dtype are the result's and no input overlaps it in part. */
  ty_tensor *into;
  const void *data; /* what the kernel was registered with */
  ty_keyset keys;   /* the key being served and those below it */
  ty_device device; /* of the tensor arguments, a GPU first; else of a `Device` argument; else the CPU */
} ty_call;

typedef ty_status ty_kernel(ty_call *call);

/* Fails with "argument 2 'other': " and the text. `index` counts from 0, as in `args`. */
#define ty_fail_arg(status, call, index, ...) (ty_set_error(__VA_ARGS__), ty_blame_arg(call, index), (status))
/* Puts "argument 2 'other': " before the text of the last failure. */
void ty_blame_arg(const ty_call *call, int index);

/* The axis that the `Dim` at args[index] names among `ndim`. A 0-dim tensor takes 1 and -1, as axis 0. */
ty_status ty_arg_axis(int *out, const ty_call *call, int index, int ndim);
/* The axes of a `Dim` or `Dim[]`, bit n for axis n; no bit for None or an empty list. Refuses a repeated dim. */
ty_status ty_arg_axes(uint32_t *out, const ty_call *call, int index, int ndim);
/* Which of `choices`, a list that ends in NULL, the `str` at args[index] is. */
ty_status ty_arg_choice(int *out, const ty_call *call, int index, const char *const *choices);

/* Makes results[index] own `tensor`. */
static inline ty_status ty_return(ty_call *call, int index, ty_tensor *tensor) {
  call->results[index] = ty_tensor_value(tensor);
  return TY_OK;
}

/* Makes results[index] an uninitialised, contiguous tensor on the call's device, and opens it for writing. */
ty_status ty_output(ty_array *out, ty_call *call, int index, ty_dtype dtype, int ndim, const int64_t *shape);

/* A kernel written in C, which the built-in declaration of that name finds: by "add.Scalar" first, then by "add".
   Each family of core/ops exports an array of them that ends in {0}. */
typedef struct {
  const char *name;
  ty_kernel *kernel;
  const void *data;
  bool crosses; /* it takes tensors of several devices */
} ty_native;

#endif
