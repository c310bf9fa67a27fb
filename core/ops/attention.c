/* Attention that never holds all its scores, and its gradients. */
#include "ops/copy.h"
#include "ops/sequence.h"

/* Backward, the output's gradient follows these. */
enum { OPERANDS, MASK, IS_CAUSAL, SCALE, GRAD };
enum { QUERY, KEY, VALUE };

static int64_t rows_of(const ty_tensor *x) { return x->shape[x->ndim - 2]; }

static int64_t columns_of(const ty_tensor *x) { return x->shape[x->ndim - 1]; }

static ty_shape batch_of(const ty_attention *job, int64_t rows, int64_t columns) {
  ty_shape shape = job->batch;
  shape.size[shape.ndim++] = rows;
  shape.size[shape.ndim++] = columns;
  return shape;
}

static ty_status check_mask(const ty_attention *job, const ty_call *call) {
  const ty_tensor *mask = ty_optional_tensor(call->args[MASK]);
  ty_shape scores = batch_of(job, job->queries, job->keys);
  if (!mask || ty_broadcasts_to(mask->ndim, mask->shape, scores.ndim, scores.size)) return TY_OK;
  return ty_fail_arg(TY_ESHAPE, call, MASK, "expected a shape that broadcasts to %s, got %s",
                     ty_shape_text(scores.ndim, scores.size).text, TY_SHAPE(mask));
}

/* Checks the arguments, and fills in all of `job` but its matrices. */
static ty_status describe(ty_attention *job, const ty_call *call) {
  ty_tensor *const *x = call->args[OPERANDS].tensors;
  if (call->args[OPERANDS].count != 3) return ty_fail_arg(TY_EVALUE, call, OPERANDS, "expected three tensors");
  *job = (ty_attention){.dtype = ty_math_dtype(x[QUERY]->dtype)};
  for (int k = QUERY; k <= VALUE; k++) {
    if (x[k]->ndim < 2 || x[k]->dtype != x[QUERY]->dtype || !ty_is_floating(x[k]->dtype))
      return ty_fail_arg(TY_EVALUE, call, OPERANDS, "expected matrices of one floating-point dtype");
    TY_TRY(ty_broadcast(&job->batch, x[k]->ndim - 2, x[k]->shape));
  }
  job->queries = rows_of(x[QUERY]);
  job->keys = rows_of(x[KEY]);
  job->features = columns_of(x[QUERY]);
  job->value_features = columns_of(x[VALUE]);
  if (job->features == 0 || columns_of(x[KEY]) != job->features || rows_of(x[VALUE]) != job->keys)
    return ty_fail_arg(TY_ESHAPE, call, OPERANDS, "expected a query, a key and a value that fit, got %s, %s and %s",
                       TY_SHAPE(x[QUERY]), TY_SHAPE(x[KEY]), TY_SHAPE(x[VALUE]));
  job->scale = call->args[SCALE].real;
  job->causal = call->args[IS_CAUSAL].integer && call->args[MASK].tag == TY_V_NONE;
  TY_TRY(ty_count_elements(&job->heads, job->batch.ndim, job->batch.size));
  return check_mask(job, call);
}

/* The stride along the dim that is `back` from the last. */
static int64_t stride_from_end(const ty_array *array, int back) {
  int axis = array->ndim - 1 - back;
  return axis < 0 || array->shape[axis] == 1 ? 0 : array->stride[axis];
}

static void place(ty_heads *out, const ty_attention *job, const ty_array *array) {
  out->data = array->data;
  out->column = stride_from_end(array, 0);
  out->row = stride_from_end(array, 1);
  for (int axis = 0; axis < job->batch.ndim; axis++)
    out->batch[axis] = stride_from_end(array, job->batch.ndim + 1 - axis);
}

/* Reads `tensor` in `dtype`, where it lies if it has that. The caller releases *held when it is done with *out. */
static ty_status open_input(ty_heads *out, ty_tensor **held, const ty_attention *job, ty_tensor *tensor,
                            ty_dtype dtype) {
  if (tensor->dtype != dtype) TY_TRY(ty_packed(held, tensor, dtype));
  ty_array array;
  TY_TRY(ty_read(&array, *held ? *held : tensor));
  place(out, job, &array);
  return TY_OK;
}

/* Makes results[index]. Its dims lie in memory as those of `like` do, if that has them all, so that heads which were
   split off by views join by views again. */
