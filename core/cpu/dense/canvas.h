/* A copy of a region's input, with its padding, laid out so that each tap meets the region's windows at consecutive
   places. An axis is split into phases, each of which holds inputs that are a stride apart; a tap is then a phase and a
   shift. The layout is [sources][phases of y][phases of x][y][images][x]. */
#ifndef TY_CPU_DENSE_CANVAS_H
#define TY_CPU_DENSE_CANVAS_H

#include "cpu/dense/region.h"

enum { OVERRUN = 8 * LANES }; /* how far past the last window a kernel may read */

/* Tap t is in phase t % phases, with a shift of t / phases * jump. */
typedef struct {
  int64_t phases, jump, size;
} canvas_axis;

/* With a phase for each tap, nothing lies between the windows of one row and those of the next. */
static canvas_axis spread_axis(const ty_slide *slide, int64_t outputs) {
  return (canvas_axis){slide->taps, 0, outputs};
}

static canvas_axis smallest_axis(const ty_slide *slide, int64_t outputs) {
  int64_t common = slide->stride;
  for (int64_t other = slide->dilation, rest = 0; other > 0; common = other, other = rest) rest = common % other;
  canvas_axis axis = {TY_MIN(slide->taps, slide->stride / common), slide->dilation / common};
  axis.size = outputs + (slide->taps - 1) / axis.phases * axis.jump;
  return times(axis.phases, axis.size) < times(slide->taps, outputs) ? axis : spread_axis(slide, outputs);
}

typedef struct {
  const ty_conv *conv;
  canvas_axis y, x;
  int64_t row, phase, source; /* strides */
  int64_t size;
  scratch memory; /* a share for each thread */
  scratch taps;   /* the offset of each tap of each source */
} canvas;

static void canvas_free(canvas *self) {
  scratch_free(&self->memory);
  scratch_free(&self->taps);
}

static void list_taps(const canvas *self, int64_t sources, bool taps_first) {
  const ty_conv *conv = self->conv;
  int64_t tap_step = taps_first ? sources : 1, source_step = taps_first ? 1 : taps_of(conv);
  int64_t *next = offsets_of(&self->taps, 0);
  for (int64_t y = 0; y < conv->y.taps; y++) {
    for (int64_t x = 0; x < conv->x.taps; x++, next += tap_step) {
      int64_t offset = (y % self->y.phases * self->x.phases + x % self->x.phases) * self->phase +
                       y / self->y.phases * self->y.jump * self->row + x / self->x.phases * self->x.jump;
      for (int64_t c = 0; c < sources; c++) next[c * source_step] = c * self->source + offset;
    }
  }
}

/* For `sources` channels of the regions. Each place from the first window to the last will be used by `users` filters,
   whether or not a window starts there: if they are many, it pays to paint more and leave no gaps. */
static ty_status canvas_new(canvas *self, const layer *l, const tiling *t, int64_t sources, int64_t users, int parts) {
  enum { PAINTING = 8, COLLECTING = 4 }; /* the multiplications that cost as much as moving an element in, and out */
  const ty_conv *conv = self->conv = &l->conv;
  canvas_axis y = self->y = smallest_axis(&conv->y, t->rows), x = smallest_axis(&conv->x, t->columns);
  double more_paint = PAINTING * (double)y.phases * (double)(conv->x.taps - x.phases);
  double wasted = (double)users * ((double)taps_of(conv) * (double)(x.size - t->columns) / (double)t->columns +
                                   (t->images == 1 ? COLLECTING / (double)sources : 0));
  self->x = x = t->rows * t->images > 1 && more_paint < wasted ? spread_axis(&conv->x, t->columns) : x;
  self->row = times(t->images, x.size);
  self->phase = times(y.size, self->row);
  self->source = times(y.phases * x.phases, self->phase);
  if (self->source % (4 * LINE) == 0)
    self->source += LINE; /* or the channels would fight for a few sets of the cache */
  self->size = times(sources, self->source) + OVERRUN;
  TY_TRY(scratch_new(&self->memory, parts, self->size));
  TY_TRY(offsets_new(&self->taps, 1, sources * taps_of(conv)));
  list_taps(self, sources, l->order == TAPS_FIRST);
  return TY_OK;
}

static inline int64_t window_at(const canvas *self, int64_t image, int64_t y) {
  return y * self->row + image * self->x.size;
}

/* The places from a region's first window to its last. */
static int64_t run_of(const canvas *self, int64_t images, int64_t rows, int64_t columns) {
  return window_at(self, images - 1, rows - 1) + columns;
}

/* The places of a phase that are not padding, and the input at the first of them. */
typedef struct {
  int64_t first, count, input;
} stroke;

static inline stroke stroke_of(const canvas_axis *axis, const ty_slide *slide, int64_t phase) {
  int64_t start = phase * slide->dilation - slide->padding, first = TY_MAX(-start, 0), end = slide->inputs - start;
  if (slide->stride > 1) {
    first = divide_up(first, slide->stride);
    end = divide_up(end, slide->stride);
  }
  return (stroke){first, TY_MIN(end, axis->size) - first, start + first * slide->stride};
}

/* Whether one region leaves the same padding on the canvas as the other. */
static bool same_padding(const region *a, const region *b) {
  return a->y.padding == b->y.padding && a->x.padding == b->x.padding;
}

/* `padded`: the thread's canvas has the zeros of this region already. */
static real *paint(const canvas *self, const region *r, channels sources, bool padded, int part) {
  real *all = share_of(&self->memory, part);
  if (!padded) clear(all, self->size);
  const int64_t plane = r->y.inputs * r->x.inputs, row = self->row, apart = r->x.stride;
  for (int64_t phase_y = 0; phase_y < self->y.phases; phase_y++) {
    stroke y = stroke_of(&self->y, &r->y, phase_y);
    int64_t down = y.count > 1 ? r->y.stride * r->x.inputs : 0;
    for (int64_t phase_x = 0; y.count > 0 && phase_x < self->x.phases; phase_x++) {
      stroke x = stroke_of(&self->x, &r->x, phase_x);
      for (int64_t image = 0; x.count > 0 && image < r->images; image++) {
        const real *from = input_of(self->conv, r, image, sources) + y.input * r->x.inputs + x.input;
        real *to = all + (phase_y * self->x.phases + phase_x) * self->phase + window_at(self, image, y.first) + x.first;
        for (int64_t c = 0; c < sources.count; c++) {
          for (int64_t i = 0; i < y.count; i++) {
            const real *line = from + c * plane + i * down;
            if (phase_x == 0) fetch_rows(line + plane, 0, 1, (x.count - 1) * apart + 1);
            gather_row(to + c * self->source + i * row, line, apart, x.count);
          }
        }
      }
    }
  }
  return all;
}

#endif
