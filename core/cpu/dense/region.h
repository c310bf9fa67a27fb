/* A convolution is done a region at a time: some whole images, or a rectangle of one, small enough that what is made
   from it stays in the cache. Inside a region, results have their channels last. */
#ifndef TY_CPU_DENSE_REGION_H
#define TY_CPU_DENSE_REGION_H

#include "cpu/dense/thin.h"

/* A convolution whose output need not be contiguous, and whose padding may be negative. */
typedef struct {
  ty_conv conv;
  int64_t out_plane, out_row, out_column; /* strides */
} layer;

static int64_t taps_of(const ty_conv *conv) { return conv->y.taps * conv->x.taps; }
static int64_t pixels_of(const ty_conv *conv) { return conv->batch * conv->y.outputs * conv->x.outputs; }

static int conv_parts(const ty_conv *conv) {
  int64_t work = times(conv->groups * conv->sources * taps_of(conv), conv->filters + LANES);
  return ty_parallel_parts(times(pixels_of(conv), work), PART_WORK);
}

/* Some of the channels of one group. */
typedef struct {
  int64_t group, first, count;
} channels;

static channels channels_at(int64_t index, int64_t block, int64_t count) {
  int64_t blocks = divide_up(count, block), first = index % blocks * block;
  return (channels){index / blocks, first, TY_MIN(block, count - first)};
}

static const real *bias_of(const ty_conv *conv, channels filters) {
  return conv->bias ? (const real *)conv->bias + filters.group * conv->filters + filters.first : NULL;
}

/* A row for each filter, and a column for each tap of each source. */
static matrix weights_of(const ty_conv *conv, channels filters) {
  matrix all = {conv->weight, conv->sources * taps_of(conv), 1};
  return matrix_at(all, filters.group * conv->filters + filters.first, 0);
}

typedef struct {
  int64_t images, rows, columns; /* of each region but those at the edges */
  int64_t down, across, count;   /* regions */
} tiling;

/* About `wanted` regions, whose rows and columns start at multiples of `unit`. */
static tiling cut_regions(const ty_conv *conv, int64_t wanted, int64_t unit) {
  int64_t each = divide_up(wanted, conv->batch);
  tiling t = {.images = divide_up(conv->batch, wanted), .rows = round_up(divide_up(conv->y.outputs, each), unit)};
  t.down = divide_up(conv->y.outputs, t.rows);
  t.columns = round_up(divide_up(conv->x.outputs, TY_MAX(each / t.down, 1)), unit);
  t.across = divide_up(conv->x.outputs, t.columns);
  t.count = divide_up(conv->batch, t.images) * t.down * t.across;
  return t;
}

typedef struct {
  int64_t image, images;
  ty_slide y, x;  /* whose outputs are the region's */
  int64_t offset; /* of its first pixel in a plane of the output */
} region;

static ty_slide slide_part(ty_slide whole, int64_t first, int64_t most) {
  whole.outputs = TY_MIN(most, whole.outputs - first);
  whole.padding -= first * whole.stride;
  return whole;
}

static region region_at(const layer *l, const tiling *t, int64_t index) {
  int64_t column = index % t->across * t->columns, row = index / t->across % t->down * t->rows;
  int64_t image = index / t->across / t->down * t->images;
  return (region){.image = image,
                  .images = TY_MIN(t->images, l->conv.batch - image),
                  .y = slide_part(l->conv.y, row, t->rows),
                  .x = slide_part(l->conv.x, column, t->columns),
                  .offset = row * l->out_row + column * l->out_column};
}

/* The first of these planes in one of the region's images. */
static const real *input_of(const ty_conv *conv, const region *r, int64_t image, channels sources) {
  int64_t plane = ((r->image + image) * conv->groups + sources.group) * conv->sources + sources.first;
  return (const real *)conv->input + plane * conv->y.inputs * conv->x.inputs;
}

