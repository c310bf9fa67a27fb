/* Factorisations and solvers as private ops. Their results are column-major, and they report a matrix that fails in
   a tensor `info`; lua/tycho/linalg makes errors and derivatives of that. */
#include "ops/linalg.h"

#include "ops/copy.h"
#include "ops/dense.h"
#include "ops/elementwise.h"

static const ty_linalg_kernels *kernels_of(const ty_call *call) { return ty_backend_of(call)->linalg; }

static int64_t rows_of(const ty_tensor *x) { return x->shape[x->ndim - 2]; }
static int64_t columns_of(const ty_tensor *x) { return x->shape[x->ndim - 1]; }

static ty_shape batch_of(const ty_tensor *x) {
  ty_shape batch = ty_shape_of(x);
  batch.ndim -= 2;
  return batch;
}

static ty_status check_matrices(const ty_call *call, int index, bool square) {
  const ty_tensor *x = call->args[index].tensor;
  if (x->ndim < 2 || (square && rows_of(x) != columns_of(x)))
    return ty_fail_arg(TY_ESHAPE, call, index, "expected a %smatrix or a batch of them, got shape %s",
                       square ? "square " : "", TY_SHAPE(x));
  if (x->dtype != TY_FLOAT32 && x->dtype != TY_FLOAT64)
    return ty_fail_arg(TY_EVALUE, call, index, "expected dtype float32 or float64, got %s", ty_dtype_name(x->dtype));
  const char *missing = kernels_of(call)->missing;
  return missing ? ty_fail(TY_ESTATE, "%s", missing) : TY_OK;
}

/* Uninitialised column-major matrices with the dtype of the first argument. */
static ty_status new_matrices(ty_tensor **out, const ty_call *call, ty_shape batch, int64_t rows, int64_t columns) {
  if (rows > 0 && columns > INT32_MAX / rows)
    return ty_fail(TY_ESHAPE, "expected matrices of at most %d elements, got %" PRId64 " by %" PRId64, INT32_MAX, rows,
                   columns);
  int at = batch.ndim;
  int64_t *shape = batch.size, stride[TY_MAX_DIMS];
  shape[at] = columns;
  shape[at + 1] = rows;
  TY_AUTO ty_tensor *transposed = NULL;
  TY_TRY(ty_empty(&transposed, call->engine, call->device, call->args[0].tensor->dtype, at + 2, shape));
  for (int axis = 0; axis < at + 2; axis++) stride[axis] = transposed->stride[axis < at ? axis : 2 * at + 1 - axis];
  shape[at] = rows;
  shape[at + 1] = columns;
  return ty_restride(out, transposed, at + 2, shape, stride, 0);
}

/* A column-major copy of `x`, broadcast to the batch. */
static ty_status copy_matrices(ty_tensor **out, const ty_call *call, ty_shape batch, ty_tensor *x) {
  TY_TRY(new_matrices(out, call, batch, rows_of(x), columns_of(x)));
  return ty_copy(*out, x);
}

/* Whether `x` has the batch, and no gaps between its square matrices or within them, where `fast` is the axis of
   adjacent elements. */
static bool is_stacked(const ty_tensor *x, const ty_shape *batch, int fast) {
  int64_t order = rows_of(x), expected = order * order;
  bool fits = x->ndim == batch->ndim + 2 && expected <= INT32_MAX && x->stride[fast] == 1 &&
              x->stride[2 * x->ndim - 3 - fast] == order;
  for (int axis = batch->ndim - 1; fits && axis >= 0; expected *= x->shape[axis--])
    fits = x->shape[axis] == batch->size[axis] && (x->shape[axis] == 1 || x->stride[axis] == expected);
  return fits;
}

static ty_stack stack_of(const ty_tensor *x, void *data) {
  return (ty_stack){data, x->dtype, x->numel / rows_of(x) / columns_of(x), (int)rows_of(x), (int)columns_of(x)};
}

/* `x` comes from new_matrices, and is not empty. */
static ty_status open_stack(ty_stack *out, ty_tensor *x) {
  ty_array array;
  TY_TRY(ty_write(&array, x));
  *out = stack_of(x, array.data);
  return TY_OK;
}

