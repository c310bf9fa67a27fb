/* A convolution of each channel alone, for images whose channels come last: a vector holds neighbouring channels. */
#ifndef TY_CPU_DENSE_DEPTHWISE_H
#define TY_CPU_DENSE_DEPTHWISE_H

#include "cpu/dense/matrix.h"

typedef struct {
  const ty_conv *conv;
  const real *weights; /* [taps][channels] */
} depthwise;

/* The taps of one window that fall on the image, as offsets of their first channel. */
typedef struct {
  int count;
  int64_t input[TY_DEPTHWISE_TAPS], weight[TY_DEPTHWISE_TAPS];
} tap_list;

static void find_taps(tap_list *out, const ty_conv *conv, int64_t row, int64_t column) {
  out->count = 0;
  for (int64_t i = 0; i < conv->y.taps; i++) {
    int64_t y = row * conv->y.stride + i * conv->y.dilation - conv->y.padding;
    for (int64_t j = 0; j < conv->x.taps && y >= 0 && y < conv->y.inputs; j++) {
      int64_t x = column * conv->x.stride + j * conv->x.dilation - conv->x.padding;
      if (x < 0 || x >= conv->x.inputs) continue;
      out->input[out->count] = (y * conv->x.inputs + x) * conv->groups;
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
  const int64_t channels = conv->groups, wide = 4 * (int64_t)LANES;
  real *out = (real *)conv->output + begin * conv->x.outputs * channels;
  for (int64_t row = begin; row < end; row++) {
    const real *image = (const real *)conv->input + row / conv->y.outputs * conv->y.inputs * conv->x.inputs * channels;
    for (int64_t column = 0; column < conv->x.outputs; column++, out += channels) {
      tap_list taps;
      find_taps(&taps, conv, row % conv->y.outputs, column);
      int64_t first = 0;
      for (; first + wide <= channels; first += wide) sum_channels(out, job, image, &taps, first, 4);
      for (; first < channels; first += LANES) sum_channels(out, job, image, &taps, TY_MIN(first, channels - LANES), 1);
    }
  }
}

static ty_status depthwise_output(const ty_conv *conv) {
  int64_t taps = conv->y.taps * conv->x.taps, rows = conv->batch * conv->y.outputs;
  SCRATCH weights = {0};
  TY_TRY(scratch_new(&weights, 1, taps * conv->groups));
  copy_matrix(weights.data, conv->groups, (matrix){conv->weight, 1, taps}, taps, conv->groups);
  int parts = parts_for(rows, times(conv->x.outputs * conv->groups, taps), PART_WORK);
  ty_parallel_run(rows, parts, depthwise_rows, &(depthwise){conv, weights.data});
  return TY_OK;
}

#endif
