/* softmax, log_softmax and the negative log-likelihood, with their fused gradients. */
#include "ops/copy.h"
#include "ops/reduce.h"

static const bool plain = false, logarithmic = true;

static ty_status check_floating(const ty_call *call, int index, ty_dtype dtype) {
  if (ty_is_floating(dtype)) return TY_OK;
  return ty_fail_arg(TY_EVALUE, call, index, "expected a floating-point dtype, got %s", ty_dtype_name(dtype));
}

/* Reads the elements of `tensor` as a contiguous array of `dtype`, which *owner keeps alive. */
static ty_status read_packed(ty_array *out, ty_tensor **owner, ty_tensor *tensor, ty_dtype dtype) {
  TY_TRY(ty_packed(owner, tensor, dtype));
  return ty_read(out, *owner);
}

/* Runs the kernel on `input`, forward if `grad` is NULL. The result has the dtype of `input`. */
static ty_status normalise(ty_call *call, ty_tensor *input, ty_tensor *grad, int dim_index) {
  int axis = 0;
  TY_TRY(ty_arg_axis(&axis, call, dim_index, input->ndim));
  ty_softmax job = {input->dtype, *(const bool *)call->data, ty_lines_along(input, axis)};
  TY_AUTO ty_tensor *output = NULL;
  TY_TRY(ty_empty(&output, call->engine, call->device, job.dtype, input->ndim, input->shape));
  if (input->numel > 0) {
    TY_AUTO ty_tensor *packed_input = NULL;
    TY_AUTO ty_tensor *packed_grad = NULL;
    ty_array in, out, incoming = {0};
    TY_TRY(read_packed(&in, &packed_input, input, job.dtype));
    if (grad) TY_TRY(read_packed(&incoming, &packed_grad, grad, job.dtype));
    TY_TRY(ty_write(&out, output));
    job.input = in.data;
    job.grad = incoming.data;
    job.output = out.data;
    TY_TRY(ty_backend_of(call)->reduce->softmax(&job));
  }
  return ty_return(call, 0, ty_take(&output));
}

/* (self, dim, dtype) */
static ty_status softmax(ty_call *call) {
  ty_tensor *self = call->args[0].tensor;
  bool given = call->args[2].tag == TY_V_DTYPE;
  ty_dtype dtype = given ? call->args[2].dtype : self->dtype;
  TY_TRY(check_floating(call, given ? 2 : 0, dtype));
  TY_AUTO ty_tensor *input = NULL;
  TY_TRY(ty_packed(&input, self, dtype));
  return normalise(call, input, NULL, 1);
}

/* (grad_output, output, dim) */
static ty_status softmax_backward(ty_call *call) {
  ty_tensor *grad = call->args[0].tensor, *output = call->args[1].tensor;
  TY_TRY(check_floating(call, 1, output->dtype));
  if (!ty_same_shape(grad, output))
    return ty_fail_arg(TY_ESHAPE, call, 0, "expected shape %s, got %s", TY_SHAPE(output), TY_SHAPE(grad));
  return normalise(call, output, grad, 2);
}

/* The class loss takes (self or its loss's gradient, target, ignore_index, reduction), and backward also the shape. */
enum { FIRST, TARGET, IGNORE_INDEX, REDUCTION, SIZE };

/* Checks the arguments against the scores, and fills in all of `job` but its arrays. */
static ty_status prepare_loss(ty_class_loss *job, ty_shape *loss_shape, const ty_call *call, const ty_tensor *scores) {
  static const char *const reductions[] = {
      [TY_LOSS_NONE] = "none", [TY_LOSS_MEAN] = "mean", [TY_LOSS_SUM] = "sum", NULL};
  int reduction = 0;
  TY_TRY(ty_arg_choice(&reduction, call, REDUCTION, reductions));
  TY_TRY(check_floating(call, FIRST, scores->dtype));
  if (scores->ndim == 0) return ty_fail_arg(TY_ESHAPE, call, FIRST, "expected a dim of classes, got a 0-dim tensor");
  const ty_tensor *target = call->args[TARGET].tensor;
  *job = (ty_class_loss){.class_axis = scores->ndim > 1, .count = target->numel, .reduction = reduction};
  job->ignored = call->args[IGNORE_INDEX].integer;
  if (job->ignored == 0)
    return ty_fail(TY_EVALUE, "'ignore_index': expected a class or a negative number, got 0; positions start at 1");

  loss_shape->ndim = 0;
  for (int axis = 0; axis < scores->ndim; axis++)
    if (axis != job->class_axis) loss_shape->size[loss_shape->ndim++] = scores->shape[axis];
  bool lone_label = scores->ndim == 1 && target->ndim == 1 && target->numel == 1;
  if (!lone_label && !ty_has_shape(target, loss_shape->ndim, loss_shape->size))
    return ty_fail_arg(TY_ESHAPE, call, TARGET, "expected shape %s for an input of shape %s, got %s",
                       ty_shape_text(loss_shape->ndim, loss_shape->size).text, TY_SHAPE(scores), TY_SHAPE(target));
  if (reduction != TY_LOSS_NONE) loss_shape->ndim = 0;
  return TY_OK;
}

static ty_status run_loss(const ty_call *call, ty_class_loss *job, ty_status (*kernel)(const ty_class_loss *)) {
  TY_AUTO ty_tensor *packed = NULL;
  ty_array labels;
  TY_TRY(read_packed(&labels, &packed, call->args[TARGET].tensor, TY_INT64));
  job->labels = labels.data;
  ty_status status = kernel(job);
  if (status == TY_EVALUE) ty_blame_arg(call, TARGET);
  return status;
}

static ty_status nll_loss(ty_call *call) {
  ty_tensor *self = call->args[FIRST].tensor;
  ty_class_loss job;
  ty_shape shape;
  TY_TRY(prepare_loss(&job, &shape, call, self));
  ty_array loss;
  TY_TRY(ty_output(&loss, call, 0, self->dtype, shape.ndim, shape.size));
  job.loss = loss.data;
  TY_TRY(ty_read(&job.scores, self));
  return run_loss(call, &job, ty_backend_of(call)->reduce->nll_loss);
}

static ty_status nll_loss_backward(ty_call *call) {
  ty_tensor *grad = call->args[FIRST].tensor;
  ty_array scores, loss;
  TY_TRY(ty_output(&scores, call, 0, grad->dtype, call->args[SIZE].count, call->args[SIZE].integers));
  ty_tensor *result = call->results[0].tensor;
  ty_class_loss job;
  ty_shape shape;
  TY_TRY(prepare_loss(&job, &shape, call, result));
  if (!ty_has_shape(grad, shape.ndim, shape.size))
    return ty_fail_arg(TY_ESHAPE, call, FIRST, "expected shape %s, got %s", ty_shape_text(shape.ndim, shape.size).text,
                       TY_SHAPE(grad));
  TY_TRY(ty_fill(result, ty_int(0)));
  TY_AUTO ty_tensor *packed = NULL;
  TY_TRY(read_packed(&loss, &packed, grad, grad->dtype));
  job.scores = scores;
  job.loss = loss.data;
  return run_loss(call, &job, ty_backend_of(call)->reduce->nll_loss_backward);
}

const ty_native ty_native_softmax[] = {
    {"softmax", softmax, &plain},
    {"log_softmax", softmax, &logarithmic},
    {"_softmax_backward", softmax_backward, &plain},
    {"_log_softmax_backward", softmax_backward, &logarithmic},
    {"_nll_loss", nll_loss},
    {"_nll_loss_backward", nll_loss_backward},
    {0},
};
