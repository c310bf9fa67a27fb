/* From a formula and its operands to a result: dtype, shape, layout, and the ops that are one formula. */
#include "ops/elementwise.h"

#include "ops/blame.h"
#include "ops/copy.h"
#include "ops/pending.h"
#include "tensor/iterator.h"
#include "tensor/storage.h"

#include <math.h>
#include <string.h>

ty_status ty_arg_fits(const ty_call *call, int index, ty_dtype dtype) {
  ty_value value = call->args[index];
  if (value.tag == TY_V_NONE || value.tag == TY_V_TENSOR) return TY_OK;
  ty_status status = ty_check_fits(value, dtype);
  if (status != TY_OK) ty_blame_arg(call, index);
  return status;
}

ty_status ty_arg_single(const ty_call *call, int index, ty_dtype dtype) {
  const ty_tensor *value = ty_optional_tensor(call->args[index]);
  if (value && value->ndim > 0)
    return ty_fail_arg(TY_ESHAPE, call, index, "expected a number or a 0-dim tensor, got shape %s", TY_SHAPE(value));
  return ty_arg_fits(call, index, dtype);
}

ty_status ty_arg_dtype_is(const ty_call *call, int index, ty_dtype dtype) {
  ty_dtype got = call->args[index].tensor->dtype;
  if (got == dtype) return TY_OK;
  return ty_fail_arg(TY_EVALUE, call, index, "expected a tensor of %s, got one of %s", ty_dtype_name(dtype),
                     ty_dtype_name(got));
}

/* Applies the formula's traits to the dtype of its inputs. */
static ty_status settle(ty_formula *formula, ty_dtype *dtype, const ty_engine *engine) {
  unsigned traits = ty_signatures[*formula].traits;
  const char *expected = NULL;
  if (traits & LOGICAL) *dtype = TY_BOOL;
  if (ty_is_floating(*dtype)) {
    if (traits & INTEGERS_ONLY) expected = traits & NO_BOOL ? "an integer" : "an integer or bool";
  } else if (*dtype == TY_BOOL && (traits & NO_BOOL)) {
    expected = traits & INTEGERS_ONLY ? "an integer" : "an integer or floating-point";
  } else if (traits & LIFTS) {
    *dtype = engine->default_dtype;
  } else if (traits & ROUNDS) {
    *formula = TY_FORMULA_same;
  } else if (traits & REALS_ONLY) {
    expected = "a floating-point";
  }
  return expected ? ty_fail(TY_EVALUE, "expected %s dtype, got %s", expected, ty_dtype_name(*dtype)) : TY_OK;
}

/* The number that an element of `dtype` would hold. */
static ty_value narrowed(ty_value number, ty_dtype dtype) {
  ty_element element;
  ty_element_store(&element, dtype, number);
  return ty_element_load(&element, dtype);
}

static ty_status refuse_zero(const ty_call *call, ty_value divisor, ty_dtype dtype) {
  bool zero = false;
  if (divisor.tag == TY_V_TENSOR) {
    TY_AUTO ty_tensor *packed = NULL;
    ty_array values;
    TY_TRY(ty_packed(&packed, divisor.tensor, dtype));
    TY_TRY(ty_read(&values, packed));
    TY_TRY(ty_backend_of(call)->elementwise->holds_zero(&zero, &values));
  } else {
    zero = narrowed(divisor, dtype).integer == 0;
  }
  return zero ? ty_fail_arg(TY_EVALUE, call, 1, "integer division by zero") : TY_OK;
}

static bool can_write_into(const ty_tensor *into, const ty_value *operands, int count) {
  for (int k = 0; k < count; k++) {
    const ty_tensor *operand = ty_optional_tensor(operands[k]);
    if (operand && operand != into && ty_may_overlap(operand, into) && !ty_same_elements(operand, into)) return false;
  }
  return true;
}

/* The shape to which the operands broadcast, and whether each is contiguous. */
typedef struct {
  int ndim;
  const int64_t *shape; /* an operand's own, or `widened` */
  ty_shape widened;
  bool row_major;
} outline;

static ty_status find_outline(outline *out, const ty_call *call, const ty_value *operands, int count) {
  out->ndim = 0;
  out->shape = NULL;
  out->row_major = true;
  for (int k = 0; k < count; k++) {
    const ty_tensor *operand = ty_optional_tensor(operands[k]);
    if (!operand || operand->ndim == 0) continue;
    out->row_major &= operand->contiguous;
    if (out->ndim == 0) {
      out->ndim = operand->ndim;
      out->shape = operand->shape;
    } else if (!ty_broadcasts_to(operand->ndim, operand->shape, out->ndim, out->shape)) {
      out->widened.ndim = out->ndim;
      memmove(out->widened.size, out->shape, sizeof(int64_t) * out->ndim);
      TY_TRY(ty_blame_tensor(call, operand, ty_broadcast(&out->widened, operand->ndim, operand->shape)));
      out->ndim = out->widened.ndim;
      out->shape = out->widened.size;
    }
  }
  return TY_OK;
}

