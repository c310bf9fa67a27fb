/* The maxima and the means of windows. Each lane follows a plane of its own, so that one loop suits every size, stride
   and edge. Unless the planes are side by side already, a tile of them is first copied so that they are. */
#ifndef TY_CPU_DENSE_WINDOWS_H
#define TY_CPU_DENSE_WINDOWS_H

#include "cpu/dense/halving.h"
#include "cpu/dense/region.h"

enum { TILE_PIXELS = 2048 }; /* the most that are copied, and the most results */

typedef struct {
  const ty_pooling *pooling;
  summary summary;
  const span *rows, *columns;
  int64_t channels;      /* the planes that follow each other evenly */
  int64_t height, width; /* the windows of a tile */
  int64_t down, across;  /* tiles */
  scratch copy, results, offsets;
} window_plan;

/* Some consecutive windows of one axis. */
typedef struct {
  const span *first;
  int64_t count;
} spans;

SPECIALISED void summarise(const window_plan *plan, lane_source from, spans rows, spans columns, summary kind,
                           bool adjacent, int part) {
  const ty_pooling p = *plan->pooling;
  real *out = share_of(&plan->results, part);
  signed_word *offsets = kind == MAXIMA_AND_POSITIONS ? (signed_word *)share_of(&plan->offsets, part) : NULL;
  for (int64_t i = 0, done = 0; i < rows.count; i++) {
    const span row = rows.first[i];
    for (int64_t j = 0; j < columns.count; j++, done += PLANES)
      summarise_window(out + done, offsets ? offsets + done : NULL, &p, &from, row, columns.first[j], kind, adjacent);
  }
}

/* The inputs that any of the windows meets. */
static span extent_of(spans windows) {
  span all = {INT64_MAX, 0};
  for (int64_t i = 0; i < windows.count; i++) {
    all.begin = TY_MIN(all.begin, windows.first[i].begin);
    all.end = TY_MAX(all.end, windows.first[i].end);
  }
  all.count = all.end - all.begin;
  return all;
}

/* Puts the planes side by side, if they are several and there is room. Returns whether they then are. */
static bool make_adjacent(const window_plan *plan, lane_source *from, spans rows, spans columns, int part) {
  if (from->plane == 1 && from->count == PLANES) return true;
  span y = extent_of(rows), x = extent_of(columns);
  if (from->count == 1 || y.count <= 0 || x.count <= 0 || y.count * x.count > TILE_PIXELS) return false;
  picture to = {share_of(&plan->copy, part), x.count * PLANES, PLANES};
  const real *corner = from->data + y.begin * from->row + x.begin * from->pixel;
  if (from->count < PLANES) clear(to.data, y.count * to.row);
  if (from->pixel == 1)
    read_planes(to, (planes){(real *)corner, from->plane, from->row, from->count, y.count, x.count});
  for (int64_t i = 0; from->pixel != 1 && i < y.count; i++)
    copy_matrix(to.data + i * to.row, PLANES, (matrix){corner + i * from->row, from->pixel, 1}, x.count, from->count);
  *from = (lane_source){to.data, y.begin * to.row + x.begin * PLANES, to.row, PLANES, 1, from->count};
  return true;
}

static void write_positions(int64_t *to, planes shape, const signed_word *offsets) {
  for (int64_t c = 0; c < shape.count; c++)
    for (int64_t y = 0; y < shape.rows; y++)
      for (int64_t x = 0; x < shape.columns; x++)
        to[c * shape.plane + y * shape.row + x] = ty_offset_position(offsets[(y * shape.columns + x) * PLANES + c]);
}

