/* The three kernels of a convolution: each picks a method. */
#ifndef TY_CPU_DENSE_CONV_H
#define TY_CPU_DENSE_CONV_H

#include "cpu/dense/batch.h"
#include "cpu/dense/direct.h"
#include "cpu/dense/direct_weight.h"
#include "cpu/dense/scatter.h"
#include "cpu/dense/winograd.h"

static layer layer_of(const ty_conv *conv) {
  return (layer){*conv, conv->y.outputs * conv->x.outputs, conv->x.outputs, 1, conv->sources * taps_of(conv)};
}

static bool is_identity(const ty_slide *slide) {
  return slide->taps == 1 && slide->stride == 1 && slide->padding == 0 && slide->inputs == slide->outputs;
}

/* If each output has only the input at its own place, the rows are one long row, which is cheaper to copy. */
static layer with_rows_joined(layer l) {
  ty_conv *conv = &l.conv;
  if (!is_identity(&conv->y) || !is_identity(&conv->x) || l.out_column != 1 || l.out_row != conv->x.outputs) return l;
  l.out_row = conv->x.inputs = conv->x.outputs *= conv->y.outputs;
  conv->y.inputs = conv->y.outputs = 1;
  return l;
}

/* With one tap and no stride, the planes of an image are a matrix as they stand. */
static ty_status pointwise_output(const layer *l) {
  const ty_conv *conv = &l->conv;
  int64_t plane = conv->y.inputs * conv->x.inputs, planes = conv->sources * plane;
  return multiply_batch(&(ty_product){.dtype = conv->dtype,
                                      .m = conv->filters,
                                      .n = plane,
                                      .k = conv->sources,
                                      .batch = {2, {conv->batch, conv->groups}},
                                      .a = {conv->weight, l->weight_row, 1, {0, conv->filters * l->weight_row}},
                                      .b = {conv->input, plane, 1, {conv->groups * planes, planes}},
                                      .addend = {conv->bias, 1, 0, {0, conv->filters}},
                                      .alpha = ty_int(1),
                                      .beta = ty_int(1),
                                      .out = conv->output});
}

static ty_status plain_output(const layer *l) {
  int64_t plane = l->conv.y.outputs * l->conv.x.outputs;
  bool pointwise = is_identity(&l->conv.y) && is_identity(&l->conv.x) && l->out_plane == plane && plane >= 8 * PANEL;
  layer joined = with_rows_joined(*l);
  return pointwise ? pointwise_output(l) : direct_output(&joined);
}

static ty_status conv_output(const ty_conv *conv) {
  layer l = layer_of(conv);
  bool done = false;
  TY_TRY(try_winograd(&done, &l, false));
  return done ? TY_OK : plain_output(&l);
}

