/* The weights of attention, for one head and a panel of its queries. They are held transposed, a row for each key and
   a lane for each query, so keys and values are read as they lie and no sum crosses the lanes of a vector. */
#ifndef TY_CPU_SEQUENCE_WEIGHTS_H
#define TY_CPU_SEQUENCE_WEIGHTS_H

#include "cpu/sequence/panel.h"

enum { MASK_KEYS = 64 }; /* of a mask, which are turned at a time */

typedef struct {
  const ty_attention *job;
  int64_t index;
  matrix query, key, value;
  int64_t mask; /* the offset of its own */
} head;

static int64_t offset_of(const ty_attention *job, const ty_heads *all, int64_t index) {
  int64_t offset = 0;
  for (int axis = job->batch.ndim - 1; axis >= 0; index /= job->batch.size[axis--])
    offset += index % job->batch.size[axis] * all->batch[axis];
  return offset;
}

static real *start_of(const head *h, const ty_heads *all) {
  return (real *)all->data + offset_of(h->job, all, h->index);
}

static matrix matrix_of(const head *h, const ty_heads *all) {
  return (matrix){start_of(h, all), all->row, all->column};
}

static head head_at(const ty_attention *job, int64_t index) {
  head h = {job, index, .mask = offset_of(job, &job->mask, index)};
  h.query = matrix_of(&h, &job->query);
  h.key = matrix_of(&h, &job->key);
  h.value = matrix_of(&h, &job->value);
  return h;
}

/* How many keys the queries before `end` may see. */
static int64_t keys_seen(const ty_attention *job, int64_t end) {
  return job->causal ? TY_MIN(job->keys, end) : job->keys;
}

/* What the mask adds to the scores of one query, for `count` keys from `first`. */
static void read_mask(real *restrict out, const head *h, int64_t query, int64_t first, int64_t count) {
  const ty_heads *mask = &h->job->mask;
  int64_t step = mask->column, at = h->mask + query * mask->row + first * step;
  if (!h->job->bool_mask) {
    copy_matrix(out, 0, (matrix){(const real *)mask->data + at, 0, step}, 1, count);
    return;
  }
  const uint8_t *seen = (const uint8_t *)mask->data + at;
  if (step == 1)
    for (int64_t j = 0; j < count; j++) out[j] = seen[j] ? 0 : (real)-INFINITY;
  else
    for (int64_t j = 0; j < count; j++) out[j] = seen[j * step] ? 0 : (real)-INFINITY;
}

/* Some queries that follow each other, at most WIDTH. */
typedef struct {
  int64_t first, count;
  int64_t keys;  /* that they may see */
  real *weights; /* keys x WIDTH, each lane yet to be multiplied by */
  real factor[WIDTH];
} block;

static void add_mask(const block *b, const head *h) {
  real rows[WIDTH * MASK_KEYS], turned[MASK_KEYS * WIDTH];
  for (int64_t first = 0; first < b->keys; first += MASK_KEYS) {
    int64_t count = TY_MIN(MASK_KEYS, b->keys - first);
    real *scores = b->weights + first * WIDTH;
    if (h->job->mask.row == 0) {
      read_mask(rows, h, 0, first, count);
      for (int64_t j = 0; j < count; j++)
        for (int lane = 0; lane < WIDTH; lane++) scores[j * WIDTH + lane] += rows[j];
      continue;
    }
    for (int64_t i = 0; i < b->count; i++) read_mask(rows + i * MASK_KEYS, h, b->first + i, first, count);
    pack_panel(turned, (matrix){rows, 1, MASK_KEYS}, count, b->count);
    for (int64_t i = 0; i < count * WIDTH; i++) scores[i] += turned[i];
  }
}

static void hide_later_keys(const block *b) {
  for (int64_t key = b->first + 1; key < b->keys; key++) {
    real *scores = b->weights + key * WIDTH;
    int hidden = (int)(key - b->first);
#pragma omp simd
    for (int lane = 0; lane < WIDTH; lane++) scores[lane] = lane < hidden ? (real)-INFINITY : scores[lane];
  }
}

/* A query that sees no key gets weights of 0. A NaN needs no care in the search, since it spoils the sum. */
static inline real shift_for(real largest) { return largest == (real)-INFINITY ? 0 : largest; }
static inline real factor_for(double total) { return total == 0 ? 0 : (real)(1 / total); }

static void exponentiate(block *b) {
  real largest[WIDTH], *scores = b->weights;
  double total[WIDTH] = {0};
  for (int lane = 0; lane < WIDTH; lane++) largest[lane] = (real)-INFINITY;
  for (int64_t at = 0; at < b->keys * WIDTH; at += WIDTH) {
#pragma omp simd
    for (int lane = 0; lane < WIDTH; lane++)
      largest[lane] = scores[at + lane] > largest[lane] ? scores[at + lane] : largest[lane];
  }
  for (int lane = 0; lane < WIDTH; lane++) largest[lane] = shift_for(largest[lane]);
  for (int64_t first = 0; first < b->keys; first += STRETCH) {
    real sum[WIDTH] = {0};
    for (int64_t at = first * WIDTH, end = TY_MIN(first + STRETCH, b->keys) * WIDTH; at < end; at += WIDTH) {
#pragma omp simd
      for (int lane = 0; lane < WIDTH; lane++) {
        scores[at + lane] = TY_DECAY(scores[at + lane] - largest[lane]);
        sum[lane] += scores[at + lane];
      }
    }
    for (int lane = 0; lane < WIDTH; lane++) total[lane] += sum[lane];
  }
  for (int lane = 0; lane < WIDTH; lane++) b->factor[lane] = factor_for(total[lane]);
}

static void scale_all(real *x, int64_t count, real factor) {
  for (int64_t i = 0; i < count; i++) x[i] *= factor;
}

/* Weighs the keys for the queries from `first`. `weights` has room for a panel of keys, and `spare` of features. */
static block weigh(const head *h, int64_t first, real *weights, real *spare) {
  const ty_attention *job = h->job;
  block b = {first, TY_MIN(WIDTH, job->queries - first), .weights = weights};
  b.keys = keys_seen(job, first + b.count);
  pack_panel(spare, transposed(matrix_at(h->query, first, 0)), job->features, b.count);
  scale_all(spare, job->features * WIDTH, (real)job->scale);
  multiply_panel(&(panel_product){h->key, b.keys, job->features, spare, WIDTH, weights, WIDTH});
  if (job->mask.data) add_mask(&b, h);
  if (job->causal) hide_later_keys(&b);
  exponentiate(&b);
  return b;
}

#endif
