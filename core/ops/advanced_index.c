/* Indexing by several tensors of positions or masks at once, with NumPy's rules, and finding what is not zero. */
#include "ops/copy.h"
#include "ops/selection.h"

enum { SELF, INDICES, VALUES, ACCUMULATE };

/* Reads `tensor` as contiguous truth values, which *owner keeps alive, and counts the true ones. */
static ty_status read_mask(ty_array *out, int64_t *count, ty_tensor **owner, const ty_call *call, ty_tensor *tensor) {
  TY_TRY(ty_packed(owner, tensor, TY_BOOL));
  TY_TRY(ty_read(out, *owner));
  return ty_backend_of(call)->index->count(count, out);
}

static ty_status nonzero(ty_call *call) {
  TY_AUTO ty_tensor *packed = NULL;
  ty_array mask, out;
  int64_t count = 0;
  TY_TRY(read_mask(&mask, &count, &packed, call, call->args[SELF].tensor));
  TY_TRY(ty_output(&out, call, 0, TY_INT64, 2, (int64_t[]){count, mask.ndim}));
  const ty_index_kernels *kernels = ty_backend_of(call)->index;
  if (out.numel == 0) return TY_OK;
  if (kernels->list) return kernels->list(out.data, &mask);
  for (int axis = 0; axis < mask.ndim; axis++) {
    int64_t weights[TY_MAX_DIMS] = {0};
    weights[axis] = 1;
    ty_array column = {(int64_t *)out.data + axis, TY_INT64, 1, count, out.shape, out.stride};
    TY_TRY(kernels->find(&column, &mask, weights, ty_offset_position(0)));
  }
  return TY_OK;
}

/* Widens `joint`, the shape to which the entries broadcast, for one more. */
static ty_status join_shape(ty_shape *joint, const ty_call *call, int ndim, const int64_t *shape) {
  ty_shape before = *joint;
  if (ty_broadcast(joint, ndim, shape) == TY_OK) return TY_OK;
  return ty_fail_arg(TY_ESHAPE, call, INDICES, "expected positions that broadcast together, got shapes %s and %s",
                     ty_shape_text(before.ndim, before.size).text, ty_shape_text(ndim, shape).text);
}

/* Adds a mask that covers the axes from `axis` on. It stands for the vector of its true elements. */
static ty_status add_mask(ty_selection *chosen, ty_shape *joint, const ty_call *call, ty_tensor *entry, int axis) {
  const ty_tensor *self = chosen->tensor;
  if (!ty_has_shape(entry, entry->ndim, self->shape + axis))
    return ty_fail_arg(TY_ESHAPE, call, INDICES, "expected a mask of shape %s from dim %d of shape %s, got %s",
                       ty_shape_text(entry->ndim, self->shape + axis).text, axis + 1, TY_SHAPE(self), TY_SHAPE(entry));
  TY_AUTO ty_tensor *packed = NULL;
  TY_AUTO ty_tensor *found = NULL;
  ty_array mask, out;
  int64_t count = 0;
  TY_TRY(read_mask(&mask, &count, &packed, call, entry));
  TY_TRY(join_shape(joint, call, 1, &count));
  TY_TRY(ty_empty(&found, call->engine, call->device, TY_INT64, 1, &count));
  TY_TRY(ty_write(&out, found));
  /* The first entry gives the offsets themselves; a later one gives positions in memory, to be added to those. */
  static const int64_t nowhere[TY_MAX_DIMS];
  const int64_t *weights = self->numel ? self->stride + axis : nowhere;
  TY_TRY(ty_backend_of(call)->index->find(&out, &mask, weights, chosen->offsets ? ty_offset_position(0) : 0));
  if (chosen->offsets) return ty_selection_locate(chosen, call, INDICES, found, INT64_MAX, 1, false);
  chosen->offsets = ty_take(&found);
  return TY_OK;
}

static int dims_taken(const ty_tensor *entry) { return entry && entry->dtype == TY_BOOL ? entry->ndim : 1; }

static ty_status check_entries(const ty_call *call) {
  const ty_tensor *self = call->args[SELF].tensor;
  ty_tensors entries = ty_tensors_in(&call->args[INDICES]);
  int64_t taken = 0, given = 0;
  for (int i = 0; i < entries.count; i++) {
    const ty_tensor *entry = entries.at[i];
    if (entry && ty_is_floating(entry->dtype))
      return ty_fail_arg(TY_EVALUE, call, INDICES, "expected integer or bool tensors, got %s; convert it with :long()",
                         ty_dtype_name(entry->dtype));
    taken += dims_taken(entry);
    given += entry != NULL;
  }
  if (taken > self->ndim)
    return ty_fail_arg(TY_ESHAPE, call, INDICES, "expected indices for at most %d dims of shape %s, got %" PRId64,
                       self->ndim, TY_SHAPE(self), taken);
  return given ? TY_OK : ty_fail_arg(TY_EVALUE, call, INDICES, "expected at least one tensor, got none");
}