static real *output_of(const layer *l, const region *r, int64_t image, channels filters) {
  int64_t plane = ((r->image + image) * l->conv.groups + filters.group) * l->conv.filters + filters.first;
  return (real *)l->conv.output + plane * l->out_plane + r->offset;
}

/* The pixels of a region in scratch memory, with their channels adjacent. */
typedef struct {
  real *data;
  int64_t image, row, pixel; /* strides */
} picture;

static picture picture_of(real *data, int64_t rows, int64_t columns, int64_t pixel) {
  return (picture){data, rows * columns * pixel, columns * pixel, pixel};
}

/* Copies between a picture and the region's part of the output. What is read from the output is contiguous. */
static void transfer(const layer *l, const region *r, channels filters, picture pixels, bool to_output) {
  int64_t rows = r->y.outputs, length = r->x.outputs;
  if (l->out_row == length * l->out_column && pixels.row == length * pixels.pixel) {
    length *= rows;
    rows = 1;
  }
  for (int64_t image = 0; image < r->images; image++) {
    real *planes = output_of(l, r, image, filters);
    for (int64_t y = 0; y < rows; y++) {
      real *out = planes + y * l->out_row, *row = pixels.data + image * pixels.image + y * pixels.row;
      if (!to_output) {
        copy_matrix(row, pixels.pixel, (matrix){out, 1, l->out_plane}, length, filters.count);
      } else if (l->out_column == 1) {
        copy_matrix(out, l->out_plane, (matrix){row, 1, pixels.pixel}, filters.count, length);
      } else {
        for (int64_t f = 0; f < filters.count; f++)
          for (int64_t x = 0; x < length; x++) out[f * l->out_plane + x * l->out_column] = row[x * pixels.pixel + f];
      }
    }
  }
}

/* The weight's gradient while it is summed. Each share of the regions has its own [groups][sources][taps][filters]. */
typedef struct {
  const ty_conv *conv;
  int64_t shares;
  scratch sums;
} weight_sums;

static ty_status weight_sums_new(weight_sums *self, const ty_conv *conv, int64_t shares) {
  *self = (weight_sums){.conv = conv, .shares = shares};
  return scratch_new(&self->sums, shares, conv->groups * conv->filters * conv->sources * taps_of(conv));
}

static real *weight_sums_of(const weight_sums *self, int64_t share, int64_t group, int64_t source) {
  const ty_conv *conv = self->conv;
  return share_of(&self->sums, share) + (group * conv->sources + source) * taps_of(conv) * conv->filters;
}

/* As many as keep all the threads busy, while adding them up costs little beside making them. */
static int64_t shares_for(const ty_conv *conv, int parts) {
  int64_t wanted = divide_up(parts, conv->groups), filters = TY_MAX(conv->filters, 128);
  return TY_MAX(TY_MIN(wanted, pixels_of(conv) / (4 * filters)), 1);
}

static void finish_sources(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const weight_sums *self = context;
  const ty_conv *conv = self->conv;
  int64_t taps = taps_of(conv), length = conv->sources * taps;
  for (int64_t count = 0; begin < end; begin += count) {
    int64_t group = begin / conv->sources, source = begin % conv->sources;
    count = TY_MIN(end - begin, conv->sources - source);
    real *sums = weight_sums_of(self, 0, group, source);
    for (int64_t share = 1; share < self->shares; share++) {
      const real *more = weight_sums_of(self, share, group, source);
      for (int64_t i = 0; i < count * taps * conv->filters; i++) sums[i] += more[i];
    }
    real *weight = (real *)conv->weight + group * conv->filters * length + source * taps;
    copy_matrix(weight, length, (matrix){sums, 1, conv->filters}, conv->filters, count * taps);
  }
}

/* Adds the shares up into the weight. */
static void weight_sums_finish(weight_sums *self) {
  const ty_conv *conv = self->conv;
  int64_t grain = divide_up(PART_MOVES, taps_of(conv) * conv->filters);
  ty_parallel_for(conv->groups * conv->sources, grain, finish_sources, self);
}

#endif
