/* Convolution as a product of windows and weights. A region's input is copied onto a canvas that includes the padding;
   the windows are then only two tables of offsets into it, one for the pixels and one for the taps. */
#ifndef TY_CPU_DENSE_DIRECT_H
#define TY_CPU_DENSE_DIRECT_H

#include "cpu/dense/region.h"

enum {
  REGION_PIXELS = 512,
  FILTER_BLOCK = 128, /* filters whose results are held at once */
  SWEEP = 4,          /* vectors that a narrow convolution sums at once */
};

/* One axis of the canvas. Where the windows skip most of the input, they are `spread`: each is copied out in turn. */
typedef struct {
  int64_t size, stride, dilation;
  bool spread;
} canvas_axis;

static canvas_axis axis_for(const ty_slide *slide, int64_t outputs) {
  int64_t span = (outputs - 1) * slide->stride + (slide->taps - 1) * slide->dilation + 1;
  int64_t spread = times(outputs, slide->taps);
  if (spread < span) return (canvas_axis){spread, slide->taps, 1, true};
  return (canvas_axis){span, outputs > 1 ? slide->stride : 1, slide->dilation, false};
}

/* The input that lies at `index` of the canvas, or -1 for padding. */
static int64_t input_at(const canvas_axis *axis, const ty_slide *slide, int64_t index) {
  if (axis->spread) {
    if (index >= slide->outputs * slide->taps) return -1;
    index = slide->taps == 1 ? index * slide->stride
                             : index / slide->taps * slide->stride + index % slide->taps * slide->dilation;
  }
  index -= slide->padding;
  return index >= 0 && index < slide->inputs ? index : -1;
}

typedef struct {
  const layer *layer;
  tiling regions;
  canvas_axis y, x;
  int64_t plane;       /* the stride of the canvas's channels, */
  int64_t sources;     /* and how many of them it holds */
  int64_t filters;     /* of one item of work */
  bool narrow;         /* too few filters to fill a vector, so vectors run along the rows of the canvas */
  int64_t run;         /* from the first window of a plane to the last, rounded up for those vectors */
  const int64_t *taps; /* the offset of each tap of each source */
  weight_sums weights; /* when it is their gradient that is wanted */
  scratch offsets, canvas, results, space; /* all but the first have a share for each thread */
} direct_plan;

static void direct_free(direct_plan *plan) {
  scratch *owned[] = {&plan->weights.sums, &plan->offsets, &plan->canvas, &plan->results, &plan->space};
  for (int i = 0; i < TY_COUNT(owned); i++) scratch_free(owned[i]);
}

static void paint_plane(const direct_plan *plan, const region *r, real *canvas, const real *input) {
  int64_t first = TY_MAX(r->x.padding, 0), count = TY_MIN(plan->x.size, r->x.inputs + r->x.padding) - first;
  for (int64_t y = 0; y < plan->y.size; y++, canvas += plan->x.size) {
    int64_t row = input_at(&plan->y, &r->y, y);
    if (row < 0) continue;
    const real *from = input + row * r->x.inputs;
    if (!plan->x.spread && count > 0) copy_row(canvas + first, from + (first - r->x.padding), count);
    for (int64_t x = 0; plan->x.spread && x < plan->x.size; x++) {
      int64_t column = input_at(&plan->x, &r->x, x);
      if (column >= 0) canvas[x] = from[column];
    }
  }
}

static void paint(const direct_plan *plan, const region *r, channels sources, real *canvas) {
  for (int64_t image = 0; image < r->images; image++) {
    const real *input = input_of(&plan->layer->conv, r, image, sources);
    real *planes = canvas + image * plan->sources * plan->plane;
    clear(planes, sources.count * plan->plane + SWEEP * LANES);
    for (int64_t c = 0; c < sources.count; c++)
      paint_plane(plan, r, planes + c * plan->plane, input + c * r->y.inputs * r->x.inputs);
  }
}

static const int64_t *list_windows(const direct_plan *plan, const region *r, int part) {
  int64_t *table = (int64_t *)share_of(&plan->offsets, part + 1), *next = table;
  for (int64_t image = 0; image < r->images; image++)
    for (int64_t y = 0; y < r->y.outputs; y++)
      for (int64_t x = 0; x < r->x.outputs; x++)
        *next++ = image * plan->sources * plan->plane + y * plan->y.stride * plan->x.size + x * plan->x.stride;
  return table;
}

static void list_taps(direct_plan *plan) {
  const ty_conv *conv = &plan->layer->conv;
  int64_t *next = (int64_t *)plan->offsets.data;
  plan->taps = next;
  for (int64_t c = 0; c < plan->sources; c++)
    for (int64_t y = 0; y < conv->y.taps; y++)
      for (int64_t x = 0; x < conv->x.taps; x++)
        *next++ = c * plan->plane + y * plan->y.dilation * plan->x.size + x * plan->x.dilation;
}

