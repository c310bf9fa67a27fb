/* Indexing along one dim: by whole slices (index_select and its inverses) or by elements (gather and scatter). */
#include "ops/copy.h"
#include "ops/selection.h"

/* Every op here starts (self, dim, index). A 0-dim tensor counts as a vector of one element. */
enum { SELF, DIM, INDEX, SOURCE, OPTION };

static int rank_of(const ty_tensor *tensor) { return TY_MAX(tensor->ndim, 1); }
static int64_t size_of(const ty_tensor *tensor, int axis) { return tensor->ndim ? tensor->shape[axis] : 1; }
static int64_t stride_of(const ty_tensor *tensor, int axis) { return tensor->ndim ? tensor->stride[axis] : 0; }

static const ty_put_mode copying = TY_PUT_COPY, adding = TY_PUT_ADD;

static ty_status choose_slices(ty_selection *chosen, const ty_call *call, bool from_end) {
  const ty_tensor *self = chosen->tensor;
  ty_tensor *index = call->args[INDEX].tensor;
  int axis = 0;
  TY_TRY(ty_arg_axis(&axis, call, DIM, self->ndim));
  if (index->ndim > 1)
    return ty_fail_arg(TY_ESHAPE, call, INDEX, "expected a vector of positions, got shape %s", TY_SHAPE(index));
  for (int k = 0; k < rank_of(self); k++)
    ty_selection_append(chosen, k == axis ? index->numel : self->shape[k], k == axis ? 0 : self->stride[k]);
  chosen->offsets_end = axis + 1;
  int64_t size = size_of(self, axis), stride = stride_of(self, axis);
  if (from_end) return ty_selection_locate(chosen, call, INDEX, index, size, stride, true);
  return ty_selection_use(chosen, call, INDEX, index, size, stride);
}

/* The same where each slice has a partner, so that a 0-dim tensor takes exactly one position. */
static ty_status pair_slices(ty_selection *chosen, const ty_call *call) {
  TY_TRY(choose_slices(chosen, call, false));
  if (chosen->tensor->ndim > 0) return TY_OK;
  if (chosen->shape.size[0] != 1)
    return ty_fail_arg(TY_ESHAPE, call, INDEX, "expected one position for a 0-dim tensor, got %" PRId64,
                       chosen->shape.size[0]);
  chosen->shape.ndim = 0;
  return TY_OK;
}

/* Whether the slices interleave and most are wanted. The CPU then transposes them all faster than it picks some. */
static bool gains_by_packing(const ty_call *call, int axis) {
  enum { FEWEST = 1 << 13 };
  const ty_tensor *self = call->args[SELF].tensor;
  return call->device.kind == TY_CPU && self->numel >= FEWEST && self->stride[axis] == 1 &&
         self->stride[self->ndim - 1] > 1 && call->args[INDEX].tensor->numel > self->shape[axis] / 2;
}

static ty_status index_select(ty_call *call) {
  ty_tensor *self = call->args[SELF].tensor;
  int axis = 0;
  TY_TRY(ty_arg_axis(&axis, call, DIM, self->ndim));
  TY_AUTO ty_tensor *packed = NULL;
  if (gains_by_packing(call, axis)) TY_TRY(ty_packed(&packed, self, self->dtype));
  TY_SELECTION(chosen, packed ? packed : self);
  TY_TRY(pair_slices(&chosen, call));
  return ty_selection_take(&chosen, call);
}

static ty_status put_slices(ty_call *call, ty_put_mode mode, ty_value alpha) {
  ty_tensor *target = NULL, *source = call->args[SOURCE].tensor;
  TY_TRY(ty_put_target(&target, call));
  TY_SELECTION(chosen, target);
  TY_TRY(pair_slices(&chosen, call));
  bool single = target->ndim <= 1 && source->ndim <= 1 && source->numel == 1 && call->args[INDEX].tensor->numel == 1;
  if (!single && !ty_has_shape(source, chosen.shape.ndim, chosen.shape.size))
    return ty_fail_arg(TY_ESHAPE, call, SOURCE, "expected shape %s, one slice for each position, got %s",
                       ty_shape_text(chosen.shape.ndim, chosen.shape.size).text, TY_SHAPE(source));
  return ty_selection_put(&chosen, call, SOURCE, source, mode, alpha);
}