static void window_item(void *context, int64_t item, int64_t previous, int part) {
  (void)previous;
  const window_plan *plan = context;
  const ty_pooling *p = plan->pooling;
  int64_t left = item % plan->across * plan->width, top = item / plan->across % plan->down * plan->height;
  channels some = channels_at(item / plan->across / plan->down, PLANES, plan->channels);
  spans rows = {plan->rows + top, TY_MIN(plan->height, p->y.outputs - top)};
  spans columns = {plan->columns + left, TY_MIN(plan->width, p->x.outputs - left)};
  int64_t inputs = p->y.inputs * p->x.inputs, outputs = p->y.outputs * p->x.outputs;
  int64_t pixel = TY_MAX(p->interleaved, 1), plane = p->interleaved ? 1 : inputs;
  const real *image = (const real *)p->input + some.group * plan->channels * inputs;
  lane_source from = {image + some.first * plane, 0, p->x.inputs * pixel, pixel, plane, some.count};
  bool adjacent = make_adjacent(plan, &from, rows, columns, part);
  UNROLLED for (summary kind = MAXIMA; kind <= MEANS; kind++) {
    if (adjacent && kind == plan->summary) summarise(plan, from, rows, columns, kind, true, part);
  }
  if (!adjacent) summarise(plan, from, rows, columns, plan->summary, false, part);
  int64_t first = (some.group * plan->channels + some.first) * outputs + top * p->x.outputs + left;
  planes to = {(real *)p->output + first, outputs, p->x.outputs, some.count, rows.count, columns.count};
  write_planes(to, (picture){share_of(&plan->results, part), columns.count * PLANES, PLANES});
  if (p->positions) write_positions(p->positions + first, to, (const signed_word *)share_of(&plan->offsets, part));
}

/* About how many windows lie within so many inputs: at least one. */
static int64_t windows_within(const ty_pooling *p, const ty_slide *slide, int64_t inputs) {
  if (inputs >= slide->inputs) return slide->outputs;
  int64_t stride = p->adaptive ? divide_up(slide->inputs, slide->outputs) : slide->stride;
  int64_t extent = p->adaptive ? stride + 1 : (slide->taps - 1) * slide->dilation + 1;
  return TY_MIN(TY_MAX(inputs - extent, 0) / stride + 1, slide->outputs);
}

static void window_plan_free(window_plan *plan) {
  scratch_free(&plan->copy);
  scratch_free(&plan->results);
  scratch_free(&plan->offsets);
}

static ty_status summarise_windows(const ty_pooling *p, summary kind) {
  if (try_long_rows(p, kind)) return TY_OK;
  SCRATCH table = {0};
  TY_TRY(list_spans(&table, p));
  __attribute__((cleanup(window_plan_free))) window_plan plan = {p, kind, (const span *)table.data};
  plan.columns = plan.rows + p->y.outputs;
  plan.channels = p->interleaved ? p->interleaved : p->planes;
  int64_t width = TY_MIN(p->x.inputs, TILE_PIXELS / TY_MAX(TY_MIN(p->y.inputs, 32), 8));
  plan.width = even_block(p->x.outputs, TY_MIN(windows_within(p, &p->x, width), TILE_PIXELS), 1);
  plan.height =
      even_block(p->y.outputs, TY_MIN(windows_within(p, &p->y, TILE_PIXELS / width), TILE_PIXELS / plan.width), 1);
  plan.across = divide_up(p->x.outputs, plan.width);
  plan.down = divide_up(p->y.outputs, plan.height);
  int64_t items = p->planes / plan.channels * divide_up(plan.channels, PLANES) * plan.down * plan.across;
  int64_t inputs = p->y.inputs * p->x.inputs, results = plan.height * plan.width * PLANES;
  int parts = (int)TY_MIN(parts_for(p->planes, inputs + p->y.outputs * p->x.outputs, PART_MOVES), items);
  TY_TRY(scratch_new(&plan.copy, parts, TY_MIN(inputs, TILE_PIXELS) * PLANES));
  TY_TRY(scratch_new(&plan.results, parts, results));
  if (p->positions) TY_TRY(scratch_new(&plan.offsets, parts, results));
  ty_share_items(items, parts, window_item, &plan);
  return TY_OK;
}

static ty_status max_output(const ty_pooling *p) {
  if (try_halving(p)) return TY_OK;
  return summarise_windows(p, p->positions ? MAXIMA_AND_POSITIONS : MAXIMA);
}

#endif
