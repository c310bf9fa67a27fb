/* Ops that follow the order of the elements along a dim: sorting, and running sums. */
#include "ops/copy.h"
#include "ops/index.h"
#include "ops/reduce.h"

enum { SELF, DIM };

/* Returns the positions of the first `wanted` elements along `axis`, in sorted order. */
static ty_status rank(ty_call *call, int axis, int64_t wanted, bool descending) {
  ty_tensor *self = call->args[SELF].tensor;
  ty_shape shape = ty_shape_of(self);
  shape.size[axis] = wanted;
  ty_ranking ranking = {.axis = axis, .descending = descending};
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
  return rank(call, axis, length_along(self, axis), call->args[2].integer);
}

/* (self, k, dim, largest) */
static ty_status argtopk(ty_call *call) {
  const ty_tensor *self = call->args[SELF].tensor;
  int axis = 0;
  TY_TRY(ty_arg_axis(&axis, call, 2, self->ndim));
  int64_t k = call->args[1].integer, length = length_along(self, axis);
  if (k < 0 || k > length) return ty_fail_arg(TY_EVALUE, call, 1, "expected 0 to %" PRId64 ", got %" PRId64, length, k);
  return rank(call, axis, k, call->args[3].integer);
}

static const bool from_first = false, from_last = true;

/* (self, dim, dtype) */
static ty_status cumsum(ty_call *call) {
  ty_tensor *self = call->args[SELF].tensor;
  int axis = 0;
  TY_TRY(ty_arg_axis(&axis, call, DIM, self->ndim));
  ty_dtype dtype = ty_is_floating(self->dtype) ? self->dtype : TY_INT64;
  if (call->args[2].tag == TY_V_DTYPE) dtype = call->args[2].dtype;
  if (dtype == TY_BOOL) return ty_fail_arg(TY_EVALUE, call, 2, "expected a numeric dtype, got bool");
  TY_AUTO ty_tensor *packed = NULL;
  ty_array input, output;
  TY_TRY(ty_packed(&packed, self, dtype));
  TY_TRY(ty_output(&output, call, 0, dtype, self->ndim, self->shape));
  if (self->numel == 0) return TY_OK;
  TY_TRY(ty_read(&input, packed));
  ty_scan scan = {dtype, *(const bool *)call->data, ty_lines_along(self, axis), input.data, output.data};
  return ty_backend_of(call)->reduce->cumsum(&scan);
}

const ty_native ty_native_order[] = {
    {"argsort", argsort},
    {"_argtopk", argtopk},
    {"cumsum", cumsum, &from_first},
    {"_reverse_cumsum", cumsum, &from_last},
    {0},
};
