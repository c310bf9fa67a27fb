/* Ops that make a tensor from no other's values. */
#include "ops/factory.h"

#include "ops/blame.h"
#include "ops/copy.h"
#include "ops/elementwise.h"

#include <math.h>

static ty_device option_device(const ty_call *call, const ty_value *options) {
  return options[1].tag == TY_V_NONE ? call->device : options[1].device;
}

ty_status ty_result_sized(ty_call *call, ty_value size, const ty_value *options, ty_dtype fallback) {
  ty_tensor *result = NULL;
  ty_status status = ty_empty(&result, call->engine, option_device(call, options), ty_option_dtype(options, fallback),
                              size.count, size.integers);
  TY_TRY(status == TY_ESHAPE ? ty_blame_named(call, "size", status) : status);
  return ty_return(call, 0, result);
}

ty_status ty_result_like(ty_call *call, const ty_value *options) {
  ty_tensor *like = call->args[0].tensor, *result = NULL;
  if (like->contiguous) return ty_result_sized(call, ty_ints(like->ndim, like->shape), options, like->dtype);
  int64_t stride[TY_MAX_DIMS];
  ty_dense_strides(stride, like->ndim, like->shape, like->stride);
  TY_TRY(ty_empty_strided(&result, call->engine, option_device(call, options), ty_option_dtype(options, like->dtype),
                          like->ndim, like->shape, stride));
  return ty_return(call, 0, result);
}

/* What the three kernels below are registered with: a number, None to fill in nothing, or NULL for an argument. */
static const ty_value nothing = {.tag = TY_V_NONE}, zero = {.tag = TY_V_INT}, one = {.tag = TY_V_INT, .integer = 1};

/* Fills results[0] with the kernel's number, or else with args[index]. */
static ty_status fill_result(ty_call *call, int index) {
  ty_tensor *result = call->results[0].tensor;
  const ty_value *constant = call->data;
  if (constant) return constant->tag == TY_V_NONE ? TY_OK : ty_fill(result, *constant);
  TY_TRY(ty_arg_fits(call, index, result->dtype));
  return ty_fill(result, call->args[index]);
}

static ty_status sized_kernel(ty_call *call) {
  ty_dtype dtype = call->data ? call->engine->default_dtype : ty_result_dtype(call->engine, call->args + 1, 1);
  TY_TRY(ty_result_sized(call, call->args[0], call->args + (call->data ? 1 : 2), dtype));
  return fill_result(call, 1);
}

static ty_status like_kernel(ty_call *call) {
  TY_TRY(ty_result_like(call, call->args + (call->data ? 1 : 2)));
  return fill_result(call, 1);
}

static ty_status new_kernel(ty_call *call) {
  TY_TRY(ty_result_sized(call, call->args[1], call->args + (call->data ? 2 : 3), call->args[0].tensor->dtype));
  return fill_result(call, 2);
}

static ty_status empty_strided_kernel(ty_call *call) {
  ty_value size = call->args[0], stride = call->args[1];
  if (stride.count != size.count)
    return ty_fail_arg(TY_ESHAPE, call, 1, "expected %d strides, got %d", size.count, stride.count);
  for (int i = 0; i < stride.count; i++)
    if (stride.integers[i] < 0)
      return ty_fail_arg(TY_EVALUE, call, 1, "expected strides of at least 0, got %" PRId64, stride.integers[i]);
  ty_tensor *result = NULL;
  TY_TRY(ty_empty_strided(&result, call->engine, call->device,
                          ty_option_dtype(call->args + 2, call->engine->default_dtype), size.count, size.integers,
                          stride.integers));
  return ty_return(call, 0, result);
}

static ty_status check_count(const ty_call *call, int index) {
  int64_t count = call->args[index].integer;
  return count >= 0 ? TY_OK : ty_fail_arg(TY_EVALUE, call, index, "expected at least 0, got %" PRId64, count);
}

static ty_status eye_kernel(ty_call *call) {
  int last = call->args[1].tag == TY_V_NONE ? 0 : 1;
  for (int k = 0; k <= last; k++) TY_TRY(check_count(call, k));
  int64_t shape[] = {call->args[0].integer, call->args[last].integer};
  TY_TRY(ty_result_sized(call, ty_ints(2, shape), call->args + 2, call->engine->default_dtype));
  ty_tensor *result = call->results[0].tensor;
  if (result->numel == 0) return TY_OK;
  TY_AUTO ty_tensor *diagonal = NULL;
  int64_t length = TY_MIN(shape[0], shape[1]), stride = shape[1] + 1;
  TY_TRY(ty_restride(&diagonal, result, 1, &length, &stride, 0));
  TY_TRY(ty_fill(result, zero));
  return ty_fill(diagonal, one);
}

