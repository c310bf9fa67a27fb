/* Convolutions. Each op names two of a convolution's input, weight and output, and asks for the third. */
#include "ops/copy.h"
#include "ops/dense.h"

typedef struct {
  ty_images input, output;
  ty_images weight; /* whose batch is the output channels, and whose channels are the input channels of a group */
  int64_t stride[2], padding[2], dilation[2], groups;
} problem;

static ty_slide slide_of(const problem *p, int axis) {
  return (ty_slide){p->input.size[axis], p->output.size[axis], p->weight.size[axis],
                    p->stride[axis],     p->padding[axis],     p->dilation[axis]};
}

static ty_status read_weight(problem *p, const ty_call *call, int index, int spatial) {
  ty_value arg = call->args[index];
  int ndim = arg.tag == TY_V_TENSOR ? arg.tensor->ndim : arg.count;
  const int64_t *shape = arg.tag == TY_V_TENSOR ? arg.tensor->shape : arg.integers;
  if (ndim != spatial + 2)
    return ty_fail_arg(TY_ESHAPE, call, index, "expected %d dims, got shape %s", spatial + 2,
                       ty_shape_text(ndim, shape).text);
  TY_TRY(ty_arg_images(&p->weight, call, index, spatial));
  if (p->weight.size[0] == 0 || p->weight.size[1] == 0)
    return ty_fail_arg(TY_ESHAPE, call, index, "expected a kernel that is not empty, got shape %s",
                       ty_shape_text(ndim, shape).text);
  return TY_OK;
}

/* Reads the stride at args[3], and the dilation and the groups. The weight has been read. */
static ty_status read_settings(problem *p, const ty_call *call, int dilation, int groups) {
  TY_TRY(ty_arg_pair(p->stride, call, 3, p->weight.spatial, 1));
  TY_TRY(ty_arg_pair(p->dilation, call, dilation, p->weight.spatial, 1));
  p->groups = call->args[groups].integer;
  if (p->groups < 1 || p->groups > p->weight.batch || p->weight.batch % p->groups != 0)
    return ty_fail_arg(TY_EVALUE, call, groups,
                       "expected a count from 1 to %" PRId64 " that divides dim 1 of the weight, got %" PRId64,
                       p->weight.batch, p->groups);
  return TY_OK;
}

static int64_t input_channels(const problem *p) { return p->weight.channels * p->groups; }

/* Reads the images at args[index], which must have `channels`. */
static ty_status read_images(ty_images *out, const problem *p, const ty_call *call, int index, int64_t channels) {
  TY_TRY(ty_arg_images(out, call, index, p->weight.spatial));
  if (out->channels == channels) return TY_OK;
  ty_shape weight = ty_images_shape(&p->weight), shape = ty_images_shape(out);
  const char *advice = shape.size[shape.ndim - 1] == channels ? ": if they come last, write x:movedim(-1, 2)" : "";
  return ty_fail_arg(TY_ESHAPE, call, index,
                     "expected %" PRId64 " channel%s for a weight of shape %s in %" PRId64 " group%s, got %" PRId64
                     " in shape %s%s",
                     channels, channels == 1 ? "" : "s", ty_shape_text(weight.ndim, weight.size).text, p->groups,
                     p->groups == 1 ? "" : "s", out->channels, ty_shape_text(shape.ndim, shape.size).text, advice);
}

static ty_status check_bias(const ty_call *call, int64_t channels) {
  const ty_tensor *bias = ty_optional_tensor(call->args[2]);
  if (!bias || ty_has_shape(bias, 1, &channels)) return TY_OK;
  return ty_fail_arg(TY_ESHAPE, call, 2, "expected shape {%" PRId64 "}, one value for each output channel, got %s",
                     channels, TY_SHAPE(bias));
}

/* The result when there is nothing to sum. */
static ty_status fill_with_bias(ty_tensor *result, ty_tensor *bias, int spatial) {
  if (!bias) return ty_fill(result, ty_int(0));
  TY_AUTO ty_tensor *spread = NULL;
  TY_TRY(ty_restride(&spread, bias, 1 + spatial, (int64_t[]){bias->numel, 1, 1}, (int64_t[]){bias->stride[0], 0, 0},
                     bias->offset));
  return ty_copy(result, spread);
}

/* Whether `images` have their channels last, and each channel has a filter of its own. */
static bool is_depthwise_last(const ty_tensor *images, const ty_conv *conv) {
  if (images->ndim != 4 || images->contiguous || images->numel == 0) return false;
  if (images->dtype != conv->dtype || !ty_is_floating(conv->dtype)) return false;
  if (conv->sources != 1 || conv->filters != 1 || conv->groups < TY_DEPTHWISE_GROUPS ||
      conv->y.taps * conv->x.taps > TY_DEPTHWISE_TAPS)
    return false;
  const int64_t *stride = images->stride;
  return stride[1] == 1 && stride[3] == conv->groups && stride[2] == conv->groups * images->shape[3] &&
         (images->shape[0] == 1 || stride[0] == stride[2] * images->shape[2]);
}

