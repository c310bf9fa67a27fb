/* The private ops of which the norms are made. */
#include "ops/norm.h"

#include "ops/copy.h"
#include "ops/dense.h"
#include "ops/elementwise.h"

/* Reads the layout at args[index] and the kind after it. The job has no arrays yet. */
static ty_status describe(ty_norm *job, const ty_call *call, const ty_tensor *input, int index) {
  static const char *const kinds[] = {
      [TY_NORM_GROUPS] = "groups", [TY_NORM_POOLED] = "pooled", [TY_NORM_RMS] = "rms", NULL};
  ty_value layout = call->args[index];
  int kind = 0;
  int64_t count = 0;
  TY_TRY(ty_arg_choice(&kind, call, index + 1, kinds));
  if (!ty_is_floating(input->dtype))
    return ty_fail(TY_EVALUE, "expected an input of a floating-point dtype, got %s", ty_dtype_name(input->dtype));
  TY_TRY(ty_count_elements(&count, layout.count, layout.integers));
  if (layout.count != 4 || count != input->numel)
    return ty_fail_arg(TY_ESHAPE, call, index, "expected 4 sizes for the elements of shape %s, got %s", TY_SHAPE(input),
                       ty_shape_text(layout.count, layout.integers).text);
  const int64_t *size = layout.integers;
  ty_dtype dtype = ty_math_dtype(input->dtype), stored = ty_backend_of(call)->norm->takes_narrow ? input->dtype : dtype;
  *job = (ty_norm){dtype, stored, kind, size[0], size[1], size[2], size[3]};
  return TY_OK;
}

/* The caller releases *held when it is done with *data. */
static ty_status open_input(const void **data, ty_tensor **held, ty_tensor *tensor, ty_dtype dtype) {
  void *opened = NULL;
  TY_TRY(ty_open_packed(&opened, held, tensor, dtype));
  *data = opened;
  return TY_OK;
}

/* Likewise for a weight or a bias. One that is NULL is `absent` everywhere. */
static ty_status open_parameter(const void **data, ty_tensor **held, ty_tensor *tensor, int absent, const ty_norm *job,
                                const ty_call *call) {
  int64_t count = job->groups * job->channels;
  TY_AUTO ty_tensor *filled = NULL;
  if (!tensor) {
    TY_TRY(ty_empty(&filled, call->engine, call->device, job->dtype, 1, &count));
    TY_TRY(ty_fill(filled, ty_int(absent)));
  } else if (tensor->numel != count) {
    return ty_fail(TY_ESHAPE, "expected a weight and a bias of %" PRId64 " elements, got shape %s", count,
                   TY_SHAPE(tensor));
  }
  return open_input(data, held, tensor ? tensor : filled, job->dtype);
}

static ty_status add_result(void **data, ty_call *call, int index, ty_dtype dtype, int ndim, const int64_t *shape) {
  ty_array array;
  TY_TRY(ty_output(&array, call, index, dtype, ndim, shape));
  *data = array.data;
  return TY_OK;
}

/* What an empty input leaves in the two results from `first` on. */
static ty_status zero_results(const ty_call *call, int first) {
  TY_TRY(ty_fill(call->results[first].tensor, ty_int(0)));
  return ty_fill(call->results[first + 1].tensor, ty_int(0));
}

/* (input, layout, kind) */
static ty_status moments(ty_call *call) {
  ty_tensor *input = call->args[0].tensor;
  ty_norm job;
  TY_TRY(describe(&job, call, input, 1));
  int64_t shape[] = {job.kind == TY_NORM_POOLED ? 1 : job.outer, job.groups};
  ty_dtype dtype = ty_backend_of(call)->norm->takes_moments ? TY_FLOAT64 : job.dtype;
  TY_TRY(add_result(&job.mean, call, 0, dtype, 2, shape));
  TY_TRY(add_result(&job.var, call, 1, dtype, 2, shape));
  if (input->numel == 0) return zero_results(call, 0);
  TY_AUTO ty_tensor *packed = NULL;
  TY_TRY(open_input(&job.input, &packed, input, job.stored));
  return ty_backend_of(call)->norm->moments(&job);
}

static ty_status open_moment(void **data, ty_tensor **held, const ty_norm *job, const ty_call *call, int index) {
  ty_tensor *moment = call->args[index].tensor;
  if (moment->numel != ty_norm_sets(job))
    return ty_fail_arg(TY_ESHAPE, call, index, "expected %" PRId64 " elements, got shape %s", ty_norm_sets(job),
                       TY_SHAPE(moment));
  return ty_open_packed(data, held, moment, TY_FLOAT64);
}

/* ({input, weight, bias}, layout, kind, eps, mean, var). A float64 input is measured all the same, since its mean needs
   more digits than one number has. */
