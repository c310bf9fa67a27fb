/* 3-by-3 convolutions with fewer multiplications, by Winograd's minimal filtering. A square patch of outputs is
   A ((G w G') . (B d B')) A', where w is the filter, d is the patch of inputs around it, and the dot multiplies by
   elements. Summed over the sources, each element of that is a matrix product: of patches by sources, and sources by
   filters. The weight's gradient is the same formula read backwards. */
#ifndef TY_CPU_DENSE_WINOGRAD_H
#define TY_CPU_DENSE_WINOGRAD_H

#include "cpu/dense/region.h"

#include <math.h>
#include <stdatomic.h>

enum { MOST_POINTS = 6 };

typedef real coefficients[MOST_POINTS][MOST_POINTS];

typedef struct {
  coefficients input, weight, output; /* B, G and A */
} scheme;

/* For patches of 2 outputs, from the polynomial's values at 0, 1, -1 and infinity. */
static const scheme small_scheme = {
    .input = {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, -1, 0, 1}},
    .weight = {{1, 0, 0}, {0.5F, 0.5F, 0.5F}, {0.5F, -0.5F, 0.5F}, {0, 0, 1}},
    .output = {{1, 1, 1, 0}, {0, 1, -1, 1}},
};

/* For patches of 4, from those at 0, +-P, +-Q and infinity. Points near 1 keep the rounding errors small. */
#define P 0.75F
#define Q 1.5F
#define INPUT_ROW(p, q)                                                                                                \
  { 0, -(p) * (q) * (q), -(q) * (q), p, 1, 0 }
#define SCALE(p, q) (1 / (2 * (p) * (p) * ((p) * (p) - (q) * (q))))
#define WEIGHT_ROW(p, q)                                                                                               \
  { SCALE(p, q), SCALE(p, q) * (p), SCALE(p, q) * (p) * (p) }
static const scheme large_scheme = {
    .input = {{(P * P * Q * Q), 0, -(P *P + Q * Q), 0, 1, 0},
              INPUT_ROW(P, Q),
              INPUT_ROW(-P, Q),
              INPUT_ROW(Q, P),
              INPUT_ROW(-Q, P),
              {0, (P * P * Q * Q), 0, -(P *P + Q * Q), 0, 1}},
    .weight = {{1 / (P * P * Q * Q), 0, 0},
               WEIGHT_ROW(P, Q),
               WEIGHT_ROW(-P, Q),
               WEIGHT_ROW(Q, P),
               WEIGHT_ROW(-Q, P),
               {0, 0, 1}},
    .output = {{1, 1, 1, 1, 1, 0},
               {0, P, -P, Q, -Q, 0},
               {0, (P * P), (P * P), (Q * Q), (Q * Q), 0},
               {0, (P * P * P), -(P *P *P), (Q * Q * Q), -(Q *Q *Q), 1}},
};
#undef P
#undef Q
#undef INPUT_ROW
#undef SCALE
#undef WEIGHT_ROW

/* A square of vectors in memory. */
typedef struct {
  real *data;
  int64_t row, column;
} square;

/* A constant matrix, or its transpose. */
typedef struct {
  const coefficients *at;
  bool turned;
  int rows, columns;
} constant;

SPECIALISED vector combine(constant m, int row, const vector *terms) {
  vector sum = {0};
  bool started = false;
  UNROLLED for (int j = m.columns - 1; j >= 0; j--) {
    real factor = m.turned ? (*m.at)[j][row] : (*m.at)[row][j];
    if (factor == 0) continue;
    sum = started ? sum + factor * terms[j] : factor * terms[j];
    started = true;
  }
  return sum;
}

