/* Spreads a batch of products over the threads. */
#ifndef TY_CPU_DENSE_BATCH_H
#define TY_CPU_DENSE_BATCH_H

#include "base/share.h"
#include "cpu/dense/library.h"
#include "cpu/dense/slim.h"
#include "cpu/dense/sparse.h"
#include "cpu/dense/thin.h"

typedef void direct_method(const product *p);

/* Each product of the batch is cut into pieces: stretches of the sums, and in each a grid of the result. */
typedef struct {
  const ty_product *whole;
  product first;
  int64_t count;                /* of products */
  int64_t height, width, depth; /* of a piece */
  int64_t down, across, deep;   /* pieces each way */
  int64_t pieces, bundle;       /* in all, and in one item of work */
  direct_method *direct;        /* if set, it does the pieces, with no scratch memory */
  bool thin, keeps;             /* the second: pieces above each other pack `b` once */
  const ty_blas *library;       /* if it does the pieces */
  scratch space, partial;       /* for each thread; for each stretch after the first, a result */
} batch_plan;

static real real_of(ty_value number) { return number.tag == TY_V_FLOAT ? (real)number.real : (real)number.integer; }
static matrix matrix_of(const ty_matrices *self) { return (matrix){self->data, self->row, self->column}; }

static product product_at(const batch_plan *plan, int64_t index) {
  const ty_product *whole = plan->whole;
  product p = plan->first;
  p.out += index * p.m * p.n;
  for (int axis = whole->batch.ndim - 1; index > 0; index /= whole->batch.size[axis--]) {
    int64_t at = index % whole->batch.size[axis];
    p.a.data += at * whole->a.batch[axis];
    p.b.data += at * whole->b.batch[axis];
    if (p.addend.data) p.addend.data += at * whole->addend.batch[axis];
  }
  return p;
}

static product piece_at(const batch_plan *plan, int64_t index) {
  if (plan->pieces == plan->count) return product_at(plan, index);
  int64_t row = index % plan->down * plan->height;
  index /= plan->down;
  int64_t column = index % plan->across * plan->width;
  index /= plan->across;
  int64_t stretch = index % plan->deep, first = stretch * plan->depth;
  product p = product_at(plan, index / plan->deep);
  p.m = TY_MIN(plan->height, p.m - row);
  p.n = TY_MIN(plan->width, p.n - column);
  p.k = TY_MIN(plan->depth, p.k - first);
  p.a = matrix_at(p.a, row, first);
  p.b = matrix_at(p.b, first, column);
  p.addend = stretch ? (matrix){0} : matrix_at(p.addend, row, column);
  p.out = (stretch ? share_of(&plan->partial, stretch - 1) : p.out) + row * p.out_row + column;
  return p;
}

static void multiply_pieces(void *context, int64_t item, int64_t previous, int part) {
  const batch_plan *plan = context;
  int64_t end = TY_MIN((item + 1) * plan->bundle, plan->pieces);
  for (int64_t index = item * plan->bundle; index < end; index++) {
    product p = piece_at(plan, index);
    if (plan->keeps) p.packing = ty_continues(item, previous, plan->down) ? ALREADY_PACKED : PACK_AND_KEEP;
    if (plan->direct)
      plan->direct(&p);
    else if (plan->library)
      multiply_in_library(plan->library, &p);
    else
      multiply(&p, share_of(&plan->space, part));
  }
}

/* Finds the grid that is done soonest. Every piece packs its own columns of `b`, which costs as much as PACKING rows
   of the result do, and reads its own rows of `a`. */
static void cut_result(batch_plan *plan, int parts) {
  enum { PACKING = 12, READING = 8 };
  int64_t m = plan->first.m, n = plan->first.n, least = INT64_MAX;
  for (int64_t down = 1; down <= parts; down++) {
    int64_t height = TY_MIN(round_up(divide_up(m, down), 2), m);
    for (int64_t across = 1; across * down <= parts; across++) {
      int64_t width = TY_MIN(round_up(divide_up(n, across), PANEL), n);
      int64_t turns = divide_up(plan->count * divide_up(m, height) * divide_up(n, width), parts);
      int64_t cost = times(turns, times(height + PACKING, width + READING));
      if (cost >= least) continue;
      least = cost;
      plan->height = height;
      plan->width = width;
    }
  }
}

