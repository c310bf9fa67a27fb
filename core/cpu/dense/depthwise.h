/* A convolution of each channel alone, for images whose channels come last: a vector holds neighbouring channels. */
#ifndef TY_CPU_DENSE_DEPTHWISE_H
#define TY_CPU_DENSE_DEPTHWISE_H

#include "cpu/dense/thin.h"

/* The output from the input, or the input's gradient from the output's. */
typedef struct {
  const ty_conv *conv;
  bool reversed;
  const real *weights; /* [taps][channels] */
} depthwise;

/* The taps of one window that fall on the image, as offsets of their first channel. */
typedef struct {
  int count;
  int64_t input[TY_DEPTHWISE_TAPS], weight[TY_DEPTHWISE_TAPS];
} tap_list;

static inline int64_t read_size(const ty_slide *slide, bool reversed) {
  return reversed ? slide->outputs : slide->inputs;
}

/* What a tap of the pixel that is written reads along one axis, or -1. */
static inline int64_t tapped(const ty_slide *slide, bool reversed, int64_t pixel, int64_t tap) {
  int64_t shift = tap * slide->dilation - slide->padding, at = reversed ? pixel - shift : pixel * slide->stride + shift;
  if (reversed && slide->stride > 1) at = at % slide->stride ? -1 : at / slide->stride;
  return at >= 0 && at < read_size(slide, reversed) ? at : -1;
}

static void find_taps(tap_list *out, const ty_conv *conv, bool reversed, int64_t row, int64_t column) {
  out->count = 0;
  for (int64_t i = 0; i < conv->y.taps; i++) {
    int64_t y = tapped(&conv->y, reversed, row, i);
    for (int64_t j = 0; j < conv->x.taps && y >= 0; j++) {
      int64_t x = tapped(&conv->x, reversed, column, j);
      if (x < 0) continue;
      out->input[out->count] = (y * read_size(&conv->x, reversed) + x) * conv->groups;
      out->weight[out->count++] = (i * conv->x.taps + j) * conv->groups;
    }
  }
}

SPECIALISED void sum_channels(real *out, const depthwise *job, const real *image, const tap_list *taps, int64_t first,
                              int64_t vectors) {
  const real *bias = job->conv->bias;
  vector sums[4];
  UNROLLED for (int64_t v = 0; v < vectors; v++) sums[v] = bias ? load(bias + first + v * LANES) : (vector){0};
  for (int t = 0; t < taps->count; t++) {
    const real *input = image + taps->input[t] + first, *weight = job->weights + taps->weight[t] + first;
    UNROLLED for (int64_t v = 0; v < vectors; v++) sums[v] += load(input + v * LANES) * load(weight + v * LANES);
  }
  UNROLLED for (int64_t v = 0; v < vectors; v++) store(out + first + v * LANES, sums[v]);
}

static void depthwise_rows(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const depthwise *job = context;
  const ty_conv *conv = job->conv;
  const bool reversed = job->reversed;
  const int64_t channels = conv->groups, wide = 4 * (int64_t)LANES;
  const int64_t height = read_size(&conv->y, !reversed), width = read_size(&conv->x, !reversed);
  const int64_t size = read_size(&conv->y, reversed) * read_size(&conv->x, reversed) * channels;
  real *out = (real *)(reversed ? conv->input : conv->output) + begin * width * channels;
  for (int64_t row = begin; row < end; row++) {
    const real *image = (const real *)(reversed ? conv->output : conv->input) + row / height * size;
    for (int64_t column = 0; column < width; column++, out += channels) {
      tap_list taps;
      find_taps(&taps, conv, reversed, row % height, column);
      int64_t first = 0;
      for (; first + wide <= channels; first += wide) sum_channels(out, job, image, &taps, first, 4);
      for (; first < channels; first += LANES) sum_channels(out, job, image, &taps, TY_MIN(first, channels - LANES), 1);
    }
  }
}

