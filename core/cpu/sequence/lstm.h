/* An LSTM layer. Samples do not meet, so each thread takes some through all the steps and never waits for another.
   Where the samples are few, the threads share each step's product instead. The weight is laid out as panels once. */
#ifndef TY_CPU_SEQUENCE_LSTM_H
#define TY_CPU_SEQUENCE_LSTM_H

#include "cpu/sequence/panel.h"
#include "cpu/vector/libm.h"

enum {
  SAMPLES = 48,    /* that go through the steps together */
  FEW_SAMPLES = 6, /* for a thread: reading a large weight then takes longer than multiplying by it */
};

typedef struct {
  const ty_lstm *job;
  matrix weight; /* depth x columns, as the pass multiplies by it */
  int64_t depth, columns;
  real *panels;
  scratch products; /* for each thread, SAMPLES rows */
  int64_t pitch;    /* of those */
  int panel_parts;  /* the threads that share each product */
} lstm_plan;

static void pack_weight(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const lstm_plan *plan = context;
  for (int64_t column = begin * WIDTH; column < end * WIDTH; column += WIDTH)
    pack_panel(plan->panels + column * plan->depth, matrix_at(plan->weight, 0, column), plan->depth,
               plan->columns - column);
}

/* products = from weight, for some samples at one step */
typedef struct {
  const lstm_plan *plan;
  real *products;
  const real *from;
  int64_t rows, step;
} step_product;

/* Odd steps take the panels from the last to the first, and so start with those that are still in the cache. */
static void multiply_panels(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const step_product *p = context;
  int64_t depth = p->plan->depth;
  for (int64_t i = begin; i < end; i++) {
    int64_t column = (p->step % 2 ? begin + end - 1 - i : i) * WIDTH;
    multiply_panel(&(panel_product){{p->from, depth, 1},
                                    p->rows,
                                    depth,
                                    p->plan->panels + column * depth,
                                    WIDTH,
                                    p->products + column,
                                    p->plan->pitch});
  }
}

static void multiply_weight(step_product p) {
  ty_parallel_run(p.plan->pitch / WIDTH, p.plan->panel_parts, multiply_panels, &p);
}

static void open_gates(real *restrict gates, const real *projected, const real *products, int64_t n) {
#pragma omp simd
  for (int64_t i = 0; i < n; i++) gates[i] = 1 / (1 + exp(-(projected[i] + products[i])));
}

/* `row` counts the samples of all steps. */
static void run_cell(const ty_lstm *job, int64_t row, const real *products, const real *last_c) {
  int64_t n = job->hidden;
  const real *projected = (const real *)job->projected + 4 * row * n;
  real *gates = (real *)job->gates + 4 * row * n, *h = (real *)job->h + row * n, *c = (real *)job->c + row * n;
  open_gates(gates, projected, products, 2 * n);
  open_gates(gates + 3 * n, projected + 3 * n, products + 3 * n, n);
#pragma omp simd
  for (int64_t i = 0; i < n; i++) {
    real candidate = tanh(projected[2 * n + i] + products[2 * n + i]);
    gates[2 * n + i] = candidate;
    c[i] = gates[n + i] * last_c[i] + gates[i] * candidate;
  }
#pragma omp simd
  for (int64_t i = 0; i < n; i++) h[i] = gates[3 * n + i] * tanh(c[i]);
}

/* The state of a sample before a step. */
static const real *before(const ty_lstm *job, const void *first, const void *all, int64_t step, int64_t sample) {
  return (const real *)(step ? all : first) + (TY_MAX(step - 1, 0) * job->batch + sample) * job->hidden;
}

static void run_samples(void *context, int64_t begin, int64_t end, int part) {
  const lstm_plan *plan = context;
  const ty_lstm *job = plan->job;
  real *products = share_of(&plan->products, part);
  for (int64_t first = begin, most = even_block(end - begin, SAMPLES, 1); first < end; first += most) {
    int64_t rows = TY_MIN(most, end - first);
    for (int64_t step = 0; step < job->steps; step++) {
      multiply_weight((step_product){plan, products, before(job, job->first_h, job->h, step, first), rows, step});
      for (int64_t i = 0; i < rows; i++)
        run_cell(job, step * job->batch + first + i, products + i * plan->pitch,
                 before(job, job->first_c, job->c, step, first + i));
    }
  }
}

