/* The gradient of a convolution's weight, as a product of the windows on the canvas and the output's gradient. An item
   of work is a block of the weight, small enough for the cache, and a share of the regions. */
#ifndef TY_CPU_DENSE_DIRECT_WEIGHT_H
#define TY_CPU_DENSE_DIRECT_WEIGHT_H

#include "cpu/dense/canvas.h"

typedef struct {
  const layer *layer;
  tiling regions;
  canvas canvas;
  bool narrow;              /* vectors run along the pixels, since the filters or the taps are few */
  int64_t sources, filters; /* of a block */
  weight_sums weights;
  scratch windows, gradients, sums, space; /* a share for each thread */
} weight_plan;

static void weight_plan_free(weight_plan *plan) {
  canvas_free(&plan->canvas);
  scratch *owned[] = {&plan->weights.others, &plan->windows, &plan->gradients, &plan->sums, &plan->space};
  for (int i = 0; i < TY_COUNT(owned); i++) scratch_free(owned[i]);
}

/* The dot product of two arrays laid out as a region's windows, without the places between those. */
static real dot_windows(const canvas *on, const region *r, const real *x, const real *y) {
  total sum = 0;
  for (int64_t image = 0; image < r->images; image++)
    for (int64_t row = 0; row < r->y.outputs; row++)
      sum += dot(x + window_at(on, image, row), y + window_at(on, image, row), r->x.outputs);
  return (real)sum;
}

/* Adds to the sums of one filter. Its gradients are laid out as the windows are, with zeros between them. */
static void narrow_weight(const weight_plan *plan, const region *r, channels filter, const product *p, int part) {
  const canvas *on = &plan->canvas;
  int64_t run = round_up(run_of(on, r->images, r->y.outputs, r->x.outputs), 2 * LANES);
  real *gradients = share_of(&plan->gradients, part);
  clear(gradients, run);
  for (int64_t image = 0; image < r->images; image++) {
    planes from = output_planes(plan->layer, r, image, filter);
    for (int64_t y = 0; y < from.rows; y++)
      copy_row(gradients + window_at(on, image, y), from.data + y * from.row, from.columns);
  }
  for (int64_t first = 0; first < p->m; first += AT_ONCE) {
    const real *inputs[AT_ONCE];
    vector sums[AT_ONCE][2] = {0};
    UNROLLED for (int k = 0; k < AT_ONCE; k++) inputs[k] = p->a.data + p->a_rows[TY_MIN(first + k, p->m - 1)];
    for (int64_t i = 0; i < run; i += 2 * LANES) {
      UNROLLED for (int64_t s = 0; s < 2 * AT_ONCE; s++) {
        sums[s / 2][s % 2] += load(gradients + i + s % 2 * LANES) * load(inputs[s / 2] + i + s % 2 * LANES);
      }
    }
    UNROLLED for (int k = 0; k < AT_ONCE; k++) {
      if (first + k >= p->m) break;
      real sum = sum_lanes(sums[k][0] + sums[k][1]);
      if (sum * 0 != 0) sum = dot_windows(on, r, gradients, inputs[k]); /* one of the zeros may have met an infinity */
      real *out = p->out + (first + k) * p->out_row + filter.first;
      *out = p->addend.data ? *out + sum : sum;
    }
  }
}

enum { DOT_FILTERS = 4, DOT_TAPS = 3 }; /* the dot products that are summed at once */

