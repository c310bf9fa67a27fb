#include "tensor/iterator.h"

/* The stride of `array` along an axis of the `ndim` that it is broadcast to. */
static int64_t stride_along(const ty_array *array, int axis, int ndim) {
  int own = axis - (ndim - array->ndim);
  return own < 0 || array->shape[own] == 1 ? 0 : array->stride[own];
}

/* Negative if `axis` is the faster in memory, positive if `other` is, and 0 if no array says. */
static int compare_axes(int axis, int other, int ndim, const ty_array *arrays, int count) {
  for (int k = 0; k < count; k++) {
    int64_t mine = stride_along(&arrays[k], axis, ndim), theirs = stride_along(&arrays[k], other, ndim);
    if (mine && theirs && mine != theirs) return mine < theirs ? -1 : 1;
  }
  return 0;
}

void ty_order_axes(int *axes, int ndim, const int64_t *shape, const ty_array *arrays, int count) {
  for (int i = 0; i < ndim; i++) {
    int axis = ndim - 1 - i, place = i;
    for (int j = i - 1; j >= 0 && shape[axis] > 1; j--) {
      int order = compare_axes(axis, axes[j], ndim, arrays, count);
      if (order > 0) break;
      if (order == 0) continue; /* an axis without a say keeps its place */
      axes[place] = axes[j];
      place = j;
    }
    axes[place] = axis;
  }
}

/* Whether `dim` carries on, in every array, where the dim before it ends. */
static bool continues(const ty_iterator *it, int dim) {
  for (int k = 0; k < it->count; k++)
    if ((uint64_t)it->step[dim][k] != (uint64_t)it->step[dim - 1][k] * (uint64_t)it->size[dim - 1]) return false;
  return true;
}

void ty_iterator_init(ty_iterator *it, const ty_array *arrays, int count, ty_walk_order order) {
  const int64_t *shape = arrays[0].shape;
  int ndim = arrays[0].numel ? arrays[0].ndim : 0, axes[TY_MAX_DIMS];
  ty_order_axes(axes, ndim, shape, arrays, order == TY_ANY_ORDER ? count : 0);
  it->count = count;
  it->numel = arrays[0].numel;
  it->ndim = 0;
  for (int k = 0; k < count; k++) it->data[k] = arrays[k].data;
  for (int i = 0; i < ndim; i++) {
    int axis = axes[i], dim = it->ndim;
    if (shape[axis] == 1) continue;
    for (int k = 0; k < count; k++)
      it->step[dim][k] = stride_along(&arrays[k], axis, ndim) * ty_dtype_size(arrays[k].dtype);
    if (dim > 0 && continues(it, dim))
      it->size[dim - 1] *= shape[axis];
    else
      it->size[it->ndim++] = shape[axis];
  }
  for (; it->ndim < 2; it->ndim++) {
    it->size[it->ndim] = 1;
    for (int k = 0; k < count; k++) it->step[it->ndim][k] = 0;
  }
}

static void exchange(int64_t *a, int64_t *b) {
  int64_t kept = *a;
  *a = *b;
  *b = kept;
}

void ty_iterator_swap(ty_iterator *it, int first, int second) {
  exchange(&it->size[first], &it->size[second]);
  for (int k = 0; k < it->count; k++) exchange(&it->step[first][k], &it->step[second][k]);
}

void ty_rows_start(ty_rows *rows, const ty_iterator *it, int64_t begin, int64_t end) {
  rows->n = rows->left = 0;
  if (begin >= end) return;
  for (int k = 0; k < it->count; k++) rows->data[k] = it->data[k];
  int64_t rest = begin;
  for (int dim = 0; dim < it->ndim; dim++) {
    rows->index[dim] = 0;
    if (rest == 0) continue;
    rows->index[dim] = rest % it->size[dim];
    rest /= it->size[dim];
    for (int k = 0; k < it->count; k++) rows->data[k] += rows->index[dim] * it->step[dim][k];
  }
  rows->n = TY_MIN(end - begin, it->size[0] - begin % it->size[0]);
  rows->left = end - begin - rows->n;
}
