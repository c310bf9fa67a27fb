/* The maxima and the means of windows, and their gradients. */
#ifndef TY_CPU_DENSE_POOLING_H
#define TY_CPU_DENSE_POOLING_H

#include "cpu/dense/thin.h"

#include <math.h>
#include <stdatomic.h>

#if REAL_IS_FLOAT
typedef real ordered;
typedef total signed_total;
#define LEAST (-INFINITY)
#else
typedef int64_t ordered;
typedef int64_t signed_total;
#define LEAST INT64_MIN
#endif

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

/* Runs `task` over the planes, in blocks of `unit`. */
static ty_status over_planes(const ty_pooling *pooling, ty_task *task, int64_t unit) {
  const ty_slide *y = &pooling->y, *x = &pooling->x;
  SCRATCH table = {0};
  TY_TRY(scratch_new(&table, 1, times(y->outputs + x->outputs, sizeof(span) / sizeof(real))));
  span *spans = (span *)table.data;
  for (int64_t i = 0; i < y->outputs; i++) spans[i] = span_at(pooling, y, i);
  for (int64_t i = 0; i < x->outputs; i++) spans[y->outputs + i] = span_at(pooling, x, i);
  pooling_plan plan = {pooling, y->inputs * x->inputs, y->outputs * x->outputs, spans, spans + y->outputs};
  int64_t blocks = divide_up(pooling->planes, unit);
  ty_parallel_run(blocks, parts_for(blocks, times(unit, plan.inputs + plan.outputs), PART_MOVES), task, &plan);
  return TY_OK;
}

/* Each lane follows a plane of its own, so that one loop suits every size, stride and edge. */
enum { PLANES = REAL_IS_FLOAT ? 16 / sizeof(real) : 1 };
typedef ordered candidates __attribute__((vector_size(PLANES * sizeof(real))));
typedef signed_word choices __attribute__((vector_size(PLANES * sizeof(real))));

typedef struct {
  candidates value;
  choices offset;
} maxima;

/* A NaN beats everything, so the last one in the window is reported. */
static inline void consider(maxima *best, const ordered *const planes[PLANES], int64_t offset) {
  candidates value = {0};
  UNROLLED for (int lane = 0; lane < PLANES; lane++) value[lane] = planes[lane][offset];
  choices better = (value > best->value) | ~(value >= LEAST);
  best->value = (candidates)(((choices)value & better) | ((choices)best->value & ~better));
  best->offset = ((signed_word)offset & better) | (best->offset & ~better);
}

static void max_output_planes(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const pooling_plan *plan = context;
  const ty_pooling p = *plan->pooling;
  for (int64_t first = begin * PLANES; first < end * PLANES; first += PLANES) {
    const ordered *planes[PLANES];
    int64_t starts[PLANES], done = 0;
    UNROLLED for (int lane = 0; lane < PLANES; lane++) {
      int64_t plane = TY_MIN(first + lane, p.planes - 1);
      planes[lane] = (const ordered *)p.input + plane * plan->inputs;
      starts[lane] = plane * plan->outputs;
    }
    for (const span *row = plan->rows; row < plan->rows + p.y.outputs; row++) {
      for (const span *column = plan->columns; column < plan->columns + p.x.outputs; column++, done++) {
        /* A dilated window can miss the input altogether, and still reports a position inside it. */
        int64_t corner = TY_MIN(row->begin, row->end - 1) * p.x.inputs + TY_MIN(column->begin, column->end - 1);
        maxima best = {(candidates){0} + LEAST, (choices){0} + (signed_word)corner};
        for (int64_t y = row->begin; y < row->end; y += p.y.dilation)
          for (int64_t x = column->begin; x < column->end; x += p.x.dilation)
            consider(&best, planes, y * p.x.inputs + x);
        UNROLLED for (int lane = 0; lane < PLANES; lane++) {
          ((ordered *)p.output)[starts[lane] + done] = best.value[lane];
          p.positions[starts[lane] + done] = ty_offset_position(best.offset[lane]);
        }
      }
    }
  }
}

static ty_status max_output(const ty_pooling *pooling) { return over_planes(pooling, max_output_planes, PLANES); }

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

static void mean_output_planes(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const pooling_plan *plan = context;
  const ty_pooling p = *plan->pooling;
  real *out = (real *)p.output + begin * plan->outputs;
  for (int64_t plane = begin; plane < end; plane++) {
    const real *input = (const real *)p.input + plane * plan->inputs;
    for (const span *row = plan->rows; row < plan->rows + p.y.outputs; row++) {
      for (const span *column = plan->columns; column < plan->columns + p.x.outputs; column++) {
        total sum = 0;
        for (int64_t y = row->begin; y < row->end; y++) {
          total line = 0;
          for (int64_t x = column->begin; x < column->end; x++) line += input[y * p.x.inputs + x];
          sum += line;
        }
        *out++ = mean_of(sum, &p, row, column);
      }
    }
  }
}

static ty_status mean_output(const ty_pooling *pooling) { return over_planes(pooling, mean_output_planes, 1); }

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

static ty_status mean_input(const ty_pooling *pooling) { return over_planes(pooling, mean_input_planes, 1); }

#endif