/* The dims of the positions replace those that they index if these are adjacent, and otherwise come first. */
static ty_status choose(ty_selection *chosen, const ty_call *call) {
  TY_TRY(check_entries(call));
  const ty_tensor *self = chosen->tensor;
  ty_tensors entries = ty_tensors_in(&call->args[INDICES]);
  ty_shape joint = {0};
  int kept[TY_MAX_DIMS], kept_count = 0, kept_before = 0, axis = 0;
  for (int i = 0; i < entries.count; axis += dims_taken(entries.at[i++])) {
    ty_tensor *entry = entries.at[i];
    if (!entry) {
      kept[kept_count++] = axis;
      continue;
    }
    if (!chosen->offsets)
      kept_before = kept_count;
    else if (!entries.at[i - 1])
      kept_before = 0;
    if (entry->dtype == TY_BOOL) {
      TY_TRY(add_mask(chosen, &joint, call, entry, axis));
    } else {
      TY_TRY(join_shape(&joint, call, entry->ndim, entry->shape));
      TY_TRY(ty_selection_locate(chosen, call, INDICES, entry, self->shape[axis], self->stride[axis], true));
    }
  }
  while (axis < self->ndim) kept[kept_count++] = axis++;
  if (kept_count + joint.ndim > TY_MAX_DIMS)
    return ty_fail(TY_ESHAPE, "expected a result of at most %d dims, got %d", TY_MAX_DIMS, kept_count + joint.ndim);

  for (int k = 0; k < kept_before; k++) ty_selection_append(chosen, self->shape[kept[k]], self->stride[kept[k]]);
  for (int k = 0; k < joint.ndim; k++) ty_selection_append(chosen, joint.size[k], 0);
  chosen->offsets_end = chosen->shape.ndim;
  for (int k = kept_before; k < kept_count; k++)
    ty_selection_append(chosen, self->shape[kept[k]], self->stride[kept[k]]);
  return TY_OK;
}

static ty_status index_take(ty_call *call) {
  TY_SELECTION(chosen, call->args[SELF].tensor);
  TY_TRY(choose(&chosen, call));
  return ty_selection_take(&chosen, call);
}

/* (self, index). Where `self` is not contiguous, a few positions are unravelled, and many read a flat copy. */
static ty_status take(ty_call *call) {
  enum { SPARSE = 16 }; /* elements for each one taken, from which its coordinates cost less than copying them all */
  ty_tensor *self = call->args[SELF].tensor, *index = call->args[INDICES].tensor;
  const ty_index_kernels *kernels = ty_backend_of(call)->index;
  bool unravels = kernels->unravel && !self->contiguous && index->numel < self->numel / SPARSE;
  TY_AUTO ty_tensor *packed = NULL;
  if (!unravels) TY_TRY(ty_packed(&packed, self, self->dtype));
  TY_SELECTION(chosen, unravels ? self : packed);
  TY_TRY(ty_selection_locate(&chosen, call, INDICES, index, self->numel, 1, true));
  if (unravels) {
    ty_array offsets, layout;
    TY_TRY(ty_write(&offsets, chosen.offsets));
    TY_TRY(ty_read(&layout, self));
    kernels->unravel(&offsets, &layout);
  }
  for (int axis = 0; axis < index->ndim; axis++) ty_selection_append(&chosen, index->shape[axis], 0);
  chosen.offsets_end = index->ndim;
  return ty_selection_take(&chosen, call);
}

static ty_status index_put(ty_call *call) {
  ty_tensor *target = NULL, *values = call->args[VALUES].tensor;
  TY_TRY(ty_put_target(&target, call));
  TY_SELECTION(chosen, target);
  TY_TRY(choose(&chosen, call));
  if (!ty_broadcasts_to(values->ndim, values->shape, chosen.shape.ndim, chosen.shape.size))
    return ty_fail_arg(TY_ESHAPE, call, VALUES, "expected a shape that broadcasts to %s, got %s",
                       ty_shape_text(chosen.shape.ndim, chosen.shape.size).text, TY_SHAPE(values));
  ty_put_mode mode = call->args[ACCUMULATE].integer ? TY_PUT_ADD : TY_PUT_COPY;
  return ty_selection_put(&chosen, call, VALUES, values, mode, ty_int(1));
}

const ty_native ty_native_advanced_index[] = {
    {"index", index_take}, {"index_put", index_put}, {"nonzero", nonzero}, {"take", take}, {0},
};