/* to = m from m' + bias, for `count` channels. If `checked`, the result is not 0 when one of them is not finite. */
SPECIALISED real sandwich(square to, square from, int64_t count, const real *bias, constant m, bool checked) {
  vector check = {0};
  for (int64_t c = 0; c < count; c += LANES) {
    vector half[MOST_POINTS][MOST_POINTS], terms[MOST_POINTS];
    const real *column = from.data + c;
    _Pragma("GCC unroll 1") for (int j = 0; j < m.columns; j++, column += from.column) {
      UNROLLED for (int i = 0; i < m.columns; i++) terms[i] = load(column + i * from.row);
      UNROLLED for (int i = 0; i < m.rows; i++) half[i][j] = combine(m, i, terms);
    }
    real *row = to.data + c;
    _Pragma("GCC unroll 1") for (int i = 0; i < m.rows; i++, row += to.row) {
      vector sum = {0};
      UNROLLED for (int j = 0; j < m.columns; j++) terms[j] = half[i][j];
      UNROLLED for (int j = 0; j < m.rows; j++) {
        vector value = combine(m, j, terms);
        store(row + j * to.column, checked ? value + load(bias + c) : value);
        sum += value;
      }
      if (checked) check += sum * 0;
    }
  }
  return checked ? sum_lanes(check) : 0;
}

typedef enum { FROM_INPUT, FROM_WEIGHT, FROM_OUTPUT, TO_WEIGHT, TO_OUTPUT } change;

SPECIALISED real change_by(const scheme *s, int side, change kind, square plain, square points, int64_t count,
                           const real *bias) {
  int n = side + 2;
  switch (kind) {
  case FROM_INPUT: return sandwich(points, plain, count, NULL, (constant){&s->input, false, n, n}, false);
  case FROM_WEIGHT: return sandwich(points, plain, count, NULL, (constant){&s->weight, false, n, 3}, false);
  case FROM_OUTPUT: return sandwich(points, plain, count, NULL, (constant){&s->output, true, n, side}, false);
  case TO_WEIGHT: return sandwich(plain, points, count, bias, (constant){&s->weight, true, 3, n}, true);
  default: return sandwich(plain, points, count, bias, (constant){&s->output, false, side, n}, true);
  }
}

enum {
  WINOGRAD_FILTERS = 4 * LINE, /* of one item of work at most: rows this long are multiplied without packing */
  REGION_BYTES = 384 << 10,    /* the aim for the points of a region's inputs and outputs */
  LEAST_PATCHES = 30,          /* but a region has enough patches to pay for reading the weights */
};

/* Matrices, one for each point of a patch. */
typedef struct {
  scratch memory;
  int64_t row, point; /* strides */
} point_matrices;

typedef struct {
  const layer *layer;
  int side; /* of a patch of outputs */
  tiling regions;
  int64_t filters;                         /* of one item of work */
  point_matrices inputs, weights, outputs; /* patches by sources, sources by filters, and patches by filters */
  scratch picture, space;                  /* like those, with a share for each thread */
  weight_sums sums;
  atomic_bool spoilt; /* a result is not finite, and may have spread over its patch */
} winograd_plan;

static void winograd_free(winograd_plan *plan) {
  scratch *owned[] = {&plan->inputs.memory, &plan->weights.memory, &plan->outputs.memory,
                      &plan->picture,       &plan->space,          &plan->sums.sums};
  for (int i = 0; i < TY_COUNT(owned); i++) scratch_free(owned[i]);
}

/* Between a square of plain values and one row of each of the matrices. */
static void apply_change(winograd_plan *plan, change kind, square plain, const point_matrices *matrices, int64_t row,
                         const real *bias, int part) {
  square points = {share_of(&matrices->memory, part) + row * matrices->row, (plan->side + 2) * matrices->point,
                   matrices->point};
  real check = plan->side == 2 ? change_by(&small_scheme, 2, kind, plain, points, matrices->row, bias)
                               : change_by(&large_scheme, 4, kind, plain, points, matrices->row, bias);
  if (check != 0) atomic_store_explicit(&plan->spoilt, true, memory_order_relaxed);
}

static int64_t patches_of(const region *r, int side) {
  return r->images * divide_up(r->y.outputs, side) * divide_up(r->x.outputs, side);
}

