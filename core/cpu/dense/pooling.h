/* The windows of pooling, and the gradients of their maxima and means. */
#ifndef TY_CPU_DENSE_POOLING_H
#define TY_CPU_DENSE_POOLING_H

#include "cpu/dense/thin.h"

#include <stdatomic.h>

typedef __typeof__(_Generic((total)0, double : 0.0, default : (int64_t)0)) signed_total;

/* The inputs of one window along one axis, and what a mean counts for them. */
typedef struct {
  int64_t begin, end, count;
} span;

static span span_at(const ty_pooling *pooling, const ty_slide *slide, int64_t output) {
  if (pooling->adaptive) {
    __extension__ __int128 inputs = slide->inputs;
    int64_t begin = (int64_t)(output * inputs / slide->outputs);
    int64_t end = (int64_t)(((output + 1) * inputs - 1) / slide->outputs) + 1;
    return (span){begin, end, end - begin};
  }
  int64_t begin = output * slide->stride - slide->padding, end = begin + (slide->taps - 1) * slide->dilation + 1;
  span s = {begin < 0 ? begin + round_up(-begin, slide->dilation) : begin, TY_MIN(end, slide->inputs)};
  s.count = pooling->count_padding ? TY_MIN(end, slide->inputs + slide->padding) - begin : s.end - s.begin;
  return s;
}

typedef struct {
  const ty_pooling *pooling;
  int64_t inputs, outputs; /* of a plane */
  const span *rows, *columns;
  atomic_llong bad; /* the first position that is outside its plane, as an offset among all of them */
} pooling_plan;

/* The spans of the rows, and then those of the columns. */
static ty_status list_spans(scratch *table, const ty_pooling *pooling) {
  const ty_slide *y = &pooling->y, *x = &pooling->x;
  TY_TRY(scratch_new(table, 1, times(y->outputs + x->outputs, sizeof(span) / sizeof(real))));
  span *spans = (span *)table->data;
  for (int64_t i = 0; i < y->outputs; i++) spans[i] = span_at(pooling, y, i);
  for (int64_t i = 0; i < x->outputs; i++) spans[y->outputs + i] = span_at(pooling, x, i);
  return TY_OK;
}

static void max_input_planes(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  pooling_plan *plan = context;
  const int64_t *positions = plan->pooling->positions, inputs = plan->inputs, outputs = plan->outputs;
  const real *gradients = plan->pooling->output;
  for (int64_t plane = begin; plane < end; plane++) {
    real *sums = (real *)plan->pooling->input + plane * inputs;
    clear(sums, inputs);
    for (int64_t i = plane * outputs; i < (plane + 1) * outputs; i++) {
      int64_t offset = 0;
      if (TY_UNLIKELY(!ty_position_offset(&offset, positions[i], inputs, false))) {
        long long seen = atomic_load(&plan->bad);
        while (i < seen && !atomic_compare_exchange_weak(&plan->bad, &seen, i)) continue;
        return;
      }
      sums[offset] += gradients[i];
    }
  }
}

static ty_status max_input(const ty_pooling *p) {
  pooling_plan plan = {p, p->y.inputs * p->x.inputs, p->y.outputs * p->x.outputs, .bad = INT64_MAX};
  ty_parallel_run(p->planes, parts_for(p->planes, plan.inputs + plan.outputs, PART_MOVES), max_input_planes, &plan);
  int64_t bad = atomic_load(&plan.bad);
  return bad == INT64_MAX ? TY_OK : ty_fail_position("index", p->positions[bad], plan.inputs);
}

static inline real mean_of(total sum, const ty_pooling *p, const span *row, const span *column) {
  int64_t count = p->divisor ? p->divisor : row->count * column->count;
  if (count == -1) return (real)-sum; /* the one division of integers that can overflow */
  return (real)((signed_total)sum / (signed_total)count);
}

static void mean_input_planes(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const pooling_plan *plan = context;
  const ty_pooling p = *plan->pooling;
  const real *gradient = (const real *)p.output + begin * plan->outputs;
  for (int64_t plane = begin; plane < end; plane++) {
    real *sums = (real *)p.input + plane * plan->inputs;
    clear(sums, plan->inputs);
    for (const span *row = plan->rows; row < plan->rows + p.y.outputs; row++) {
      for (const span *column = plan->columns; column < plan->columns + p.x.outputs; column++) {
        real each = mean_of(*gradient++, &p, row, column);
        for (int64_t y = row->begin; y < row->end; y++)
          for (int64_t x = column->begin; x < column->end; x++) sums[y * p.x.inputs + x] += each;
      }
    }
  }
}

static ty_status mean_input(const ty_pooling *p) {
  SCRATCH table = {0};
  TY_TRY(list_spans(&table, p));
  const span *spans = (const span *)table.data;
  pooling_plan plan = {p, p->y.inputs * p->x.inputs, p->y.outputs * p->x.outputs, spans, spans + p->y.outputs};
  ty_parallel_run(p->planes, parts_for(p->planes, plan.inputs + plan.outputs, PART_MOVES), mean_input_planes, &plan);
  return TY_OK;
}

#endif
