#include "tensor/geometry.h"

#include <stdlib.h>
#include <string.h>

static const char *advice_for_zero(const char *noun) {
  if (strcmp(noun, "dim") == 0) return "add 1 to a dim that counts from 0; -1 is still the last";
  if (strcmp(noun, "class") == 0) return "for labels that count from 0, write labels + 1";
  return "add 1 to indices and token ids that count from 0";
}

void ty_set_position_error(const char *noun, int64_t position, int64_t size) {
  if (position == 0)
    ty_set_error("got %s 0, but positions start at 1: %s", noun, advice_for_zero(noun));
  else if (size == 0)
    ty_set_error("%s %" PRId64 " is out of range: the size is 0", noun, position);
  else
    ty_set_error("%s %" PRId64 " is out of range: expected 1 to %" PRId64, noun, position, size);
}

ty_shape ty_shape_of(const ty_tensor *self) {
  ty_shape shape = {.ndim = self->ndim};
  memcpy(shape.size, self->shape, sizeof(int64_t) * self->ndim);
  return shape;
}

bool ty_has_shape(const ty_tensor *self, int ndim, const int64_t *shape) {
  if (self->ndim != ndim) return false;
  for (int axis = 0; axis < ndim; axis++)
    if (self->shape[axis] != shape[axis]) return false;
  return true;
}

ty_status ty_count_elements(int64_t *out, int ndim, const int64_t *shape) {
  if (TY_UNLIKELY(ndim > TY_MAX_DIMS))
    return ty_fail(TY_ESHAPE, "a tensor has at most %d dims, got %d", TY_MAX_DIMS, ndim);
  /* The sizes beside a 0 must not overflow either: strides are made from them. The bound leaves room for bytes. */
  int64_t product = 1;
  bool empty = false;
  for (int axis = 0; axis < ndim; axis++) {
    if (TY_UNLIKELY(shape[axis] < 0))
      return ty_fail(TY_ESHAPE, "expected sizes of 0 or more, got %s", ty_shape_text(ndim, shape).text);
    empty |= shape[axis] == 0;
    if (TY_UNLIKELY(__builtin_mul_overflow(product, TY_MAX(shape[axis], 1), &product) || product > INT64_MAX / 16))
      return ty_fail(TY_ESHAPE, "the size %s overflows", ty_shape_text(ndim, shape).text);
  }
  *out = empty ? 0 : product;
  return TY_OK;
}

void ty_contiguous_strides(int64_t *stride, int ndim, const int64_t *shape) {
  int64_t step = 1;
  for (int axis = ndim - 1; axis >= 0; axis--) {
    stride[axis] = step;
    step *= TY_MAX(shape[axis], 1);
  }
}

/* Lists the axes from the innermost in memory to the outermost. A stride of 0 says nothing, so its axis stays put. */
static void order_axes(int *order, int ndim, const int64_t *shape, const int64_t *stride) {
  for (int i = 0; i < ndim; i++) order[i] = ndim - 1 - i;
  for (int i = 1; i < ndim; i++) {
    int at = i;
    for (int j = i - 1; j >= 0 && stride[order[at]] != 0; j--) {
      int moving = order[at], other = order[j];
      if (stride[other] == 0) continue;
      if (stride[other] < stride[moving] || (stride[other] == stride[moving] && shape[other] <= shape[moving])) break;
      order[j] = moving;
      order[at] = other;
      at = j;
    }
  }
}

void ty_dense_strides(int64_t *stride, int ndim, const int64_t *shape, const int64_t *like) {
  int order[TY_MAX_DIMS];
  order_axes(order, ndim, shape, like);
  int64_t step = 1;
  for (int i = 0; i < ndim; i++) {
    stride[order[i]] = step;
    step *= TY_MAX(shape[order[i]], 1);
  }
}

ty_status ty_broadcast(ty_shape *shape, int ndim, const int64_t *other) {
  ty_shape wide = {.ndim = TY_MAX(shape->ndim, ndim)};
  for (int back = 1; back <= wide.ndim; back++) {
    int64_t a = back <= shape->ndim ? shape->size[shape->ndim - back] : 1, b = back <= ndim ? other[ndim - back] : 1;
    if (a != b && a != 1 && b != 1)
      return ty_fail(TY_ESHAPE,
                     "the shapes %s and %s do not broadcast: %" PRId64 " meets %" PRId64
                     " in dim %d; shapes are lined up from the end, and x:unsqueeze(-1) adds a dim of size 1 there",
                     ty_shape_text(shape->ndim, shape->size).text, ty_shape_text(ndim, other).text, a, b, -back);
    wide.size[wide.ndim - back] = a == 1 ? b : a;
  }
  *shape = wide;
  return TY_OK;
}

bool ty_broadcasts_to(int ndim, const int64_t *shape, int target_ndim, const int64_t *target) {
  if (ndim > target_ndim) return false;
  for (int back = 1; back <= ndim; back++)
    if (shape[ndim - back] != 1 && shape[ndim - back] != target[target_ndim - back]) return false;
  return true;
}

bool ty_is_dense(const ty_tensor *self) {
  if (self->contiguous) return true;
  int64_t dense[TY_MAX_DIMS];
  ty_dense_strides(dense, self->ndim, self->shape, self->stride);
  for (int axis = 0; axis < self->ndim; axis++)
    if (self->shape[axis] > 1 && dense[axis] != self->stride[axis]) return false;
  return true;
}

/* The elements from the first to the last, gaps included. */
static int64_t span_of(const ty_tensor *self) {
  int64_t span = 1;
  for (int axis = 0; axis < self->ndim; axis++) span += (self->shape[axis] - 1) * self->stride[axis];
  return span;
}

/* For interleaved dims, which no rule on strides decides: visits each element. */
static bool meets_an_element_twice(const ty_tensor *self, int64_t span) {
  uint8_t *seen = calloc((size_t)span / 8 + 1, 1);
  bool twice = !seen;
  for (int64_t i = 0; i < self->numel && !twice; i++) {
    int64_t at = 0, rest = i;
    for (int axis = self->ndim - 1; axis >= 0; axis--) {
      at += rest % self->shape[axis] * self->stride[axis];
      rest /= self->shape[axis];
    }
    twice = seen[at / 8] >> at % 8 & 1;
    seen[at / 8] |= (uint8_t)(1 << at % 8);
  }
  free(seen);
  return twice;
}

bool ty_overlaps_itself(const ty_tensor *self) {
  if (self->contiguous) return false;
  int order[TY_MAX_DIMS];
  order_axes(order, self->ndim, self->shape, self->stride);
  int64_t span = 1;
  bool nested = true;
  for (int i = 0; i < self->ndim; i++) {
    int64_t size = self->shape[order[i]], stride = self->stride[order[i]];
    if (size > 1 && stride == 0) return true;
    nested &= size == 1 || stride >= span;
    span += (size - 1) * stride;
  }
  return !nested && (self->numel > span || meets_an_element_twice(self, span));
}

bool ty_may_overlap(const ty_tensor *a, const ty_tensor *b) {
  if (a->storage != b->storage || a->numel == 0 || b->numel == 0) return false;
  return a->offset < b->offset + span_of(b) && b->offset < a->offset + span_of(a);
}

bool ty_same_elements(const ty_tensor *a, const ty_tensor *b) {
  if (a->storage != b->storage || a->offset != b->offset || !ty_same_shape(a, b)) return false;
  for (int axis = 0; axis < a->ndim; axis++)
    if (a->shape[axis] > 1 && a->stride[axis] != b->stride[axis]) return false;
  return true;
}