/* Adds to the sums of the filters from `first`, whose gradients lie as the windows do, with no places between them. */
static void unbroken_weight(planes gradients, int64_t first, const product *p) {
  const int64_t run = gradients.rows * gradients.columns, whole = run - run % LANES;
  const real *x[DOT_FILTERS], *y[DOT_TAPS];
  UNROLLED for (int f = 0; f < DOT_FILTERS; f++) x[f] = gradients.data + TY_MIN(first + f, p->n - 1) * gradients.plane;
  for (int64_t tap = 0; tap < p->m; tap += DOT_TAPS) {
    UNROLLED for (int t = 0; t < DOT_TAPS; t++) y[t] = p->a.data + p->a_rows[TY_MIN(tap + t, p->m - 1)];
    vector sums[DOT_TAPS][DOT_FILTERS] = {0};
    const real *coming = x[tap / DOT_TAPS % DOT_FILTERS] + DOT_FILTERS * gradients.plane;
    for (int64_t i = 0; i < whole; i += LANES) {
      vector windows[DOT_TAPS];
      __builtin_prefetch(coming + i, 0, 2);
      UNROLLED for (int t = 0; t < DOT_TAPS; t++) windows[t] = load(y[t] + i);
      UNROLLED for (int f = 0; f < DOT_FILTERS; f++) {
        vector gradient = load(x[f] + i);
        UNROLLED for (int t = 0; t < DOT_TAPS; t++) sums[t][f] = add_product(sums[t][f], gradient, windows[t]);
      }
    }
    real totals[DOT_TAPS][DOT_FILTERS];
    UNROLLED for (int t = 0; t < DOT_TAPS; t++) {
      UNROLLED for (int f = 0; f < DOT_FILTERS; f++) totals[t][f] = sum_lanes(sums[t][f]);
    }
    for (int64_t t = 0; t < TY_MIN(DOT_TAPS, p->m - tap); t++) {
      for (int64_t f = 0; f < TY_MIN(DOT_FILTERS, p->n - first); f++) {
        real sum = totals[t][f], *out = p->out + (tap + t) * p->out_row + first + f;
        for (int64_t i = whole; i < run; i++) sum += x[f][i] * y[t][i];
        *out = p->addend.data ? *out + sum : sum;
      }
    }
  }
}

static void narrow_weights(const weight_plan *plan, const region *r, channels filters, const product *p, int part) {
  planes gradients = output_planes(plan->layer, r, 0, filters);
  bool rows_join = gradients.rows == 1 || (gradients.columns == gradients.row && plan->canvas.row == gradients.row);
  if (r->images == 1 && rows_join && filters.count >= DOT_FILTERS) {
    for (int64_t f = 0; f < filters.count; f += DOT_FILTERS) unbroken_weight(gradients, f, p);
    return;
  }
  for (int64_t f = 0; f < filters.count; f++) narrow_weight(plan, r, (channels){filters.group, f, 1}, p, part);
}

static void wide_weight(const weight_plan *plan, const region *r, channels filters, product *p, int part) {
  int64_t *next = offsets_of(&plan->windows, part), pixel = p->out_row, pixels = r->y.outputs * r->x.outputs;
  real *gradients = share_of(&plan->gradients, part);
  p->k = r->images * pixels;
  p->a_columns = next;
  p->b = (matrix){gradients, pixel, 1};
  for (int64_t image = 0; image < r->images; image++) {
    picture to = {gradients + image * pixels * pixel, r->x.outputs * pixel, pixel};
    read_planes(to, output_planes(plan->layer, r, image, filters));
    for (int64_t y = 0; y < r->y.outputs; y++) {
      int64_t first = window_at(&plan->canvas, image, y), end = first + r->x.outputs;
      while (first < end) *next++ = first++;
    }
  }
  multiply(p, share_of(&plan->space, part));
}

