/* Attention, a panel of queries at a time. The backward pass weighs the keys anew, so nothing but the operands is
   saved for it. */
#ifndef TY_CPU_SEQUENCE_ATTENTION_H
#define TY_CPU_SEQUENCE_ATTENTION_H

#include "cpu/sequence/lone_query.h"

enum { GATHER_PANELS = 8 }; /* with more queries than so many panels, a copy of keys and values without gaps pays */

/* What each thread has for itself. */
enum {
  WEIGHTS,    /* a panel of keys */
  SPARE,      /* a panel of features of either kind */
  KEYS,       /* a head's, if they are gathered, */
  VALUES,     /* and likewise */
  SLOPES,     /* only backward, as are the others: the gradient of the scores */
  KEY_SUMS,   /* the gradient of the keys, as panels side by side, */
  VALUE_SUMS, /* and likewise */
  AREAS
};

typedef struct {
  const ty_attention *job;
  int64_t panels; /* of queries, in a head */
  bool lone;      /* the queries go one by one instead */
  bool gathers;   /* keys and values are copied first */
  int64_t start[AREAS + 1];
  scratch space;
} attention_plan;

static real *area(const attention_plan *plan, int part, int which) {
  return share_of(&plan->space, part) + plan->start[which];
}

static head open_head(const attention_plan *plan, int64_t index, int part) {
  const ty_attention *job = plan->job;
  head h = head_at(job, index);
  if (!plan->gathers) return h;
  copy_matrix(area(plan, part, KEYS), job->features, h.key, job->keys, job->features);
  copy_matrix(area(plan, part, VALUES), job->value_features, h.value, job->keys, job->value_features);
  h.key = (matrix){area(plan, part, KEYS), job->features, 1};
  h.value = (matrix){area(plan, part, VALUES), job->value_features, 1};
  return h;
}

/* The block's rows of `out` become the sums of the rows of `from`, by a panel of weights and then by `b->factor`. */
static void mix_rows(const head *h, const ty_heads *out, const block *b, matrix from, int64_t features, real *spare) {
  multiply_panel(&(panel_product){transposed(from), features, b->keys, b->weights, WIDTH, spare, WIDTH});
  for (int64_t at = 0; at < features * WIDTH; at += WIDTH) {
    store(spare + at, load(spare + at) * load(b->factor));
    store(spare + at + LANES, load(spare + at + LANES) * load(b->factor + LANES));
  }
  copy_matrix(start_of(h, out) + b->first * out->row, out->row, (matrix){spare, 1, WIDTH}, b->count, features);
}

/* The items are the panels of each head in turn. Those alternate between the two ends, so that a causal head which
   threads share is shared evenly. */
static void attend_panels(void *context, int64_t begin, int64_t end, int part) {
  const attention_plan *plan = context;
  const ty_attention *job = plan->job;
  real *weights = area(plan, part, WEIGHTS), *spare = area(plan, part, SPARE);
  for (int64_t index = begin / plan->panels; begin < end; index++) {
    head h = open_head(plan, index, part);
    for (int64_t turn = begin - index * plan->panels; turn < plan->panels && begin < end; turn++, begin++) {
      if (plan->lone) {
        for (int64_t query = 0; query < job->queries; query++) attend_lone(&h, query, weights, spare);
        continue;
      }
      block b = weigh(&h, (turn % 2 ? plan->panels - 1 - turn / 2 : turn / 2) * WIDTH, weights, spare);
      mix_rows(&h, &job->output, &b, h.value, job->value_features, spare);
    }
  }
}

/* Finishes the weights, and turns their gradient in `slopes` into that of the products of queries and keys. */
static void through_softmax(real *restrict slopes, const block *b, real scale) {
  real *weights = b->weights, mean[WIDTH], factor[WIDTH];
  double total[WIDTH] = {0};
  memcpy(factor, b->factor, sizeof factor);
  for (int64_t first = 0; first < b->keys; first += STRETCH) {
    real sum[WIDTH] = {0};
    for (int64_t at = first * WIDTH, end = TY_MIN(first + STRETCH, b->keys) * WIDTH; at < end; at += WIDTH) {
#pragma omp simd
      for (int lane = 0; lane < WIDTH; lane++) {
        weights[at + lane] *= factor[lane];
        sum[lane] += weights[at + lane] * slopes[at + lane];
      }
    }
    for (int lane = 0; lane < WIDTH; lane++) total[lane] += sum[lane];
  }
  for (int lane = 0; lane < WIDTH; lane++) mean[lane] = (real)total[lane];
  for (int64_t at = 0; at < b->keys * WIDTH; at += WIDTH) {
#pragma omp simd
    for (int lane = 0; lane < WIDTH; lane++)
      slopes[at + lane] = (slopes[at + lane] - mean[lane]) * weights[at + lane] * scale;
  }
}

