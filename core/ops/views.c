/* Ops that show the same elements in another geometry. They touch no bytes, so they serve every device. */
#include "base/room.h"
#include "dispatch/call.h"
#include "ops/blame.h"

/* A geometry on the storage of a tensor. There is room for one dim too many, which ty_restride then refuses. */
typedef struct {
  int ndim;
  int64_t shape[TY_MAX_DIMS + 1], stride[TY_MAX_DIMS + 1];
  int64_t offset;
} layout;

static void push_dim(layout *self, int64_t size, int64_t stride) {
  self->shape[self->ndim] = size;
  self->stride[self->ndim++] = stride;
}

/* The geometry of `tensor`, less the axes whose bits are set in `without`. */
static void start_layout(layout *self, const ty_tensor *tensor, uint32_t without) {
  self->ndim = 0;
  self->offset = tensor->offset;
  for (int axis = 0; axis < tensor->ndim; axis++)
    if (!(without >> axis & 1)) push_dim(self, tensor->shape[axis], tensor->stride[axis]);
}

static ty_status make_view(ty_tensor **out, const ty_call *call, const layout *view) {
  return ty_restride(out, call->args[0].tensor, view->ndim, view->shape, view->stride, view->offset);
}

static ty_status return_view(ty_call *call, const layout *view) {
  ty_tensor *result = NULL;
  TY_TRY(make_view(&result, call, view));
  return ty_return(call, 0, result);
}

static ty_status check_dims(const ty_call *call, int index) {
  if (call->args[index].count <= TY_MAX_DIMS) return TY_OK;
  return ty_fail_arg(TY_ESHAPE, call, index, "a tensor has at most %d dims, got %d", TY_MAX_DIMS,
                     call->args[index].count);
}

/* The axis of a tensor that must have one. */
static ty_status real_axis(int *out, const ty_call *call, int index) {
  int ndim = call->args[0].tensor->ndim;
  if (ndim == 0) return ty_fail_arg(TY_ESHAPE, call, 0, "expected a tensor with at least one dim, got a 0-dim one");
  return ty_arg_axis(out, call, index, ndim);
}

/* Reads the sizes at args[1], and works out the one that is -1. */
static ty_status infer_shape(layout *view, const ty_call *call) {
  const ty_tensor *self = call->args[0].tensor;
  ty_value sizes = call->args[1];
  TY_TRY(check_dims(call, 1));
  int open = -1;
  int64_t numel = 0;
  view->ndim = sizes.count;
  view->offset = self->offset;
  for (int axis = 0; axis < sizes.count; axis++) {
    bool inferred = sizes.integers[axis] == -1;
    if (inferred && open >= 0)
      return ty_fail_arg(TY_ESHAPE, call, 1, "only one size can be -1, got %s",
                         ty_shape_text(sizes.count, sizes.integers).text);
    if (inferred) open = axis;
    view->shape[axis] = inferred ? 1 : sizes.integers[axis];
  }
  TY_TRY(ty_blame_named(call, "size", ty_count_elements(&numel, view->ndim, view->shape)));
  if (open >= 0 && numel > 0) view->shape[open] = self->numel / numel;
  if (open >= 0 ? numel > 0 && self->numel % numel == 0 : numel == self->numel) return TY_OK;
  return ty_fail_arg(TY_ESHAPE, call, 1,
                     "the shape %s does not fit the %" PRId64 " elements of a tensor of the shape %s",
                     ty_shape_text(sizes.count, sizes.integers).text, self->numel, TY_SHAPE(self));
}

/* Finds strides for view->shape. Each run of dims that lies in memory as one dim would can be split in any way. */
static bool find_strides(layout *view, const ty_tensor *self) {
  if (self->contiguous) {
    ty_contiguous_strides(view->stride, view->ndim, view->shape);
    return true;
  }
  int left = view->ndim; /* the dims that have no stride yet */
  for (int axis = self->ndim - 1; axis >= 0;) {
    int64_t run = 1, step = 0, covered = 1;
    for (; axis >= 0 && (run == 1 || self->shape[axis] == 1 || self->stride[axis] == run * step); axis--) {
      if (run == 1) step = self->stride[axis];
      run *= self->shape[axis];
    }
    for (; left > 0 && (covered < run || view->shape[left - 1] == 1); left--) {
      view->stride[left - 1] = covered * step;
      covered *= view->shape[left - 1];
    }
    if (covered != run) return false;
  }
  return true;
}