/* Makes results[index] a vector of min(rows, columns) entries for each matrix of the first argument. */
static ty_status output_vectors(ty_array *out, ty_call *call, int index, ty_dtype dtype) {
  const ty_tensor *a = call->args[0].tensor;
  ty_shape shape = batch_of(a);
  shape.size[shape.ndim++] = TY_MIN(rows_of(a), columns_of(a));
  return ty_output(out, call, index, dtype, shape.ndim, shape.size);
}

/* Makes results[index] an int32 for each matrix of the first argument. Empty matrices do not fail. */
static ty_status output_info(ty_array *out, ty_call *call, int index) {
  const ty_tensor *a = call->args[0].tensor;
  TY_TRY(ty_output(out, call, index, TY_INT32, a->ndim - 2, a->shape));
  return a->numel == 0 ? ty_fill(call->results[index].tensor, ty_int(0)) : TY_OK;
}

/* Checks the first argument, and copies it for a kernel to overwrite. *stack is set unless it is empty. */
static ty_status working_copy(ty_tensor **out, ty_stack *stack, const ty_call *call, bool square) {
  ty_tensor *a = call->args[0].tensor;
  TY_TRY(check_matrices(call, 0, square));
  TY_TRY(copy_matrices(out, call, batch_of(a), a));
  return a->numel > 0 ? open_stack(stack, *out) : TY_OK;
}

static ty_status getrf(ty_call *call) {
  TY_AUTO ty_tensor *lu = NULL;
  ty_stack stack;
  ty_array pivots, info;
  TY_TRY(working_copy(&lu, &stack, call, true));
  TY_TRY(output_vectors(&pivots, call, 1, TY_INT32));
  TY_TRY(output_info(&info, call, 2));
  if (lu->numel > 0) TY_TRY(kernels_of(call)->getrf(&stack, pivots.data, info.data));
  return ty_return(call, 0, ty_take(&lu));
}

static ty_status potrf(ty_call *call) {
  TY_AUTO ty_tensor *factor = NULL;
  ty_stack stack;
  ty_array info;
  TY_TRY(working_copy(&factor, &stack, call, true));
  TY_TRY(output_info(&info, call, 1));
  if (factor->numel > 0) TY_TRY(kernels_of(call)->potrf(&stack, info.data));
  return ty_return(call, 0, ty_take(&factor));
}

/* LAPACK counts the work space for eigenvectors and singular vectors, up to 7 times the elements, in an int. */
static ty_status check_iterable(const ty_call *call, bool square) {
  enum { MOST = 1 << 28 };
  const ty_tensor *a = call->args[0].tensor;
  TY_TRY(check_matrices(call, 0, square));
  if (!call->args[1].integer || a->numel == 0 || rows_of(a) * columns_of(a) <= MOST) return TY_OK;
  return ty_fail_arg(TY_ESHAPE, call, 0, "expected matrices of at most %d elements, got %" PRId64 " by %" PRId64, MOST,
                     rows_of(a), columns_of(a));
}

static ty_status syevd(ty_call *call) {
  TY_AUTO ty_tensor *vectors = NULL;
  ty_stack stack;
  ty_array values, info;
  TY_TRY(check_iterable(call, true));
  TY_TRY(working_copy(&vectors, &stack, call, true));
  TY_TRY(output_vectors(&values, call, 0, vectors->dtype));
  TY_TRY(output_info(&info, call, 2));
  if (vectors->numel > 0) TY_TRY(kernels_of(call)->syevd(&stack, call->args[1].integer, values.data, info.data));
  return ty_return(call, 1, ty_take(&vectors));
}

/* Without `vectors`, U and Vh have no columns. For an empty matrix, U is zero. */
static ty_status gesvd(ty_call *call) {
  TY_AUTO ty_tensor *a = NULL, *u = NULL, *vt = NULL;
  bool vectors = call->args[1].integer, full = call->args[2].integer;
  ty_stack stack, u_stack, vt_stack;
  ty_array values, info;
  TY_TRY(check_iterable(call, false));
  TY_TRY(working_copy(&a, &stack, call, false));
  int64_t rows = rows_of(a), columns = columns_of(a);
  if (rows < columns)
    return ty_fail_arg(TY_ESHAPE, call, 0, "expected no fewer rows than columns, got shape %s", TY_SHAPE(a));
  TY_TRY(new_matrices(&u, call, batch_of(a), rows, !vectors ? 0 : full ? rows : columns));
  TY_TRY(new_matrices(&vt, call, batch_of(a), columns, vectors ? columns : 0));
  TY_TRY(output_vectors(&values, call, 1, a->dtype));
  TY_TRY(output_info(&info, call, 3));
  if (a->numel == 0) {
    TY_TRY(ty_fill(u, ty_int(0)));
  } else if (vectors) {
    TY_TRY(open_stack(&u_stack, u));
    TY_TRY(open_stack(&vt_stack, vt));
    TY_TRY(kernels_of(call)->gesvd(&stack, values.data, &u_stack, &vt_stack, info.data));
  } else {
    TY_TRY(kernels_of(call)->gesvd(&stack, values.data, NULL, NULL, info.data));
  }
  TY_TRY(ty_return(call, 0, ty_take(&u)));
  return ty_return(call, 2, ty_take(&vt));
}

