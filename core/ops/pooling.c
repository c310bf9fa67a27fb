/* Pooling over one or two spatial dims, and its gradients. */
#include "ops/copy.h"
#include "ops/dense.h"

typedef enum { MAXIMUM, MEAN, ADAPTIVE } method;

/* A forward op takes (input, settings...). A backward op takes (grad, size of the input, the same settings). */
typedef struct {
  method method;
  int spatial;
  bool backward;
  bool values_only; /* a maximum whose positions are no result */
} form;

typedef struct {
  ty_images input, output;
  ty_pooling pooling;
} problem;

static ty_slide *slide_at(problem *p, int axis) { return axis == 0 ? &p->pooling.y : &p->pooling.x; }

/* From args[at]: kernel_size, stride, padding, and then dilation and ceil_mode for a maximum, or ceil_mode,
   count_include_pad and divisor_override for a mean. */
static ty_status read_windows(problem *p, const ty_call *call, const form *f, int at) {
  const ty_value *args = call->args + at;
  int64_t taps[2], stride[2], padding[2], dilation[2] = {1, 1};
  TY_TRY(ty_arg_pair(taps, call, at, f->spatial, 1));
  TY_TRY(ty_arg_pair(stride, call, args[1].tag == TY_V_NONE || args[1].count == 0 ? at : at + 1, f->spatial, 1));
  TY_TRY(ty_arg_pair(padding, call, at + 2, f->spatial, 0));
  if (f->method == MAXIMUM) TY_TRY(ty_arg_pair(dilation, call, at + 3, f->spatial, 1));
  for (int axis = 0; axis < 2; axis++) {
    if (padding[axis] > taps[axis] / 2)
      return ty_fail_arg(TY_EVALUE, call, at + 2,
                         "expected at most half of the kernel's size, %" PRId64 ", got %" PRId64, taps[axis],
                         padding[axis]);
    ty_slide *slide = slide_at(p, axis);
    *slide = (ty_slide){p->input.size[axis], 0, taps[axis], stride[axis], padding[axis], dilation[axis]};
    if (ty_count_windows(slide, args[f->method == MAXIMUM ? 4 : 3].integer) != TY_OK)
      return ty_fail_arg(TY_ESHAPE, call, at - 1, "%s", ty_last_error());
    p->output.size[axis] = slide->outputs;
  }
  if (f->method == MAXIMUM) return TY_OK;
  p->pooling.count_padding = args[4].integer;
  if (f->spatial == 1 || args[5].tag == TY_V_NONE) return TY_OK;
  p->pooling.divisor = args[5].integer;
  return p->pooling.divisor ? TY_OK : ty_fail_arg(TY_EVALUE, call, at + 5, "expected an integer other than 0, got 0");
}

static ty_status read_output_size(problem *p, const ty_call *call, const form *f, int at) {
  if (call->args[at].count != f->spatial)
    return ty_fail_arg(TY_EVALUE, call, at, "expected %d size%s, got %d", f->spatial, f->spatial == 1 ? "" : "s",
                       call->args[at].count);
  TY_TRY(ty_arg_pair(p->output.size, call, at, f->spatial, 0));
  if (f->spatial == 1) p->output.size[0] = 1;
  p->pooling.adaptive = true;
  for (int axis = 0; axis < 2; axis++) *slide_at(p, axis) = (ty_slide){p->input.size[axis], p->output.size[axis]};
  return TY_OK;
}

static ty_status read_input(problem *p, const ty_call *call, const form *f) {
  int at = f->backward;
  ty_images *input = &p->input;
  TY_TRY(ty_arg_images(input, call, at, f->spatial));
  if (input->size[0] == 0 || input->size[1] == 0 || (input->channels == 0 && f->method != ADAPTIVE)) {
    ty_shape shape = ty_images_shape(input);
    return ty_fail_arg(TY_ESHAPE, call, at, "expected no size of 0 but the batch's, got shape %s",
                       ty_shape_text(shape.ndim, shape.size).text);
  }
  ty_dtype dtype = call->args[0].tensor->dtype;
  TY_TRY(ty_check_operands(call, 0, 0));
  if (!ty_is_floating(dtype) && f->method != MAXIMUM && (dtype != TY_INT64 || f->method == ADAPTIVE))
    return ty_fail_arg(TY_EVALUE, call, 0, "expected a floating-point tensor, got one of %s", ty_dtype_name(dtype));
  p->output = *input;
  p->pooling.dtype = ty_dense_dtype(call, dtype);
  if (ty_is_floating(dtype) && input->size[0] * input->size[1] > INT32_MAX) p->pooling.dtype = TY_FLOAT64;
  p->pooling.planes = input->batch * input->channels;
  return TY_OK;
}

static ty_status check_shape(const ty_call *call, int index, const ty_images *images) {
  ty_shape shape = ty_images_shape(images);
  const ty_tensor *tensor = call->args[index].tensor;
  if (ty_has_shape(tensor, shape.ndim, shape.size)) return TY_OK;
  return ty_fail_arg(TY_ESHAPE, call, index, "expected shape %s, got %s", ty_shape_text(shape.ndim, shape.size).text,
                     TY_SHAPE(tensor));
}