/* A picture of one image of the region, in whole patches. That of the inputs has a border. */
static picture patch_picture(const winograd_plan *plan, const region *r, int64_t pixel, int border, int part) {
  return picture_of(share_of(&plan->picture, part), round_up(r->y.outputs, plan->side) + border,
                    round_up(r->x.outputs, plan->side) + border, pixel);
}

static void change_patches(winograd_plan *plan, change kind, const region *r, int64_t image, picture pixels,
                           const real *bias, int part) {
  const point_matrices *matrices = kind == FROM_INPUT ? &plan->inputs : &plan->outputs;
  int64_t patch = image * (patches_of(r, plan->side) / r->images);
  for (int64_t y = 0; y < r->y.outputs; y += plan->side) {
    for (int64_t x = 0; x < r->x.outputs; x += plan->side) {
      square plain = {pixels.data + y * pixels.row + x * pixels.pixel, pixels.row, pixels.pixel};
      apply_change(plan, kind, plain, matrices, patch++, bias, part);
    }
  }
}

static void change_inputs(winograd_plan *plan, const region *r, int64_t group, int part) {
  const ty_conv *conv = &plan->layer->conv;
  picture pixels = patch_picture(plan, r, plan->inputs.row, 2, part);
  int64_t top = TY_MAX(r->y.padding, 0), bottom = TY_MIN(r->y.outputs + 2, r->y.inputs + r->y.padding);
  int64_t left = TY_MAX(r->x.padding, 0), right = TY_MIN(r->x.outputs + 2, r->x.inputs + r->x.padding);
  int64_t length = plan->regions.across == 1 && top < bottom ? (bottom - top) * r->x.inputs : 0;
  clear(pixels.data, pixels.image);
  for (int64_t image = 0; image < r->images; image++) {
    matrix planes = {input_of(conv, r, image, (channels){group}), 1, r->y.inputs * r->x.inputs};
    fetch_rows(planes.data + (length ? (top - r->y.padding) * r->x.inputs : 0), planes.column, conv->sources, length);
    for (int64_t y = top; y < bottom && left < right; y++) {
      matrix row = matrix_at(planes, (y - r->y.padding) * r->x.inputs + left - r->x.padding, 0);
      copy_matrix(pixels.data + y * pixels.row + left * pixels.pixel, pixels.pixel, row, right - left, conv->sources);
    }
    change_patches(plan, FROM_INPUT, r, image, pixels, NULL, part);
  }
}

/* Between the points and the region's outputs, or their gradients. */
static void change_outputs(winograd_plan *plan, change kind, const region *r, channels filters, int part) {
  const layer *l = plan->layer;
  const real *given = bias_of(&l->conv, filters);
  real bias[WINOGRAD_FILTERS] = {0};
  if (given) copy_row(bias, given, filters.count);
  picture pixels = patch_picture(plan, r, plan->outputs.row, 0, part);
  if (kind == FROM_OUTPUT) clear(pixels.data, pixels.image);
  int64_t length = r->x.outputs == l->out_row ? r->y.outputs * l->out_row : r->x.outputs;
  region one = *r;
  one.images = 1;
  for (int64_t image = 0; image < r->images; image++, one.image++) {
    if (kind == FROM_OUTPUT) {
      fetch_rows(output_of(l, r, image, filters), l->out_plane, filters.count, length);
      transfer(l, &one, filters, pixels, false);
    }
    change_patches(plan, kind, r, image, pixels, bias, part);
    if (kind == TO_OUTPUT) transfer(l, &one, filters, pixels, true);
  }
}