static ty_status standardize(ty_call *call) {
  ty_tensor *const *operands = call->args[0].tensors;
  if (call->args[0].count != 3 || !operands[0])
    return ty_fail_arg(TY_EVALUE, call, 0, "expected an input, a weight or false, and a bias or false");
  ty_tensor *input = operands[0];
  ty_norm job;
  TY_TRY(describe(&job, call, input, 1));
  job.eps = call->args[3].real;
  TY_AUTO ty_tensor *packed = NULL, *weight = NULL, *bias = NULL, *mean = NULL, *var = NULL;
  bool given = ty_optional_tensor(call->args[4]) && ty_optional_tensor(call->args[5]);
  if (given && input->numel > 0 && job.dtype == TY_FLOAT32 && ty_backend_of(call)->norm->takes_moments) {
    TY_TRY(open_moment(&job.mean, &mean, &job, call, 4));
    TY_TRY(open_moment(&job.var, &var, &job, call, 5));
  }
  TY_TRY(open_input(&job.input, &packed, input, job.stored));
  TY_TRY(open_parameter(&job.weight, &weight, operands[1], 1, &job, call));
  TY_TRY(open_parameter(&job.bias, &bias, operands[2], 0, &job, call));
  TY_TRY(add_result(&job.output, call, 0, job.stored, input->ndim, input->shape));
  if (input->numel > 0) TY_TRY(ty_backend_of(call)->norm->forward(&job));
  return ty_narrow_result(call, input->dtype);
}

/* (grad_output, input, weight, layout, kind, eps) */
static ty_status standardize_backward(ty_call *call) {
  ty_tensor *grad = call->args[0].tensor, *input = call->args[1].tensor;
  if (!ty_same_shape(grad, input))
    return ty_fail_arg(TY_ESHAPE, call, 0, "expected shape %s, got %s", TY_SHAPE(input), TY_SHAPE(grad));
  ty_norm job;
  TY_TRY(describe(&job, call, input, 3));
  job.eps = call->args[5].real;
  TY_AUTO ty_tensor *packed_grad = NULL, *packed = NULL, *weight = NULL;
  TY_TRY(open_input(&job.grad, &packed_grad, grad, job.stored));
  TY_TRY(open_input(&job.input, &packed, input, job.stored));
  TY_TRY(open_parameter(&job.weight, &weight, ty_optional_tensor(call->args[2]), 1, &job, call));
  TY_TRY(add_result(&job.output, call, 0, job.stored, input->ndim, input->shape));
  TY_TRY(add_result(&job.weight_grad, call, 1, job.dtype, 1, &weight->numel));
  TY_TRY(add_result(&job.bias_grad, call, 2, job.dtype, 1, &weight->numel));
  TY_TRY(input->numel > 0 ? ty_backend_of(call)->norm->backward(&job) : zero_results(call, 1));
  return ty_narrow_result(call, input->dtype);
}

enum { SELF, MEAN, SCALE, SHIFT };

/* Whether the three others have a number for each position along one dim of a contiguous `self`, with more than one
   element from each position to the next. If so, it completes the sizes of `job`. */
static bool is_by_channel(ty_norm *job, const ty_value *args) {
  const ty_tensor *self = args[SELF].tensor, *mean = args[MEAN].tensor;
  int axis = self->ndim - mean->ndim;
  if (!self->contiguous || self->numel == 0 || axis < 0 || mean->ndim == 0 || mean->shape[0] != self->shape[axis] ||
      mean->numel != mean->shape[0] || !ty_same_shape(args[SCALE].tensor, mean) ||
      !ty_same_shape(args[SHIFT].tensor, mean))
    return false;
  job->groups = mean->numel;
  job->channels = job->inner = 1;
  for (int k = axis + 1; k < self->ndim; k++) job->inner *= self->shape[k];
  job->outer = self->numel / (job->groups * job->inner);
  return job->inner > 1;
}

/* The result has the dtype of `self`. */
static ty_status rescale(ty_call *call) {
  ty_tensor *self = call->args[SELF].tensor;
  const ty_norm_kernels *kernels = ty_backend_of(call)->norm;
  ty_norm job = {ty_math_dtype(self->dtype), self->dtype};
  if (!kernels->rescale || !ty_is_floating(self->dtype) || !is_by_channel(&job, call->args))
    return ty_apply(call, TY_FORMULA_rescale, self->dtype, call->args);
  TY_AUTO ty_tensor *packed = NULL, *mean = NULL, *scale = NULL, *shift = NULL;
  TY_TRY(open_input(&job.input, &packed, self, job.stored));
  TY_TRY(ty_open_packed(&job.mean, &mean, call->args[MEAN].tensor, job.dtype));
  TY_TRY(open_input(&job.weight, &scale, call->args[SCALE].tensor, job.dtype));
  TY_TRY(open_input(&job.bias, &shift, call->args[SHIFT].tensor, job.dtype));
  TY_TRY(add_result(&job.output, call, 0, job.stored, self->ndim, self->shape));
  return kernels->rescale(&job);
}

const ty_native ty_native_norm[] = {
    {"_moments", moments},
    {"_standardize", standardize},
    {"_standardize_backward", standardize_backward},
    {"_rescale", rescale},
    {0},
};
