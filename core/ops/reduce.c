/* Reductions: which axes go, the shape and dtype of the result, and what reducing nothing gives. */
#include "ops/reduce.h"

#include "ops/copy.h"
#include "ops/pending.h"

#include <math.h>

/* Every op here starts (self, dim, keepdim), or has no dim at all. */
enum { SELF, DIM, KEEPDIM, DTYPE };

typedef struct {
  uint32_t axes;
  int64_t length; /* how many elements make one of the result */
  ty_shape shape; /* of the result */
} extent;

static uint32_t every_axis(const ty_tensor *self) { return ((uint32_t)1 << self->ndim) - 1; }

static void measure(extent *out, const ty_tensor *self, uint32_t axes, bool keepdim) {
  uint64_t length = 1; /* may wrap only if the result is empty */
  out->axes = axes;
  out->shape.ndim = 0;
  for (int axis = 0; axis < self->ndim; axis++) {
    bool reduced = axes >> axis & 1;
    if (reduced) length *= (uint64_t)self->shape[axis];
    if (!reduced || keepdim) out->shape.size[out->shape.ndim++] = reduced ? 1 : self->shape[axis];
  }
  out->length = (int64_t)length;
}

/* None stands for every dim, and so does an empty list unless `empty_is_none`. */
static ty_status parse(extent *out, const ty_call *call, bool empty_is_none) {
  const ty_tensor *self = call->args[SELF].tensor;
  uint32_t axes = 0;
  if (call->args[DIM].tag != TY_V_NONE) TY_TRY(ty_arg_axes(&axes, call, DIM, self->ndim));
  if (!axes && !(empty_is_none && call->args[DIM].tag != TY_V_NONE)) axes = every_axis(self);
  measure(out, self, axes, call->args[KEEPDIM].integer);
  return TY_OK;
}

/* `self` as `dtype`. What is expanded stays so: an element is converted once, however often it appears. */
static ty_status converted(ty_tensor **out, ty_tensor *self, ty_dtype dtype) {
  if (self->dtype == dtype) {
    *out = ty_retain(self);
    return TY_OK;
  }
  ty_shape shape = ty_shape_of(self);
  for (int axis = 0; axis < self->ndim; axis++)
    if (self->stride[axis] == 0) shape.size[axis] = TY_MIN(shape.size[axis], 1);
  TY_AUTO ty_tensor *distinct = NULL;
  TY_AUTO ty_tensor *packed = NULL;
  TY_TRY(ty_restride(&distinct, self, shape.ndim, shape.size, self->stride, self->offset));
  TY_TRY(ty_packed(&packed, distinct, dtype));
  int64_t stride[TY_MAX_DIMS];
  for (int axis = 0; axis < self->ndim; axis++) stride[axis] = self->stride[axis] ? packed->stride[axis] : 0;
  return ty_restride(out, packed, self->ndim, self->shape, stride, packed->offset);
}

typedef struct {
  ty_reduce_kind kind;
  ty_dtype input;   /* what the elements become first */
  ty_dtype output;  /* of the values */
  bool mean;        /* divides the sum */
  ty_value nothing; /* the result of reducing no elements; None makes that an error */
  double freedom;   /* the divisor of a spread */
} recipe;

