/* The CPU's table of elementwise kernels. */
#include "ops/elementwise.h"

#include "base/pool.h"
#include "cpu/vector/cheap.h"
#include "cpu/vector/convert.h"
#include "cpu/vector/move.h"
#include "cpu/vector/optimizer.h"
#include "cpu/vector/pad.h"
#include "cpu/vector/rows.h"

enum { CHUNK = 512, RAMP_GRAIN = 32768 };

static ty_status map_formula(const ty_map *map) {
  ty_signature signature = ty_signatures[map->formula];
  ty_typed_formula typed = {map->formula, map->dtype};
  ty_tiled job = {ty_row_for(typed),
                  &typed,
                  map->arrays,
                  1 + signature.operands,
                  .reads = 0xFE,
                  .writes = 1,
                  .costly = signature.traits & COSTLY,
                  .direct = TY_ISA(ty_cheap_kernel),
                  .subject = map};
  for (int k = 0; k <= TY_MAX_FORMULA_OPERANDS; k++) job.dtypes[k] = map->dtype;
  if (signature.traits & TEST) job.dtypes[0] = TY_BOOL;
  TY_ISA(ty_run_tiled)(&job);
  return TY_OK;
}

static void move_grid(const ty_grid *grids, int64_t columns, int64_t rows, const void *arrays) {
  TY_ISA(ty_move)(grids[0], grids[1], ty_dtype_size(((const ty_array *)arrays)->dtype), columns, rows);
}

static ty_grid_kernel *mover(const ty_iterator *walk, const void *arrays) {
  return (void)walk, (void)arrays, move_grid;
}

static void map_row(ty_formula formula, ty_dtype dtype, void **data, uint32_t singles, int64_t n) {
  _Alignas(64) ty_element rows[TY_MAX_FORMULA_OPERANDS][TY_SHORT_ROW];
  for (; singles; singles &= singles - 1) {
    int k = __builtin_ctz(singles);
    TY_ISA(ty_repeat)(rows[k - 1], data[k], ty_dtype_size(dtype), n);
    data[k] = rows[k - 1];
  }
  ty_typed_formula typed = {formula, dtype};
  ty_row_for(typed)(data, n, &typed);
}

static ty_status copy(const ty_array *arrays) {
  ty_dtype to = arrays[0].dtype, from = arrays[1].dtype;
  ty_tiled job = {TY_ISA(ty_converters)[to][from], NULL, arrays, 2, {to, from}, .reads = 2, .writes = 1};
  job.direct = to == from ? mover : NULL;
  job.subject = arrays;
  TY_ISA(ty_run_tiled)(&job);
  return TY_OK;
}

typedef struct {
  ty_element element;
  int size;
} filler;

static void fill_row(void *const *data, int64_t n, const void *context) {
  const filler *with = context;
  TY_ISA(ty_repeat)(data[0], &with->element, with->size, n);
}

static ty_status fill(const ty_array *out, ty_element element) {
  filler with = {element, ty_dtype_size(out->dtype)};
  TY_ISA(ty_run_tiled)(&(ty_tiled){fill_row, &with, out, 1, {out->dtype}, .writes = 1});
  return TY_OK;
}

typedef struct {
  const ty_array *out;
  const ty_ramp *ramp;
} ramp_job;

static void ramp_task(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const ty_array *out = ((const ramp_job *)context)->out;
  const ty_ramp ramp = *((const ramp_job *)context)->ramp;
  bool real = ramp.first.tag == TY_V_FLOAT;
  ty_element values[CHUNK];
  for (int64_t at = begin; at < end; at += CHUNK) {
    int n = (int)TY_MIN(CHUNK, end - at);
    int turn = (int)TY_MIN(TY_MAX(ramp.turn - at, 0), n);
    double after_first = (double)at, before_last = (double)(out->numel - 1 - at);
    if (real) {
      for (int i = 0; i < turn; i++) values[i].real = ramp.first.real + ramp.step.real * (after_first + i);
      for (int i = turn; i < n; i++) values[i].real = ramp.last - ramp.step.real * (before_last - i);
    } else {
      uint64_t step = (uint64_t)ramp.step.integer, next = (uint64_t)ramp.first.integer + step * (uint64_t)at;
      for (int i = 0; i < n; i++, next += step) values[i].integer = (int64_t)next;
    }
    void *rows[] = {(char *)out->data + at * ty_dtype_size(out->dtype), values};
    TY_ISA(ty_converters)[out->dtype][real ? TY_FLOAT64 : TY_INT64](rows, n, NULL);
  }
}

static ty_status write_ramp(const ty_array *out, const ty_ramp *ramp) {
  ty_parallel_for(out->numel, RAMP_GRAIN, ramp_task, &(ramp_job){out, ramp});
  return TY_OK;
}

static ty_status holds_zero(bool *out, const ty_array *integers) {
  uint8_t truths[CHUNK];
  *out = false;
  for (int64_t at = 0; at < integers->numel && !*out; at += CHUNK) {
    int64_t n = TY_MIN(CHUNK, integers->numel - at);
    void *rows[] = {truths, (char *)integers->data + at * ty_dtype_size(integers->dtype)};
    TY_ISA(ty_converters)[TY_BOOL][integers->dtype](rows, n, NULL);
    *out = memchr(truths, 0, n) != NULL;
  }
  return TY_OK;
}

const ty_elementwise_kernels TY_ISA(ty_cpu_elementwise) = {
    .map = map_formula,
    .map_row = map_row,
    .copy = copy,
    .fill = fill,
    .pad = TY_ISA(ty_pad),
    .ramp = write_ramp,
    .holds_zero = holds_zero,
    .sgd = TY_ISA(ty_sgd_step),
    .adam = TY_ISA(ty_adam_step),
};