static ty_status view_kernel(ty_call *call) {
  const ty_tensor *self = call->args[0].tensor;
  layout view;
  TY_TRY(infer_shape(&view, call));
  if (find_strides(&view, self)) return return_view(call, &view);
  return ty_fail_arg(TY_ESHAPE, call, 1,
                     "a tensor of the shape %s with the strides %s cannot be viewed as %s: reshape copies if it must",
                     TY_SHAPE(self), ty_shape_text(self->ndim, self->stride).text,
                     ty_shape_text(view.ndim, view.shape).text);
}

static ty_status viewable_kernel(ty_call *call) {
  layout view;
  TY_TRY(infer_shape(&view, call));
  call->results[0] = ty_bool(find_strides(&view, call->args[0].tensor));
  return TY_OK;
}

static ty_status as_strided_kernel(ty_call *call) {
  ty_value shape = call->args[1], stride = call->args[2];
  ty_tensor *result = NULL;
  TY_TRY(check_dims(call, 1));
  if (stride.count != shape.count)
    return ty_fail_arg(TY_ESHAPE, call, 2, "expected %d strides, one for each size, got %d", shape.count, stride.count);
  /* Counted from where the caller saw `self`, so that a trace can run on a tensor that starts elsewhere. */
  int64_t offset = 0;
  if (__builtin_sub_overflow(call->args[3].integer, call->args[5].integer, &offset) ||
      __builtin_add_overflow(offset, call->args[0].tensor->offset, &offset))
    return ty_fail_arg(TY_EVALUE, call, 3, "the offset %" PRId64 " overflows", call->args[3].integer);
  ty_status status = ty_restride(&result, call->args[0].tensor, shape.count, shape.integers, stride.integers, offset);
  bool backwards = false;
  for (int i = 0; status != TY_OK && i < stride.count; i++) backwards |= stride.integers[i] < 0;
  TY_TRY(ty_blame_named(call, offset < 0 ? "storage_offset" : backwards ? "stride" : "size", status));
  return ty_return(call, 0, result);
}

static ty_status detach_kernel(ty_call *call) {
  layout view;
  start_layout(&view, call->args[0].tensor, 0);
  TY_TRY(return_view(call, &view));
  call->results[0].tensor->detached = true;
  return TY_OK;
}

static ty_status return_swapped(ty_call *call, int a, int b) {
  const ty_tensor *self = call->args[0].tensor;
  layout view;
  start_layout(&view, self, UINT32_MAX);
  for (int axis = 0; axis < self->ndim; axis++) {
    int from = axis == a ? b : axis == b ? a : axis;
    push_dim(&view, self->shape[from], self->stride[from]);
  }
  return return_view(call, &view);
}

static ty_status transpose_kernel(ty_call *call) {
  int a = 0, b = 0;
  TY_TRY(ty_arg_axis(&a, call, 1, call->args[0].tensor->ndim));
  TY_TRY(ty_arg_axis(&b, call, 2, call->args[0].tensor->ndim));
  return return_swapped(call, a, b);
}

static ty_status t_kernel(ty_call *call) {
  const ty_tensor *self = call->args[0].tensor;
  if (self->ndim > 2)
    return ty_fail_arg(TY_ESHAPE, call, 0, "expected at most 2 dims, got the shape %s: x.mT swaps the last two",
                       TY_SHAPE(self));
  return return_swapped(call, 0, self->ndim == 2);
}

static ty_status permute_kernel(ty_call *call) {
  const ty_tensor *self = call->args[0].tensor;
  ty_value dims = call->args[1];
  uint32_t named = 0;
  if (dims.count != self->ndim)
    return ty_fail_arg(TY_ESHAPE, call, 1, "expected %d dims for the shape %s, got %d", self->ndim, TY_SHAPE(self),
                       dims.count);
  TY_TRY(ty_arg_axes(&named, call, 1, self->ndim));
  layout view;
  start_layout(&view, self, UINT32_MAX);
  for (int i = 0; i < dims.count; i++) {
    int64_t axis = 0;
    ty_position_offset(&axis, dims.integers[i], self->ndim, true);
    push_dim(&view, self->shape[axis], self->stride[axis]);
  }
  return return_view(call, &view);
}

static ty_status expand_kernel(ty_call *call) {
  const ty_tensor *self = call->args[0].tensor;
  ty_value sizes = call->args[1];
  TY_TRY(check_dims(call, 1));
  layout view;
  start_layout(&view, self, UINT32_MAX);
  bool fits = sizes.count >= self->ndim;
  for (int i = 0, axis = self->ndim - sizes.count; fits && i < sizes.count; i++, axis++) {
    int64_t own = axis < 0 ? 1 : self->shape[axis],
            size = sizes.integers[i] == -1 && axis >= 0 ? own : sizes.integers[i];
    fits = size == own || (own == 1 && size >= 0);
    push_dim(&view, size, axis >= 0 && size == own ? self->stride[axis] : 0);
  }
  if (fits) return ty_blame_named(call, "size", return_view(call, &view));
  return ty_fail_arg(TY_ESHAPE, call, 1,
                     "the shape %s does not expand to %s: only a size of 1 can grow, and new dims come first",
                     TY_SHAPE(self), ty_shape_text(sizes.count, sizes.integers).text);
}

