/* Formulas, copies, fills, ranges and optimisers' steps. */
#include "cuda/kernels.h"

#include "cuda/backlog.h"
#include "cuda/kernels/ramp.h"

#include <string.h>

#define TY_FORMULA(name, inputs, parameters, traits, expression) [TY_FORMULA_##name] = #expression,
#define TY_OP TY_FORMULA
const char *const ty_cuda_expressions[TY_FORMULAS] = {
#include "formulas/common.def"
#include "formulas/integer.def"
#include "formulas/real.def"
};

static ty_status run_packets(CUfunction kernel, const ty_walk *walk, const void *settings) {
  return TY_LAUNCH(kernel, ty_grid_for(walk->route.stops), walk, settings);
}

static ty_status map(const ty_map *job) {
  bool postponed = false;
  TY_TRY(ty_cuda_postpone(&postponed, job));
  if (postponed) return TY_OK;
  ty_signature signature = ty_signatures[job->formula];
  ty_walk walk;
  ty_walk_packets(&walk, job->arrays, 1 + signature.operands, TY_ANY_ORDER);
  char inputs[16 * TY_MAX_FORMULA_OPERANDS], *end = inputs;
  for (int k = 1; k <= signature.operands; k++) {
    bool number = job->numbers >> k & 1;
    end = stpcpy(stpcpy(end, k > 1 ? "," : ""), number ? "number" : ty_dtype_name(job->arrays[k].dtype));
    if (number) memcpy(&walk.operands[k].bits, job->arrays[k].data, ty_dtype_size(job->dtype));
  }
  CUfunction kernel = NULL;
  TY_TRY(ty_cuda_kernel(&kernel, "map.cu", "map", "OUT=%s;IN=%s;MATH=%s;%s=1;EXPRESSION=%s;STRAIGHT=%d",
                        ty_dtype_name(job->arrays[0].dtype), inputs, ty_dtype_name(job->dtype),
                        ty_is_floating(job->dtype) ? "REAL_FORMULA" : "INTEGER_FORMULA",
                        ty_cuda_expressions[job->formula], ty_straight(&walk, 1)));
  return run_packets(kernel, &walk, NULL);
}

static ty_status copy_packets(const ty_walk *walk, const char *to, const char *from) {
  CUfunction kernel = NULL;
  TY_TRY(ty_cuda_kernel(&kernel, "map.cu", "map", "OUT=%s;IN=%s;MATH=%s;EXPRESSION=a;STRAIGHT=%d", to, from, to,
                        ty_straight(walk, 1)));
  return run_packets(kernel, walk, NULL);
}

/* The dim along which the source is contiguous, if that is not the one along which the destination is; else 0. */
static int crossing_dim(const ty_iterator *it, const ty_array *arrays) {
  enum { WORTHWHILE = 8 };
  if (it->step[0][0] != ty_dtype_size(arrays[0].dtype) || it->size[0] < WORTHWHILE) return 0;
  for (int dim = 0; dim < it->ndim; dim++)
    if (it->step[dim][1] == ty_dtype_size(arrays[1].dtype)) return it->size[dim] < WORTHWHILE ? 0 : dim;
  return 0;
}

/* The walk goes from tile to tile. Two more operands, which have no data, count the columns and rows before a tile. */
static ty_status transpose(ty_iterator *it, int dim, const char *to, const char *from) {
  ty_iterator_swap(it, 1, dim);
  struct {
    int64_t columns, rows, out_row_step, in_column_step;
  } plane = {it->size[0], it->size[1], it->step[1][0], it->step[0][1]};
  it->count = 4;
  it->data[2] = it->data[3] = NULL;
  for (int d = 0; d < it->ndim; d++) {
    it->step[d][2] = d == 0;
    it->step[d][3] = d == 1;
    for (int k = 0; k < it->count && d < 2; k++) it->step[d][k] *= TY_WARP;
    if (d < 2) it->size[d] = ty_ceil_div(it->size[d], TY_WARP);
  }
  ty_walk walk;
  ty_walk_elements(&walk, it);
  CUfunction kernel = NULL;
  TY_TRY(ty_cuda_kernel(&kernel, "transpose.cu", "transpose", "OUT=%s;IN=%s", to, from));
  return TY_LAUNCH(kernel, ty_grid_of_blocks(walk.route.stops, TY_BLOCK), &walk, &plane.columns, &plane.rows,
                   &plane.out_row_step, &plane.in_column_step);
}