/* Leaves the values in results[0]. `positions` receives those of ARGMAX and ARGMIN, and is NULL for other kinds. */
static ty_status run(ty_call *call, const extent *over, const recipe *how, ty_tensor **positions) {
  ty_tensor *self = call->args[SELF].tensor;
  if (over->length == 0 && how->nothing.tag == TY_V_NONE)
    return ty_fail_arg(TY_ESHAPE, call, SELF, "expected at least one element along each reduced dim, got shape %s",
                       TY_SHAPE(self));
  ty_array values;
  ty_array found = {0};
  ty_dtype dtype = self->numel ? ty_reduced_dtype(how->kind, how->input) : how->output;
  TY_TRY(ty_output(&values, call, 0, dtype, over->shape.ndim, over->shape.size));
  if (positions) {
    TY_TRY(ty_empty(positions, call->engine, call->device, TY_INT64, over->shape.ndim, over->shape.size));
    TY_TRY(ty_write(&found, *positions));
  }
  if (self->numel == 0) return values.numel ? ty_fill(call->results[0].tensor, how->nothing) : TY_OK;

  ty_reduction reduction = {.kind = how->kind, .axes = over->axes, .values = values.data, .positions = found.data};
  bool spread = ty_is_spread(how->kind);
  reduction.divisor = spread ? how->freedom : how->mean ? (double)over->length : 1;
  if (TY_UNLIKELY(ty_is_fusing(call->engine)) && !positions && !spread && ty_fuses_reduction(self, how->input)) {
    TY_TRY(ty_fuse_reduction(&reduction, self, how->input));
  } else {
    TY_AUTO ty_tensor *input = NULL;
    TY_TRY(converted(&input, self, how->input));
    TY_TRY(ty_read(&reduction.input, input));
    TY_TRY(ty_backend_of(call)->reduce->reduce(&reduction));
  }
  if (dtype == how->output) return TY_OK;
  TY_AUTO ty_tensor *wide = call->results[0].tensor;
  call->results[0] = ty_none();
  ty_tensor *result = NULL;
  TY_TRY(ty_packed(&result, wide, how->output));
  return ty_return(call, 0, result);
}

/* Whether summing elements of dtype `from` as they are equals converting them to `to` first. */
static bool sums_directly(ty_dtype from, ty_dtype to) {
  return ty_is_floating(from) ? ty_math_dtype(from) == to : ty_is_integer(to);
}

static ty_status total(ty_call *call, ty_dtype dtype, bool mean) {
  ty_dtype own = call->args[SELF].tensor->dtype;
  extent over;
  TY_TRY(parse(&over, call, false));
  recipe how = {TY_REDUCE_SUM, sums_directly(own, dtype) ? own : dtype, dtype, mean, ty_float(mean ? NAN : 0)};
  return run(call, &over, &how, NULL);
}

static ty_status sum(ty_call *call) {
  ty_dtype own = call->args[SELF].tensor->dtype;
  if (call->args[DTYPE].tag == TY_V_DTYPE) return total(call, call->args[DTYPE].dtype, false);
  return total(call, ty_is_floating(own) ? own : TY_INT64, false);
}

static ty_status mean(ty_call *call) {
  bool given = call->args[DTYPE].tag == TY_V_DTYPE;
  ty_dtype dtype = given ? call->args[DTYPE].dtype : call->args[SELF].tensor->dtype;
  if (!ty_is_floating(dtype))
    return ty_fail_arg(TY_EVALUE, call, given ? DTYPE : SELF, "expected a floating-point dtype, got %s%s",
                       ty_dtype_name(dtype), given ? "" : "; convert it first, as in x:float():mean()");
  return total(call, dtype, true);
}

static ty_status nansum(ty_call *call) {
  ty_dtype dtype = call->args[SELF].tensor->dtype;
  if (!ty_is_floating(dtype)) return total(call, TY_INT64, false);
  extent over;
  TY_TRY(parse(&over, call, false));
  return run(call, &over, &(recipe){TY_REDUCE_NANSUM, dtype, dtype, .nothing = ty_float(0)}, NULL);
}

static ty_status product(ty_call *call) {
  ty_dtype dtype = call->args[SELF].tensor->dtype;
  extent over;
  TY_TRY(parse(&over, call, false));
  return run(call, &over, &(recipe){TY_REDUCE_PRODUCT, dtype, dtype, .nothing = ty_int(1)}, NULL);
}

static ty_status logsumexp(ty_call *call) {
  ty_dtype own = call->args[SELF].tensor->dtype;
  ty_dtype dtype = ty_is_floating(own) ? own : call->engine->default_dtype;
  extent over;
  TY_TRY(parse(&over, call, false));
  return run(call, &over, &(recipe){TY_REDUCE_LOGSUMEXP, dtype, dtype, .nothing = ty_float(-INFINITY)}, NULL);
}

