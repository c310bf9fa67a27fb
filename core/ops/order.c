/* Ops that follow the order of the elements along a dim: sorting, searching and scans. */
#include "ops/copy.h"
#include "ops/dense.h"
#include "ops/index.h"
#include "ops/reduce.h"

enum { SELF, DIM };

/* Returns the positions of `wanted` elements, in sorted order. `ranking` comes with all but its arrays. */
static ty_status rank(ty_call *call, int64_t wanted, ty_ranking ranking) {
  ty_tensor *self = call->args[SELF].tensor;
  ty_shape shape = ty_shape_of(self);
  shape.size[ranking.axis] = wanted;
  TY_TRY(ty_output(&ranking.positions, call, 0, TY_INT64, shape.ndim, shape.size));
  if (self->ndim == 0 || ranking.positions.numel == 0) return ty_fill(call->results[0].tensor, ty_int(1));
  TY_TRY(ty_read(&ranking.input, self));
  return ty_backend_of(call)->index->argsort(&ranking);
}

static int64_t length_along(const ty_tensor *self, int axis) { return self->ndim ? self->shape[axis] : 1; }

/* (self, dim, descending, stable) */
static ty_status argsort(ty_call *call) {
  const ty_tensor *self = call->args[SELF].tensor;
  int axis = 0;
  TY_TRY(ty_arg_axis(&axis, call, DIM, self->ndim));
  return rank(call, length_along(self, axis), (ty_ranking){.axis = axis, .descending = call->args[2].integer});
}

/* Reads the arguments of an op that starts (self, k, dim). */
static ty_status read_rank(int64_t *k, int *axis, const ty_call *call, int least) {
  const ty_tensor *self = call->args[SELF].tensor;
  TY_TRY(ty_arg_axis(axis, call, 2, self->ndim));
  int64_t length = length_along(self, *axis);
  *k = call->args[1].integer;
  if (*k >= least && *k <= length) return TY_OK;
  return ty_fail_arg(TY_EVALUE, call, 1, "expected %d to %" PRId64 ", got %" PRId64, least, length, *k);
}

/* (self, k, dim, largest) */
static ty_status argtopk(ty_call *call) {
  int64_t k = 0;
  int axis = 0;
  TY_TRY(read_rank(&k, &axis, call, 0));
  return rank(call, k, (ty_ranking){.axis = axis, .descending = call->args[3].integer});
}

/* (self, k, dim, nan_wins) */
static ty_status argkth(ty_call *call) {
  int64_t k = 0;
  int axis = 0;
  TY_TRY(read_rank(&k, &axis, call, 1));
  return rank(call, 1, (ty_ranking){.axis = axis, .skipped = k - 1, .nan_wins = call->args[3].integer});
}

/* (sorted, values, right) */
static ty_status bisect(ty_call *call) {
  ty_tensor *sorted = call->args[0].tensor, *values = call->args[1].tensor;
  int last = sorted->ndim - 1;
  bool fits = last == 0 || (last > 0 && values->ndim == sorted->ndim);
  for (int axis = 0; fits && axis < last; axis++) fits = values->shape[axis] == sorted->shape[axis];
  if (!fits)
    return ty_fail_arg(TY_ESHAPE, call, 1, "expected the shape %s but for the last dim, got %s", TY_SHAPE(sorted),
                       TY_SHAPE(values));
  ty_array positions;
  TY_TRY(ty_output(&positions, call, 0, TY_INT64, values->ndim, values->shape));
  if (values->numel == 0 || sorted->numel == 0) return ty_fill(call->results[0].tensor, ty_int(1));
  int64_t length = sorted->shape[last], rows = sorted->numel / length;
  ty_search job = {ty_promote(sorted->dtype, values->dtype),
                   .positions = positions.data,
                   .rows = rows,
                   .length = length,
                   .count = values->numel / rows,
                   .right = call->args[2].integer};
  TY_AUTO ty_tensor *packed_sorted = NULL, *packed_values = NULL;
  TY_TRY(ty_open_packed((void **)&job.sorted, &packed_sorted, sorted, job.dtype));
  TY_TRY(ty_open_packed((void **)&job.values, &packed_values, values, job.dtype));
  return ty_backend_of(call)->index->bisect(&job);
}

/* Whether `self` would be contiguous with `axis` moved to the end. */
static bool lies_by_lines(const ty_tensor *self, int axis) {
  if (self->numel == 0 || self->contiguous || self->stride[axis] != 1) return false;
  int64_t expected = self->shape[axis];
  for (int other = self->ndim - 1; other >= 0; other--) {
    if (other == axis || self->shape[other] == 1) continue;
    if (self->stride[other] != expected) return false;
    expected *= self->shape[other];
  }
  return true;
}