static ty_status copy(const ty_array *arrays) {
  if (arrays[0].numel == 0) return TY_OK;
  bool postponed = false;
  TY_TRY(ty_cuda_postpone(&postponed, &(ty_map){TY_FORMULA_same, TY_FLOAT32, 0, {arrays[0], arrays[1]}}));
  if (postponed) return TY_OK;
  bool same = arrays[0].dtype == arrays[1].dtype;
  const char *to = same ? ty_bits_name(arrays[0].dtype) : ty_dtype_name(arrays[0].dtype);
  const char *from = same ? to : ty_dtype_name(arrays[1].dtype);
  ty_iterator it;
  ty_iterator_init(&it, arrays, 2, TY_ANY_ORDER);
  int dim = crossing_dim(&it, arrays);
  if (dim) return transpose(&it, dim, to, from);
  ty_walk walk;
  ty_walk_packets(&walk, arrays, 2, TY_ANY_ORDER);
  return copy_packets(&walk, to, from);
}

static ty_status fill(const ty_array *out, ty_element element) {
  if (out->numel == 0) return TY_OK;
  bool postponed = false;
  ty_array number = {&element, out->dtype, 0, 1};
  TY_TRY(ty_cuda_postpone(&postponed, &(ty_map){TY_FORMULA_same, TY_FLOAT32, 1U << 1, {*out, number}}));
  if (postponed) return TY_OK;
  ty_walk walk;
  ty_walk_packets(&walk, out, 1, TY_ANY_ORDER);
  walk.operands[1] = (ty_operand){.bits = element.integer};
  return copy_packets(&walk, ty_bits_name(out->dtype), "number");
}

static ty_status ramp(const ty_array *out, const ty_ramp *given) {
  if (out->numel == 0) return TY_OK;
  bool real = given->first.tag == TY_V_FLOAT;
  ty_ramp_job job = {out->data, out->numel, given->turn, given->first.integer, given->step.integer, given->last};
  CUfunction kernel = NULL;
  TY_TRY(ty_cuda_kernel(&kernel, "ramp.cu", "ramp", "T=%s;REAL=%d", ty_dtype_name(out->dtype), real));
  return TY_LAUNCH(kernel, ty_grid_for(out->numel), &job);
}

static ty_status holds_zero(bool *out, const ty_array *integers) {
  int64_t others = 0;
  TY_TRY(ty_cuda_count_nonzero(&others, integers));
  *out = others < integers->numel;
  return TY_OK;
}

static ty_status step(const char *name, const ty_array *arrays, int count, const void *settings) {
  if (arrays[0].numel == 0) return TY_OK;
  ty_walk walk;
  ty_walk_packets(&walk, arrays, count, TY_ANY_ORDER);
  CUfunction kernel = NULL;
  TY_TRY(ty_cuda_kernel(&kernel, "optimizer.cu", name, "T=%s;ARRAYS=%d;STRAIGHT=%d", ty_dtype_name(arrays[0].dtype),
                        count, ty_straight(&walk, 1)));
  return run_packets(kernel, &walk, settings);
}

static ty_status sgd(const ty_array *arrays, int count, const ty_sgd *settings) {
  return step("sgd", arrays, count, settings);
}

static ty_status adam(const ty_array *arrays, int count, const ty_adam *settings) {
  return step("adam", arrays, count, settings);
}

const ty_elementwise_kernels ty_cuda_elementwise = {
    .map = map, .copy = copy, .fill = fill, .ramp = ramp, .holds_zero = holds_zero, .sgd = sgd, .adam = adam};