/* Completes a plan that has its regions, sources and filters. `depth` is the length of the product's sums. */
static ty_status direct_prepare(direct_plan *plan, int parts, int64_t depth) {
  const ty_conv *conv = &plan->layer->conv;
  const tiling *t = &plan->regions;
  plan->y = axis_for(&conv->y, t->rows);
  plan->x = axis_for(&conv->x, t->columns);
  plan->plane = times(plan->y.size, plan->x.size);
  if (plan->plane % (4 * LINE) == 0) plan->plane += LINE; /* or the channels would fight for a few sets of the cache */
  TY_TRY(scratch_new(&plan->canvas, parts, times(t->images * plan->sources, plan->plane) + SWEEP * LANES));
  plan->narrow = times(conv->filters, plan->y.stride * plan->x.stride) < LANES;
  plan->run =
      round_up((t->rows - 1) * plan->y.stride * plan->x.size + (t->columns - 1) * plan->x.stride + 1, SWEEP * LANES);
  int64_t pixels = t->images * t->rows * t->columns, entries = TY_MAX(pixels, plan->sources * taps_of(conv));
  int64_t filters = TY_MIN(plan->filters, FILTER_BLOCK);
  TY_TRY(scratch_new(&plan->offsets, parts + 1, entries * (int64_t)(sizeof(int64_t) / sizeof(real))));
  TY_TRY(scratch_new(&plan->results, parts, plan->narrow ? plan->run : pixels * filters));
  list_taps(plan);
  return scratch_new(&plan->space, parts, product_scratch(filters, depth ? depth : pixels));
}

static void sweep(const direct_plan *plan, real *out, const real *canvas, matrix weights, real bias) {
  for (int64_t first = 0; first < plan->run; first += SWEEP * LANES) {
    vector sums[SWEEP] = {0};
    for (int64_t k = 0; k < weights.row; k++) {
      const real *inputs = canvas + plan->taps[k] + first;
      UNROLLED for (int64_t v = 0; v < SWEEP; v++) sums[v] += weights.data[k] * load(inputs + v * LANES);
    }
    UNROLLED for (int64_t v = 0; v < SWEEP; v++) store(out + first + v * LANES, sums[v] + bias);
  }
}

static void narrow_output(const direct_plan *plan, const region *r, channels filter, int part) {
  const layer *l = plan->layer;
  const real *bias = bias_of(&l->conv, filter);
  real *results = share_of(&plan->results, part);
  for (int64_t image = 0; image < r->images; image++) {
    const real *canvas = share_of(&plan->canvas, part) + image * plan->sources * plan->plane;
    sweep(plan, results, canvas, weights_of(&l->conv, filter), bias ? *bias : 0);
    matrix windows = {results, plan->y.stride * plan->x.size, plan->x.stride};
    real *out = output_of(l, r, image, filter);
    if (l->out_column == 1) copy_matrix(out, l->out_row, windows, r->y.outputs, r->x.outputs);
    for (int64_t x = 0; l->out_column != 1 && x < r->x.outputs; x++)
      copy_matrix(out + x * l->out_column, l->out_row, matrix_at(windows, 0, x), r->y.outputs, 1);
  }
}

static void wide_output(const direct_plan *plan, const region *r, channels filters, int part) {
  const ty_conv *conv = &plan->layer->conv;
  product p = {.m = r->images * r->y.outputs * r->x.outputs,
               .n = filters.count,
               .k = conv->sources * taps_of(conv),
               .a = {share_of(&plan->canvas, part)},
               .a_rows = list_windows(plan, r, part),
               .a_columns = plan->taps,
               .b = transposed(weights_of(conv, filters)),
               .addend = {bias_of(conv, filters), 0, 1},
               .alpha = 1,
               .beta = 1,
               .out = share_of(&plan->results, part),
               .out_row = filters.count};
  multiply(&p, share_of(&plan->space, part));
  transfer(plan->layer, r, filters, picture_of(p.out, r->y.outputs, r->x.outputs, p.n), true);
}

static void direct_output_items(void *context, int64_t begin, int64_t end, int part) {
  const direct_plan *plan = context;
  const ty_conv *conv = &plan->layer->conv;
  int64_t block = plan->narrow ? 1 : FILTER_BLOCK;
  for (int64_t item = begin; item < end; item++) {
    region r = region_at(plan->layer, &plan->regions, item % plan->regions.count);
    channels all = channels_at(item / plan->regions.count, plan->filters, conv->filters);
    paint(plan, &r, (channels){all.group, 0, conv->sources}, share_of(&plan->canvas, part));
    for (int64_t done = 0; done < all.count; done += block) {
      channels filters = {all.group, all.first + done, TY_MIN(block, all.count - done)};
      (plan->narrow ? narrow_output : wide_output)(plan, &r, filters, part);
    }
  }
}

