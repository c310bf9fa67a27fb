/* The distances between the rows of two batches of matrices, and their gradient. */
#include "ops/distance.h"

#include "ops/copy.h"
#include "ops/dense.h"
#include "ops/elementwise.h"

#include <math.h>

/* The tensors behind the arrays of a job. */
typedef struct {
  ty_tensor *x1, *x2, *given, *distances;
} holdings;

static void release(holdings *held) {
  ty_release(held->x1);
  ty_release(held->x2);
  ty_release(held->given);
  ty_release(held->distances);
}

#define HOLDINGS __attribute__((cleanup(release))) holdings

/* Reads x1 and x2 at args[first] and after it. `shape` becomes that of their distances. */
static ty_status open_rows(ty_row_pairs *job, ty_shape *shape, holdings *held, const ty_call *call, int first) {
  ty_tensor *x1 = call->args[first].tensor, *x2 = call->args[first + 1].tensor;
  if (x1->dtype != TY_FLOAT32 && x1->dtype != TY_FLOAT64)
    return ty_fail_arg(TY_EVALUE, call, first, "expected dtype float32 or float64, got %s", ty_dtype_name(x1->dtype));
  TY_TRY(ty_arg_dtype_is(call, first + 1, x1->dtype));
  int last = x1->ndim - 1;
  bool fits = last >= 1 && x2->ndim == x1->ndim;
  for (int axis = 0; fits && axis <= last; axis++) fits = axis == last - 1 || x1->shape[axis] == x2->shape[axis];
  if (!fits)
    return ty_fail(TY_ESHAPE, "expected as many matrices with as many columns, got the shapes %s and %s", TY_SHAPE(x1),
                   TY_SHAPE(x2));
  *shape = ty_shape_of(x1);
  shape->size[last] = x2->shape[last - 1];
  *job = (ty_row_pairs){x1->dtype, .rows = x1->shape[last - 1], .others = shape->size[last], .width = x1->shape[last]};
  job->batch = x1->numel > 0 && x2->numel > 0 ? x1->numel / job->rows / job->width : 0;
  held->x1 = ty_retain(x1);
  held->x2 = ty_retain(x2);
  return TY_OK;
}

/* Replaces *held with its contiguous form. */
static ty_status pack(const void **data, ty_tensor **held) {
  TY_AUTO ty_tensor *given = ty_take(held);
  return given ? ty_open_packed((void **)data, held, given, given->dtype) : TY_OK;
}

/* Reads an argument that has an element for each pair. */
static ty_status open_pairs(ty_tensor **held, const ty_call *call, int index, const ty_shape *shape, ty_dtype dtype) {
  ty_tensor *x = call->args[index].tensor;
  TY_TRY(ty_arg_dtype_is(call, index, dtype));
  if (!ty_has_shape(x, shape->ndim, shape->size))
    return ty_fail_arg(TY_ESHAPE, call, index, "expected shape %s, got %s",
                       ty_shape_text(shape->ndim, shape->size).text, TY_SHAPE(x));
  *held = ty_retain(x);
  return TY_OK;
}

static ty_status read_norm(ty_gap_norm *out, const ty_call *call, int index) {
  double p = call->args[index].real;
  *out = p == 1 ? TY_NORM_SUM : p == 2 ? TY_NORM_EUCLIDEAN : TY_NORM_LARGEST;
  return p == 1 || p == 2 || p == INFINITY ? TY_OK
                                           : ty_fail_arg(TY_EVALUE, call, index, "expected 1, 2 or inf, got %g", p);
}

/* Makes the result unless the call has one, and fills it. With nothing to sum, it is zero. */
static ty_status run(ty_call *call, void (*kernel)(const ty_row_pairs *), ty_row_pairs *job, holdings *held,
                     const ty_shape *shape) {
  ty_array out;
  TY_TRY(call->results[0].tag == TY_V_TENSOR ? ty_write(&out, call->results[0].tensor)
                                             : ty_output(&out, call, 0, job->dtype, shape->ndim, shape->size));
  if (job->batch == 0) return ty_fill(call->results[0].tensor, ty_int(0));
  TY_TRY(pack(&job->x1, &held->x1));
  TY_TRY(pack(&job->x2, &held->x2));
  TY_TRY(pack(&job->given, &held->given));
  TY_TRY(pack(&job->distances, &held->distances));
  job->out = out.data;
  kernel(job);
  return TY_OK;
}

/* (x1, x2, p) */
static ty_status distances(ty_call *call) {
  HOLDINGS held = {0};
  ty_row_pairs job;
  ty_shape shape;
  TY_TRY(open_rows(&job, &shape, &held, call, 0));
  TY_TRY(read_norm(&job.norm, call, 2));
  return run(call, ty_backend_of(call)->distance->measure, &job, &held, &shape);
}

/* (self, x1, x2) */
static ty_status root_distances(ty_call *call) {
  HOLDINGS held = {0};
  ty_row_pairs job;
  ty_shape shape;
  TY_TRY(open_rows(&job, &shape, &held, call, 1));
  TY_TRY(open_pairs(&held.given, call, 0, &shape, job.dtype));
  ty_tensor *into = call->into;
  if (into && into->contiguous && ty_same_elements(into, held.given) && !ty_may_overlap(into, held.x1) &&
      !ty_may_overlap(into, held.x2))
    TY_TRY(ty_return(call, 0, ty_retain(into)));
  return run(call, ty_backend_of(call)->distance->root, &job, &held, &shape);
}

/* (weights, x1, x2, p, distances) */
static ty_status pull(ty_call *call) {
  HOLDINGS held = {0};
  ty_row_pairs job;
  ty_shape shape;
  TY_TRY(open_rows(&job, &shape, &held, call, 1));
  TY_TRY(read_norm(&job.norm, call, 3));
  TY_TRY(open_pairs(&held.given, call, 0, &shape, job.dtype));
  if (job.norm == TY_NORM_LARGEST) TY_TRY(open_pairs(&held.distances, call, 4, &shape, job.dtype));
  shape.size[shape.ndim - 1] = job.width;
  return run(call, ty_backend_of(call)->distance->pull, &job, &held, &shape);
}

const ty_native ty_native_distance[] = {
    {"_distances", distances},
    {"_root_distances", root_distances},
    {"_pull", pull},
    {0},
};
