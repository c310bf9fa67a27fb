/* The gradient of a convolution's input by its definition: a product gives what each tap of each window sends back, and
   that is added where it belongs. It multiplies no padding and needs no copy of the weights, but adds one by one. */
#ifndef TY_CPU_DENSE_SCATTER_H
#define TY_CPU_DENSE_SCATTER_H

#include "cpu/dense/region.h"

enum { SCATTER_PIXELS = 128 }; /* of one product */

/* An item of work owns the planes of some sources in some images. */
typedef struct {
  const ty_conv *conv;
  int64_t images, sources;
  scratch gradients, terms, space; /* a share for each thread */
} scatter_plan;

static void scatter_free(scatter_plan *plan) {
  scratch_free(&plan->gradients);
  scratch_free(&plan->terms);
  scratch_free(&plan->space);
}

static real *input_planes(const ty_conv *conv, int64_t image, channels sources) {
  return (real *)input_of(conv, &(region){0}, image, sources);
}

static void fill_with_bias(const ty_conv *conv, int64_t image, channels sources) {
  int64_t plane = conv->y.inputs * conv->x.inputs, first = sources.group * conv->sources + sources.first;
  real *to = input_planes(conv, image, sources);
  for (int64_t c = 0; c < sources.count; c++, to += plane) {
    real bias = conv->bias ? ((const real *)conv->bias)[first + c] : 0;
    for (int64_t i = 0; i < plane; i++) to[i] = bias;
  }
}

/* The taps of a window that meet an input, and where its first tap lies. */
typedef struct {
  int64_t first, end, start;
} reach;

static inline reach reach_of(const ty_slide *slide, int64_t output) {
  int64_t start = output * slide->stride - slide->padding, first = TY_MAX(-start, 0), end = slide->inputs - start;
  if (slide->dilation > 1) {
    first = divide_up(first, slide->dilation);
    end = divide_up(end, slide->dilation);
  }
  return (reach){first, TY_MIN(end, slide->taps), start};
}

/* Adds the terms of the window at `pixel`, which counts through all the images. */
static void add_window(const ty_conv *conv, int64_t pixel, channels sources, const real *terms) {
  const ty_slide down = conv->y, across = conv->x;
  reach y = reach_of(&down, pixel / across.outputs % down.outputs), x = reach_of(&across, pixel % across.outputs);
  real *sums = input_planes(conv, pixel / across.outputs / down.outputs, sources);
  const int64_t plane = down.inputs * across.inputs, next = down.taps * across.taps;
  for (int64_t i = y.first; i < y.end; i++) {
    for (int64_t j = x.first; j < x.end; j++) {
      real *to = sums + (y.start + i * down.dilation) * across.inputs + x.start + j * across.dilation;
      const real *from = terms + i * across.taps + j;
      for (int64_t c = 0; c < sources.count; c++) to[c * plane] += from[c * next];
    }
  }
}

/* Copies the output's gradient at `count` such pixels into a row for each filter. */
static void gather_gradients(real *to, const ty_conv *conv, int64_t group, int64_t pixel, int64_t count) {
  int64_t plane = conv->y.outputs * conv->x.outputs;
  for (int64_t done = 0, length = 0; done < count; done += length) {
    int64_t image = (pixel + done) / plane, first = (pixel + done) % plane;
    const real *from = (const real *)conv->output + (image * conv->groups + group) * conv->filters * plane + first;
    length = TY_MIN(count - done, plane - first);
    copy_matrix(to + done, count, (matrix){from, plane, 1}, conv->filters, length);
  }
}

static void scatter_item(void *context, int64_t item, int64_t previous, int part) {
  (void)previous;
  const scatter_plan *plan = context;
  const ty_conv *conv = plan->conv;
  int64_t blocks = conv->groups * divide_up(conv->sources, plan->sources), taps = taps_of(conv);
  channels sources = channels_at(item % blocks, plan->sources, conv->sources);
  int64_t first = item / blocks * plan->images, end = TY_MIN(first + plan->images, conv->batch);
  for (int64_t image = first; image < end; image++) fill_with_bias(conv, image, sources);
  int64_t plane = conv->y.outputs * conv->x.outputs, row = conv->sources * taps;
  matrix weights = matrix_at((matrix){conv->weight, row, 1}, sources.group * conv->filters, sources.first * taps);
  real *gradients = share_of(&plan->gradients, part);
  product p = {.n = sources.count * taps, .k = conv->filters, .b = weights, .alpha = 1};
  p.out = share_of(&plan->terms, part);
  p.out_row = p.n;
  for (int64_t pixel = first * plane; pixel < end * plane; pixel += p.m) {
    p.m = TY_MIN(SCATTER_PIXELS, end * plane - pixel);
    p.a = (matrix){gradients, 1, p.m};
    gather_gradients(gradients, conv, sources.group, pixel, p.m);
    multiply(&p, share_of(&plan->space, part));
    for (int64_t i = 0; i < p.m; i++) add_window(conv, pixel + i, sources, p.out + i * p.n);
  }
}

static ty_status scatter_input(const ty_conv *conv) {
  int parts = conv_parts(conv);
  int64_t taps = taps_of(conv), plane = conv->y.outputs * conv->x.outputs;
  __attribute__((cleanup(scatter_free))) scatter_plan plan = {.conv = conv};
  plan.images = even_block(conv->batch, divide_up(SCATTER_PIXELS, plane), 1);
  int64_t turns = divide_up(conv->batch, plan.images) * conv->groups;
  int64_t most = TY_MIN(divide_up(288, taps), divide_up(conv->sources, divide_up(parts, turns)));
  plan.sources = even_block(conv->sources, most, 1);
  int64_t items = turns * divide_up(conv->sources, plan.sources), pixels = TY_MIN(SCATTER_PIXELS, plan.images * plane);
  parts = (int)TY_MIN(parts, items);
  TY_TRY(scratch_new(&plan.gradients, parts, times(pixels, conv->filters)));
  TY_TRY(scratch_new(&plan.terms, parts, times(pixels, plan.sources * taps)));
  TY_TRY(scratch_new(&plan.space, parts, product_scratch(plan.sources * taps, conv->filters, false)));
  ty_share_items(items, parts, scatter_item, &plan);
  return TY_OK;
}

/* The costs are those of one source, in multiplications: of adding a term, and of moving a weight for either method. */
static bool gains_by_scattering(const ty_conv *conv) {
  enum { ADDING = 40, PACKING = 8, REVERSING = 40 };
  double taps = (double)taps_of(conv), filters = (double)conv->filters, pixels = (double)pixels_of(conv);
  double inputs = (double)(conv->batch * conv->y.inputs * conv->x.inputs), stride = (double)conv->x.stride;
  double gathering =
      taps * filters * (inputs / (double)conv->y.stride / stride + REVERSING) + inputs * 16 * (stride - 1);
  return taps * (pixels * (filters + ADDING) + filters * PACKING) < gathering;
}

#endif