static void direct_weight_item(void *context, int64_t item, int64_t previous, int part) {
  const weight_plan *plan = context;
  const layer *l = plan->layer;
  const ty_conv *conv = &l->conv;
  int64_t across = divide_up(conv->filters, plan->filters), down = divide_up(conv->sources, plan->sources);
  int64_t blocks = conv->groups * down * across, share = item / blocks;
  channels sources = channels_at(item % blocks / across, plan->sources, conv->sources);
  channels filters = channels_at(sources.group * across + item % across, plan->filters, conv->filters);
  product p = {.m = sources.count * taps_of(conv),
               .n = filters.count,
               .a = {share_of(&plan->canvas.memory, part)},
               .a_rows = offsets_of(&plan->canvas.taps, 0),
               .alpha = 1,
               .beta = 1,
               .out = share_of(&plan->sums, part),
               .out_row = filters.count};
  int64_t first = first_region(&plan->weights, &plan->regions, share);
  int64_t end = first_region(&plan->weights, &plan->regions, share + 1);
  bool alike = plan->regions.down * plan->regions.across == 1;
  bool painted = end - first == 1 && ty_continues(item, previous, across);
  for (int64_t index = first; index < end; index++) {
    region r = region_at(l, &plan->regions, index);
    if (!painted) paint(&plan->canvas, &r, sources, alike && (index > first || (previous >= 0 && !plan->narrow)), part);
    if (plan->narrow)
      narrow_weights(plan, &r, filters, &p, part);
    else
      wide_weight(plan, &r, filters, &p, part);
    p.addend = (matrix){p.out, p.out_row, 1};
  }
  real *weights = weight_sums_of(&plan->weights, share, filters, sources.first);
  write_planes((planes){weights, l->weight_row, 0, filters.count, 1, p.m}, (picture){p.out, 0, p.out_row});
}

static ty_status direct_weight(const layer *l) {
  enum { SHALLOW = 32 };
  const ty_conv *conv = &l->conv;
  int parts = conv_parts(conv);
  /* A few taps do not pay for putting the channels of the gradient side by side. */
  bool shallow = conv->sources * taps_of(conv) <= SHALLOW && conv->filters >= 2 * DOT_FILTERS &&
                 conv->y.outputs * conv->x.outputs >= 32 * LANES;
  __attribute__((cleanup(weight_plan_free)))
  weight_plan plan = {.layer = l, .narrow = shallow || conv->filters < TY_MIN(LANES, 8)};
  plan.filters = plan.narrow ? conv->filters : even_block(conv->filters, 4 * LINE, PANEL);
  /* Each block of sources reads the output's gradient again, and each block of filters paints the canvas again. */
  int64_t rows = plan.narrow ? NEAR / 16 : BLOCK / (8 * LINE);
  plan.sources = even_block(conv->sources, divide_up(rows, taps_of(conv)), 1);
  int64_t blocks = conv->groups * divide_up(conv->sources, plan.sources) * divide_up(conv->filters, plan.filters);
  int64_t shares = shares_for(conv, blocks, parts),
          pixels = plan.narrow ? TY_MAX(NEAR / 2 / plan.sources, DEPTH) : DEPTH;
  int64_t wanted = round_up(divide_up(pixels_of(conv), pixels), shares);
  plan.regions = cut_regions(conv, shallow ? TY_MAX(wanted, conv->batch) : wanted, 1);
  const tiling *t = &plan.regions;
  shares = TY_MIN(shares, t->count);
  parts = (int)TY_MIN(parts, blocks * shares);
  pixels = t->images * t->rows * t->columns;
  TY_TRY(weight_sums_new(&plan.weights, conv, shares));
  int64_t users = shallow ? INT32_MAX : plan.narrow ? conv->filters : 0; /* the first leaves no gaps */
  TY_TRY(canvas_new(&plan.canvas, l, t, plan.sources, users, parts));
  int64_t run = run_of(&plan.canvas, t->images, t->rows, t->columns);
  TY_TRY(scratch_new(&plan.gradients, parts, plan.narrow ? run + OVERRUN : pixels * plan.filters));
  TY_TRY(scratch_new(&plan.sums, parts, plan.sources * taps_of(conv) * TY_MIN(plan.filters, conv->filters)));
  if (!plan.narrow) TY_TRY(offsets_new(&plan.windows, parts, pixels));
  if (!plan.narrow) TY_TRY(scratch_new(&plan.space, parts, product_scratch(plan.filters, pixels, false)));
  ty_share_items(blocks * shares, parts, direct_weight_item, &plan);
  weight_sums_finish(&plan.weights);
  return TY_OK;
}

#endif
