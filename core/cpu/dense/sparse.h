/* Products whose `a` is zero in about half of its places or more, as what has passed a ReLU is, and its gradient too.
   Each other element of a row of `a` adds its multiple of a row of `b` to sums in registers. That takes a load for each
   multiplication, so a panel of `b` is only as deep as the first-level cache can hold. */
#ifndef TY_CPU_DENSE_SPARSE_H
#define TY_CPU_DENSE_SPARSE_H

#include "base/share.h"
#include "cpu/dense/product.h"

/* Elsewhere a load is dearer beside a multiplication, or ReLUs are rare. */
#if REAL_IS_FLOAT && defined(__FMA__)
#define SKIPS_ZEROS (sizeof(real) == sizeof(float))
#else
#define SKIPS_ZEROS false
#endif

enum {
  FEWEST_SUMS = 8, /* the vectors across a panel: enough to hide the latency of a multiplication, */
  MOST_SUMS = 12,  /* and few enough for the registers */
  LAYER = TY_MIN(2048 / VECTOR_BYTES, 64), /* the rows of a panel, each of which has a bit in a mask */
  SLAB = 256,                              /* the most rows of `a` that pass over it */
};

typedef struct {
  product block;          /* at most DEPTH deep */
  int64_t height, width;  /* of an item of work */
  int64_t across;         /* items */
  scratch slab, masks;    /* a share for each thread: rows of `a`, and [layers][height] of their nonzero places */
  scratch panel, carried; /* and the sums from one layer to the next */
} sparse_plan;

static void sparse_free(sparse_plan *plan) {
  scratch *owned[] = {&plan->slab, &plan->masks, &plan->panel, &plan->carried};
  for (int i = 0; i < TY_COUNT(owned); i++) scratch_free(owned[i]);
}

static uint64_t nonzero_places(const real *row, int64_t count) {
  uint64_t mask = 0;
  int64_t k = 0;
#ifdef __AVX__
  for (; sizeof(real) == sizeof(float) && k + 8 <= count; k += 8) {
    __m256 nonzero = _mm256_cmp_ps(_mm256_loadu_ps((const float *)row + k), _mm256_setzero_ps(), _CMP_NEQ_UQ);
    mask |= (uint64_t)_mm256_movemask_ps(nonzero) << k;
  }
#endif
  for (; k < count; k++) mask |= (uint64_t)(row[k] != 0) << k;
  return mask;
}

/* `count` is a multiple of LANES. */
static bool is_finite(const real *values, int64_t count) {
  vector checks[4] = {0};
  int64_t i = 0;
  for (; i + 4 * LANES <= count; i += 4 * LANES) {
    UNROLLED for (int64_t v = 0; v < 4; v++) checks[v] += load(values + i + v * LANES) * 0;
  }
  for (; i < count; i += LANES) checks[0] += load(values + i) * 0;
  return sum_lanes(checks[0] + checks[1] + checks[2] + checks[3]) == 0;
}

/* One layer of an item. */
typedef struct {
  product item;          /* whose `a` has contiguous rows, and starts at the layer */
  const uint64_t *masks; /* for each row */
  uint64_t forced;       /* places that count even if they are zero */
  const real *panel;
  real *carried;
  bool first, last;
} sparse_pass;

static void finish_ragged_row(const product *p, int64_t row, const real *sums) {
  const real alpha = p->alpha, beta = p->beta, *addend = matrix_at(p->addend, row, 0).data;
  const int64_t count = p->n, step = p->addend.column;
  real *out = p->out + row * p->out_row;
  for (int64_t j = 0; j < count; j++) out[j] = addend ? alpha * sums[j] + beta * addend[j * step] : alpha * sums[j];
}

SPECIALISED void finish_row(const product *p, int64_t row, vector *sums, int vectors) {
  const real *addend = matrix_at(p->addend, row, 0).data;
  real *out = p->out + row * p->out_row;
  UNROLLED for (int64_t v = 0; v < vectors; v++) sums[v] *= p->alpha;
  if (addend && p->addend.column == 0) {
    UNROLLED for (int64_t v = 0; v < vectors; v++) sums[v] += p->beta * splat(*addend);
  } else if (addend) {
    UNROLLED for (int64_t v = 0; v < vectors; v++) sums[v] += p->beta * load(addend + v * LANES);
  }
  UNROLLED for (int64_t v = 0; v < vectors; v++) store(out + v * LANES, sums[v]);
}

SPECIALISED void pass_over_panel(const sparse_pass *pass, int vectors) {
  const sparse_pass s = *pass;
  const int64_t width = (int64_t)vectors * LANES;
  for (int64_t row = 0; row < s.item.m; row++) {
    const real *a = s.item.a.data + row * s.item.a.row;
    real *carried = s.carried + row * width;
    vector sums[MOST_SUMS];
    UNROLLED for (int64_t v = 0; v < vectors; v++) sums[v] = (vector){0};
    if (!s.first) {
      UNROLLED for (int64_t v = 0; v < vectors; v++) sums[v] = load(carried + v * LANES);
    }
    if (s.last) {
      UNROLLED for (int i = 0; i < width; i += LINE) __builtin_prefetch(s.item.out + row * s.item.out_row + i, 1);
    }
    for (uint64_t mask = s.masks[row] | s.forced; mask; mask &= mask - 1) {
      uint64_t k = (unsigned)__builtin_ctzll(mask);
      vector factor = splat(a[k]);
      const real *b = s.panel + k * width;
      __asm__("" : "+r"(b)); /* or each load has an index, which splits it in two on some processors */
      UNROLLED for (int64_t v = 0; v < vectors; v++) sums[v] += factor * load(b + v * LANES);
    }
    if (s.last && s.item.n == width) {
      finish_row(&s.item, row, sums, vectors);
      continue;
    }
    UNROLLED for (int64_t v = 0; v < vectors; v++) store(carried + v * LANES, sums[v]);
    if (s.last) finish_ragged_row(&pass->item, row, carried);
  }
}