/* Adds to each key's row of `sums` the block's rows of `from`, by its panel of weights. */
static void spread_rows(real *sums, const block *b, matrix from, int64_t features) {
  real packed[WIDTH * WIDTH];
  for (int64_t column = 0; column < features; column += WIDTH) {
    matrix panel = matrix_at(from, b->first, column);
    if (panel.column != 1 || features - column < WIDTH) {
      pack_panel(packed, panel, b->count, features - column);
      panel = (matrix){packed, WIDTH, 1};
    }
    multiply_panel(&(panel_product){{b->weights, WIDTH, 1},
                                    b->keys,
                                    b->count,
                                    panel.data,
                                    panel.row,
                                    sums + column,
                                    round_up(features, WIDTH),
                                    sums + column});
  }
}

static void differentiate_panel(const attention_plan *plan, const head *h, int64_t first, int part) {
  const ty_attention *job = plan->job;
  real *spare = area(plan, part, SPARE), *slopes = area(plan, part, SLOPES);
  matrix grad = matrix_of(h, &job->output);
  block b = weigh(h, first, area(plan, part, WEIGHTS), spare);
  pack_panel(spare, transposed(matrix_at(grad, first, 0)), job->value_features, b.count);
  multiply_panel(&(panel_product){h->value, b.keys, job->value_features, spare, WIDTH, slopes, WIDTH});
  through_softmax(slopes, &b, (real)job->scale);
  spread_rows(area(plan, part, VALUE_SUMS), &b, grad, job->value_features);
  b.weights = slopes;
  for (int lane = 0; lane < WIDTH; lane++) b.factor[lane] = 1;
  spread_rows(area(plan, part, KEY_SUMS), &b, h->query, job->features);
  mix_rows(h, &job->query_grad, &b, h->key, job->features, spare);
}

static void store_sums(const head *h, const ty_heads *out, const real *sums, int64_t features) {
  copy_matrix(start_of(h, out), out->row, (matrix){sums, round_up(features, WIDTH), 1}, h->job->keys, features);
}

static void differentiate_heads(void *context, int64_t begin, int64_t end, int part) {
  const attention_plan *plan = context;
  const ty_attention *job = plan->job;
  for (int64_t index = begin; index < end; index++) {
    head h = open_head(plan, index, part);
    if (plan->lone) {
      for (int64_t query = 0; query < job->queries; query++)
        differentiate_lone(&h, query, area(plan, part, WEIGHTS), area(plan, part, SPARE));
      continue;
    }
    clear(area(plan, part, KEY_SUMS), plan->start[AREAS] - plan->start[KEY_SUMS]);
    for (int64_t first = 0; first < job->queries; first += WIDTH) differentiate_panel(plan, &h, first, part);
    store_sums(&h, &job->key_grad, area(plan, part, KEY_SUMS), job->features);
    store_sums(&h, &job->value_grad, area(plan, part, VALUE_SUMS), job->value_features);
  }
}

static bool has_gaps(const ty_heads *all, int64_t columns) { return all->column > 1 || all->row > columns; }

static void lay_out(attention_plan *plan, bool backward) {
  const ty_attention *job = plan->job;
  int64_t keys = job->keys, sizes[AREAS] = {[SPARE] = times(TY_MAX(job->features, job->value_features), WIDTH)};
  sizes[WEIGHTS] = times(keys, plan->lone ? 2 : WIDTH);
  if (plan->gathers) {
    sizes[KEYS] = times(keys, job->features);
    sizes[VALUES] = times(keys, job->value_features);
  }
  if (backward && !plan->lone) {
    sizes[SLOPES] = sizes[WEIGHTS];
    sizes[KEY_SUMS] = times(keys, times(divide_up(job->features, WIDTH), WIDTH));
    sizes[VALUE_SUMS] = times(keys, times(divide_up(job->value_features, WIDTH), WIDTH));
  }
  for (int i = 0; i < AREAS; i++) plan->start[i + 1] = plan->start[i] + round_up(sizes[i], LINE);
}

static ty_status run_attention(const ty_attention *job, bool backward) {
  attention_plan plan = {job, divide_up(job->queries, WIDTH)};
  plan.lone = job->queries <= WIDTH / (backward ? 8 : 4) && job->key.column == 1 && job->value.column == 1;
  plan.gathers =
      plan.panels > GATHER_PANELS && (has_gaps(&job->key, job->features) || has_gaps(&job->value, job->value_features));
  lay_out(&plan, backward);
  int64_t items = backward ? job->heads : job->heads * plan.panels;
  int64_t work = times(times(job->keys, plan.start[SPARE + 1] - plan.start[SPARE]), backward ? 5 * plan.panels : 2);
  int parts = parts_for(items, work, PART_WORK);
  TY_TRY(scratch_new(&plan.space, parts, plan.start[AREAS]));
  ty_parallel_run(items, parts, backward ? differentiate_heads : attend_panels, &plan);
  scratch_free(&plan.space);
  return TY_OK;
}

static ty_status attend(const ty_attention *job) { return run_attention(job, false); }

static ty_status attend_backward(const ty_attention *job) { return run_attention(job, true); }

#endif
