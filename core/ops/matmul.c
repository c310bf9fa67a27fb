/* Matrix products. Each op describes its operands as batches of matrices, and one device kernel does them all. */
#include "ops/matmul.h"

#include "ops/copy.h"
#include "ops/dense.h"

#include <stdio.h>

/* Which arguments are which. */
typedef struct {
  int a, b, addend;   /* the last is -1 if there is none */
  int a_dims, b_dims; /* that the op insists on, or 0 */
  bool linear;        /* `b` is given transposed */
  bool scaled;        /* beta and alpha follow the tensors */
} form;

typedef struct {
  ty_tensor *a, *b, *addend;
  ty_shape shape; /* of the result, which has no dim for a vector's one row or column */
} operands;

static ty_status check_dims(const ty_call *call, int index, int wanted) {
  const ty_tensor *tensor = call->args[index].tensor;
  if (wanted ? tensor->ndim == wanted : tensor->ndim > 0) return TY_OK;
  return ty_fail_arg(TY_ESHAPE, call, index, "expected a tensor with %s%d dim%s, got shape %s",
                     wanted ? "" : "at least ", TY_MAX(wanted, 1), wanted > 1 ? "s" : "", TY_SHAPE(tensor));
}

static ty_status measure_batch(ty_product *p, const operands *o, const ty_call *call, const form *f) {
  const ty_tensor *a = o->a, *b = o->b;
  p->batch.ndim = 0;
  if (a->ndim > 2) TY_TRY(ty_broadcast(&p->batch, a->ndim - 2, a->shape));
  if (b->ndim <= 2) return TY_OK;
  if (f->b_dims ? a->shape[0] == b->shape[0] : ty_broadcast(&p->batch, b->ndim - 2, b->shape) == TY_OK) return TY_OK;
  return ty_fail_arg(TY_ESHAPE, call, f->b, "expected a batch that matches that of shape %s, got shape %s", TY_SHAPE(a),
                     TY_SHAPE(b));
}

static ty_status refuse_features(const ty_call *call, int index, const ty_tensor *input, const ty_tensor *weight) {
  char advice[96] = "flatten it first, with x:flatten(2) or nn.Flatten()";
  bool flattens = input->ndim > 2 && input->shape[0] > 0 && input->numel / input->shape[0] == weight->shape[1];
  if (!flattens)
    (void)snprintf(advice, sizeof advice, "the layer for this input is nn.Linear(%" PRId64 ", %" PRId64 ")",
                   input->shape[input->ndim - 1], weight->shape[0]);
  return ty_fail_arg(TY_ESHAPE, call, index,
                     "expected %" PRId64 " features in the last dim, for a weight of shape %s, got shape %s: %s",
                     weight->shape[1], TY_SHAPE(weight), TY_SHAPE(input), advice);
}

/* Sets the sizes of the product and the shape of its result. */
static ty_status measure(ty_product *p, operands *o, const ty_call *call, const form *f) {
  const ty_tensor *a = o->a, *b = o->b;
  TY_TRY(check_dims(call, f->a, f->a_dims));
  TY_TRY(check_dims(call, f->b, f->linear && b->ndim != 1 ? 2 : f->b_dims));
  int inner = b->ndim == 1 || f->linear ? b->ndim - 1 : b->ndim - 2;
  p->m = a->ndim > 1 ? a->shape[a->ndim - 2] : 1;
  p->n = b->ndim > 1 ? b->shape[f->linear ? 0 : b->ndim - 1] : 1;
  p->k = a->shape[a->ndim - 1];
  if (b->shape[inner] != p->k && f->linear && b->ndim == 2) return refuse_features(call, f->a, a, b);
  if (b->shape[inner] != p->k)
    return ty_fail_arg(TY_ESHAPE, call, f->b,
                       "shapes %s and %s cannot be multiplied: expected size %" PRId64 " at dim %d, got %" PRId64 "%s",
                       TY_SHAPE(a), TY_SHAPE(b), p->k, inner + 1, b->shape[inner],
                       b->shape[b->ndim - 1] == p->k ? "; its transpose, y.mT, would fit" : "");
  TY_TRY(measure_batch(p, o, call, f));
  o->shape.ndim = p->batch.ndim;
  for (int axis = 0; axis < p->batch.ndim; axis++) o->shape.size[axis] = p->batch.size[axis];
  if (a->ndim > 1) o->shape.size[o->shape.ndim++] = p->m;
  if (b->ndim > 1) o->shape.size[o->shape.ndim++] = p->n;
  if (o->addend && !ty_broadcasts_to(o->addend->ndim, o->addend->shape, o->shape.ndim, o->shape.size))
    return ty_fail_arg(TY_ESHAPE, call, f->addend, "expected a shape that broadcasts to the product's, %s, got %s",
                       ty_shape_text(o->shape.ndim, o->shape.size).text, TY_SHAPE(o->addend));
  return TY_OK;
}

static int64_t broadcast_stride(const ty_array *array, int axis) {
  return axis >= 0 && array->shape[axis] != 1 ? array->stride[axis] : 0;
}

/* Opens a tensor whose last dims are its `rows` and its `columns`, where it has them. One of another dtype is
   converted into *held, unless that is NULL. */