/* Strides without gaps, by which the dims lie in memory in the order of the operands'. */
static ty_status follow_layout(int64_t *stride, const outline *whole, const ty_value *operands, int count) {
  ty_array layouts[TY_MAX_FORMULA_OPERANDS];
  int axes[TY_MAX_DIMS], tensors = 0;
  int64_t numel = 0, next = 1;
  TY_TRY(ty_count_elements(&numel, whole->ndim, whole->shape)); /* so the strides cannot overflow */
  for (int k = 0; k < count && !whole->row_major; k++) {
    const ty_tensor *operand = ty_optional_tensor(operands[k]);
    if (operand) layouts[tensors++] = (ty_array){.ndim = operand->ndim, .shape = operand->shape, operand->stride};
  }
  ty_order_axes(axes, whole->ndim, whole->shape, layouts, tensors);
  for (int i = 0; i < whole->ndim; i++) {
    stride[axes[i]] = next;
    next *= TY_MAX(whole->shape[axes[i]], 1);
  }
  return TY_OK;
}

static bool works_in_place(const ty_call *call, ty_dtype dtype, const outline *whole, const ty_value *operands,
                           int count) {
  const ty_tensor *into = call->into;
  return into && into->dtype == dtype && ty_has_shape(into, whole->ndim, whole->shape) &&
         can_write_into(into, operands, count);
}

/* Makes results[0], and opens it as map->arrays[0]. */
static ty_status open_result(ty_map *map, ty_call *call, ty_dtype dtype, const ty_value *operands, int count) {
  outline whole;
  TY_TRY(find_outline(&whole, call, operands, count));
  ty_tensor *result = NULL;
  if (works_in_place(call, dtype, &whole, operands, count)) {
    result = ty_retain(call->into);
  } else if (whole.row_major) {
    TY_TRY(ty_empty(&result, call->engine, call->device, dtype, whole.ndim, whole.shape));
  } else {
    int64_t stride[TY_MAX_DIMS];
    TY_TRY(follow_layout(stride, &whole, operands, count));
    TY_TRY(ty_empty_strided(&result, call->engine, call->device, dtype, whole.ndim, whole.shape, stride));
  }
  ty_return(call, 0, result);
  return ty_write(&map->arrays[0], result);
}

static ty_status check_divisor(const ty_call *call, ty_signature signature, ty_dtype dtype, const ty_value *operands) {
  return (signature.traits & DIVIDES) && !ty_is_floating(dtype) ? refuse_zero(call, operands[1], dtype) : TY_OK;
}

/* Leaves results[0] None if there is nothing to gain. */
static __attribute__((noinline)) ty_status try_fusing(ty_call *call, ty_formula formula, ty_dtype dtype,
                                                      const ty_value *operands) {
  ty_signature signature = ty_signatures[formula];
  ty_application application = {formula, ty_math_dtype(dtype), signature.traits & TEST ? TY_BOOL : dtype, operands};
  outline whole;
  int64_t numel = 0, stride[TY_MAX_DIMS];
  TY_TRY(find_outline(&whole, call, operands, signature.operands));
  TY_TRY(ty_count_elements(&numel, whole.ndim, whole.shape));
  if (!ty_may_defer(call, &application, numel)) return TY_OK;
  bool in_place = works_in_place(call, application.dtype, &whole, operands, signature.operands);
  if (in_place && !ty_gains_in_place(call->into, &application)) return TY_OK;
  TY_TRY(check_divisor(call, signature, dtype, operands));
  if (in_place) {
    ty_return(call, 0, ty_retain(call->into));
    return ty_fuse_into(call->into, &application);
  }
  TY_TRY(follow_layout(stride, &whole, operands, signature.operands));
  return ty_defer(call, &application, whole.ndim, whole.shape, stride);
}

static ty_status evaluate(ty_call *call, ty_formula formula, ty_dtype dtype, const ty_value *operands) {
  if (TY_UNLIKELY(ty_is_fusing(call->engine))) {
    TY_TRY(try_fusing(call, formula, dtype, operands));
    if (call->results[0].tag != TY_V_NONE) return TY_OK;
  }
  ty_signature signature = ty_signatures[formula];
  ty_element elements[TY_MAX_FORMULA_OPERANDS];
  ty_map map;
  map.formula = formula;
  map.dtype = ty_math_dtype(dtype);
  map.numbers = 0;
  for (int k = 0; k < signature.operands; k++) {
    if (operands[k].tag == TY_V_TENSOR) {
      TY_TRY(ty_read(&map.arrays[k + 1], operands[k].tensor));
      continue;
    }
    ty_element_store(&elements[k], map.dtype, operands[k].tag == TY_V_NONE ? ty_float(NAN) : operands[k]);
    map.arrays[k + 1] = (ty_array){.data = &elements[k], .dtype = map.dtype, .numel = 1};
    map.numbers |= 2U << k;
  }
  TY_TRY(open_result(&map, call, signature.traits & TEST ? TY_BOOL : dtype, operands, signature.operands));
  if (map.arrays[0].numel == 0) return TY_OK;
  TY_TRY(check_divisor(call, signature, dtype, operands));
  return ty_backend_of(call)->elementwise->map(&map);
}

