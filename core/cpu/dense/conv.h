/* The three kernels of a convolution: each picks a method. */
#ifndef TY_CPU_DENSE_CONV_H
#define TY_CPU_DENSE_CONV_H

#include "cpu/dense/batch.h"
#include "cpu/dense/direct.h"
#if REAL_IS_FLOAT
#include "cpu/dense/winograd.h"
#endif

static layer layer_of(const ty_conv *conv) {
  return (layer){*conv, conv->y.outputs * conv->x.outputs, conv->x.outputs, 1};
}

static bool is_identity(const ty_slide *slide) {
  return slide->taps == 1 && slide->stride == 1 && slide->padding == 0 && slide->inputs == slide->outputs;
}

/* With one tap and no stride, the planes of an image are a matrix as they stand. */
static ty_status pointwise_output(const ty_conv *conv) {
  int64_t plane = conv->y.inputs * conv->x.inputs, planes = conv->sources * plane;
  return multiply_batch(&(ty_product){.dtype = conv->dtype,
                                      .m = conv->filters,
                                      .n = plane,
                                      .k = conv->sources,
                                      .batch = {2, {conv->batch, conv->groups}},
                                      .a = {conv->weight, conv->sources, 1, {0, conv->filters * conv->sources}},
                                      .b = {conv->input, plane, 1, {conv->groups * planes, planes}},
                                      .addend = {conv->bias, 1, 0, {0, conv->filters}},
                                      .alpha = ty_int(1),
                                      .beta = ty_int(1),
                                      .out = conv->output});
}

static ty_status run_layer(const layer *l, bool weight_gradient) {
#if REAL_IS_FLOAT
  bool done = false;
  TY_TRY(try_winograd(&done, l, weight_gradient));
  if (done) return TY_OK;
#endif
  if (weight_gradient) return direct_weight(l);
  int64_t plane = l->conv.y.outputs * l->conv.x.outputs;
  bool pointwise = is_identity(&l->conv.y) && is_identity(&l->conv.x) && l->out_plane == plane && plane >= 2 * PANEL;
  return pointwise ? pointwise_output(&l->conv) : direct_output(l);
}

static ty_status conv_output(const ty_conv *conv) {
  layer l = layer_of(conv);
  return run_layer(&l, false);
}

static ty_status conv_weight(const ty_conv *conv) {
  layer l = layer_of(conv);
  return run_layer(&l, true);
}

/* The inputs first, first + stride and so on are met by the same taps. Their gradient is a convolution of the output's
   with those taps, in reverse and with a stride of 1. */
typedef struct {
  ty_slide slide; /* of that convolution, which may have no taps */
  int64_t last_tap, tap_step;
} phase;

static phase phase_of(const ty_slide *whole, int64_t first) {
  phase p = {.slide = {whole->outputs, divide_up(whole->inputs - first, whole->stride), .stride = 1, .dilation = 1}};
  for (int64_t tap = 0; tap < whole->taps; tap++) {
    int64_t reach = tap * whole->dilation - whole->padding - first;
    if (reach % whole->stride != 0) continue;
    if (p.slide.taps++ > 0) {
      p.tap_step = tap - p.last_tap;
      p.slide.dilation = reach / whole->stride - p.slide.padding;
    }
    p.last_tap = tap;
    p.slide.padding = reach / whole->stride;
  }
  return p;
}

typedef struct {
  const ty_conv *conv;
  phase y, x;
  real *weights;
} reversal;

/* Makes the filters of a phase, one for each source of the convolution. */
static void reverse_weights(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const reversal *r = context;
  const ty_conv *conv = r->conv;
  int64_t height = r->y.slide.taps, width = r->x.slide.taps, taps = height * width, all_taps = taps_of(conv);
  int64_t last = r->y.last_tap * conv->x.taps + r->x.last_tap, up = r->y.tap_step * conv->x.taps, back = r->x.tap_step;
  for (int64_t count = 0; begin < end; begin += count) { /* a few sources at a time, to use whole cache lines */
    int64_t source = begin % conv->sources;
    count = TY_MIN(TY_MIN(end - begin, conv->sources - source), LINE);
    matrix weights = matrix_at(weights_of(conv, (channels){begin / conv->sources}), 0, source * all_taps);
    for (int64_t f = 0; f < conv->filters; f++) {
      const real *from = matrix_at(weights, f, last).data;
      real *to = r->weights + (begin * conv->filters + f) * taps;
      if (f + 2 < conv->filters) fetch_rows(matrix_at(weights, f + 2, 0).data, 0, 1, count * all_taps);
      for (int64_t c = 0; c < count; c++)
        for (int64_t y = 0; y < height; y++)
          for (int64_t x = 0; x < width; x++)
            to[c * conv->filters * taps + y * width + x] = from[c * all_taps - y * up - x * back];
    }
  }
}

static void fill_with_bias(const ty_conv *conv) {
  int64_t plane = conv->y.inputs * conv->x.inputs, count = conv->groups * conv->sources;
  real *to = conv->input;
  for (int64_t index = 0; index < conv->batch * count; index++, to += plane) {
    real bias = conv->bias ? ((const real *)conv->bias)[index % count] : 0;
    for (int64_t i = 0; i < plane; i++) to[i] = bias;
  }
}

static bool skips_inputs(const ty_slide *slide) {
  return slide->stride > 1 && (slide->taps < slide->stride || slide->dilation > 1);
}

static ty_status conv_input(const ty_conv *conv) {
  SCRATCH weights = {0};
  TY_TRY(scratch_new(&weights, 1, conv->groups * conv->filters * conv->sources * taps_of(conv)));
  if (skips_inputs(&conv->y) || skips_inputs(&conv->x)) fill_with_bias(conv);
  layer l = {*conv, conv->y.inputs * conv->x.inputs, TY_MIN(conv->y.stride, conv->y.inputs) * conv->x.inputs,
             conv->x.stride};
  l.conv.sources = conv->filters;
  l.conv.filters = conv->sources;
  l.conv.input = conv->output;
  l.conv.weight = weights.data;
  for (int64_t y = 0; y < TY_MIN(conv->y.stride, conv->y.inputs); y++) {
    for (int64_t x = 0; x < TY_MIN(conv->x.stride, conv->x.inputs); x++) {
      reversal r = {conv, phase_of(&conv->y, y), phase_of(&conv->x, x), weights.data};
      l.conv.y = r.y.slide;
      l.conv.x = r.x.slide;
      l.conv.output = (real *)conv->input + y * conv->x.inputs + x;
      if (taps_of(&l.conv) == 0) continue;
      int64_t grain = divide_up(PART_MOVES / 4, conv->filters * taps_of(&l.conv));
      ty_parallel_for(conv->groups * conv->sources, grain, reverse_weights, &r);
      TY_TRY(run_layer(&l, false));
    }
  }
  return TY_OK;
}

#endif
