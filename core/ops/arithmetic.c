/* Elementwise ops that check their arguments further, or choose among formulas. */
#include "ops/elementwise.h"

#include <float.h>
#include <math.h>

static bool holds_bool(ty_value value) { return value.tag == TY_V_TENSOR && value.tensor->dtype == TY_BOOL; }

/* Computes self + alpha * other, or self - alpha * other: `plain` is for an alpha of 1. */
static ty_status combine(ty_call *call, ty_formula plain, ty_formula scaled) {
  ty_dtype dtype = ty_common_dtype(call, call->args, 2);
  ty_value alpha = call->args[2];
  if (!ty_is_floating(dtype)) {
    if (alpha.tag == TY_V_FLOAT)
      return ty_fail_arg(TY_EVALUE, call, 2, "expected an integer for a result of %s, got the float %g",
                         ty_dtype_name(dtype), alpha.real);
    if (dtype == TY_BOOL && alpha.integer != 0) return ty_apply(call, TY_FORMULA_logical_or, dtype, call->args);
    TY_TRY(ty_arg_fits(call, 2, dtype));
  }
  return ty_apply(call, ty_real(alpha) == 1 ? plain : scaled, dtype, call->args);
}

static ty_status add_kernel(ty_call *call) { return combine(call, TY_FORMULA_add, TY_FORMULA_add_scaled); }

static ty_status sub_kernel(ty_call *call) {
  for (int k = 0; k < 2; k++)
    if (holds_bool(call->args[k]))
      return ty_fail_arg(TY_EVALUE, call, k,
                         "expected an integer or floating-point dtype, got bool; for masks, use ~x or logical_xor");
  return combine(call, TY_FORMULA_sub, TY_FORMULA_sub_scaled);
}

static ty_status div_kernel(ty_call *call) {
  static const char *const modes[] = {"trunc", "floor", NULL};
  ty_formula formula = TY_FORMULA_div;
  if (call->args[2].tag != TY_V_NONE) {
    int mode = 0;
    TY_TRY(ty_arg_choice(&mode, call, 2, modes));
    formula = mode == 0 ? TY_FORMULA_trunc_divide : TY_FORMULA_floor_divide;
  }
  return ty_apply(call, formula, ty_common_dtype(call, call->args, 2), call->args);
}

static ty_formula power_formula(double exponent) {
  if (exponent == 2) return TY_FORMULA_square;
  if (exponent == 1) return TY_FORMULA_same;
  if (exponent == 3) return TY_FORMULA_cube;
  if (exponent == 0.5) return TY_FORMULA_sqrt;
  if (exponent == -0.5) return TY_FORMULA_rsqrt;
  if (exponent == -1) return TY_FORMULA_reciprocal;
  return exponent == -2 ? TY_FORMULA_inverse_square : TY_FORMULA_pow;
}

static ty_status pow_kernel(ty_call *call) {
  ty_dtype dtype = ty_common_dtype(call, call->args, 2);
  ty_value exponent = call->args[1];
  if (exponent.tag == TY_V_TENSOR) return ty_apply(call, TY_FORMULA_pow, dtype, call->args);
  if (!ty_is_floating(dtype)) {
    if (exponent.integer < 0)
      return ty_fail_arg(TY_EVALUE, call, 1, "expected a power of at least 0 for a tensor of integers, got %" PRId64,
                         exponent.integer);
    TY_TRY(ty_arg_fits(call, 1, dtype));
  }
  return ty_apply(call, power_formula(ty_real(exponent)), dtype, call->args);
}

static ty_status addcdiv_kernel(ty_call *call) {
  if (!ty_is_floating(call->args[1].tensor->dtype) && !ty_is_floating(call->args[2].tensor->dtype))
    return ty_fail(TY_EVALUE, "expected 'tensor1' or 'tensor2' to be floating-point, got %s and %s",
                   ty_dtype_name(call->args[1].tensor->dtype), ty_dtype_name(call->args[2].tensor->dtype));
  return ty_apply(call, TY_FORMULA_addcdiv, ty_common_dtype(call, call->args, 3), call->args);
}

static ty_status lerp_kernel(ty_call *call) {
  ty_dtype dtype = call->args[0].tensor->dtype;
  const ty_tensor *weight = ty_optional_tensor(call->args[2]);
  TY_TRY(ty_arg_dtype_is(call, 1, dtype));
  if (weight && weight->ndim > 0) TY_TRY(ty_arg_dtype_is(call, 2, dtype));
  return ty_apply(call, TY_FORMULA_lerp, dtype, call->args);
}

static ty_status round_kernel(ty_call *call) {
  ty_dtype dtype = call->args[0].tensor->dtype;
  int64_t decimals = call->args[1].integer;
  if (decimals == 0) return ty_apply(call, TY_FORMULA_round, dtype, call->args);
  ty_value operands[] = {call->args[0], ty_float(pow(10, fabs((double)decimals)))};
  return ty_apply(call, decimals > 0 ? TY_FORMULA_round_to_fraction : TY_FORMULA_round_to_multiple, dtype, operands);
}