/* Rounds the inputs to `dtype` first, where the wider arithmetic would keep digits that change the answer. */
static ty_status evaluate_narrowed(ty_call *call, ty_formula formula, ty_dtype dtype, const ty_value *operands) {
  ty_signature signature = ty_signatures[formula];
  ty_tensor *copies[TY_MAX_FORMULA_OPERANDS] = {0};
  ty_value rounded[TY_MAX_FORMULA_OPERANDS] = {0};
  ty_status status = TY_OK;
  for (int k = 0; k < signature.operands && status == TY_OK; k++) {
    ty_tensor *tensor = ty_optional_tensor(operands[k]);
    rounded[k] = tensor || k >= signature.inputs ? operands[k] : narrowed(operands[k], dtype);
    if (!tensor || tensor->dtype == dtype || tensor->dtype == TY_BOOL) continue;
    status = ty_empty_like(&copies[k], tensor, dtype);
    if (status == TY_OK) status = ty_copy(copies[k], tensor);
    rounded[k] = ty_tensor_value(copies[k]);
  }
  if (status == TY_OK) status = evaluate(call, formula, dtype, rounded);
  for (int k = 0; k < signature.operands; k++) ty_release(copies[k]);
  return status;
}

/* The operands of a formula as short rows. On small tensors, planning for any others costs more than the arithmetic. */
typedef struct {
  ty_tensor *model; /* the result has its shape */
  void *data[1 + TY_MAX_FORMULA_OPERANDS];
  ty_element numbers[TY_MAX_FORMULA_OPERANDS];
  uint32_t singles;
} short_rows;

static inline bool find_short_rows(short_rows *out, ty_dtype dtype, const ty_value *operands, int count) {
  out->model = NULL;
  out->singles = 0;
  for (int k = 0; k < count; k++) {
    ty_tensor *operand = ty_optional_tensor(operands[k]);
    if (!operand) {
      out->data[k + 1] = &out->numbers[k];
      ty_element_store(&out->numbers[k], dtype, operands[k].tag == TY_V_NONE ? ty_float(NAN) : operands[k]);
      out->singles |= 2U << k;
      continue;
    }
    if (operand->dtype != dtype || !operand->contiguous || !(out->data[k + 1] = ty_settled_data(operand))) return false;
    if (!out->model)
      out->model = operand;
    else if (operand->ndim == 0)
      out->singles |= 2U << k;
    else if (!ty_same_shape(operand, out->model))
      return false;
  }
  return out->model && out->model->numel <= TY_SHORT_ROW;
}

static __attribute__((noinline)) ty_status apply_generally(ty_call *call, ty_formula formula, ty_dtype dtype,
                                                           const ty_value *operands) {
  if (settle(&formula, &dtype, call->engine) != TY_OK) {
    for (int k = 0; k < ty_signatures[formula].operands; k++)
      if (operands[k].tag == TY_V_TENSOR && operands[k].tensor->dtype == dtype)
        return ty_blame_tensor(call, operands[k].tensor, TY_EVALUE);
    return TY_EVALUE;
  }
  if (TY_UNLIKELY(ty_math_dtype(dtype) != dtype) && (ty_signatures[formula].traits & TEST))
    return evaluate_narrowed(call, formula, dtype, operands);
  return evaluate(call, formula, dtype, operands);
}

ty_status ty_apply(ty_call *call, ty_formula formula, ty_dtype dtype, const ty_value *operands) {
  ty_signature signature = ty_signatures[formula];
  const ty_elementwise_kernels *kernels = call->engine->backends[call->device.kind]->elementwise;
  bool keeps_dtype =
      (dtype == TY_FLOAT32 || dtype == TY_FLOAT64) && !(signature.traits & (TEST | LOGICAL | INTEGERS_ONLY));
  short_rows rows;
  if (!keeps_dtype || !kernels->map_row || call->into || ty_is_fusing(call->engine) ||
      !find_short_rows(&rows, dtype, operands, signature.operands))
    return apply_generally(call, formula, dtype, operands);
  ty_tensor *result = NULL;
  TY_TRY(ty_empty_like(&result, rows.model, dtype));
  rows.data[0] = ty_settled_data(result);
  kernels->map_row(formula, dtype, rows.data, rows.singles, result->numel);
  return ty_return(call, 0, result);
}

static ty_status formula_kernel(ty_call *call) {
  const ty_signature *signature = call->data;
  ty_dtype dtype = ty_common_dtype(call, call->args, signature->inputs);
  if (!ty_is_floating(dtype) && !(signature->traits & REALS_ONLY))
    for (int k = signature->inputs; k < signature->operands; k++) TY_TRY(ty_arg_fits(call, k, dtype));
  return ty_apply(call, (ty_formula)(signature - ty_signatures), dtype, call->args);
}

#define TY_FORMULA(...)
#define TY_OP(name, ...) {#name, formula_kernel, &ty_signatures[TY_FORMULA_##name]},

const ty_native ty_native_elementwise[] = {
#include "formulas/common.def"
#include "formulas/integer.def"
#include "formulas/real.def"
    {0},
};