static ty_status depthwise_images(const ty_conv *conv, bool reversed) {
  int64_t taps = conv->y.taps * conv->x.taps, rows = conv->batch * read_size(&conv->y, !reversed);
  SCRATCH weights = {0};
  TY_TRY(scratch_new(&weights, 1, taps * conv->groups));
  copy_matrix(weights.data, conv->groups, (matrix){conv->weight, 1, taps}, taps, conv->groups);
  int parts = parts_for(rows, times(read_size(&conv->x, !reversed) * conv->groups, taps), PART_WORK);
  ty_parallel_run(rows, parts, depthwise_rows, &(depthwise){conv, reversed, weights.data});
  return TY_OK;
}

typedef struct {
  const ty_conv *conv;
  scratch totals; /* [taps][channels] for each part */
} depthwise_sums;

/* Adds to each channel's total the products of `count` pixels of the output and of the input, which has a stride. */
static void add_pixel_products(total *totals, const ty_conv *conv, const real *output, const real *input,
                               int64_t count) {
  const int64_t channels = conv->groups, apart = conv->x.stride * channels;
  for (int64_t next = 0; next < channels; next += LANES) {
    const int64_t first = TY_MIN(next, channels - LANES);
    const real *a = output + first, *b = input + first;
    vector even = {0}, odd = {0};
    int64_t x = 0;
    for (; x + 1 < count; x += 2) {
      even += load(a + x * channels) * load(b + x * apart);
      odd += load(a + (x + 1) * channels) * load(b + (x + 1) * apart);
    }
    if (x < count) even += load(a + x * channels) * load(b + x * apart);
    real sums[LANES];
    store(sums, even + odd);
    for (int64_t c = first; c < next; c++) sums[c - first] = 0; /* the last vector overlaps */
    for (int c = 0; c < LANES; c++) totals[first + c] += sums[c];
  }
}

static void depthwise_weight_rows(void *context, int64_t begin, int64_t end, int part) {
  const depthwise_sums *job = context;
  const ty_conv *conv = job->conv;
  const ty_slide x = conv->x;
  const int64_t channels = conv->groups;
  total *totals = (total *)share_of(&job->totals, part);
  for (int64_t row = begin; row < end; row++) {
    for (int64_t tap = 0; tap < conv->y.taps * x.taps; tap++) {
      int64_t y = tapped(&conv->y, false, row % conv->y.outputs, tap / x.taps);
      int64_t shift = tap % x.taps * x.dilation - x.padding, line = row / conv->y.outputs * conv->y.inputs + y;
      int64_t stop = y < 0 || shift >= x.inputs ? 0 : TY_MIN(divide_up(x.inputs - shift, x.stride), x.outputs);
      for (int64_t at = shift < 0 ? divide_up(-shift, x.stride) : 0; at < stop; at += DEPTH)
        add_pixel_products(
            totals + tap * channels, conv, (const real *)conv->output + (row * x.outputs + at) * channels,
            (const real *)conv->input + (line * x.inputs + at * x.stride + shift) * channels, TY_MIN(DEPTH, stop - at));
    }
  }
}

static ty_status depthwise_weight(const ty_conv *conv) {
  const int64_t taps = conv->y.taps * conv->x.taps, channels = conv->groups, rows = conv->batch * conv->y.outputs;
  int parts = parts_for(rows, times(conv->x.outputs * channels, taps), PART_WORK);
  SCRATCH totals = {0};
  TY_TRY(scratch_new(&totals, parts, times(taps * channels, sizeof(total) / sizeof(real))));
  clear(totals.data, parts * totals.share);
  ty_parallel_run(rows, parts, depthwise_weight_rows, &(depthwise_sums){conv, totals});
  for (int64_t c = 0; c < channels; c++) {
    for (int64_t tap = 0; tap < taps; tap++) {
      total sum = 0;
      for (int part = 0; part < parts; part++) sum += ((const total *)share_of(&totals, part))[tap * channels + c];
      ((real *)conv->weight)[c * taps + tap] = (real)sum;
    }
  }
  return TY_OK;
}

static ty_status convolve_depthwise(const ty_conv *conv, ty_conv_kind kind) {
  return kind == TY_CONV_WEIGHT ? depthwise_weight(conv) : depthwise_images(conv, kind == TY_CONV_INPUT);
}

#endif
