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

static void score_all(real *scores, const real *query, matrix key, int64_t features, int64_t keys) {
  int64_t j = 0;
  for (; j + TOGETHER <= keys; j += TOGETHER) score_keys(scores + j, query, matrix_at(key, j, 0), features, TOGETHER);
  for (; j < keys; j++) score_keys(scores + j, query, matrix_at(key, j, 0), features, 1);
}

/* The sum of the rows of `value` by their weights, times a factor. */
static void mix_lone(real *out, const real *weights, real factor, matrix value, int64_t features, int64_t keys,
                     real *spare) {
  clear(out, features);
  for (int64_t j = 0; j < keys;) {
    int64_t end = TY_MIN(j + STRETCH, keys);
    clear(spare, features);
    for (; j + TOGETHER <= end; j += TOGETHER)
      add_values(spare, weights + j, matrix_at(value, j, 0), features, TOGETHER);
    for (; j < end; j++) add_values(spare, weights + j, matrix_at(value, j, 0), features, 1);
    for (int64_t i = 0; i < features; i++) out[i] += spare[i];
  }
  scale_all(out, features, factor);
}

/* Returns the largest score. */
static real score_lone(real *scores, const head *h, int64_t query, int64_t keys, real *spare) {
  int64_t features = h->job->features;
  copy_matrix(spare, 0, matrix_at(h->query, query, 0), 1, features);
  scale_all(spare, features, (real)h->job->scale);
  score_all(scores, spare, h->key, features, keys);
  if (h->job->mask.data) {
    read_mask(scores + keys, h, query, 0, keys);
    for (int64_t j = 0; j < keys; j++) scores[j] += scores[keys + j];
  }
  real largest = (real)-INFINITY;
#pragma omp simd reduction(max : largest)
  for (int64_t j = 0; j < keys; j++) largest = scores[j] > largest ? scores[j] : largest;
  return largest;
}

/* Returns the factor that the weights still need. They have room for two rows of keys, and `spare` for a row of either
   kind of features. */
static real weigh_lone(real *weights, const head *h, int64_t query, int64_t keys, real *spare) {
  real shift = shift_for(score_lone(weights, h, query, keys, spare));
  double total = 0;
  for (int64_t j = 0; j < keys; j += STRETCH) {
    int64_t end = TY_MIN(j + STRETCH, keys);
    real sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = j; i < end; i++) {
      weights[i] = TY_DECAY(weights[i] - shift);
      sum += weights[i];
    }
    total += sum;
  }
  return factor_for(total);
}

static void attend_lone(const head *h, int64_t query, real *weights, real *spare) {
  const ty_attention *job = h->job;
  int64_t keys = keys_seen(job, query + 1);
  real factor = weigh_lone(weights, h, query, keys, spare);
  real *out = start_of(h, &job->output) + query * job->output.row;
  mix_lone(out, weights, factor, h->value, job->value_features, keys, spare);
}

/* Adds a query's row of `from`, by each key's weight, to that key's row of a gradient. The first query sets them. */
static void spread_lone(const head *h, const ty_heads *gradient, const real *weights, matrix from, int64_t query,
                        int64_t features, real *restrict spare) {
  copy_matrix(spare, 0, matrix_at(from, query, 0), 1, features);
  real *out = start_of(h, gradient);
  for (int64_t j = 0, keys = keys_seen(h->job, query + 1); j < (query ? keys : h->job->keys); j++) {
    real *restrict row = out + j * gradient->row, weight = j < keys ? weights[j] : 0;
    if (j >= keys)
      clear(row, features);
    else if (query)
      for (int64_t i = 0; i < features; i++) row[i] += weight * spare[i];
    else
      for (int64_t i = 0; i < features; i++) row[i] = weight * spare[i];
  }
}

/* The queries must come in order. */
static void differentiate_lone(const head *h, int64_t query, real *weights, real *spare) {
  const ty_attention *job = h->job;
  const int64_t keys = keys_seen(job, query + 1);
  const matrix grad = matrix_of(h, &job->output);
  scale_all(weights, keys, weigh_lone(weights, h, query, keys, spare));
  real *slopes = weights + keys, scale = (real)job->scale;
  copy_matrix(spare, 0, matrix_at(grad, query, 0), 1, job->value_features);
  score_all(slopes, spare, h->value, job->value_features, keys);
  double total = 0;
#pragma omp simd reduction(+ : total)
  for (int64_t j = 0; j < keys; j++) total += weights[j] * slopes[j];
  for (int64_t j = 0; j < keys; j++) slopes[j] = (slopes[j] - (real)total) * weights[j] * scale;
  spread_lone(h, &job->value_grad, weights, grad, query, job->value_features, spare);
  spread_lone(h, &job->key_grad, slopes, h->query, query, job->features, spare);
  mix_lone(start_of(h, &job->query_grad) + query * job->query_grad.row, slopes, 1, h->key, job->features, keys, spare);
}

#endif
