/* Attention for one query at a time, as in generating text. It would leave most lanes of a panel idle, so here the
   vectors run along the features, which must be adjacent, and keys and values pass once at the speed of memory. */
#ifndef TY_CPU_SEQUENCE_LONE_QUERY_H
#define TY_CPU_SEQUENCE_LONE_QUERY_H

#include "cpu/sequence/weights.h"

enum { TOGETHER = 4 }; /* keys or values that share a loop */

SPECIALISED void score_keys(real *scores, const real *query, matrix key, int64_t features, int keys) {
  vector sums[TOGETHER] = {0};
  int64_t whole = features - features % LANES;
  for (int64_t i = 0; i < whole; i += LANES) {
    UNROLLED for (int j = 0; j < keys; j++) sums[j] += load(query + i) * load(key.data + j * key.row + i);
  }
  UNROLLED for (int j = 0; j < keys; j++) scores[j] = sum_lanes(sums[j]);
  for (int64_t i = whole; i < features; i++) {
    UNROLLED for (int j = 0; j < keys; j++) scores[j] += query[i] * key.data[j * key.row + i];
  }
}

SPECIALISED void add_values(real *restrict sums, const real *weights, matrix value, int64_t features, int keys) {
#pragma omp simd
  for (int64_t i = 0; i < features; i++) {
    real sum = 0;
    UNROLLED for (int j = 0; j < keys; j++) sum += weights[j] * value.data[j * value.row + i];
    sums[i] += sum;
  }
}

/* Returns the largest score. */
static real score_lone(real *scores, const head *h, int64_t query, int64_t keys, real *spare) {
  int64_t features = h->job->features, j = 0;
  copy_matrix(spare, 0, matrix_at(h->query, query, 0), 1, features);
  scale_all(spare, features, (real)h->job->scale);
  for (; j + TOGETHER <= keys; j += TOGETHER)
    score_keys(scores + j, spare, matrix_at(h->key, j, 0), features, TOGETHER);
  for (; j < keys; j++) score_keys(scores + j, spare, matrix_at(h->key, j, 0), features, 1);
  if (h->job->mask.data) {
    read_mask(scores + keys, h, query, 0, keys);
    for (j = 0; j < keys; j++) scores[j] += scores[keys + j];
  }
  real largest = (real)-INFINITY;
#pragma omp simd reduction(max : largest)
  for (j = 0; j < keys; j++) largest = scores[j] > largest ? scores[j] : largest;
  return largest;
}

/* `scores` has room for two rows of keys, and `spare` for a row of either kind of features. */
static void attend_lone(const head *h, int64_t query, real *scores, real *spare) {
  int64_t keys = keys_seen(h->job, query + 1), features = h->job->value_features;
  real shift = shift_for(score_lone(scores, h, query, keys, spare));
  real *out = start_of(h, &h->job->output) + query * h->job->output.row;
  double total = 0;
  clear(out, features);
  for (int64_t j = 0; j < keys;) {
    int64_t end = TY_MIN(j + STRETCH, keys);
    real sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = j; i < end; i++) {
      scores[i] = TY_DECAY(scores[i] - shift);
      sum += scores[i];
    }
    total += sum;
    clear(spare, features);
    for (; j + TOGETHER <= end; j += TOGETHER)
      add_values(spare, scores + j, matrix_at(h->value, j, 0), features, TOGETHER);
    for (; j < end; j++) add_values(spare, scores + j, matrix_at(h->value, j, 0), features, 1);
    for (int64_t i = 0; i < features; i++) out[i] += spare[i];
  }
  scale_all(out, features, factor_for(total));
}

#endif