/* The pieces that each of those of the plan should become, to give every thread its turns. */
static int64_t finer_by(const batch_plan *plan, int parts) {
  const product *p = &plan->first;
  int64_t grid = divide_up(p->m, plan->height) * divide_up(p->n, plan->width) * divide_up(p->k, plan->depth);
  int64_t worth = times(times(plan->height + 3, plan->width + 3), plan->depth) / PART_WORK;
  return TY_MAX(TY_MIN(divide_up((int64_t)parts * TY_TURNS, plan->count * grid), worth), 1);
}

/* A thin product waits for its large operand, so that is cut where the parts stay contiguous. */
static void cut_thin(batch_plan *plan, int parts) {
  const product *p = &plan->first;
  bool turned = p->n < p->m, by_rows = (turned ? p->a.column : p->b.row) != 1;
  int64_t length = TY_MAX(p->m, p->n), pieces = TY_MAX(finer_by(plan, parts), divide_up(parts, plan->count));
  if (plan->count == 1 && p->k >= 32 * parts && length < (by_rows ? 2 * RUN : AT_ONCE) * parts)
    plan->depth = round_up(TY_MAX(divide_up(p->k, pieces), 32), LINE);
  else
    *(turned ? &plan->height : &plan->width) = even_block(length, TY_MAX(length / pieces, by_rows ? 16 * LINE : 1), 4);
}

/* Cuts the pieces into blocks of columns, and those into bands of rows, which share the packing of their block. */
static void cut_finer(batch_plan *plan, int parts) {
  int64_t width = even_block(plan->width, BLOCK / even_block(plan->depth, DEPTH, 1), PANEL);
  plan->width = TY_MIN(width, plan->width);
  int64_t bands = finer_by(plan, parts), least = plan->width * plan->depth > BLOCK ? BAND : BAND / 2;
  if (bands > 1 && plan->height >= 2 * least && fits_shelf(plan->width, plan->depth)) {
    plan->keeps = true;
    plan->height = TY_MAX(round_up(plan->height / bands - TILE_ROWS + 1, TILE_ROWS), least);
  } else if (bands > 1) {
    plan->width = TY_MIN(even_block(plan->width, TY_MAX(plan->width / bands, 8 * PANEL), PANEL), plan->width);
  }
}

static void cut(batch_plan *plan, int parts) {
  const product *p = &plan->first;
  plan->height = p->m;
  plan->width = p->n;
  plan->depth = p->k;
  int64_t stretches = plan->count == 1 ? p->k / TY_MAX(DEPTH, 4 * TY_MAX(p->m, p->n)) / parts : 0;
  if (parts > 1 && plan->thin)
    cut_thin(plan, parts);
  else if (parts > 1 && stretches > 0)
    plan->depth = round_up(divide_up(p->k, TY_MIN(stretches, TY_TURNS) * parts), LINE);
  else if (parts > 1)
    cut_result(plan, parts);
  if (!plan->direct) plan->library = library_for(p, plan->height, plan->width, plan->depth, parts);
  if (parts > 1 && p->k > 1 && !plan->thin && !plan->library) cut_finer(plan, parts);
  plan->down = divide_up(p->m, plan->height);
  plan->across = divide_up(p->n, plan->width);
  plan->deep = divide_up(p->k, plan->depth);
  plan->pieces = plan->count * plan->down * plan->across * plan->deep;
  plan->bundle = plan->keeps ? 1 : TY_MAX(plan->pieces / parts / (4 * (int64_t)TY_TURNS), 1);
}

static ty_status multiply_in_pieces(batch_plan *plan, int parts) {
  cut(plan, parts);
  int64_t items = divide_up(plan->pieces, plan->bundle), size = plan->first.m * plan->first.n;
  parts = (int)TY_MIN(parts, items);
  if (!plan->direct && !plan->library)
    TY_TRY(scratch_new(&plan->space, parts, product_scratch(plan->width, plan->depth, plan->keeps)));
  if (plan->deep > 1) TY_TRY(scratch_new(&plan->partial, plan->deep - 1, size));
  ty_share_items(items, parts, multiply_pieces, plan);
  for (int64_t stretch = 1; stretch < plan->deep; stretch++) {
    const real *partial = share_of(&plan->partial, stretch - 1);
    for (int64_t i = 0; i < size; i++) plan->first.out[i] += partial[i];
  }
  return TY_OK;
}

