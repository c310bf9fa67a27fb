/* All the steps of an LSTM layer at once, and their gradients. */
#include "ops/copy.h"
#include "ops/dense.h"
#include "ops/sequence.h"

enum { MOST_INPUTS = 7 };

typedef enum { STATE, WEIGHT, STATES, GATES } part;

/* An argument or a result: what it is, and where the job takes it. */
typedef struct {
  part part;
  void **data;
} slot;

static ty_shape shape_of(const ty_lstm *job, part which) {
  if (which == STATE) return (ty_shape){2, {job->batch, job->hidden}};
  if (which == WEIGHT) return (ty_shape){2, {4 * job->hidden, job->hidden}};
  return (ty_shape){3, {job->steps, job->batch, which == GATES ? 4 * job->hidden : job->hidden}};
}

/* Takes the sizes and the dtype from the first of the tensors, which is like the gates. */
static ty_status describe(ty_lstm *job, const ty_call *call, const ty_tensor *gates) {
  if (gates->ndim != 3 || gates->shape[0] == 0 || !ty_is_floating(gates->dtype))
    return ty_fail_arg(TY_ESHAPE, call, 0, "expected floats in 3 dims with at least one step, got %s %s",
                       ty_dtype_name(gates->dtype), TY_SHAPE(gates));
  job->dtype = ty_math_dtype(gates->dtype);
  job->steps = gates->shape[0];
  job->batch = gates->shape[1];
  job->hidden = gates->shape[2] / 4;
  return TY_OK;
}

static ty_status open_input(ty_tensor **held, const ty_lstm *job, slot input, ty_tensor *tensor) {
  ty_shape shape = shape_of(job, input.part);
  if (!ty_has_shape(tensor, shape.ndim, shape.size))
    return ty_fail(TY_ESHAPE, "expected a tensor of shape %s, got %s", ty_shape_text(shape.ndim, shape.size).text,
                   TY_SHAPE(tensor));
  return ty_open_packed(input.data, held, tensor, job->dtype);
}

/* The three results are float32 or float64, as the arithmetic is. */
static ty_status open_results(ty_call *call, const ty_lstm *job, const slot *results) {
  for (int i = 0; i < 3; i++) {
    ty_shape shape = shape_of(job, results[i].part);
    ty_array array;
    TY_TRY(ty_output(&array, call, i, job->dtype, shape.ndim, shape.size));
    *results[i].data = array.data;
  }
  return TY_OK;
}

/* The first argument is a list of `count` tensors, which `slots` describes before the results. */
static ty_status run(ty_call *call, ty_lstm *job, const slot *slots, int count, bool backward) {
  const ty_sequence_kernels *kernels = NULL;
  TY_TRY(ty_sequence_kernels_of(&kernels, call));
  if (call->args[0].count != count) return ty_fail_arg(TY_EVALUE, call, 0, "expected %d tensors", count);
  ty_tensor *const *tensors = call->args[0].tensors, *held[MOST_INPUTS] = {0};
  ty_status status = describe(job, call, tensors[0]);
  for (int i = 0; i < count && status == TY_OK; i++) status = open_input(&held[i], job, slots[i], tensors[i]);
  if (status == TY_OK) status = open_results(call, job, slots + count);
  if (status == TY_OK && tensors[0]->numel > 0) status = (backward ? kernels->lstm_backward : kernels->lstm)(job);
  for (int i = 0; i < count; i++) ty_release(held[i]);
  return status;
}

static ty_status lstm(ty_call *call) {
  ty_lstm job = {0};
  const slot slots[] = {{GATES, &job.projected}, {STATE, &job.first_h}, {STATE, &job.first_c}, {WEIGHT, &job.weight},
                        {STATES, &job.h},        {STATES, &job.c},      {GATES, &job.gates}};
  return run(call, &job, slots, 4, false);
}

static ty_status lstm_backward(ty_call *call) {
  ty_lstm job = {0};
  const slot slots[] = {{GATES, &job.gates},       {STATES, &job.c},        {STATE, &job.first_c},
                        {WEIGHT, &job.weight},     {STATES, &job.h_grad},   {STATES, &job.c_grad},
                        {GATES, &job.gates_grad},  {GATES, &job.projected}, {STATE, &job.first_h_grad},
                        {STATE, &job.first_c_grad}};
  return run(call, &job, slots, MOST_INPUTS, true);
}

const ty_native ty_native_recurrent[] = {
    {"_lstm", lstm},
    {"_lstm_backward", lstm_backward},
    {0},
};
