/* cat and stack: each input is copied into its window on the result. */
#include "ops/elementwise.h"

enum { TENSORS, DIM };

static ty_status common_dtype(ty_dtype *out, const ty_call *call, ty_tensors inputs) {
  if (inputs.count < 1) return ty_fail_arg(TY_EVALUE, call, TENSORS, "expected at least one tensor, got none");
  *out = inputs.at[0]->dtype;
  for (int i = 1; i < inputs.count; i++) *out = ty_promote(*out, inputs.at[i]->dtype);
  return TY_OK;
}

/* Copies `input` to `offset` elements into the result, which has a stride for each of the input's dims. */
static ty_status copy_to_window(const ty_call *call, ty_array result, int64_t offset, ty_tensor *input) {
  if (input->numel == 0) return TY_OK;
  ty_array arrays[2] = {{(char *)result.data + offset * ty_dtype_size(result.dtype), result.dtype, input->ndim,
                         input->numel, input->shape, result.stride}};
  TY_TRY(ty_read(&arrays[1], input));
  return ty_backend_of(call)->elementwise->copy(arrays);
}

/* An empty vector joins anything, and adds nothing. */
static bool is_placeholder(const ty_tensor *input) { return input->ndim == 1 && input->numel == 0; }

static bool agree_beside(const ty_tensor *a, const ty_tensor *b, int axis) {
  if (a->ndim != b->ndim) return false;
  for (int k = 0; k < a->ndim; k++)
    if (k != axis && a->shape[k] != b->shape[k]) return false;
  return true;
}

static ty_status joined_shape(ty_shape *out, int *axis, const ty_call *call, ty_tensors inputs) {
  int model = 0;
  for (int i = 0; i < inputs.count; i++) {
    if (inputs.at[i]->ndim == 0)
      return ty_fail_arg(TY_ESHAPE, call, TENSORS, "expected tensors with dims, but entry %d is 0-dim; use stack",
                         i + 1);
    if (is_placeholder(inputs.at[model])) model = i;
  }
  *out = ty_shape_of(inputs.at[model]);
  if (is_placeholder(inputs.at[model])) return TY_OK;
  TY_TRY(ty_arg_axis(axis, call, DIM, out->ndim));
  for (int i = model + 1; i < inputs.count; i++) {
    const ty_tensor *input = inputs.at[i];
    if (is_placeholder(input)) continue;
    if (!agree_beside(input, inputs.at[model], *axis))
      return ty_fail_arg(TY_ESHAPE, call, TENSORS,
                         "expected shapes that differ only in dim %d, got %s at entry %d and %s at entry %d", *axis + 1,
                         TY_SHAPE(inputs.at[model]), model + 1, TY_SHAPE(input), i + 1);
    if (__builtin_add_overflow(out->size[*axis], input->shape[*axis], &out->size[*axis]))
      return ty_fail_arg(TY_ESHAPE, call, TENSORS, "the joined size of dim %d overflows", *axis + 1);
  }
  return TY_OK;
}

static ty_status cat(ty_call *call) {
  ty_tensors inputs = {call->args[TENSORS].count, call->args[TENSORS].tensors};
  ty_dtype dtype = TY_BOOL;
  ty_shape shape;
  int axis = 0;
  TY_TRY(common_dtype(&dtype, call, inputs));
  TY_TRY(joined_shape(&shape, &axis, call, inputs));
  ty_array result;
  TY_TRY(ty_output(&result, call, 0, dtype, shape.ndim, shape.size));
  int64_t start = 0;
  for (int i = 0; i < inputs.count; i++) {
    if (is_placeholder(inputs.at[i])) continue;
    TY_TRY(copy_to_window(call, result, start * result.stride[axis], inputs.at[i]));
    start += inputs.at[i]->shape[axis];
  }
  return TY_OK;
}

static ty_status stack(ty_call *call) {
  ty_tensors inputs = {call->args[TENSORS].count, call->args[TENSORS].tensors};
  ty_dtype dtype = TY_BOOL;
  TY_TRY(common_dtype(&dtype, call, inputs));
  const ty_tensor *first = inputs.at[0];
  for (int i = 1; i < inputs.count; i++)
    if (!ty_same_shape(inputs.at[i], first))
      return ty_fail_arg(TY_ESHAPE, call, TENSORS, "expected equal shapes, got %s at entry 1 and %s at entry %d",
                         TY_SHAPE(first), TY_SHAPE(inputs.at[i]), i + 1);
  int axis = 0;
  TY_TRY(ty_arg_axis(&axis, call, DIM, first->ndim + 1));
  int64_t shape[TY_MAX_DIMS + 1], stride[TY_MAX_DIMS];
  for (int k = 0; k < first->ndim; k++) shape[k + (k >= axis)] = first->shape[k];
  shape[axis] = inputs.count;
  ty_array result;
  TY_TRY(ty_output(&result, call, 0, dtype, first->ndim + 1, shape));
  for (int k = 0; k < first->ndim; k++) stride[k] = result.stride[k + (k >= axis)];
  int64_t step = result.stride[axis];
  result.stride = stride;
  for (int i = 0; i < inputs.count; i++) TY_TRY(copy_to_window(call, result, i * step, inputs.at[i]));
  return TY_OK;
}

const ty_native ty_native_join[] = {
    {"cat", cat},
    {"stack", stack},
    {0},
};