static ty_status return_ramp(ty_call *call, int64_t count, ty_dtype dtype, const ty_ramp *ramp) {
  if (dtype == TY_BOOL)
    return ty_blame_named(call, "dtype", ty_fail(TY_EVALUE, "expected an integer or floating-point dtype, got bool"));
  ty_array out;
  TY_TRY(ty_output(&out, call, 0, dtype, 1, &count));
  return ty_backend_of(call)->elementwise->ramp(&out, ramp);
}

/* How many steps from `start` stay short of `end`, which lies in their direction. Exact where all are integers. */
static double count_steps(ty_value start, ty_value end, ty_value step) {
  if (start.tag != TY_V_INT || end.tag != TY_V_INT || step.tag != TY_V_INT)
    return ceil((ty_real(end) - ty_real(start)) / ty_real(step));
  uint64_t span = (uint64_t)end.integer - (uint64_t)start.integer, stride = (uint64_t)step.integer;
  if (step.integer < 0) {
    span = -span;
    stride = -stride;
  }
  uint64_t count = span / stride + (span % stride != 0);
  return (double)count;
}

static bool is_less(ty_value a, ty_value b) {
  return a.tag == TY_V_INT && b.tag == TY_V_INT ? a.integer < b.integer : ty_real(a) < ty_real(b);
}

static ty_value as_integer(ty_value number) {
  return number.tag == TY_V_INT ? number : ty_int(ty_truncate(number.real));
}

/* `range` is start, end and step. */
static ty_status arange(ty_call *call, const ty_value *range, const ty_value *options) {
  double start = ty_real(range[0]), end = ty_real(range[1]), step = ty_real(range[2]);
  if (!isfinite(start) || !isfinite(end))
    return ty_blame_named(call, isfinite(start) ? "end" : "start",
                          ty_fail(TY_EVALUE, "expected a finite range, got %g to %g", start, end));
  if (step == 0 || !isfinite(step))
    return ty_fail_arg(TY_EVALUE, call, 2, "expected a finite step other than 0, got %g", step);
  if (step > 0 ? is_less(range[1], range[0]) : is_less(range[0], range[1]))
    return ty_blame_named(call, "step",
                          ty_fail(TY_EVALUE, "expected a step that leads from %g to %g, got %g", start, end, step));
  double count = count_steps(range[0], range[1], range[2]);
  if (count > 0x1p53) return ty_fail(TY_ENOMEM, "memory cannot hold a range of %g elements", count);
  ty_dtype dtype = ty_option_dtype(options, ty_result_dtype(call->engine, range, 3));
  ty_ramp ramp = {ty_float(start), ty_float(step), .turn = INT64_MAX};
  if (!ty_is_floating(dtype)) ramp = (ty_ramp){as_integer(range[0]), as_integer(range[2])};
  return return_ramp(call, (int64_t)count, dtype, &ramp);
}

static ty_status arange_kernel(ty_call *call) {
  return arange(call, (ty_value[]){zero, call->args[0], one}, call->args + 1);
}

static ty_status arange_start_kernel(ty_call *call) { return arange(call, call->args, call->args + 3); }

static ty_status linspace_kernel(ty_call *call) {
  TY_TRY(check_count(call, 2));
  ty_dtype dtype = ty_option_dtype(call->args + 3, call->engine->default_dtype);
  double ends[2];
  for (int k = 0; k < 2; k++) {
    TY_TRY(ty_arg_fits(call, k, dtype));
    ends[k] = ty_is_floating(dtype) ? ty_real(call->args[k]) : trunc(ty_real(call->args[k]));
  }
  int64_t count = call->args[2].integer;
  double step = count > 1 ? (ends[1] - ends[0]) / (double)(count - 1) : 0;
  return return_ramp(call, count, dtype, &(ty_ramp){ty_float(ends[0]), ty_float(step), ends[1], TY_MAX(count / 2, 1)});
}

const ty_native ty_native_factory[] = {
    {"empty", sized_kernel, &nothing},
    {"zeros", sized_kernel, &zero},
    {"ones", sized_kernel, &one},
    {"full", sized_kernel},
    {"empty_like", like_kernel, &nothing},
    {"zeros_like", like_kernel, &zero},
    {"ones_like", like_kernel, &one},
    {"full_like", like_kernel},
    {"new_empty", new_kernel, &nothing},
    {"new_zeros", new_kernel, &zero},
    {"new_ones", new_kernel, &one},
    {"new_full", new_kernel},
    {"_empty_strided", empty_strided_kernel},
    {"eye", eye_kernel},
    {"arange", arange_kernel},
    {"arange.start", arange_start_kernel},
    {"linspace", linspace_kernel},
    {0},
};