static ty_status nan_to_num_kernel(ty_call *call) {
  static const double largest[TY_DTYPES] = {
      [TY_FLOAT16] = 0x1.ffcp15, [TY_BFLOAT16] = 0x1.fep127, [TY_FLOAT32] = FLT_MAX, [TY_FLOAT64] = DBL_MAX};
  ty_dtype dtype = call->args[0].tensor->dtype;
  ty_value operands[] = {call->args[0], ty_float(0), ty_float(largest[dtype]), ty_float(-largest[dtype])};
  for (int k = 1; k < TY_COUNT(operands); k++)
    if (call->args[k].tag != TY_V_NONE) operands[k] = call->args[k];
  return ty_apply(call, TY_FORMULA_nan_to_num, dtype, operands);
}

static ty_status isclose_kernel(ty_call *call) {
  ty_dtype dtype = call->args[0].tensor->dtype;
  TY_TRY(ty_arg_dtype_is(call, 1, dtype));
  for (int k = 2; k <= 3; k++)
    if (!(call->args[k].real >= 0))
      return ty_fail_arg(TY_EVALUE, call, k, "expected a tolerance of at least 0, got %g", call->args[k].real);
  return ty_apply(call, TY_FORMULA_isclose, dtype, call->args);
}

static ty_status bitwise_not_kernel(ty_call *call) {
  ty_dtype dtype = call->args[0].tensor->dtype;
  return ty_apply(call, dtype == TY_BOOL ? TY_FORMULA_logical_not : TY_FORMULA_bitwise_not, dtype, call->args);
}

static ty_status clamp_kernel(ty_call *call) {
  const ty_value *args = call->args;
  bool has_min = args[1].tag != TY_V_NONE, has_max = args[2].tag != TY_V_NONE;
  if (!has_min && !has_max) return ty_fail(TY_EVALUE, "expected 'min', 'max' or both, got neither");
  ty_dtype dtype = ty_result_dtype(call->engine, args, 3);
  for (int k = 1; k <= 2; k++) TY_TRY(ty_arg_fits(call, k, dtype));
  if (has_min && has_max) return ty_apply(call, TY_FORMULA_clamp, dtype, args);
  ty_value operands[] = {args[0], args[has_min ? 1 : 2]};
  return ty_apply(call, has_min ? TY_FORMULA_maximum : TY_FORMULA_minimum, dtype, operands);
}

static ty_status where_kernel(ty_call *call) {
  TY_TRY(ty_arg_dtype_is(call, 0, TY_BOOL));
  ty_dtype dtype = ty_common_dtype(call, call->args + 1, 2);
  for (int k = 1; k <= 2 && !ty_is_floating(dtype); k++) TY_TRY(ty_arg_fits(call, k, dtype));
  return ty_apply(call, TY_FORMULA_where, dtype, call->args);
}

static ty_status masked_fill_kernel(ty_call *call) {
  ty_dtype dtype = call->args[0].tensor->dtype;
  TY_TRY(ty_arg_dtype_is(call, 1, TY_BOOL));
  TY_TRY(ty_arg_single(call, 2, dtype));
  return ty_apply(call, TY_FORMULA_masked_fill, dtype, call->args);
}

/* Registered with its two formulas, the exact one first. The argument after their operands chooses. */
static ty_status gelu_kernel(ty_call *call) {
  static const char *const forms[] = {"none", "tanh", NULL};
  const ty_formula *formulas = call->data;
  int count = ty_signatures[formulas[0]].operands, form = 0;
  TY_TRY(ty_arg_choice(&form, call, count, forms));
  return ty_apply(call, formulas[form], ty_common_dtype(call, call->args, count), call->args);
}

const ty_native ty_native_arithmetic[] = {
    {"add", add_kernel},
    {"sub", sub_kernel},
    {"div", div_kernel},
    {"pow", pow_kernel},
    {"addcdiv", addcdiv_kernel},
    {"lerp", lerp_kernel},
    {"round", round_kernel},
    {"nan_to_num", nan_to_num_kernel},
    {"isclose", isclose_kernel},
    {"bitwise_not", bitwise_not_kernel},
    {"clamp", clamp_kernel},
    {"where", where_kernel},
    {"masked_fill", masked_fill_kernel},
    {"gelu", gelu_kernel, (const ty_formula[]){TY_FORMULA_gelu, TY_FORMULA_gelu_tanh}},
    {"_gelu_backward", gelu_kernel, (const ty_formula[]){TY_FORMULA_gelu_backward, TY_FORMULA_gelu_tanh_backward}},
    {0},
};