static void change_weights(winograd_plan *plan, channels filters, int part) {
  enum { SOURCES = 8 }; /* at a time */
  const ty_conv *conv = &plan->layer->conv;
  alignas(64) real taps[SOURCES * 9 * WINOGRAD_FILTERS];
  int64_t row = plan->filters;
  clear(taps, row * SOURCES * 9);
  for (int64_t first = 0; first < conv->sources; first += SOURCES) {
    int64_t count = TY_MIN(SOURCES, conv->sources - first);
    copy_matrix(taps, row, transposed(matrix_at(weights_of(conv, filters), 0, first * 9)), count * 9, filters.count);
    for (int64_t c = 0; c < count; c++)
      apply_change(plan, FROM_WEIGHT, (square){taps + c * 9 * row, 3 * row, row}, &plan->weights, first + c, NULL,
                   part);
  }
}

static matrix point_matrix(const point_matrices *self, int point, int part) {
  return (matrix){share_of(&self->memory, part) + point * self->point, self->row, 1};
}

/* Outputs from inputs and weights, or else the weights' gradient: `p.beta` then says whether to add to it. */
static void multiply_points(const winograd_plan *plan, product p, bool gradient, int part) {
  const point_matrices *b = gradient ? &plan->outputs : &plan->weights;
  const point_matrices *out = gradient ? &plan->weights : &plan->outputs;
  p.alpha = 1;
  p.n = p.out_row = plan->filters;
  for (int point = 0; point < (plan->side + 2) * (plan->side + 2); point++) {
    p.a = point_matrix(&plan->inputs, point, part);
    if (gradient) p.a = transposed(p.a);
    p.b = point_matrix(b, point, part);
    p.out = share_of(&out->memory, part) + point * out->point;
    if (p.beta != 0) p.addend = point_matrix(out, point, part);
    multiply(&p, share_of(&plan->space, part));
  }
}

/* Items that follow each other have their weights in common, or else their inputs if there is but one region. */
static void winograd_output_items(void *context, int64_t begin, int64_t end, int part) {
  winograd_plan *plan = context;
  const ty_conv *conv = &plan->layer->conv;
  for (int64_t item = begin; item < end; item++) {
    int64_t index = item % plan->regions.count;
    region r = region_at(plan->layer, &plan->regions, index);
    channels filters = channels_at(item / plan->regions.count, plan->filters, conv->filters);
    if (item == begin || plan->regions.count > 1 || filters.first == 0) change_inputs(plan, &r, filters.group, part);
    if (item == begin || index == 0) change_weights(plan, filters, part);
    multiply_points(plan, (product){.m = patches_of(&r, plan->side), .k = conv->sources}, false, part);
    change_outputs(plan, TO_OUTPUT, &r, filters, part);
  }
}

static void winograd_weight_items(void *context, int64_t begin, int64_t end, int part) {
  static const real no_bias[WINOGRAD_FILTERS];
  winograd_plan *plan = context;
  const ty_conv *conv = &plan->layer->conv;
  int64_t shares = plan->sums.shares, count = plan->regions.count, row = plan->filters;
  for (int64_t item = begin; item < end; item++) {
    channels filters = channels_at(item / shares, plan->filters, conv->filters);
    int64_t share = item % shares, first = share * count / shares;
    for (int64_t index = first; index < (share + 1) * count / shares; index++) {
      region r = region_at(plan->layer, &plan->regions, index);
      change_inputs(plan, &r, filters.group, part);
      change_outputs(plan, FROM_OUTPUT, &r, filters, part);
      product p = {.m = conv->sources, .k = patches_of(&r, plan->side), .beta = index > first ? 1 : 0};
      multiply_points(plan, p, true, part);
    }
    for (int64_t c = 0; c < conv->sources; c++) {
      real taps[9 * WINOGRAD_FILTERS], *sums = weight_sums_of(&plan->sums, share, filters.group, c) + filters.first;
      apply_change(plan, TO_WEIGHT, (square){taps, 3 * row, row}, &plan->weights, c, no_bias, part);
      copy_matrix(sums, conv->filters, (matrix){taps, row, 1}, 9, filters.count);
    }
  }
}

/* The side of the patches that are fastest, or 0 if the direct method is. Costs count multiplications: changing one
   value to or from the points takes as long as CHANGE of them. */
