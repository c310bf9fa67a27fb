/* A convolution is done a region at a time: some whole images, or a rectangle of one, small enough that what is made
   from it stays in the cache. */
#ifndef TY_CPU_DENSE_REGION_H
#define TY_CPU_DENSE_REGION_H

#include "base/share.h"
#include "cpu/dense/thin.h"

typedef enum {
  AS_GIVEN,
  REVERSED,   /* they are given for the convolution whose input's gradient this one makes */
  TAPS_FIRST, /* [groups][filters][taps][sources] */
} weight_order;

/* A convolution whose output need not be contiguous, and whose padding may be negative. */
typedef struct {
  ty_conv conv;
  int64_t out_plane, out_row, out_column; /* strides */
  int64_t weight_row;                     /* and that of the filters, unless they are reversed */
  weight_order order;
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
static matrix weights_of(const layer *l, channels filters) {
  return matrix_at((matrix){l->conv.weight, l->weight_row, 1}, filters.group * l->conv.filters + filters.first, 0);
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

/* A rectangle of some planes. */
typedef struct {
  real *data;
  int64_t plane, row; /* strides */
  int64_t count, rows, columns;
} planes;

static planes output_planes(const layer *l, const region *r, int64_t image, channels filters) {
  return (planes){output_of(l, r, image, filters), l->out_plane, l->out_row, filters.count, r->y.outputs, r->x.outputs};
}

/* Pixels in scratch memory, with their channels adjacent. */
typedef struct {
  real *data;
  int64_t row, pixel; /* strides */
} picture;

static planes as_one_row(planes self, picture pixels) {
  if (self.row != self.columns || pixels.row != self.columns * pixels.pixel) return self;
  self.columns *= self.rows;
  self.rows = 1;
  return self;
}

/* The planes lie in far memory, so these two go through a few of them at a time, in order, and fetch the next few. */
static void read_planes(picture to, planes from) {
  from = as_one_row(from, to);
  for (int64_t y = 0; (from.count < 8 || from.columns < 4) && y < from.rows; y++)
    copy_matrix(to.data + y * to.row, to.pixel, (matrix){from.data + y * from.row, 1, from.plane}, from.columns,
                from.count);
  for (int64_t next = 0; from.count >= 8 && from.columns >= 4 && next < from.count; next += 8) {
    int64_t c = TY_MIN(next, from.count - 8);
    for (int64_t y = 0; y < from.rows; y++) {
      const real *in = from.data + c * from.plane + y * from.row;
      for (int64_t step = 0; step < from.columns; step += 4) {
        int64_t x = TY_MIN(step, from.columns - 4);
        if (step % LINE == 0) fetch_rows(in + 8 * from.plane + x, from.plane, 8, 1);
        transpose_8(to.data + y * to.row + x * to.pixel + c, to.pixel, in + x, from.plane);
      }
    }
  }
}

static void write_planes(planes to, picture from) {
  to = as_one_row(to, from);
  for (int64_t y = 0; (to.count < 4 || to.columns < 8) && y < to.rows; y++)
    copy_matrix(to.data + y * to.row, to.plane, (matrix){from.data + y * from.row, 1, from.pixel}, to.count,
                to.columns);
  for (int64_t next = 0; to.count >= 4 && to.columns >= 8 && next < to.count; next += 4) {
    int64_t c = TY_MIN(next, to.count - 4);
    for (int64_t y = 0; y < to.rows; y++) {
      real *out = to.data + c * to.plane + y * to.row;
      for (int64_t step = 0; step < to.columns; step += 8) {
        int64_t x = TY_MIN(step, to.columns - 8);
        if (step % LINE == 0) fetch_rows(out + 4 * to.plane + x, to.plane, 4, 1);
        transpose_8(out + x, to.plane, from.data + y * from.row + x * from.pixel + c, from.pixel);
      }
    }
  }
}

/* The weight's gradient while it is summed. Each share of the regions has its own, and the first has the result. */
typedef struct {
  const ty_conv *conv;
  int64_t shares;
  scratch others;
} weight_sums;

static int64_t weight_size(const ty_conv *conv) { return conv->groups * conv->filters * conv->sources * taps_of(conv); }

/* As many as give the threads their turns with `blocks` of the weight, while adding them up costs little. */
static int64_t shares_for(const ty_conv *conv, int64_t blocks, int parts) {
  int64_t affordable = pixels_of(conv) / 256, needed = divide_up(parts, blocks);
  int64_t wanted = parts == 1 ? 1 : TY_MIN(divide_up((int64_t)parts * TY_TURNS, blocks), affordable / 4);
  return TY_MAX(TY_MIN(TY_MAX(wanted - wanted % needed, needed), affordable), 1);
}

static ty_status weight_sums_new(weight_sums *self, const ty_conv *conv, int64_t shares) {
  *self = (weight_sums){.conv = conv, .shares = shares};
  return shares > 1 ? scratch_new(&self->others, shares - 1, weight_size(conv)) : TY_OK;
}

/* The first tap of a source of the first of these filters. */
static real *weight_sums_of(const weight_sums *self, int64_t share, channels filters, int64_t source) {
  const ty_conv *conv = self->conv;
  real *all = share ? share_of(&self->others, share - 1) : conv->weight;
  return all + ((filters.group * conv->filters + filters.first) * conv->sources + source) * taps_of(conv);
}

/* Where a share's regions start. */
static int64_t first_region(const weight_sums *self, const tiling *t, int64_t share) {
  return share * (t->count / self->shares) + TY_MIN(share, t->count % self->shares);
}

static void add_shares(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const weight_sums *self = context;
  real *sums = self->conv->weight;
  for (int64_t share = 1; share < self->shares; share++) {
    const real *more = share_of(&self->others, share - 1);
    for (int64_t i = begin; i < end; i++) sums[i] += more[i];
  }
}

static void weight_sums_finish(weight_sums *self) {
  ty_parallel_for(self->shares > 1 ? weight_size(self->conv) : 0, PART_MOVES / self->shares + 1, add_shares, self);
}

#endif