/* (self, dim, keepdim, freedom, root) */
static ty_status spread(ty_call *call) {
  enum { FREEDOM = KEEPDIM + 1, ROOT };
  ty_dtype dtype = call->args[SELF].tensor->dtype;
  if (!ty_is_floating(dtype))
    return ty_fail_arg(TY_EVALUE, call, SELF, "expected a floating-point dtype, got %s", ty_dtype_name(dtype));
  extent over;
  TY_TRY(parse(&over, call, false));
  ty_reduce_kind kind = call->args[ROOT].integer ? TY_REDUCE_DEVIATION : TY_REDUCE_VARIANCE;
  double freedom = call->args[FREEDOM].real;
  return run(call, &over, &(recipe){kind, dtype, dtype, .nothing = ty_float(0 / freedom), .freedom = freedom}, NULL);
}

/* The kernels below are registered with their kind. */
static const ty_reduce_kind largest = TY_REDUCE_MAX, smallest = TY_REDUCE_MIN;
static const ty_reduce_kind first_largest = TY_REDUCE_ARGMAX, first_smallest = TY_REDUCE_ARGMIN;

static recipe keeping_dtype(const ty_call *call) {
  ty_dtype dtype = call->args[SELF].tensor->dtype;
  return (recipe){*(const ty_reduce_kind *)call->data, dtype, dtype};
}

static ty_status extreme_of_all(ty_call *call) {
  extent over;
  measure(&over, call->args[SELF].tensor, every_axis(call->args[SELF].tensor), false);
  recipe how = keeping_dtype(call);
  return run(call, &over, &how, NULL);
}

static ty_status along_dims(ty_call *call, ty_tensor **positions) {
  extent over;
  TY_TRY(parse(&over, call, false));
  recipe how = keeping_dtype(call);
  return run(call, &over, &how, positions);
}

static ty_status extreme(ty_call *call) { return along_dims(call, NULL); }

static ty_status extreme_and_position(ty_call *call) {
  TY_AUTO ty_tensor *positions = NULL;
  TY_TRY(along_dims(call, &positions));
  return ty_return(call, 1, ty_take(&positions));
}

static ty_status position_of_extreme(ty_call *call) {
  if (call->args[SELF].tensor->dtype == TY_BOOL)
    return ty_fail_arg(TY_EVALUE, call, SELF, "expected a numeric tensor, got bool; convert it first, as in x:int()");
  TY_AUTO ty_tensor *positions = NULL;
  TY_TRY(along_dims(call, &positions));
  ty_release(call->results[0].tensor);
  return ty_return(call, 0, ty_take(&positions));
}

/* `any` is the largest of the truth values, and `all` the smallest. */
static ty_status truth(ty_call *call) {
  ty_reduce_kind kind = *(const ty_reduce_kind *)call->data;
  ty_dtype dtype = call->args[SELF].tensor->dtype == TY_UINT8 ? TY_UINT8 : TY_BOOL;
  extent over;
  TY_TRY(parse(&over, call, true));
  return run(call, &over, &(recipe){kind, TY_BOOL, dtype, .nothing = ty_bool(kind == TY_REDUCE_MIN)}, NULL);
}

const ty_native ty_native_reduce[] = {
    {"sum", sum},
    {"mean", mean},
    {"_nansum", nansum},
    {"_product", product},
    {"logsumexp", logsumexp},
    {"_spread", spread},
    {"max", extreme_of_all, &largest},
    {"min", extreme_of_all, &smallest},
    {"max.dim", extreme_and_position, &first_largest},
    {"min.dim", extreme_and_position, &first_smallest},
    {"amax", extreme, &largest},
    {"amin", extreme, &smallest},
    {"argmax", position_of_extreme, &first_largest},
    {"argmin", position_of_extreme, &first_smallest},
    {"any", truth, &largest},
    {"all", truth, &smallest},
    {0},
};