/* Items go through the panels, then the slabs. */
static void sparse_item(void *context, int64_t item, int64_t previous, int part) {
  const sparse_plan *plan = context;
  const int64_t row = item / plan->across * plan->height, column = item % plan->across * plan->width;
  const int64_t depth = plan->block.k, width = plan->width;
  product p = plan->block;
  p.m = TY_MIN(plan->height, p.m - row);
  p.n = TY_MIN(width, p.n - column);
  p.a = matrix_at(p.a, row, 0);
  p.addend = matrix_at(p.addend, row, column);
  p.out += row * p.out_row + column;
  bool prepared = ty_continues(item, previous, plan->across);
  if (p.a.column != 1) {
    if (!prepared) copy_matrix(share_of(&plan->slab, part), depth, p.a, p.m, depth);
    p.a = (matrix){share_of(&plan->slab, part), depth, 1};
  }
  uint64_t *masks = (uint64_t *)offsets_of(&plan->masks, part);
  real *panel = share_of(&plan->panel, part);
  if (p.n < width) clear(panel, LAYER * width);
  for (int64_t first = 0; first < depth; first += LAYER, masks += plan->height) {
    int64_t count = TY_MIN(LAYER, depth - first);
    sparse_pass s = {p, masks, 0, panel, share_of(&plan->carried, part), first == 0, first + count == depth};
    s.item.a.data += first;
    for (int64_t i = 0; !prepared && i < p.m; i++) masks[i] = nonzero_places(s.item.a.data + i * p.a.row, count);
    copy_matrix(panel, width, matrix_at(p.b, first, column), count, p.n);
    if (!is_finite(panel, count * width)) s.forced = UINT64_MAX >> (64 - count); /* zero times that is NaN */
    UNROLLED for (int vectors = FEWEST_SUMS; vectors <= MOST_SUMS; vectors++) {
      if (vectors * LANES == width) pass_over_panel(&s, vectors);
    }
  }
}

/* Whether enough of a sample is zero. Steps of irrational shares of the sides fall in with no pattern of the matrix. */
static bool looks_sparse(const product *p) {
  enum { SAMPLE = 128, ENOUGH = 56, DOUBT = 8 };
  int zeros = 0;
  for (uint32_t i = 1; i <= SAMPLE; i++) {
    int64_t row = (int64_t)(0x1p-32 * (i * 0xC13FA9A9U) * (double)p->m);
    int64_t column = (int64_t)(0x1p-32 * (i * 0x91E10DA5U) * (double)p->k);
    zeros += *matrix_at(p->a, row, column).data == 0;
    if (zeros < (int)i * ENOUGH / SAMPLE - DOUBT) return false;
  }
  return zeros >= ENOUGH;
}

/* The width of the panels that wastes the least, counting the loads of `a` as one vector more. */
static int64_t panel_width(int64_t n, int64_t slabs, int parts) {
  int64_t best = 0, least = INT64_MAX;
  for (int64_t vectors = MOST_SUMS; vectors >= FEWEST_SUMS; vectors--) {
    int64_t cost = divide_up(slabs * divide_up(n, vectors * LANES), parts) * (vectors + 1);
    if (cost >= least) continue;
    least = cost;
    best = vectors * LANES;
  }
  return best;
}

/* `*done` stays false if it is faster to multiply the zeros too: finding them pays only over several panels. */
static ty_status try_sparse(bool *done, const product *p, int parts) {
  if (!SKIPS_ZEROS || p->m < 64 || p->k < 64 || p->n < 4 * FEWEST_SUMS * LANES) return TY_OK;
  int64_t depth = even_block(p->k, DEPTH, 1), height = even_block(p->m, SLAB, 1), slabs = divide_up(p->m, height);
  int64_t width = panel_width(p->n, slabs, parts), across = divide_up(p->n, width);
  if (slabs * across < parts || !looks_sparse(p)) return TY_OK;
  __attribute__((cleanup(sparse_free))) sparse_plan plan = {*p, height, width, across};
  if (p->a.column != 1) TY_TRY(scratch_new(&plan.slab, parts, height * depth));
  TY_TRY(offsets_new(&plan.masks, parts, height * divide_up(depth, LAYER)));
  TY_TRY(scratch_new(&plan.panel, parts, LAYER * width));
  TY_TRY(scratch_new(&plan.carried, parts, height * width));
  plan.block.addend = adjacent_addend(p);
  for (int64_t first = 0; first < p->k; first += depth) {
    plan.block.k = TY_MIN(depth, p->k - first);
    plan.block.a = matrix_at(p->a, 0, first);
    plan.block.b = matrix_at(p->b, first, 0);
    ty_share_items(slabs * across, parts, sparse_item, &plan);
    plan.block.addend = (matrix){p->out, p->out_row, 1};
    plan.block.beta = 1;
  }
  *done = true;
  return TY_OK;
}

#endif