static ty_status open_result(ty_heads *out, ty_call *call, int index, const ty_attention *job, const ty_tensor *like,
                             int64_t columns) {
  ty_shape shape = batch_of(job, rows_of(like), columns);
  int64_t count = 0, order[TY_MAX_DIMS], stride[TY_MAX_DIMS];
  TY_TRY(ty_count_elements(&count, shape.ndim, shape.size));
  bool follows = count > 0 && !like->contiguous && like->ndim == shape.ndim;
  for (int axis = 0; follows && axis < shape.ndim - 1; axis++) {
    follows = like->shape[axis] == shape.size[axis] && (like->stride[axis] > 0 || like->shape[axis] == 1);
    order[axis] = TY_MAX(like->stride[axis], 2);
  }
  order[shape.ndim - 1] = 1;
  ty_tensor *result = NULL;
  if (follows) {
    ty_dense_strides(stride, shape.ndim, shape.size, order);
    TY_TRY(ty_empty_strided(&result, call->engine, call->device, job->dtype, shape.ndim, shape.size, stride));
  } else {
    TY_TRY(ty_empty(&result, call->engine, call->device, job->dtype, shape.ndim, shape.size));
  }
  ty_return(call, index, result);
  ty_array array;
  TY_TRY(ty_write(&array, result));
  place(out, job, &array);
  return TY_OK;
}

static ty_status narrow_result(ty_call *call, int index, ty_dtype dtype) {
  ty_tensor *wide = call->results[index].tensor;
  if (wide->dtype == dtype) return TY_OK;
  TY_AUTO ty_tensor *narrow = NULL;
  TY_TRY(ty_empty_like(&narrow, wide, dtype));
  TY_TRY(ty_copy(narrow, wide));
  ty_release(wide);
  return ty_return(call, index, ty_take(&narrow));
}

/* Opens the operands and the mask, and fills the first `results`. */
static ty_status run(ty_call *call, ty_attention *job, ty_status (*kernel)(const ty_attention *), int results) {
  ty_tensor *const *x = call->args[OPERANDS].tensors, *mask = ty_optional_tensor(call->args[MASK]);
  if (job->heads == 0 || job->queries == 0 || job->keys == 0 || job->value_features == 0) {
    for (int i = 0; i < results; i++) TY_TRY(ty_fill(call->results[i].tensor, ty_int(0)));
  } else {
    TY_AUTO ty_tensor *query = NULL, *key = NULL, *value = NULL, *addend = NULL;
    TY_TRY(open_input(&job->query, &query, job, x[QUERY], job->dtype));
    TY_TRY(open_input(&job->key, &key, job, x[KEY], job->dtype));
    TY_TRY(open_input(&job->value, &value, job, x[VALUE], job->dtype));
    job->bool_mask = mask && mask->dtype == TY_BOOL;
    if (mask) TY_TRY(open_input(&job->mask, &addend, job, mask, job->bool_mask ? TY_BOOL : job->dtype));
    TY_TRY(kernel(job));
  }
  for (int i = 0; i < results; i++) TY_TRY(narrow_result(call, i, x[QUERY]->dtype));
  return TY_OK;
}

static ty_status attend(ty_call *call) {
  const ty_sequence_kernels *kernels = NULL;
  ty_attention job;
  TY_TRY(ty_sequence_kernels_of(&kernels, call));
  TY_TRY(describe(&job, call));
  TY_TRY(open_result(&job.output, call, 0, &job, call->args[OPERANDS].tensors[QUERY], job.value_features));
  return run(call, &job, kernels->attend, 1);
}

static ty_status attend_backward(ty_call *call) {
  const ty_sequence_kernels *kernels = NULL;
  ty_attention job;
  TY_TRY(ty_sequence_kernels_of(&kernels, call));
  TY_TRY(describe(&job, call));
  ty_tensor *const *x = call->args[OPERANDS].tensors, *grad = call->args[GRAD].tensor;
  ty_shape shape = batch_of(&job, job.queries, job.value_features);
  if (!ty_has_shape(grad, shape.ndim, shape.size))
    return ty_fail_arg(TY_ESHAPE, call, GRAD, "expected shape %s, got %s", ty_shape_text(shape.ndim, shape.size).text,
                       TY_SHAPE(grad));
  TY_AUTO ty_tensor *held = NULL;
  TY_TRY(open_input(&job.output, &held, &job, grad, job.dtype));
  TY_TRY(open_result(&job.query_grad, call, QUERY, &job, x[QUERY], job.features));
  TY_TRY(open_result(&job.key_grad, call, KEY, &job, x[KEY], job.features));
  TY_TRY(open_result(&job.value_grad, call, VALUE, &job, x[VALUE], job.value_features));
  return run(call, &job, kernels->attend_backward, 3);
}

const ty_native ty_native_attention[] = {
    {"_attend", attend},
    {"_attend_backward", attend_backward},
    {0},
};