static ty_status direct_output(const layer *l) {
  const ty_conv *conv = &l->conv;
  int parts = conv_parts(conv);
  /* With few pixels, the threads share out the filters, so that no two of them pack the same weights. */
  int64_t each = divide_up(parts, conv->groups), pixels = pixels_of(conv), wanted = divide_up(pixels, REGION_PIXELS);
  int64_t splits = pixels / each < 2 * conv->filters ? TY_MIN(each, divide_up(conv->filters, PANEL)) : 1;
  __attribute__((cleanup(direct_free)))
  direct_plan plan = {.layer = l,
                      .regions = cut_regions(conv, round_up(wanted, divide_up(each, splits)), 1),
                      .sources = conv->sources,
                      .filters = round_up(divide_up(conv->filters, splits), PANEL)};
  int64_t items = conv->groups * divide_up(conv->filters, plan.filters) * plan.regions.count;
  parts = (int)TY_MIN(parts, items);
  TY_TRY(direct_prepare(&plan, parts, conv->sources * taps_of(conv)));
  ty_parallel_run(items, parts, direct_output_items, &plan);
  return TY_OK;
}

/* Adds to the sums of one filter. The gradients are laid out as the windows are, with zeros between them. */
static void narrow_weight(const direct_plan *plan, const region *r, channels filter, product *p, int part) {
  const layer *l = plan->layer;
  real *gradients = share_of(&plan->results, part);
  clear(gradients, plan->run);
  for (int64_t image = 0; image < r->images; image++) {
    const real *from = output_of(l, r, image, filter), *canvas = p->a.data + image * plan->sources * plan->plane;
    for (int64_t y = 0; y < r->y.outputs; y++, from += l->out_row) {
      real *row = gradients + y * plan->y.stride * plan->x.size;
      if (plan->x.stride == 1) copy_row(row, from, r->x.outputs);
      for (int64_t x = 0; plan->x.stride > 1 && x < r->x.outputs; x++) row[x * plan->x.stride] = from[x];
    }
    for (int64_t k = 0; k < p->m; k++) p->out[k * p->out_row] += dot(gradients, canvas + plan->taps[k], plan->run);
  }
}

static void wide_weight(const direct_plan *plan, const region *r, channels filters, product *p, int part) {
  picture gradients = picture_of(share_of(&plan->results, part), r->y.outputs, r->x.outputs, filters.count);
  transfer(plan->layer, r, filters, gradients, false);
  p->n = filters.count;
  p->k = r->images * r->y.outputs * r->x.outputs;
  p->a_rows = plan->taps;
  p->a_columns = list_windows(plan, r, part);
  p->b = (matrix){gradients.data, filters.count, 1};
  p->addend = (matrix){p->out, p->out_row, 1};
  multiply(p, share_of(&plan->space, part));
}

static void direct_weight_items(void *context, int64_t begin, int64_t end, int part) {
  const direct_plan *plan = context;
  const ty_conv *conv = &plan->layer->conv;
  int64_t block = plan->narrow ? 1 : FILTER_BLOCK, shares = plan->weights.shares;
  real *canvas = share_of(&plan->canvas, part);
  for (int64_t item = begin; item < end; item++) {
    channels sources = channels_at(item / shares, plan->sources, conv->sources);
    int64_t share = item % shares, each = divide_up(plan->regions.count, shares);
    real *sums = weight_sums_of(&plan->weights, share, sources.group, sources.first);
    product p = {.m = sources.count * taps_of(conv), .a = {canvas}, .alpha = 1, .beta = 1, .out_row = conv->filters};
    clear(sums, p.m * conv->filters);
    for (int64_t index = share * each; index < TY_MIN((share + 1) * each, plan->regions.count); index++) {
      region r = region_at(plan->layer, &plan->regions, index);
      paint(plan, &r, sources, canvas);
      for (int64_t first = 0; first < conv->filters; first += block) {
        channels filters = {sources.group, first, TY_MIN(block, conv->filters - first)};
        p.out = sums + first;
        (plan->narrow ? narrow_weight : wide_weight)(plan, &r, filters, &p, part);
      }
    }
  }
}

static ty_status direct_weight(const layer *l) {
  const ty_conv *conv = &l->conv;
  int parts = conv_parts(conv);
  int64_t shares = shares_for(conv, parts), splits = divide_up(parts, shares * conv->groups);
  __attribute__((cleanup(direct_free)))
  direct_plan plan = {.layer = l,
                      .regions = cut_regions(conv, round_up(divide_up(pixels_of(conv), DEPTH), shares), 1),
                      .sources = divide_up(conv->sources, splits),
                      .filters = conv->filters};
  int64_t items = conv->groups * divide_up(conv->sources, plan.sources) * shares;
  parts = (int)TY_MIN(parts, items);
  TY_TRY(weight_sums_new(&plan.weights, conv, shares));
  TY_TRY(direct_prepare(&plan, parts, 0));
  ty_parallel_run(items, parts, direct_weight_items, &plan);
  weight_sums_finish(&plan.weights);
  return TY_OK;
}

#endif
