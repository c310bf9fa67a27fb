/* Folds one block of a reduction, and gathers the table of reduce kernels. Only four dtypes have folders, and only for
   adjacent elements: any other block is staged in the cache first, which keeps this file quick to compile. */
#include "base/blocks.h"
#include "cpu/isa.h"
#include "cpu/reduce.h"
#include "cpu/specialised.h"
#include "cpu/vector/convert.h"
#include "cpu/vector/groups.h"
#include "cpu/vector/log_sums.h"
#include "cpu/vector/move.h"
#include "cpu/vector/softmax.h"
#include "tensor/iterator.h"

#define TY_TEMPLATE "cpu/vector/fold_lanes.h"
#define TY_TEMPLATE_WIDE
#include "cpu/each_dtype.h"

#define TY_TEMPLATE "cpu/vector/fold_spread.h"
#define TY_TEMPLATE_WIDE
#include "cpu/each_dtype.h"

#define TY_TEMPLATE "cpu/vector/fold_typed.h"
#define TY_TEMPLATE_WIDE
#include "cpu/each_dtype.h"

static void stage(void *out, ty_dtype to, const void *data, ty_dtype from, const ty_staging *shape) {
  int size = ty_dtype_size(from);
  ty_grid source = {(char *)data, shape->step * size, shape->line_step * size};
  if (to == from) {
    TY_ISA(ty_move)((ty_grid){out, size, shape->count * size}, source, size, shape->count, shape->lines);
    return;
  }
  if (shape->step == 1 && shape->line_step == shape->count) {
    TY_ISA(ty_converters)[to][from]((void *[]){out, source.data}, shape->count * shape->lines, NULL);
    return;
  }
  int64_t packed[TY_STAGED_LINE];
  for (int64_t line = 0; line < shape->lines; line++, source.data += source.pitch) {
    if (shape->step != 1) TY_ISA(ty_move)((ty_grid){(char *)packed, size, 0}, source, size, shape->count, 1);
    void *rows[] = {(char *)out + line * shape->count * ty_dtype_size(to),
                    shape->step == 1 ? source.data : (char *)packed};
    TY_ISA(ty_converters)[to][from](rows, shape->count, NULL);
  }
}

static ty_status reduce_at_once(const ty_reduction *reduction) {
  static const ty_folder *const folders[TY_DTYPES] = {[TY_BOOL] = folders_uint8,
                                                      [TY_UINT8] = folders_uint8,
                                                      [TY_INT64] = folders_int64,
                                                      [TY_FLOAT32] = folders_float32,
                                                      [TY_FLOAT64] = folders_float64};
  ty_dtype dtype = ty_reduced_dtype(reduction->kind, reduction->input.dtype);
  return ty_cpu_reduce(reduction, &folders[dtype][reduction->kind], stage);
}

/* The reduced axes that make up a short run of adjacent elements, if each result takes many such runs; else 0. */
static uint32_t short_runs(const ty_reduction *reduction) {
  enum { SHORTEST = 8, LONGEST = 256, FEWEST = 32 };
  const ty_array *input = &reduction->input;
  bool joins = !reduction->positions && reduction->kind != TY_REDUCE_LOGSUMEXP && !ty_is_spread(reduction->kind);
  if (input->numel < SHORTEST * FEWEST || !joins) return 0;
  int axes[TY_MAX_DIMS];
  ty_order_axes(axes, input->ndim, input->shape, input, 1);
  uint32_t inner = 0;
  int64_t length = 1, runs = 1;
  for (int i = 0; i < input->ndim; i++) {
    int axis = axes[i];
    if (!(reduction->axes >> axis & 1)) continue;
    bool continues = runs == 1 && input->stride[axis] == length;
    inner |= (uint32_t)continues << axis;
    *(continues ? &length : &runs) *= input->shape[axis];
  }
  return length >= SHORTEST && length <= LONGEST && runs >= FEWEST ? inner : 0;
}

/* Short runs are first combined with each other, by whole vectors, and only then within themselves. */
static ty_status reduce(const ty_reduction *reduction) {
  uint32_t inner = short_runs(reduction);
  if (!inner) return reduce_at_once(reduction);
  const ty_array *input = &reduction->input;
  ty_reduction first = {reduction->kind, *input, reduction->axes & ~inner, .divisor = 1}, second = *reduction;
  int64_t shape[TY_MAX_DIMS], stride[TY_MAX_DIMS], numel = 1;
  for (int axis = 0; axis < input->ndim; axis++) numel *= shape[axis] = first.axes >> axis & 1 ? 1 : input->shape[axis];
  ty_contiguous_strides(stride, input->ndim, shape);
  ty_dtype dtype = ty_reduced_dtype(reduction->kind, input->dtype);
  size_t bytes = (size_t)numel * ty_dtype_size(dtype);
  first.values = ty_block_alloc(bytes);
  if (!first.values) return TY_ENOMEM;
  second.kind = ty_joining_kind(second.kind);
  second.input = (ty_array){first.values, dtype, input->ndim, numel, shape, stride};
  ty_status status = reduce_at_once(&first);
  if (status == TY_OK) status = reduce_at_once(&second);
  ty_block_free(first.values, bytes);
  return status;
}

static ty_status scan(const ty_scan *job) {
  if (job->kind != TY_SCAN_LOGSUMEXP) return ty_cpu_scan(job);
  TY_ISA(ty_cpu_log_sums)(job);
  return TY_OK;
}

const ty_reduce_kernels TY_ISA(ty_cpu_reduce_kernels) = {
    .reduce = reduce,
    .scan = scan,
    .softmax = TY_ISA(ty_cpu_softmax),
    .nll_loss = ty_cpu_nll_loss,
    .nll_loss_backward = ty_cpu_nll_loss_backward,
};