/* With `data`, only the dims at args[1]. */
static ty_status squeeze_kernel(ty_call *call) {
  const ty_tensor *self = call->args[0].tensor;
  uint32_t axes = UINT32_MAX;
  if (call->data) TY_TRY(ty_arg_axes(&axes, call, 1, self->ndim));
  for (int axis = 0; axis < self->ndim; axis++)
    if (self->shape[axis] != 1) axes &= ~(1U << axis);
  layout view;
  start_layout(&view, self, axes);
  return return_view(call, &view);
}

static ty_status unsqueeze_kernel(ty_call *call) {
  const ty_tensor *self = call->args[0].tensor;
  int at = 0;
  TY_TRY(ty_arg_axis(&at, call, 1, self->ndim + 1));
  layout view;
  start_layout(&view, self, UINT32_MAX);
  for (int axis = 0; axis < self->ndim; axis++) {
    if (axis == at) push_dim(&view, 1, self->shape[axis] * self->stride[axis]);
    push_dim(&view, self->shape[axis], self->stride[axis]);
  }
  if (at == self->ndim) push_dim(&view, 1, 1);
  return ty_blame_named(call, "self", return_view(call, &view));
}

static ty_status select_kernel(ty_call *call) {
  const ty_tensor *self = call->args[0].tensor;
  int axis = 0;
  int64_t at = 0, index = call->args[2].integer;
  TY_TRY(real_axis(&axis, call, 1));
  if (!ty_position_offset(&at, index, self->shape[axis], true))
    return ty_blame_named(call, "index", ty_fail_position("index", index, self->shape[axis]));
  layout view;
  start_layout(&view, self, 1U << axis);
  view.offset += at * self->stride[axis];
  return return_view(call, &view);
}

static void cut(layout *view, const ty_tensor *self, int axis, int64_t first, int64_t count) {
  start_layout(view, self, 0);
  view->offset += first * self->stride[axis];
  view->shape[axis] = count;
}

/* A bound of a slice, as an offset from 0 to `size`. */
static int64_t clamped(ty_value bound, int64_t size, int64_t otherwise) {
  int64_t offset = otherwise;
  if (bound.tag == TY_V_INT) ty_position_offset(&offset, bound.integer, size, true);
  return TY_MAX(TY_MIN(offset, size), 0);
}

static ty_status slice_kernel(ty_call *call) {
  const ty_tensor *self = call->args[0].tensor;
  int axis = 0;
  TY_TRY(real_axis(&axis, call, 1));
  int64_t size = self->shape[axis], step = call->args[4].integer;
  if (step < 1)
    return ty_fail_arg(TY_EVALUE, call, 4, "expected a step of 1 or more, got %" PRId64 ": x:flip reverses a dim",
                       step);
  int64_t first = clamped(call->args[2], size, 0), end = clamped(call->args[3], size, size);
  layout view;
  cut(&view, self, axis, first, end > first ? (end - first - 1) / step + 1 : 0);
  if (view.shape[axis] > 1) view.stride[axis] *= step;
  return return_view(call, &view);
}

static ty_status narrow_kernel(ty_call *call) {
  const ty_tensor *self = call->args[0].tensor;
  int axis = 0;
  TY_TRY(real_axis(&axis, call, 1));
  int64_t size = self->shape[axis], start = call->args[2].integer, length = call->args[3].integer, first = 0;
  /* An empty range may start just past the end. */
  if (!ty_position_offset(&first, start, size, true) && first != size)
    return ty_blame_named(call, "start", ty_fail_position("start", start, size));
  if (length < 0 || length > size - first)
    return ty_fail_arg(TY_ESHAPE, call, 3,
                       "expected 0 to %" PRId64 " from position %" PRId64 " of %" PRId64 ", got %" PRId64, size - first,
                       start, size, length);
  layout view;
  cut(&view, self, axis, first, length);
  return return_view(call, &view);
}

