/* The commonest pooling: maxima of 2 by 2 windows that tile the planes. Consecutive windows take a lane each. A row
   that is shorter than a vector gets a whole one too, whose last results the next rows overwrite. */
#ifndef TY_CPU_DENSE_HALVING_H
#define TY_CPU_DENSE_HALVING_H

#include "cpu/dense/long_rows.h"

typedef struct {
  const ty_pooling *pooling;
  int64_t rows, bundle; /* of the output: in all the planes, and in one item of work */
} halving_plan;

/* `corner` is the offset of `from` in its plane. */
static inline void halve_vector(real *out, int64_t *positions, const real *from, int64_t width, int64_t corner) {
  candidates best = (candidates)load_evens(from);
  choices at = {0};
  keep_greater(&best, &at, load_evens(from + 1), 1);
  keep_greater(&best, &at, load_evens(from + width), width);
  keep_greater(&best, &at, load_evens(from + width + 1), width + 1);
  store(out, (vector)best);
  if (!positions) return;
  signed_word offsets[LANES];
  memcpy(offsets, &at, sizeof at);
#pragma GCC unroll 1
  for (int64_t i = 0; i < LANES; i++) positions[i] = ty_offset_position(corner + 2 * i + offsets[i]);
}

static void halving_item(void *context, int64_t item, int64_t previous, int part) {
  (void)previous, (void)part;
  const halving_plan *plan = context;
  const ty_pooling p = *plan->pooling;
  const int64_t first = item * plan->bundle, end = TY_MIN(first + plan->bundle, plan->rows);
  const int64_t width = p.x.inputs, columns = p.x.outputs;
  int64_t plane = first / p.y.outputs, y = first % p.y.outputs;
  for (int64_t row = first; row < end; row++) {
    const real *from = (const real *)p.input + (plane * p.y.inputs + 2 * y) * width;
    for (int64_t next = 0; next < columns; next += LANES) {
      int64_t x = next + LANES > columns && columns >= LANES ? columns - LANES : next, at = row * columns + x;
      if (at + LANES <= end * columns) /* then the inputs of the later rows cover what is read past this one's */
        halve_vector((real *)p.output + at, p.positions ? p.positions + at : NULL, from + 2 * x, width,
                     2 * (y * width + x));
      else
        summarise_edge(&(row_plan){plan->pooling, p.positions ? MAXIMA_AND_POSITIONS : MAXIMA}, plane, y, 0, columns);
    }
    if (++y < p.y.outputs) continue;
    y = 0;
    plane++;
  }
}

static bool halves(const ty_slide *slide) {
  return slide->taps == 2 && slide->stride == 2 && slide->dilation == 1 && slide->padding == 0 &&
         2 * slide->outputs <= slide->inputs;
}

/* False for any other pooling, and for rows so short that a lane for each plane is faster. */
static bool try_halving(const ty_pooling *p) {
  if (!REAL_IS_FLOAT || p->interleaved || !halves(&p->y) || !halves(&p->x) || 3 * p->x.outputs < LANES) return false;
  halving_plan plan = {p, p->planes * p->y.outputs, divide_up(PART_MOVES / 2, p->x.outputs)};
  int64_t items = divide_up(plan.rows, plan.bundle);
  ty_share_items(items, ty_parallel_parts(items, 1), halving_item, &plan);
  return true;
}

#endif