static ty_status return_channels_last(ty_array *out, ty_call *call, ty_dtype dtype, const ty_shape *shape) {
  ty_tensor *result = NULL;
  int64_t stride[4];
  ty_dense_strides(stride, 4, shape->size, (const int64_t[]){4, 1, 3, 2});
  TY_TRY(ty_empty_strided(&result, call->engine, call->device, dtype, 4, shape->size, stride));
  ty_return(call, 0, result);
  return ty_write(out, result);
}

/* Opens an operand packed, or else where it lies. */
static ty_status open_operand(void **data, ty_tensor **held, ty_tensor *tensor, ty_dtype dtype, bool packed) {
  if (packed) return ty_open_packed(data, held, tensor, dtype);
  ty_array array;
  TY_TRY(ty_read(&array, tensor));
  *data = array.data;
  return TY_OK;
}

/* Computes the array that `kind` names from the two that are args[0] and args[1], and a bias if args[2] is one. */
static ty_status solve(ty_call *call, const problem *p, ty_conv_kind kind) {
  ty_tensor *first = call->args[0].tensor, *second = call->args[1].tensor, *bias = ty_optional_tensor(call->args[2]);
  TY_TRY(ty_check_operands(call, 0, 2));
  ty_conv conv = {ty_dense_dtype(call, first->dtype), p->input.batch, p->groups,     p->weight.channels,
                  p->weight.batch / p->groups,        slide_of(p, 0), slide_of(p, 1)};
  int64_t span = 0;
  TY_TRY(ty_window_span(&span, &conv.y));
  TY_TRY(ty_window_span(&span, &conv.x));
  const struct {
    const ty_images *images;
    void **result, **first, **second;
  } roles[TY_CONV_KERNELS] = {
      [TY_CONV_OUTPUT] = {&p->output, &conv.output, &conv.input, &conv.weight},
      [TY_CONV_INPUT] = {&p->input, &conv.input, &conv.output, &conv.weight},
      [TY_CONV_WEIGHT] = {&p->weight, &conv.weight, &conv.output, &conv.input},
  };
  ty_shape shape = ty_images_shape(roles[kind].images);
  int64_t numel = 0;
  TY_TRY(ty_count_elements(&numel, shape.ndim, shape.size));
  const ty_conv_kernels *kernels = ty_backend_of(call)->conv;
  bool of_weight = kind == TY_CONV_WEIGHT;
  bool last = kernels->depthwise && numel > 0 && is_depthwise_last(first, &conv) &&
              (!of_weight || is_depthwise_last(second, &conv));
  ty_array out;
  TY_TRY(last && !of_weight ? return_channels_last(&out, call, conv.dtype, &shape)
                            : ty_output(&out, call, 0, conv.dtype, shape.ndim, shape.size));
  if (out.numel == 0 || first->numel == 0 || second->numel == 0) {
    TY_TRY(fill_with_bias(call->results[0].tensor, bias, p->weight.spatial));
    return ty_narrow_result(call, first->dtype);
  }
  TY_AUTO ty_tensor *held_first = NULL, *held_second = NULL, *held_bias = NULL;
  *roles[kind].result = out.data;
  TY_TRY(open_operand(roles[kind].first, &held_first, first, conv.dtype, !last));
  TY_TRY(open_operand(roles[kind].second, &held_second, second, conv.dtype, !last || !of_weight));
  if (bias) TY_TRY(ty_open_packed((void **)&conv.bias, &held_bias, bias, conv.dtype));
  TY_TRY((last ? kernels->depthwise : kernels->convolve)(&conv, kind));
  return ty_narrow_result(call, first->dtype);
}

static ty_status check_not_empty(const ty_images *images, const ty_call *call) {
  if ((images->size[0] > 0 && images->size[1] > 0) || images->batch == 0 || images->channels == 0) return TY_OK;
  return ty_fail_arg(TY_ESHAPE, call, 0, "expected images that are not empty, got shape %s",
                     TY_SHAPE(call->args[0].tensor));
}

/* With "same", an odd amount of padding has its larger half at the end. */
static ty_status pad_to_same(problem *p, const ty_call *call) {
  if (p->stride[0] != 1 || p->stride[1] != 1)
    return ty_fail_arg(TY_EVALUE, call, 3, "expected 1 with a padding of 'same', got %" PRId64,
                       TY_MAX(p->stride[0], p->stride[1]));
  for (int axis = 0; axis < 2; axis++) {
    ty_slide slide = slide_of(p, axis);
    int64_t span = 0;
    TY_TRY(ty_window_span(&span, &slide));
    p->padding[axis] = (span - 1) / 2;
    p->output.size[axis] = p->input.size[axis];
  }
  return TY_OK;
}