/* Scans `self` as `dtype` along the op's `dim`. `job` comes with its kind, direction and factors. */
static ty_status run_scan(ty_call *call, ty_dtype dtype, ty_scan job) {
  ty_tensor *self = call->args[SELF].tensor;
  int axis = 0;
  TY_TRY(ty_arg_axis(&axis, call, DIM, self->ndim));
  if (job.kind >= TY_SCAN_LOGSUMEXP && !ty_is_floating(dtype))
    return ty_fail_arg(TY_EVALUE, call, SELF, "expected a floating-point dtype, got %s", ty_dtype_name(dtype));
  TY_AUTO ty_tensor *packed = NULL;
  ty_array input, output;
  job.by_lines =
      call->device.kind == TY_CPU && job.kind <= TY_SCAN_PRODUCT && dtype == self->dtype && lies_by_lines(self, axis);
  if (!job.by_lines) TY_TRY(ty_packed(&packed, self, dtype));
  TY_TRY(ty_output(&output, call, 0, dtype, self->ndim, self->shape));
  if (self->numel == 0) return TY_OK;
  TY_TRY(ty_read(&input, packed ? packed : self));
  job.dtype = dtype;
  job.lines = ty_lines_along(self, axis);
  job.input = input.data;
  job.output = output.data;
  return ty_backend_of(call)->reduce->scan(&job);
}

/* (self, dim, dtype), registered with the start of its job */
static ty_status accumulate(ty_call *call) {
  ty_dtype own = call->args[SELF].tensor->dtype, dtype = ty_is_floating(own) ? own : TY_INT64;
  if (call->args[2].tag == TY_V_DTYPE) dtype = call->args[2].dtype;
  if (dtype == TY_BOOL) return ty_fail_arg(TY_EVALUE, call, 2, "expected a numeric dtype, got bool");
  return run_scan(call, dtype, *(const ty_scan *)call->data);
}

/* (self, dim), likewise */
static ty_status scan_keeping_dtype(ty_call *call) {
  return run_scan(call, call->args[SELF].tensor->dtype, *(const ty_scan *)call->data);
}

/* (self, dim), likewise */
static ty_status scan_with_positions(ty_call *call) {
  const ty_tensor *self = call->args[SELF].tensor;
  ty_scan job = *(const ty_scan *)call->data;
  ty_array positions;
  TY_TRY(ty_output(&positions, call, 1, TY_INT64, self->ndim, self->shape));
  job.positions = positions.data;
  return run_scan(call, self->dtype, job);
}

/* (self, dim, factors, reverse) */
static ty_status recurrence(ty_call *call) {
  ty_tensor *self = call->args[SELF].tensor, *factors = call->args[2].tensor;
  if (!ty_same_shape(self, factors))
    return ty_fail_arg(TY_ESHAPE, call, 2, "expected the shape %s, got %s", TY_SHAPE(self), TY_SHAPE(factors));
  TY_AUTO ty_tensor *packed = NULL;
  ty_array links;
  TY_TRY(ty_packed(&packed, factors, self->dtype));
  TY_TRY(ty_read(&links, packed));
  ty_scan job = {.kind = TY_SCAN_AFFINE, .reverse = call->args[3].integer, .factors = links.data};
  return run_scan(call, self->dtype, job);
}

const ty_native ty_native_order[] = {
    {"argsort", argsort},
    {"_argtopk", argtopk},
    {"_argkth", argkth},
    {"_bisect", bisect},
    {"cumsum", accumulate, &(const ty_scan){.kind = TY_SCAN_SUM}},
    {"_reverse_cumsum", accumulate, &(const ty_scan){.kind = TY_SCAN_SUM, .reverse = true}},
    {"cumprod", accumulate, &(const ty_scan){.kind = TY_SCAN_PRODUCT}},
    {"_running_max", scan_keeping_dtype, &(const ty_scan){.kind = TY_SCAN_MAX}},
    {"_running_min", scan_keeping_dtype, &(const ty_scan){.kind = TY_SCAN_MIN}},
    {"cummax", scan_with_positions, &(const ty_scan){.kind = TY_SCAN_MAX}},
    {"cummin", scan_with_positions, &(const ty_scan){.kind = TY_SCAN_MIN}},
    {"logcumsumexp", scan_keeping_dtype, &(const ty_scan){.kind = TY_SCAN_LOGSUMEXP}},
    {"_recurrence", recurrence},
    {0},
};