static int winograd_side(const ty_conv *conv) {
  enum { CHANGE = 12 };
  bool fits = conv->y.taps == 3 && conv->x.taps == 3 && conv->y.stride == 1 && conv->x.stride == 1 &&
              conv->y.dilation == 1 && conv->x.dilation == 1 && conv->sources >= 16 && conv->filters >= 16;
  if (!fits || sizeof(real) != sizeof(float)) return 0; /* who asks for float64 wants accuracy first */
  double sources = (double)conv->sources, filters = (double)conv->filters;
  double least = 9 * sources * filters * (double)pixels_of(conv);
  int best = 0;
  for (int side = 2; side <= 4; side += 2) {
    double patches = (double)patches_of(&(region){.images = conv->batch, .y = conv->y, .x = conv->x}, side);
    double changed = sources * filters + patches * (sources * ceil(filters / WINOGRAD_FILTERS) + filters);
    double cost = (side + 2) * (side + 2) * (sources * filters * patches + CHANGE * changed);
    if (cost >= least) continue;
    least = cost;
    best = side;
  }
  return best;
}

static ty_status matrices_new(point_matrices *self, const winograd_plan *plan, int parts, int64_t rows, int64_t row) {
  self->row = row;
  self->point = round_up(rows * row, 2 * LINE) + LINE; /* an odd count of lines spreads the points over the cache */
  return scratch_new(&self->memory, parts, self->point * (plan->side + 2) * (plan->side + 2));
}

/* `*done` stays false if the direct method must do it, because it is faster or because a result is not finite. */
static ty_status try_winograd(bool *done, const layer *l, bool gradient) {
  const ty_conv *conv = &l->conv;
  int side = winograd_side(conv), parts = conv_parts(conv);
  if (!side) return TY_OK;
  __attribute__((cleanup(winograd_free))) winograd_plan plan = {.layer = l, .side = side};
  int64_t sources = round_up(conv->sources, LANES), points = (int64_t)(side + 2) * (side + 2);
  int64_t patches = patches_of(&(region){.images = conv->batch, .y = conv->y, .x = conv->x}, side);
  int64_t fitting = REGION_BYTES / (points * (sources + TY_MIN(conv->filters, WINOGRAD_FILTERS)) * (int)sizeof(real));
  int64_t wanted = divide_up(patches, TY_MAX(fitting, LEAST_PATCHES) * 3 / 2);
  plan.filters = even_block(conv->filters, wanted == 1 ? PANEL : WINOGRAD_FILTERS, LANES);
  int64_t blocks = conv->groups * divide_up(conv->filters, plan.filters), each = divide_up(parts, blocks);
  plan.regions = cut_regions(conv, round_up(wanted, each), side);
  int64_t shares = gradient ? TY_MIN(each, plan.regions.count) : plan.regions.count;
  parts = (int)TY_MIN(parts, blocks * shares);

  const tiling *t = &plan.regions;
  patches = t->images * (t->rows / side) * (t->columns / side);
  TY_TRY(matrices_new(&plan.inputs, &plan, parts, patches, sources));
  TY_TRY(matrices_new(&plan.weights, &plan, parts, conv->sources, plan.filters));
  TY_TRY(matrices_new(&plan.outputs, &plan, parts, patches, plan.filters));
  TY_TRY(scratch_new(&plan.picture, parts, (t->rows + 2) * (t->columns + 2) * TY_MAX(sources, plan.filters)));
  TY_TRY(scratch_new(&plan.space, parts, product_scratch(plan.filters, gradient ? patches : conv->sources)));
  if (gradient) TY_TRY(weight_sums_new(&plan.sums, conv, shares));
  ty_parallel_run(blocks * shares, parts, gradient ? winograd_weight_items : winograd_output_items, &plan);
  if (gradient) weight_sums_finish(&plan.sums);
  *done = !atomic_load(&plan.spoilt);
  return TY_OK;
}

#endif