static ty_status index_add(ty_call *call) {
  ty_dtype dtype = call->args[SELF].tensor->dtype;
  if (call->args[OPTION].tag == TY_V_FLOAT && !ty_is_floating(dtype))
    return ty_fail_arg(TY_EVALUE, call, OPTION, "expected an integer for a tensor of dtype %s, got %g",
                       ty_dtype_name(dtype), call->args[OPTION].real);
  return put_slices(call, TY_PUT_ADD, call->args[OPTION]);
}

static ty_status index_copy(ty_call *call) { return put_slices(call, TY_PUT_COPY, ty_int(1)); }

static ty_status index_fill(ty_call *call) {
  ty_tensor *target = NULL, *value = ty_optional_tensor(call->args[SOURCE]);
  if (value && value->ndim > 0)
    return ty_fail_arg(TY_ESHAPE, call, SOURCE, "expected a number or a 0-dim tensor, got shape %s", TY_SHAPE(value));
  TY_TRY(ty_put_target(&target, call));
  TY_SELECTION(chosen, target);
  TY_TRY(choose_slices(&chosen, call, true));
  if (value) return ty_selection_put(&chosen, call, SOURCE, value, TY_PUT_COPY, ty_int(1));
  return ty_selection_fill(&chosen, call, SOURCE);
}

/* Checks that the index has the dims of `other`, and is no larger along any but `free_axis`. */
static ty_status check_within(const ty_call *call, const ty_tensor *other, const char *name, int free_axis) {
  const ty_tensor *index = call->args[INDEX].tensor;
  if (index->numel == 0) return TY_OK;
  if (rank_of(index) != rank_of(other))
    return ty_fail_arg(TY_ESHAPE, call, INDEX, "expected as many dims as '%s' of shape %s, got shape %s", name,
                       TY_SHAPE(other), TY_SHAPE(index));
  for (int axis = 0; axis < index->ndim; axis++)
    if (axis != free_axis && index->shape[axis] > size_of(other, axis))
      return ty_fail_arg(TY_ESHAPE, call, INDEX, "expected dim %d to be no larger than in '%s' of shape %s, got %s",
                         axis + 1, name, TY_SHAPE(other), TY_SHAPE(index));
  if (other->numel == 0 && free_axis < 0)
    return ty_fail_arg(TY_ESHAPE, call, INDEX, "expected no positions, since '%s' is empty", name);
  return TY_OK;
}

static ty_status choose_elements(ty_selection *chosen, const ty_call *call) {
  const ty_tensor *self = chosen->tensor;
  ty_tensor *index = call->args[INDEX].tensor;
  int axis = 0;
  TY_TRY(ty_arg_axis(&axis, call, DIM, self->ndim));
  TY_TRY(check_within(call, self, "self", axis));
  for (int k = 0; k < index->ndim; k++)
    ty_selection_append(chosen, index->shape[k], k == axis || index->numel == 0 ? 0 : self->stride[k]);
  chosen->offsets_end = index->ndim;
  return ty_selection_use(chosen, call, INDEX, index, size_of(self, axis), stride_of(self, axis));
}

static ty_status gather(ty_call *call) {
  TY_SELECTION(chosen, call->args[SELF].tensor);
  TY_TRY(choose_elements(&chosen, call));
  return ty_selection_take(&chosen, call);
}

static ty_status put_elements(ty_call *call, ty_put_mode mode) {
  ty_tensor *target = NULL, *source = ty_optional_tensor(call->args[SOURCE]);
  if (source) TY_TRY(check_within(call, source, "src", -1));
  TY_TRY(ty_put_target(&target, call));
  TY_SELECTION(chosen, target);
  TY_TRY(choose_elements(&chosen, call));
  return source ? ty_selection_put(&chosen, call, SOURCE, source, mode, ty_int(1))
                : ty_selection_fill(&chosen, call, SOURCE);
}

static ty_status scatter(ty_call *call) { return put_elements(call, *(const ty_put_mode *)call->data); }

static ty_status scatter_combine(ty_call *call) {
  static const char *const names[] = {"prod", "amax", "amin", NULL};
  static const ty_put_mode modes[] = {TY_PUT_MULTIPLY, TY_PUT_MAX, TY_PUT_MIN};
  int choice = 0;
  TY_TRY(ty_arg_choice(&choice, call, OPTION, names));
  return put_elements(call, modes[choice]);
}

const ty_native ty_native_index[] = {
    {"index_select", index_select},
    {"index_add", index_add},
    {"index_copy", index_copy},
    {"index_fill", index_fill},
    {"gather", gather},
    {"scatter", scatter, &copying},
    {"scatter_add", scatter, &adding},
    {"_scatter_combine", scatter_combine},
    {0},
};
