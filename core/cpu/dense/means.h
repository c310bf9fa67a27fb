/* Chooses the way to the means of windows, and has those for whole planes and for adaptive windows in few planes. */
#ifndef TY_CPU_DENSE_MEANS_H
#define TY_CPU_DENSE_MEANS_H

#include "cpu/dense/windows.h"

static void average_planes(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const ty_pooling *p = context;
  const int64_t length = p->y.inputs * p->x.inputs;
  for (int64_t plane = begin; plane < end; plane++) {
    const real *from = (const real *)p->input + plane * length;
    total sum = 0;
    int64_t i = 0;
    while (i + 2 * LANES <= length) {
      vector sums[2] = {0};
      for (int64_t stop = TY_MIN(length, i + SHORT_SUM * LANES); i + 2 * LANES <= stop; i += 2 * LANES) {
        UNROLLED for (int64_t v = 0; v < 2; v++) sums[v] += load(from + i + v * LANES);
      }
      sum += sum_lanes(sums[0] + sums[1]);
    }
    for (; i < length; i++) sum += from[i];
    ((real *)p->output)[plane] = (real)(sum / (total)length);
  }
}

/* Adaptive windows that divide the inputs evenly are plain ones, for which there are faster ways. */
static ty_pooling simplified(ty_pooling p) {
  if (!p.adaptive || p.y.inputs % p.y.outputs != 0 || p.x.inputs % p.x.outputs != 0) return p;
  p.adaptive = false;
  p.y.taps = p.y.stride = p.y.inputs / p.y.outputs;
  p.x.taps = p.x.stride = p.x.inputs / p.x.outputs;
  p.y.dilation = p.x.dilation = 1;
  return p;
}

typedef struct {
  const ty_pooling *pooling;
  const span *rows, *columns;
  scratch sums; /* a row of totals for each part */
} line_plan;

/* The items are rows of the output. Each sums its rows of the input by vectors, and then along them. */
static void average_lines(void *context, int64_t begin, int64_t end, int part) {
  const line_plan *plan = context;
  const ty_pooling p = *plan->pooling;
  total *sums = (total *)share_of(&plan->sums, part);
  real *out = (real *)p.output + begin * p.x.outputs;
  for (int64_t line = begin; line < end; line++) {
    const span *row = plan->rows + line % p.y.outputs;
    const real *from = (const real *)p.input + (line / p.y.outputs * p.y.inputs + row->begin) * p.x.inputs;
    for (int64_t x = 0; x < p.x.inputs; x++) sums[x] = from[x];
    for (int64_t y = 1; y < row->count; y++)
      for (int64_t x = 0; x < p.x.inputs; x++) sums[x] += from[y * p.x.inputs + x];
    for (const span *column = plan->columns; column < plan->columns + p.x.outputs; column++) {
      total sum = 0;
      for (int64_t x = column->begin; x < column->end; x++) sum += sums[x];
      *out++ = mean_of(sum, &p, row, column);
    }
  }
}

/* For adaptive windows in too few planes to fill the lanes. */
static ty_status average_by_lines(const ty_pooling *p) {
  SCRATCH table = {0};
  SCRATCH sums = {0};
  TY_TRY(list_spans(&table, p));
  const int64_t lines = p->planes * p->y.outputs;
  int parts = parts_for(lines, divide_up(p->y.inputs, p->y.outputs) * p->x.inputs + p->x.outputs, PART_MOVES);
  TY_TRY(scratch_new(&sums, parts, times(p->x.inputs, sizeof(total) / sizeof(real))));
  const span *spans = (const span *)table.data;
  ty_parallel_run(lines, parts, average_lines, &(line_plan){p, spans, spans + p->y.outputs, sums});
  return TY_OK;
}

static ty_status mean_output(const ty_pooling *p) {
  enum { FEW_PLANES = 4 };
  if (!p->adaptive || p->y.outputs * p->x.outputs > 1 || p->interleaved) {
    ty_pooling windows = simplified(*p);
    bool by_lines = windows.adaptive && p->planes <= FEW_PLANES && !p->interleaved;
    return by_lines ? average_by_lines(p) : summarise_windows(&windows, MEANS);
  }
  ty_parallel_run(p->planes, parts_for(p->planes, p->y.inputs * p->x.inputs, PART_MOVES), average_planes, (void *)p);
  return TY_OK;
}

#endif
