/* Pooling of long rows, which need no copy: consecutive windows are the same window of planes that start a stride
   apart, so each takes a lane. */
#ifndef TY_CPU_DENSE_LONG_ROWS_H
#define TY_CPU_DENSE_LONG_ROWS_H

#include "base/share.h"
#include "cpu/dense/summary.h"

typedef struct {
  const ty_pooling *pooling;
  summary summary;
  int64_t first, end; /* the windows of a row that lie wholly inside it */
  int64_t pieces;     /* of those, each of which is an item of work */
} row_plan;

/* The windows from `first` to `end` in one row of the output, `count` at a time. The last few may overlap others. */
SPECIALISED void summarise_row(const ty_pooling *pooling, summary kind, int64_t plane, int64_t y, int64_t first,
                               int64_t end, int64_t count, int apart) {
  const ty_pooling p = *pooling;
  const int64_t stride = apart ? apart : p.x.stride, line = (plane * p.y.outputs + y) * p.x.outputs;
  const real *inputs = (const real *)p.input + plane * p.y.inputs * p.x.inputs;
  span row = span_at(&p, &p.y, y), column = span_at(&p, &p.x, first);
  for (int64_t next = first; next < end; next += count) {
    alignas(64) signed_word offsets[PLANES];
    int64_t x = TY_MIN(next, end - count), shift = count == 1 ? 0 : (x - first) * stride;
    real spare[PLANES], *out = (real *)p.output + line + x;
    if (count == 1) column = span_at(&p, &p.x, x);
    lane_source from = {inputs + shift, 0, p.x.inputs, 1, stride, count};
    summarise_window(count == 1 ? spare : out, offsets, &p, &from, row, column, kind, apart);
    if (count == 1) *out = spare[0];
    for (int64_t i = 0; kind == MAXIMA_AND_POSITIONS && i < count; i++)
      p.positions[line + x + i] = ty_offset_position(offsets[i] + shift + i * stride);
  }
}

static void summarise_edge(const row_plan *plan, int64_t plane, int64_t y, int64_t first, int64_t end) {
  summarise_row(plan->pooling, plan->summary, plane, y, first, end, 1, 0);
}

static void summarise_inside(const row_plan *plan, int64_t plane, int64_t y, int64_t first, int64_t end) {
  const ty_pooling *p = plan->pooling;
  UNROLLED for (summary kind = MAXIMA; kind <= MEANS; kind++) {
    if (kind == plan->summary && p->x.stride == 1) summarise_row(p, kind, plane, y, first, end, PLANES, 1);
    if (kind == plan->summary && p->x.stride == 2) summarise_row(p, kind, plane, y, first, end, PLANES, 2);
  }
  if (p->x.stride > 2) summarise_row(p, plan->summary, plane, y, first, end, PLANES, 0);
}

static void row_item(void *context, int64_t item, int64_t previous, int part) {
  (void)previous, (void)part;
  const row_plan *plan = context;
  int64_t rows = plan->pooling->y.outputs, columns = plan->pooling->x.outputs;
  int64_t piece = item % plan->pieces, y = item / plan->pieces % rows, plane = item / plan->pieces / rows;
  int64_t width = (plan->end - plan->first) / plan->pieces, first = plan->first + piece * width;
  int64_t end = piece + 1 < plan->pieces ? first + width : plan->end;
  if (piece == 0 && first > 0) summarise_edge(plan, plane, y, 0, first);
  summarise_inside(plan, plane, y, first, end);
  if (end == plan->end && end < columns) summarise_edge(plan, plane, y, end, columns);
}

/* False if a lane for each plane is faster. The costs count windows of whole vectors: to start a row, and to gather. */
static bool try_long_rows(const ty_pooling *p, summary kind) {
  enum { PIECE = 4096, STARTING = 4, GATHERING = 3 };
  if (p->adaptive || p->interleaved) return false;
  const ty_slide *x = &p->x;
  int64_t room = x->inputs + x->padding - (x->taps - 1) * x->dilation;
  row_plan plan = {p, kind, divide_up(x->padding, x->stride), TY_MIN(divide_up(room, x->stride), x->outputs)};
  int64_t inside = plan.end - plan.first;
  if (inside < PLANES) return false;
  int64_t cost = STARTING + divide_up(inside, PLANES) * (x->stride > 2 ? GATHERING : 1) + x->outputs - inside;
  if (times(p->planes, cost) > times(divide_up(p->planes, PLANES), x->outputs + x->outputs / 8)) return false;
  plan.pieces = divide_up(inside, PIECE);
  int64_t items = p->planes * p->y.outputs * plan.pieces;
  int64_t work = times(inside / plan.pieces, times(p->y.taps, x->taps));
  ty_share_items(items, parts_for(items, work, 4 * (int64_t)PART_MOVES), row_item, &plan);
  return true;
}

#endif
