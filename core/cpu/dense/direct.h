/* Convolution as a product of weights and windows. Vectors run along the pixels of the canvas, so the weights are read
   where they lie and the results come out as planes. */
#ifndef TY_CPU_DENSE_DIRECT_H
#define TY_CPU_DENSE_DIRECT_H

#include "cpu/dense/canvas.h"

enum {
  FEW_FILTERS = 16, /* up to here, packing the windows would cost more than it saves */
  SWEEP = 4,        /* the filters that such a convolution sums at once */
};

typedef struct {
  const layer *layer;
  tiling regions;
  canvas canvas;
  int64_t filters, blocks; /* of one item of work, and such items in a group */
  bool keeps;              /* those of one region pack its windows once */
  scratch results, space;  /* a share for each thread */
} direct_plan;

static void direct_free(direct_plan *plan) {
  canvas_free(&plan->canvas);
  scratch_free(&plan->results);
  scratch_free(&plan->space);
}

static real bias_at(const product *p, int64_t filter) { return p->addend.data ? p->addend.data[filter] : 0; }

/* These two write as far as OVERRUN past the last column. */
static void sweep_one(const product *p, int64_t filter) {
  const real *weights = matrix_at(p->a, filter, 0).data;
  real bias = bias_at(p, filter), *out = p->out + filter * p->out_row;
  for (int64_t first = 0; first < p->n; first += OVERRUN) {
    vector sums[OVERRUN / LANES] = {0};
    for (int64_t k = 0; k < p->k; k++) {
      const real *inputs = p->b.data + p->b_rows[k] + first;
      UNROLLED for (int64_t v = 0; v < OVERRUN / LANES; v++) sums[v] += weights[k] * load(inputs + v * LANES);
    }
    UNROLLED for (int64_t v = 0; v < OVERRUN / LANES; v++) store(out + first + v * LANES, sums[v] + bias);
  }
}

static void sweep_some(const product *p, int64_t filter) {
  const real *weights[SWEEP];
  real biases[SWEEP], *outs[SWEEP];
  UNROLLED for (int i = 0; i < SWEEP; i++) {
    int64_t at = TY_MIN(filter + i, p->m - 1);
    weights[i] = matrix_at(p->a, at, 0).data;
    biases[i] = bias_at(p, at);
    outs[i] = p->out + at * p->out_row;
  }
  for (int64_t first = 0; first < p->n; first += PANEL) {
    tile sums;
    clear_tile(sums, SWEEP, TILE_VECTORS);
    for (int64_t k = 0; k < p->k; k++)
      add_to_tile(sums, weights, k, p->b.data + p->b_rows[k] + first, SWEEP, TILE_VECTORS);
    UNROLLED for (int i = 0; i < SWEEP; i++) {
      UNROLLED for (int64_t v = 0; v < TILE_VECTORS; v++) store(outs[i] + first + v * LANES, sums[i][v] + biases[i]);
    }
  }
}

/* Copies the results of windows to the output, and leaves those of the places between them. */
static void collect(const direct_plan *plan, const region *r, channels filters, const product *p) {
  const layer *l = plan->layer;
  const int64_t rows = r->y.outputs, columns = r->x.outputs, apart = l->out_column;
  const int64_t from_row = plan->canvas.row, to_row = l->out_row;
  for (int64_t image = 0; image < r->images; image++) {
    real *out = output_of(l, r, image, filters);
    for (int64_t f = 0; f < filters.count; f++) {
      const real *from = p->out + f * p->out_row + window_at(&plan->canvas, image, 0);
      real *to = out + f * l->out_plane;
      for (int64_t y = 0; apart == 1 && y < rows; y++) copy_row(to + y * to_row, from + y * from_row, columns);
      for (int64_t y = 0; apart != 1 && y < rows; y++)
        for (int64_t x = 0; x < columns; x++) to[y * to_row + x * apart] = from[y * from_row + x];
    }
  }
}