static void multiply_tiny_range(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const batch_plan *plan = context;
  const ty_product *whole = plan->whole;
  int last = whole->batch.ndim - 1;
  batch_steps next = {whole->a.batch[last], whole->b.batch[last], whole->addend.data ? whole->addend.batch[last] : 0};
  for (int64_t count = 0; begin < end; begin += count) {
    count = TY_MIN(TY_MIN(end - begin, whole->batch.size[last] - begin % whole->batch.size[last]), 64);
    product p = product_at(plan, begin);
    multiply_tiny(&p, next, count);
  }
}

static void scale_addends(const batch_plan *plan) {
  for (int64_t index = 0; index < plan->count; index++) {
    product p = product_at(plan, index);
    for (int64_t i = 0; i < p.m; i++)
      for (int64_t j = 0; j < p.n; j++) *p.out++ = p.addend.data ? p.beta * *matrix_at(p.addend, i, j).data : 0;
  }
}

static ty_status multiply_as_given(const ty_product *whole) {
  product p = {.m = whole->m,
               .n = whole->n,
               .k = whole->k,
               .a = matrix_of(&whole->a),
               .b = matrix_of(&whole->b),
               .addend = matrix_of(&whole->addend),
               .alpha = real_of(whole->alpha),
               .beta = real_of(whole->beta),
               .out = whole->out,
               .out_row = whole->n};
  int64_t count = 1;
  for (int axis = 0; axis < whole->batch.ndim; axis++) count *= whole->batch.size[axis];
  bool thin = is_thin(&p);
  direct_method *direct = thin ? multiply_thin : is_slim(&p) ? multiply_slim : NULL;
  /* A product with few rows or columns takes as long as one with a vector's worth of them. */
  int64_t work = times(times(count, p.k), times(p.m + 3, p.n + LANES / 4));
  /* Tiles are so fast that a small result takes longer to fetch from another core than to make. */
  int parts = ty_parallel_parts(work, thin || count > 1 ? PART_WORK : 4 * PART_WORK);
  bool done = false;
  if (count == 1) TY_TRY(try_sparse(&done, &p, parts));
  if (done) return TY_OK;
  if (count == 1 && parts == 1 && p.k > 0 && (direct || product_scratch(p.n, p.k, false) <= 2 * NEAR)) {
    alignas(64) real space[2 * NEAR];
    direct ? direct(&p) : multiply(&p, space);
    return TY_OK;
  }
  batch_plan plan = {.whole = whole, .first = p, .count = count, .direct = direct, .thin = thin};
  if (p.k == 0) {
    scale_addends(&plan);
    return TY_OK;
  }
  if (count > 1 && is_tiny(&p)) {
    ty_parallel_for(count, PART_MOVES / (p.m * p.n * (p.k + 2)), multiply_tiny_range, &plan);
    return TY_OK;
  }
  ty_status status = multiply_in_pieces(&plan, parts);
  scratch_free(&plan.space);
  scratch_free(&plan.partial);
  return status;
}

static ty_matrices turned_over(const ty_matrices *self) { return (ty_matrices){self->data, self->column, self->row}; }

/* A `b` whose columns are contiguous is costly to pack. For a few rows it is better to make the result's transpose,
   which reads that operand where it lies. */
static ty_status multiply_batch(const ty_product *p) {
  bool turns = p->batch.ndim == 0 && p->m > 2 && p->m <= 2 * PANEL && p->b.row == 1 && p->n >= 4 * TY_MAX(p->m, THIN) &&
               p->k >= 8 * TY_MAX(p->m, THIN) && !(p->a.column == 1 && suits_dots(p->m, p->n, p->k));
  if (!turns) return multiply_as_given(p);
  SCRATCH result = {0};
  TY_TRY(scratch_new(&result, 1, p->m * p->n));
  ty_product other = {p->dtype,
                      p->n,
                      p->m,
                      p->k,
                      .a = turned_over(&p->b),
                      .b = turned_over(&p->a),
                      .addend = turned_over(&p->addend),
                      .alpha = p->alpha,
                      .beta = p->beta,
                      .out = result.data};
  TY_TRY(multiply_as_given(&other));
  copy_matrix(p->out, p->n, (matrix){result.data, 1, p->m}, p->m, p->n);
  return TY_OK;
}

#endif