static ty_status open_matrices(ty_matrices *out, ty_tensor **held, ty_tensor *tensor, const ty_product *p, bool rows,
                               bool columns) {
  if (held && tensor->dtype != p->dtype) {
    TY_TRY(ty_empty_like(held, tensor, p->dtype));
    TY_TRY(ty_copy(*held, tensor));
    tensor = *held;
  }
  ty_array array;
  TY_TRY(ty_read(&array, tensor));
  int axis = array.ndim;
  out->data = array.data;
  out->column = columns ? broadcast_stride(&array, --axis) : 0;
  out->row = rows ? broadcast_stride(&array, --axis) : 0;
  for (int i = p->batch.ndim - 1; i >= 0; i--) out->batch[i] = broadcast_stride(&array, --axis);
  return TY_OK;
}

/* Joins batch dims to the rows, as long as they share one `b`: a tall product is faster than many short ones. */
static void fold_batch(ty_product *p) {
  for (int axis = p->batch.ndim - 1; axis >= 0 && p->b.batch[axis] == 0; axis--) {
    int64_t size = p->batch.size[axis], a_step = p->a.batch[axis],
            addend_step = p->addend.data ? p->addend.batch[axis] : 0;
    if (p->m == 1) {
      p->a.row = a_step;
      p->addend.row = addend_step;
    } else if (size > 1 && (a_step != p->m * p->a.row || addend_step != p->m * p->addend.row)) {
      return;
    }
    p->m *= size;
    p->batch.ndim = axis;
  }
}

static ty_value factor_for(ty_value number, ty_dtype dtype) {
  return dtype == TY_INT64 && number.tag == TY_V_FLOAT ? ty_int(ty_truncate(number.real)) : number;
}

/* What is multiplied by a beta or an alpha of 0 is not read, so a NaN in it does not reach the result. */
static void set_factors(ty_product *p, operands *o, const ty_call *call, const form *f) {
  p->beta = f->scaled ? factor_for(call->args[3], p->dtype) : ty_int(1);
  p->alpha = f->scaled ? factor_for(call->args[4], p->dtype) : ty_int(1);
  if (ty_real(p->beta) == 0) o->addend = NULL;
  if (ty_real(p->alpha) == 0) p->k = 0;
}

/* Rows that cannot be folded as they lie are cheaper to copy than `b` is to pack again for each matrix. */
static bool gains_by_packing(const ty_product *p, const operands *o) {
  return o->a->ndim > 2 && o->b->ndim <= 2 && !o->a->contiguous && p->m < TY_MIN(p->n, 128);
}

/* One row uses each element of a 16-bit `b` once, so a copy of it in float32 would take most of the time. */
static bool suits_narrow_kernel(const ty_product *p, const operands *o, const form *f, int64_t results) {
  const ty_tensor *b = o->b;
  return p->dtype == TY_FLOAT32 && b->dtype != p->dtype && results == p->n && p->n > 1 && b->ndim == 2 && p->k >= 128 &&
         o->a->contiguous && b->stride[f->linear] == 1;
}

static ty_status product(ty_call *call) {
  const form *f = call->data;
  operands o;
  o.a = call->args[f->a].tensor;
  o.b = call->args[f->b].tensor;
  o.addend = f->addend < 0 ? NULL : ty_optional_tensor(call->args[f->addend]);
  ty_dtype dtype = o.a->dtype;
  ty_product p;
  p.dtype = ty_dense_dtype(call, dtype);
  TY_TRY(ty_check_operands(call, o.addend ? 0 : f->a, TY_MAX(f->b, f->addend)));
  TY_TRY(measure(&p, &o, call, f));
  set_factors(&p, &o, call, f);
  ty_array out;
  TY_TRY(ty_output(&out, call, 0, p.dtype, o.shape.ndim, o.shape.size));
  if (out.numel == 0) return ty_narrow_result(call, dtype);

  TY_AUTO ty_tensor *a = NULL, *b = NULL, *addend = NULL;
  bool rows = o.a->ndim > 1, columns = o.b->ndim > 1;
  if (gains_by_packing(&p, &o)) TY_TRY(ty_packed(&a, o.a, p.dtype));
  TY_TRY(open_matrices(&p.a, &a, a ? a : o.a, &p, rows, true));
  const ty_matmul_kernels *kernels = ty_backend_of(call)->matmul;
  bool narrow = kernels->multiply_narrow && suits_narrow_kernel(&p, &o, f, out.numel);
  TY_TRY(open_matrices(&p.b, narrow ? NULL : &b, o.b, &p, true, columns));
  if (f->linear && columns) {
    int64_t row = p.b.row;
    p.b.row = p.b.column;
    p.b.column = row;
  }
  p.addend.data = NULL;
  p.addend.row = p.addend.column = 0;
  if (o.addend) TY_TRY(open_matrices(&p.addend, &addend, o.addend, &p, rows, columns));
  p.out = out.data;
  fold_batch(&p);
  TY_TRY(narrow ? kernels->multiply_narrow(&p, dtype) : kernels->multiply(&p));
  return ty_narrow_result(call, dtype);
}

const ty_native ty_native_matmul[] = {
    {"dot", product, &(const form){0, 1, -1, 1, 1}},
    {"mv", product, &(const form){0, 1, -1, 2, 1}},
    {"mm", product, &(const form){0, 1, -1, 2, 2}},
    {"bmm", product, &(const form){0, 1, -1, 3, 3}},
    {"matmul", product, &(const form){0, 1, -1}},
    {"addmm", product, &(const form){1, 2, 0, 2, 2, .scaled = true}},
    {"baddbmm", product, &(const form){1, 2, 0, 3, 3, .scaled = true}},
    {"_scaled_matmul", product, &(const form){1, 2, 0, .scaled = true}},
    {"linear", product, &(const form){0, 1, 2, .linear = true}},
    {0},
};