static ty_status diagonal_kernel(ty_call *call) {
  const ty_tensor *self = call->args[0].tensor;
  int rows = 0, columns = 0;
  TY_TRY(real_axis(&rows, call, 2));
  TY_TRY(real_axis(&columns, call, 3));
  if (rows == columns)
    return ty_fail_arg(TY_EVALUE, call, 3, "expected another dim than dim1, got dim %d twice", rows + 1);
  int64_t offset = call->args[1].integer;
  int64_t down = offset >= 0 ? 0 : offset < -self->shape[rows] ? self->shape[rows] : -offset;
  int64_t right = TY_MIN(TY_MAX(offset, 0), self->shape[columns]);
  int64_t size = TY_MIN(self->shape[rows] - down, self->shape[columns] - right);
  layout view;
  start_layout(&view, self, 1U << rows | 1U << columns);
  if (size > 0) view.offset += down * self->stride[rows] + right * self->stride[columns];
  push_dim(&view, size, self->stride[rows] + self->stride[columns]);
  return return_view(call, &view);
}

static ty_status unfold_kernel(ty_call *call) {
  const ty_tensor *self = call->args[0].tensor;
  int axis = 0;
  TY_TRY(ty_arg_axis(&axis, call, 1, self->ndim));
  int64_t length = self->ndim ? self->shape[axis] : 1, size = call->args[2].integer, step = call->args[3].integer;
  if (size < 0 || size > length)
    return ty_fail_arg(TY_ESHAPE, call, 2, "expected 0 to %" PRId64 ", got %" PRId64, length, size);
  if (step < 1) return ty_fail_arg(TY_EVALUE, call, 3, "expected 1 or more, got %" PRId64, step);
  layout view;
  start_layout(&view, self, 0);
  if (self->ndim) view.shape[axis] = (length - size) / step + 1;
  if (self->ndim && view.shape[axis] > 1) view.stride[axis] *= step;
  push_dim(&view, size, self->ndim ? self->stride[axis] : 1);
  return return_view(call, &view);
}

static ty_status split_with_sizes_kernel(ty_call *call) {
  const ty_tensor *self = call->args[0].tensor;
  ty_value sizes = call->args[1];
  int axis = 0, fitting = 0;
  TY_TRY(real_axis(&axis, call, 2));
  TY_TRY(ty_list_new(&call->results[0], call->engine, TY_V_TENSORS, sizes.count));
  int64_t first = 0;
  for (; fitting < sizes.count; first += sizes.integers[fitting++]) {
    if (sizes.integers[fitting] < 0 || sizes.integers[fitting] > self->shape[axis] - first) break;
    layout view;
    cut(&view, self, axis, first, sizes.integers[fitting]);
    TY_TRY(make_view(&call->results[0].tensors[fitting], call, &view));
  }
  if (fitting == sizes.count && first == self->shape[axis]) return TY_OK;
  return ty_fail_arg(TY_ESHAPE, call, 1, "expected sizes of 0 or more that add up to %" PRId64 ", got %s",
                     self->shape[axis], ty_shape_text(sizes.count, sizes.integers).text);
}

static ty_status unbind_kernel(ty_call *call) {
  const ty_tensor *self = call->args[0].tensor;
  int axis = 0;
  TY_TRY(real_axis(&axis, call, 1));
  if (!ty_has_room((double)self->shape[axis] * sizeof *self))
    return ty_fail(TY_ENOMEM, "out of memory: cannot hold %" PRId64 " views", self->shape[axis]);
  TY_TRY(ty_list_new(&call->results[0], call->engine, TY_V_TENSORS, self->shape[axis]));
  layout view;
  start_layout(&view, self, 1U << axis);
  for (int i = 0; i < call->results[0].count; i++, view.offset += self->stride[axis])
    TY_TRY(make_view(&call->results[0].tensors[i], call, &view));
  return TY_OK;
}

static ty_status resize_kernel(ty_call *call) {
  ty_tensor *self = call->args[0].tensor;
  ty_value sizes = call->args[1];
  if (!ty_has_shape(self, sizes.count, sizes.integers))
    TY_TRY(ty_blame_named(call, "size", ty_resize(self, sizes.count, sizes.integers)));
  return ty_return(call, 0, ty_retain(self));
}

const ty_native ty_native_views[] = {
    {"view", view_kernel},
    {"_viewable", viewable_kernel},
    {"_as_strided", as_strided_kernel},
    {"detach", detach_kernel},
    {"transpose", transpose_kernel},
    {"t", t_kernel},
    {"permute", permute_kernel},
    {"expand", expand_kernel},
    {"squeeze", squeeze_kernel},
    {"squeeze.dims", squeeze_kernel, "dims"},
    {"unsqueeze", unsqueeze_kernel},
    {"select", select_kernel},
    {"slice", slice_kernel},
    {"narrow", narrow_kernel},
    {"diagonal", diagonal_kernel},
    {"unfold", unfold_kernel},
    {"split_with_sizes", split_with_sizes_kernel},
    {"unbind", unbind_kernel},
    {"resize_", resize_kernel},
    {0},
};