/* Whether the tensor would be contiguous with its channels as the last dim. */
static bool has_channels_last(const ty_tensor *tensor, const ty_images *images) {
  int channel = images->batched;
  int64_t expected = images->channels;
  for (int axis = tensor->ndim - 1; axis >= 0; axis--) {
    if (axis == channel) continue;
    if (tensor->shape[axis] > 1 && tensor->stride[axis] != expected) return false;
    expected *= tensor->shape[axis];
  }
  return !tensor->contiguous && tensor->stride[channel] == 1;
}

static ty_status open_input(problem *p, ty_tensor **held, ty_tensor *input, bool lean) {
  ty_pooling *pooling = &p->pooling;
  if (!lean || input->dtype != pooling->dtype || !has_channels_last(input, &p->input))
    return ty_open_packed(&pooling->input, held, input, pooling->dtype);
  ty_array array;
  TY_TRY(ty_read(&array, input));
  pooling->input = array.data;
  pooling->interleaved = p->input.channels;
  return TY_OK;
}

static ty_status solve(ty_call *call, problem *p, ty_pooling_kind kind) {
  bool backward = kind == TY_MAX_INPUT || kind == TY_MEAN_INPUT;
  ty_tensor *given = call->args[0].tensor;
  ty_pooling *pooling = &p->pooling;
  ty_shape shape = ty_images_shape(backward ? &p->input : &p->output);
  ty_array out, positions = {0};
  TY_TRY(ty_output(&out, call, 0, pooling->dtype, shape.ndim, shape.size));
  const ty_conv_kernels *kernels = ty_backend_of(call)->conv;
  TY_AUTO ty_tensor *unwanted = NULL;
  if (kind == TY_MAX_OUTPUT && !((const form *)call->data)->values_only) {
    TY_TRY(ty_output(&positions, call, 1, TY_INT64, shape.ndim, shape.size));
  } else if (kind == TY_MAX_OUTPUT && !kernels->lean_pooling) {
    TY_TRY(ty_empty_like(&unwanted, call->results[0].tensor, TY_INT64));
    TY_TRY(ty_write(&positions, unwanted));
  }
  if (kind == TY_MAX_OUTPUT) pooling->positions = positions.data;
  if (out.numel == 0 || given->numel == 0) {
    TY_TRY(ty_fill(call->results[0].tensor, ty_int(0)));
  } else {
    TY_AUTO ty_tensor *held = NULL;
    *(backward ? &pooling->input : &pooling->output) = out.data;
    TY_TRY(backward ? ty_open_packed(&pooling->output, &held, given, pooling->dtype)
                    : open_input(p, &held, given, kernels->lean_pooling));
    TY_TRY(kernels->pool(pooling, kind));
  }
  return ty_narrow_result(call, given->dtype);
}

static ty_status pool(ty_call *call) {
  const form *f = call->data;
  problem p = {0};
  TY_TRY(read_input(&p, call, f));
  TY_TRY((f->method == ADAPTIVE ? read_output_size : read_windows)(&p, call, f, 1 + f->backward));
  if (!f->backward) return solve(call, &p, f->method == MAXIMUM ? TY_MAX_OUTPUT : TY_MEAN_OUTPUT);
  TY_TRY(check_shape(call, 0, &p.output));
  return solve(call, &p, TY_MEAN_INPUT);
}

/* (grad, size of the input, indices) */
static ty_status max_pool_backward(ty_call *call) {
  const form *f = call->data;
  problem p = {0};
  ty_images grad;
  TY_TRY(read_input(&p, call, f));
  TY_TRY(ty_arg_images(&grad, call, 0, f->spatial));
  for (int axis = 0; axis < 2; axis++) {
    p.output.size[axis] = grad.size[axis];
    *slide_at(&p, axis) = (ty_slide){p.input.size[axis], grad.size[axis]};
  }
  TY_TRY(check_shape(call, 0, &p.output));
  TY_TRY(check_shape(call, 2, &p.output));
  TY_AUTO ty_tensor *indices = NULL;
  TY_TRY(ty_open_packed((void **)&p.pooling.positions, &indices, call->args[2].tensor, TY_INT64));
  return solve(call, &p, TY_MAX_INPUT);
}

const ty_native ty_native_pooling[] = {
    {"max_pool1d_with_indices", pool, &(const form){MAXIMUM, 1}},
    {"max_pool2d_with_indices", pool, &(const form){MAXIMUM, 2}},
    {"_max_pool1d", pool, &(const form){MAXIMUM, 1, .values_only = true}},
    {"_max_pool2d", pool, &(const form){MAXIMUM, 2, .values_only = true}},
    {"_max_pool1d_backward", max_pool_backward, &(const form){MAXIMUM, 1, true}},
    {"_max_pool2d_backward", max_pool_backward, &(const form){MAXIMUM, 2, true}},
    {"avg_pool1d", pool, &(const form){MEAN, 1}},
    {"avg_pool2d", pool, &(const form){MEAN, 2}},
    {"_avg_pool1d_backward", pool, &(const form){MEAN, 1, true}},
    {"_avg_pool2d_backward", pool, &(const form){MEAN, 2, true}},
    {"adaptive_avg_pool1d", pool, &(const form){ADAPTIVE, 1}},
    {"adaptive_avg_pool2d", pool, &(const form){ADAPTIVE, 2}},
    {"_adaptive_avg_pool1d_backward", pool, &(const form){ADAPTIVE, 1, true}},
    {"_adaptive_avg_pool2d_backward", pool, &(const form){ADAPTIVE, 2, true}},
    {0},
};
