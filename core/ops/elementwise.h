/* Ops that treat each element alone: formulas, copies, fills, ranges and optimisers' steps. */
#ifndef TY_OPS_ELEMENTWISE_H
#define TY_OPS_ELEMENTWISE_H

#include "formulas/formula.h"
#include "ops/backend.h"

#include "formulas/optimizer.h"

/* Room for one element of any dtype. */
typedef union {
  int64_t integer;
  double real;
} ty_element;

enum { TY_SHORT_ROW = 1024 };

/* One formula over arrays. */
typedef struct {
  ty_formula formula;
  ty_dtype dtype;   /* of the arithmetic: any but the 16-bit floats */
  uint32_t numbers; /* bit k is set if arrays[k] is one element of `dtype` in the host's memory */
  /* The result, then the operands, which broadcast to it. Each may have any dtype. */
  ty_array arrays[1 + TY_MAX_FORMULA_OPERANDS];
} ty_map;

/* Evenly spaced values: TY_V_INT ones, which wrap, or TY_V_FLOAT ones, of which those from `turn` on count back from
   `last`, so that both ends are exact. */
typedef struct {
  ty_value first, step;
  double last;
  int64_t turn;
} ty_ramp;

struct ty_padding;

/* An array that is written shares no memory with another, unless the two are the same elements. */
typedef struct ty_elementwise_kernels {
  ty_status (*map)(const ty_map *map);
  /* The same for at most TY_SHORT_ROW contiguous elements, all of `dtype`: data[0] gets them, and operand data[k] has
     as many, or one if bit k of `singles` is set. May be NULL. */
  void (*map_row)(ty_formula formula, ty_dtype dtype, void **data, uint32_t singles, int64_t n);
  /* Broadcasts and converts arrays[1], whose strides may be negative, into arrays[0]. */
  ty_status (*copy)(const ty_array *arrays);
  /* `element` has the dtype of `out`. */
  ty_status (*fill)(const ty_array *out, ty_element element);
  /* May be NULL: copies and fills can do the same, in more passes. */
  ty_status (*pad)(const struct ty_padding *job);
  /* `out` is contiguous. */
  ty_status (*ramp)(const ty_array *out, const ty_ramp *ramp);
  /* `integers` is contiguous. */
  ty_status (*holds_zero)(bool *out, const ty_array *integers);
  /* The arrays have one shape and one floating dtype: parameter, gradient and, if `count` is 3, momentum. */
  ty_status (*sgd)(const ty_array *arrays, int count, const ty_sgd *settings);
  /* Likewise: parameter, gradient, the two moments and, if `count` is 5, the greatest second moment so far. */
  ty_status (*adam)(const ty_array *arrays, int count, const ty_adam *settings);
} ty_elementwise_kernels;

/* The dtype to which `count` tensors and numbers promote. */
static inline ty_dtype ty_common_dtype(const ty_call *call, const ty_value *inputs, int count) {
  for (int k = 0; k < count; k++)
    if (inputs[k].tag != TY_V_TENSOR || inputs[k].tensor->dtype != inputs[0].tensor->dtype)
      return ty_result_dtype(call->engine, inputs, count);
  return inputs[0].tensor->dtype;
}

/* Makes results[0] the formula of the operands: tensors, which broadcast, and numbers, with NaN for None. `dtype` is
   that of the inputs together, before the formula's traits apply. */
ty_status ty_apply(ty_call *call, ty_formula formula, ty_dtype dtype, const ty_value *operands);

/* Fails, naming the argument, if args[index] is a number that `dtype` cannot hold. */
ty_status ty_arg_fits(const ty_call *call, int index, ty_dtype dtype);
/* Fails unless args[index] is such a number or a 0-dim tensor. */
ty_status ty_arg_single(const ty_call *call, int index, ty_dtype dtype);
/* Fails unless the tensor at args[index] has this dtype. */
ty_status ty_arg_dtype_is(const ty_call *call, int index, ty_dtype dtype);

#endif