/* A view of the first columns of each matrix. */
static ty_status first_columns(ty_tensor **out, ty_tensor *x, int64_t count) {
  ty_shape shape = ty_shape_of(x);
  shape.size[shape.ndim - 1] = count;
  return ty_restride(out, x, shape.ndim, shape.size, x->stride, x->offset);
}

/* Returns Q, which is zero for an empty matrix and has no columns unless they are wanted, and what geqrf leaves: R is
   its upper triangle. */
static ty_status householder(ty_call *call) {
  TY_AUTO ty_tensor *a = NULL, *q = NULL, *tau = NULL, *source = NULL, *target = NULL;
  ty_stack stack, q_stack;
  ty_array scales;
  TY_TRY(working_copy(&a, &stack, call, false));
  int64_t rows = rows_of(a), reflectors = TY_MIN(rows, columns_of(a));
  bool complete = call->args[1].integer, vectors = call->args[2].integer;
  TY_TRY(new_matrices(&q, call, batch_of(a), rows, !vectors ? 0 : complete ? rows : reflectors));
  TY_TRY(ty_fill(q, ty_int(0)));
  if (a->numel > 0) {
    TY_TRY(new_matrices(&tau, call, batch_of(a), reflectors, 1));
    TY_TRY(ty_write(&scales, tau));
    TY_TRY(kernels_of(call)->geqrf(&stack, scales.data));
  }
  if (a->numel > 0 && vectors) {
    TY_TRY(first_columns(&source, a, reflectors));
    TY_TRY(first_columns(&target, q, reflectors));
    TY_TRY(ty_copy(target, source));
    TY_TRY(open_stack(&q_stack, q));
    TY_TRY(kernels_of(call)->orgqr(&q_stack, (int)reflectors, scales.data));
  }
  TY_TRY(ty_return(call, 0, ty_take(&q)));
  return ty_return(call, 1, ty_take(&a));
}

/* The systems A X = B of the first two arguments. */
typedef struct {
  ty_shape batch; /* of the copies of A */
  ty_stack a, b;  /* not set if B is empty */
} systems;

/* Makes results[0] a copy of B, and *held one of A, or A itself if its layout serves. Where one A serves the last dims
   of the batch, their right-hand sides become the columns of one system. */
static ty_status open_systems(systems *out, ty_tensor **held, ty_call *call, bool takes_row_major) {
  ty_tensor *a = call->args[0].tensor, *b = call->args[1].tensor;
  TY_TRY(check_matrices(call, 0, true));
  TY_TRY(ty_check_operands(call, 0, 1));
  TY_TRY(check_matrices(call, 1, false));
  ty_shape batch = batch_of(a);
  if (rows_of(b) != rows_of(a) || ty_broadcast(&batch, b->ndim - 2, b->shape) != TY_OK)
    return ty_fail_arg(TY_ESHAPE, call, 1, "expected the rows of shape %s and a batch that broadcasts, got shape %s",
                       TY_SHAPE(a), TY_SHAPE(b));
  TY_AUTO ty_tensor *x = NULL;
  TY_TRY(copy_matrices(&x, call, batch, b));
  if (x->numel > 0) {
    TY_TRY(open_stack(&out->b, x));
    for (int axis = batch.ndim - 1, own = a->ndim - 3; axis >= 0 && (own < 0 || a->shape[own] == 1); axis--, own--) {
      if (batch.size[axis] > INT32_MAX / out->b.rows / out->b.columns) break;
      out->b.columns *= (int)batch.size[axis];
      out->b.count /= batch.size[axis];
      batch.size[axis] = 1;
    }
    out->batch = batch;
    ty_array array;
    bool row_major = takes_row_major && is_stacked(a, &batch, a->ndim - 1);
    if (row_major || is_stacked(a, &batch, a->ndim - 2))
      *held = ty_retain(a);
    else
      TY_TRY(copy_matrices(held, call, batch, a));
    TY_TRY(ty_read(&array, *held));
    out->a = stack_of(*held, array.data);
    out->a.row_major = row_major;
  }
  return ty_return(call, 0, ty_take(&x));
}