/* (input, weight, bias, stride, padding, dilation, groups) */
static ty_status conv(ty_call *call) {
  problem p = {0};
  TY_TRY(read_weight(&p, call, 1, *(const int *)call->data));
  TY_TRY(read_settings(&p, call, 5, 6));
  TY_TRY(read_images(&p.input, &p, call, 0, input_channels(&p)));
  TY_TRY(check_not_empty(&p.input, call));
  TY_TRY(check_bias(call, p.weight.batch));
  p.output = (ty_images){p.input.spatial, p.input.batched, p.input.batch, p.weight.batch};
  int same = 0;
  if (call->args[4].tag == TY_V_STRING)
    TY_TRY(ty_arg_choice(&same, call, 4, (const char *const[]){"valid", "same", NULL}));
  else
    TY_TRY(ty_arg_pair(p.padding, call, 4, p.weight.spatial, 0));
  if (same) TY_TRY(pad_to_same(&p, call));
  for (int axis = 0; axis < 2 && !same; axis++) {
    ty_slide slide = slide_of(&p, axis);
    if (ty_count_windows(&slide, false) != TY_OK) return ty_fail_arg(TY_ESHAPE, call, 0, "%s", ty_last_error());
    p.output.size[axis] = slide.outputs;
  }
  return solve(call, &p, TY_CONV_OUTPUT);
}

/* (input, weight, bias, stride, padding, output_padding, groups, dilation): the gradient of a convolution's input. */
static ty_status conv_transpose(ty_call *call) {
  problem p = {0};
  int64_t extra[2];
  TY_TRY(read_weight(&p, call, 1, *(const int *)call->data));
  TY_TRY(read_settings(&p, call, 7, 6));
  TY_TRY(ty_arg_pair(p.padding, call, 4, p.weight.spatial, 0));
  TY_TRY(ty_arg_pair(extra, call, 5, p.weight.spatial, 0));
  TY_TRY(read_images(&p.output, &p, call, 0, p.weight.batch));
  TY_TRY(check_not_empty(&p.output, call));
  TY_TRY(check_bias(call, input_channels(&p)));
  p.input = (ty_images){p.output.spatial, p.output.batched, p.output.batch, input_channels(&p)};
  for (int axis = 0; axis < 2; axis++) {
    ty_slide slide = slide_of(&p, axis);
    int64_t span = 0, limit = TY_MAX(slide.stride, slide.dilation);
    TY_TRY(ty_window_span(&span, &slide));
    if (extra[axis] >= limit)
      return ty_fail_arg(TY_EVALUE, call, 5, "expected less than the stride or the dilation, %" PRId64 ", got %" PRId64,
                         limit, extra[axis]);
    int64_t full = (slide.outputs - 1) * slide.stride + span + extra[axis];
    p.input.size[axis] = full - 2 * slide.padding;
    if (p.input.size[axis] < 1)
      return ty_fail_arg(TY_ESHAPE, call, 4, "expected less than half of the output's size, %" PRId64 ", got %" PRId64,
                         full, slide.padding);
  }
  return solve(call, &p, TY_CONV_INPUT);
}

/* The derivatives: (first, second, size of the result, stride, padding, dilation, groups). The spatial sizes need not
   agree with each other, since what lies outside an input counts as zero. */
static ty_status conv_sized(ty_call *call) {
  ty_conv_kind kind = *(const ty_conv_kind *)call->data;
  static const struct {
    int input, weight, output;
  } places[TY_CONV_KERNELS] = {[TY_CONV_OUTPUT] = {0, 1, 2}, [TY_CONV_INPUT] = {2, 1, 0}, [TY_CONV_WEIGHT] = {1, 2, 0}};
  int weight_dims = kind == TY_CONV_WEIGHT ? call->args[2].count : call->args[1].tensor->ndim;
  problem p = {0};
  TY_TRY(read_weight(&p, call, places[kind].weight, weight_dims == 3 ? 1 : 2));
  TY_TRY(read_settings(&p, call, 5, 6));
  TY_TRY(ty_arg_pair(p.padding, call, 4, p.weight.spatial, 0));
  TY_TRY(read_images(&p.input, &p, call, places[kind].input, input_channels(&p)));
  TY_TRY(read_images(&p.output, &p, call, places[kind].output, p.weight.batch));
  if (p.input.batch != p.output.batch)
    return ty_fail_arg(TY_ESHAPE, call, places[kind].output, "expected a batch of %" PRId64 ", got %" PRId64,
                       p.input.batch, p.output.batch);
  return solve(call, &p, kind);
}

const ty_native ty_native_conv[] = {
    {"conv1d", conv, &(const int){1}},
    {"conv2d", conv, &(const int){2}},
    {"conv_transpose2d", conv_transpose, &(const int){2}},
    {"_conv_output", conv_sized, &(const ty_conv_kind){TY_CONV_OUTPUT}},
    {"_conv_input", conv_sized, &(const ty_conv_kind){TY_CONV_INPUT}},
    {"_conv_weight", conv_sized, &(const ty_conv_kind){TY_CONV_WEIGHT}},
    {0},
};