/* `later_h` and `later_c` are the gradients of the state through later steps; `later_c` moves on to the step before. */
static void differentiate_cell(const ty_lstm *job, int64_t row, const real *later_h, real *later_c,
                               const real *last_c) {
  int64_t n = job->hidden;
  const real *gates = (const real *)job->gates + 4 * row * n, *gates_grad = (const real *)job->gates_grad + 4 * row * n;
  const real *h_grad = (const real *)job->h_grad + row * n, *c_grad = (const real *)job->c_grad + row * n;
  const real *c = (const real *)job->c + row * n;
  real *out = (real *)job->projected + 4 * row * n;
#pragma omp simd
  for (int64_t i = 0; i < n; i++) {
    real squashed = tanh(c[i]), of_h = h_grad[i] + later_h[i];
    real input = gates[i], forget = gates[n + i], candidate = gates[2 * n + i], output = gates[3 * n + i];
    real of_c = c_grad[i] + later_c[i] + of_h * output * (1 - squashed * squashed);
    out[i] = (gates_grad[i] + of_c * candidate) * input * (1 - input);
    out[n + i] = (gates_grad[n + i] + of_c * last_c[i]) * forget * (1 - forget);
    out[2 * n + i] = (gates_grad[2 * n + i] + of_c * input) * (1 - candidate * candidate);
    out[3 * n + i] = (gates_grad[3 * n + i] + of_h * squashed) * output * (1 - output);
    later_c[i] = of_c * forget;
  }
}

static void differentiate_samples(void *context, int64_t begin, int64_t end, int part) {
  const lstm_plan *plan = context;
  const ty_lstm *job = plan->job;
  real *later_h = share_of(&plan->products, part);
  for (int64_t first = begin, most = even_block(end - begin, SAMPLES, 1); first < end; first += most) {
    int64_t rows = TY_MIN(most, end - first), n = job->hidden;
    real *later_c = (real *)job->first_c_grad + first * n;
    clear(later_h, rows * plan->pitch);
    clear(later_c, rows * n);
    for (int64_t step = job->steps - 1; step >= 0; step--) {
      int64_t row = step * job->batch + first;
      for (int64_t i = 0; i < rows; i++)
        differentiate_cell(job, row + i, later_h + i * plan->pitch, later_c + i * n,
                           before(job, job->first_c, job->c, step, first + i));
      multiply_weight((step_product){plan, later_h, (const real *)job->projected + 4 * row * n, rows, step});
    }
    copy_matrix((real *)job->first_h_grad + first * n, n, (matrix){later_h, plan->pitch, 1}, rows, n);
  }
}

static ty_status run_lstm(lstm_plan *plan, ty_task *task) {
  const ty_lstm *job = plan->job;
  int64_t count = divide_up(plan->columns, WIDTH), size = count * WIDTH * plan->depth;
  int parts = parts_for(job->batch, times(job->steps, size), PART_WORK);
  plan->panel_parts =
      job->batch / parts < FEW_SAMPLES ? parts_for(count, WIDTH * plan->depth, 2 * (int64_t)PART_MOVES) : 1;
  if (plan->panel_parts < parts) plan->panel_parts = 1;
  if (plan->panel_parts > 1) parts = 1;
  SCRATCH panels = {0};
  TY_TRY(scratch_new(&panels, 1, size));
  plan->panels = panels.data;
  plan->pitch = count * WIDTH;
  TY_TRY(scratch_new(&plan->products, parts, TY_MIN(job->batch, SAMPLES) * plan->pitch));
  ty_parallel_run(count, parts_for(count, WIDTH * plan->depth, PART_MOVES), pack_weight, plan);
  ty_parallel_run(job->batch, parts, task, plan);
  scratch_free(&plan->products);
  return TY_OK;
}

static ty_status lstm(const ty_lstm *job) {
  return run_lstm(&(lstm_plan){job, {job->weight, 1, job->hidden}, job->hidden, 4 * job->hidden}, run_samples);
}

static ty_status lstm_backward(const ty_lstm *job) {
  return run_lstm(&(lstm_plan){job, {job->weight, job->hidden, 1}, 4 * job->hidden, job->hidden},
                  differentiate_samples);
}

#endif