static ty_status trsm(ty_call *call) {
  TY_AUTO ty_tensor *a = NULL;
  systems s;
  TY_TRY(open_systems(&s, &a, call, call->device.kind == TY_CPU));
  return a ? kernels_of(call)->trsm(&s.a, call->args[2].integer, call->args[3].integer, &s.b) : TY_OK;
}

/* The pivots for each system, clamped so that no value can take a kernel outside its matrix. */
static ty_status safe_pivots(ty_tensor **out, ty_array *array, const ty_call *call, ty_tensor *given,
                             const systems *s) {
  ty_shape shape = s->batch;
  shape.size[shape.ndim++] = s->a.rows;
  TY_TRY(ty_empty(out, call->engine, call->device, TY_INT32, shape.ndim, shape.size));
  TY_TRY(ty_write(array, *out));
  int32_t bounds[2] = {1, s->a.rows};
  ty_map clamp = {TY_FORMULA_clamp, TY_INT32, 1U << 2 | 1U << 3, {*array}};
  TY_TRY(ty_read(&clamp.arrays[1], given));
  for (int i = 0; i < 2; i++) clamp.arrays[2 + i] = (ty_array){.data = &bounds[i], .dtype = TY_INT32, .numel = 1};
  return ty_backend_of(call)->elementwise->map(&clamp);
}

static ty_status getrs(ty_call *call) {
  TY_AUTO ty_tensor *lu = NULL, *pivots = NULL;
  ty_tensor *factors = call->args[0].tensor, *given = call->args[2].tensor;
  systems s;
  ty_array array;
  TY_TRY(open_systems(&s, &lu, call, false));
  TY_TRY(ty_arg_dtype_is(call, 2, TY_INT32));
  if (!ty_has_shape(given, factors->ndim - 1, factors->shape))
    return ty_fail_arg(TY_ESHAPE, call, 2, "expected one for each row of shape %s, got shape %s", TY_SHAPE(factors),
                       TY_SHAPE(given));
  if (!lu) return TY_OK;
  TY_TRY(safe_pivots(&pivots, &array, call, given, &s));
  return kernels_of(call)->getrs(&s.a, array.data, call->args[3].integer, &s.b);
}

/* (self, other, dim) */
static ty_status cross(ty_call *call) {
  ty_tensor *a = call->args[0].tensor, *b = call->args[1].tensor;
  int axis = 0;
  TY_TRY(ty_check_operands(call, 0, 1));
  TY_TRY(ty_arg_axis(&axis, call, 2, a->ndim));
  if (a->ndim == 0 || b->ndim != a->ndim || a->shape[axis] != 3 || b->shape[axis] != 3)
    return ty_fail_arg(TY_ESHAPE, call, a->ndim > 0 && a->shape[axis] == 3,
                       "expected tensors with equally many dims and size 3 at dim %" PRId64 ", got shapes %s and %s",
                       call->args[2].integer, TY_SHAPE(a), TY_SHAPE(b));
  ty_shape shape = ty_shape_of(a);
  TY_TRY(ty_broadcast(&shape, b->ndim, b->shape));
  ty_array arrays[3];
  TY_TRY(ty_output(&arrays[0], call, 0, a->dtype, shape.ndim, shape.size));
  if (arrays[0].numel == 0) return TY_OK;
  TY_TRY(ty_read(&arrays[1], a));
  TY_TRY(ty_read(&arrays[2], b));
  kernels_of(call)->cross(arrays, axis);
  return TY_OK;
}

const ty_native ty_native_linalg[] = {
    {"_getrf", getrf},
    {"_getrs", getrs},
    {"_potrf", potrf},
    {"_trsm", trsm},
    {"_syevd", syevd},
    {"_gesvd", gesvd},
    {"_householder", householder},
    {"linalg_cross", cross},
    {0},
};