static ty_status conv_weight(const ty_conv *conv) {
  layer l = with_rows_joined(layer_of(conv));
  bool done = false;
  TY_TRY(try_winograd(&done, &l, true));
  return done ? TY_OK : direct_weight(&l);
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

static int64_t phases_of(const ty_slide *slide) { return TY_MIN(slide->stride, slide->inputs); }

/* The weights with their sources and filters exchanged, TAPS_FIRST, and the taps of each phase together. */
typedef struct {
  const ty_conv *conv;
  int64_t *places; /* of each tap, or -1 if it meets no input */
  real *weights;
} reversal;

enum { REVERSAL_SIDE = 48 };

static void place_taps(const reversal *r) {
  const ty_conv *conv = r->conv;
  for (int64_t tap = 0; tap < taps_of(conv); tap++) r->places[tap] = -1;
  int64_t place = 0;
  for (int64_t row = 0; row < phases_of(&conv->y); row++) {
    phase y = phase_of(&conv->y, row);
    for (int64_t column = 0; y.slide.taps > 0 && column < phases_of(&conv->x); column++) {
      phase x = phase_of(&conv->x, column);
      for (int64_t i = 0; i < y.slide.taps; i++)
        for (int64_t j = 0; j < x.slide.taps; j++)
          r->places[(y.last_tap - i * y.tap_step) * conv->x.taps + x.last_tap - j * x.tap_step] = place++;
    }
  }
}

static void reverse_weights(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const reversal *r = context;
  int64_t taps = taps_of(r->conv), filters = r->conv->filters, length = r->conv->sources * taps;
  for (int64_t item = begin; item < end; item++) {
    channels columns = channels_at(item, REVERSAL_SIDE, length);
    matrix from = {(const real *)r->conv->weight + columns.group * filters * length + columns.first, 1, length};
    for (int64_t first = 0; first < filters; first += REVERSAL_SIDE) {
      real turned[REVERSAL_SIDE * REVERSAL_SIDE], *to = r->weights + columns.group * filters * length + first;
      int64_t count = TY_MIN(REVERSAL_SIDE, filters - first), tap = columns.first % taps;
      fetch_rows(matrix_at(from, 0, first).data, length, count, columns.count);
      copy_matrix(turned, REVERSAL_SIDE, matrix_at(from, 0, first), columns.count, count);
      for (int64_t i = 0; i < columns.count; i++, tap = tap + 1 < taps ? tap + 1 : 0) {
        int64_t place = r->places[tap];
        if (place >= 0) copy_row(to + (columns.first + i - tap + place) * filters, turned + i * REVERSAL_SIDE, count);
      }
    }
  }
}

static bool skips_inputs(const ty_slide *slide) {
  return slide->stride > 1 && (slide->taps < slide->stride || slide->dilation > 1);
}

/* The convolution that makes the gradient of the inputs from row `y` and column `x`. */
static layer phase_layer(const ty_conv *conv, int64_t y, int64_t x) {
  layer l = {*conv,          conv->y.inputs * conv->x.inputs, phases_of(&conv->y) * conv->x.inputs,
             conv->x.stride, conv->filters * taps_of(conv),   REVERSED};
  l.conv.sources = conv->filters;
  l.conv.filters = conv->sources;
  l.conv.y = phase_of(&conv->y, y).slide;
  l.conv.x = phase_of(&conv->x, x).slide;
  l.conv.input = conv->output;
  l.conv.output = (real *)conv->input + y * conv->x.inputs + x;
  return l;
}

static ty_status conv_input(const ty_conv *conv) {
  bool done = false;
  layer l = phase_layer(conv, 0, 0);
  if (conv->y.stride == 1 && conv->x.stride == 1) TY_TRY(try_winograd(&done, &l, false));
  if (done) return TY_OK;
  if (gains_by_scattering(conv)) return scatter_input(conv);
  SCRATCH weights = {0};
  SCRATCH places = {0};
  TY_TRY(scratch_new(&weights, 1, weight_size(conv)));
  TY_TRY(offsets_new(&places, 1, taps_of(conv)));
  reversal r = {conv, offsets_of(&places, 0), weights.data};
  place_taps(&r);
  int64_t length = conv->sources * taps_of(conv);
  ty_parallel_for(conv->groups * divide_up(length, REVERSAL_SIDE),
                  divide_up(PART_MOVES, conv->filters * TY_MIN(length, REVERSAL_SIDE)), reverse_weights, &r);
  if (skips_inputs(&conv->y) || skips_inputs(&conv->x))
    for (int64_t image = 0; image < conv->batch; image++)
      fill_with_bias(conv, image, (channels){0, 0, conv->groups * conv->sources});
  real *next = weights.data;
  for (int64_t y = 0; y < phases_of(&conv->y); y++) {
    for (int64_t x = 0; x < phases_of(&conv->x); x++) {
      l = phase_layer(conv, y, x);
      l.order = TAPS_FIRST;
      l.conv.weight = next;
      next += taps_of(&l.conv) * conv->filters;
      if (taps_of(&l.conv) > 0) TY_TRY(plain_output(&l));
    }
  }
  return TY_OK;
}

#endif