/* Items go through the filters of a group, then the groups, then the regions. */
static void direct_item(void *context, int64_t item, int64_t previous, int part) {
  const direct_plan *plan = context;
  const layer *l = plan->layer;
  const ty_conv *conv = &l->conv;
  int64_t each = conv->groups * plan->blocks;
  region r = region_at(l, &plan->regions, item / each);
  channels filters = channels_at(item % each, plan->filters, conv->filters);
  bool painted = ty_continues(item, previous, plan->blocks), padded = ty_continues(item, previous, each);
  if (!padded && previous >= 0) {
    region before = region_at(l, &plan->regions, previous / each);
    padded = same_padding(&r, &before);
  }
  if (!painted) paint(&plan->canvas, &r, (channels){filters.group, 0, conv->sources}, padded, part);
  product p = {.m = filters.count,
               .n = run_of(&plan->canvas, r.images, r.y.outputs, r.x.outputs),
               .k = conv->sources * taps_of(conv),
               .a = weights_of(l, filters),
               .b = {share_of(&plan->canvas.memory, part), 0, 1},
               .b_rows = offsets_of(&plan->canvas.taps, 0),
               .addend = {bias_of(conv, filters), 1, 0},
               .alpha = 1,
               .beta = 1,
               .out = share_of(&plan->results, part)};
  p.out_row = round_up(p.n, OVERRUN) + LINE;
  if (conv->filters <= FEW_FILTERS) {
    for (int64_t f = 0; f < p.m; f += SWEEP) (f + 1 == p.m ? sweep_one : sweep_some)(&p, f);
    collect(plan, &r, filters, &p);
    return;
  }
  bool in_place = r.images == 1 && l->out_column == 1 &&
                  (r.y.outputs == 1 || (plan->canvas.row == l->out_row && r.x.outputs == l->out_row));
  if (in_place) {
    p.out = output_of(l, &r, 0, filters);
    p.out_row = l->out_plane;
  }
  if (plan->keeps) p.packing = painted ? ALREADY_PACKED : PACK_AND_KEEP;
  multiply(&p, share_of(&plan->space, part));
  if (!in_place) collect(plan, &r, filters, &p);
}

static ty_status direct_output(const layer *l) {
  const ty_conv *conv = &l->conv;
  int parts = conv_parts(conv);
  int64_t depth = conv->sources * taps_of(conv), pixels = pixels_of(conv), turns = parts > 1 ? parts * TY_TURNS : 1;
  bool few = conv->filters <= FEW_FILTERS;
  /* A region's windows make about one block of the product. With few filters, they are read from the canvas. */
  int64_t fitting = few ? TY_MAX(NEAR / conv->sources, 16 * LINE) : BLOCK / TY_MIN(depth, DEPTH) * 5 / 4;
  int64_t wanted = divide_up(pixels, TY_MIN(fitting, few ? NEAR / 2 : NEAR / 4));
  if (!few && pixels / conv->batch >= 16 * PANEL) wanted = TY_MAX(wanted, conv->batch); /* to write in place */
  if (conv->filters < 2 * BAND) wanted = TY_MAX(wanted, TY_MIN(divide_up(turns, conv->groups), pixels / (4 * PANEL)));
  __attribute__((cleanup(direct_free))) direct_plan plan = {.layer = l, .regions = cut_regions(conv, wanted, 1)};
  const tiling *t = &plan.regions;
  int64_t blocks = divide_up(turns, conv->groups * t->count);
  bool fits = fits_shelf(t->images * t->rows * t->columns, depth);
  int64_t most = TY_MIN(TY_MAX(conv->filters / blocks, fits ? BAND / 2 : 2 * BAND), 8 * BAND);
  plan.filters = even_block(conv->filters, most, TILE_ROWS);
  plan.blocks = divide_up(conv->filters, plan.filters);
  int64_t items = t->count * conv->groups * plan.blocks;
  parts = (int)TY_MIN(parts, items);
  TY_TRY(canvas_new(&plan.canvas, l, t, conv->sources, conv->filters, parts));
  int64_t run = run_of(&plan.canvas, t->images, t->rows, t->columns);
  plan.keeps = plan.blocks > 1 && fits_shelf(run, depth);
  TY_TRY(scratch_new(&plan.results, parts, times(TY_MIN(plan.filters, conv->filters), round_up(run, OVERRUN) + LINE)));
  if (!few) TY_TRY(scratch_new(&plan.space, parts, product_scratch(run, depth, plan.keeps)));
  ty_share_items(items, parts, direct_item, &plan);
  return TY_OK;
}

#endif
