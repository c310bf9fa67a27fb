/* The norms. A set is read twice: for its sums, and then, while it is still in the cache, for its results. */
#include "ops/norm.h"

#include "base/blocks.h"
#include "base/pool.h"
#include "cpu/isa.h"
#include "cpu/vector/math.h"

#include <math.h>
#include <string.h>

enum { GRAIN = 1 << 14 }; /* elements that are worth a thread */

/* Sums are vectors by hand: a compiler's reduction takes longer to begin and end than a short run takes. */
#if defined(__AVX512F__)
enum { LANES = 8 };
#elif defined(__AVX__)
enum { LANES = 4 };
#else
enum { LANES = 2 };
#endif

typedef double doubles __attribute__((vector_size(LANES * sizeof(double))));

TY_INLINE double sum_of_lanes(doubles lanes) {
  double even = lanes[0], odd = lanes[1];
  for (int i = 2; i < LANES; i += 2) {
    even += lanes[i];
    odd += lanes[i + 1];
  }
  return even + odd;
}

/* A set is walked in runs of neighbouring elements: `runs` in each of its `blocks`. */
typedef struct {
  const ty_norm *job;
  bool across; /* a run crosses the channels, with a weight for each element; otherwise it is one channel */
  int64_t blocks, runs, length;
  int64_t parameters; /* groups x channels */
  double *totals;     /* for each part of the work, its share of weight_grad and then of bias_grad */
} plan;

static plan plan_for(const ty_norm *job) {
  bool across = job->inner == 1;
  return (plan){.job = job,
                .across = across,
                .blocks = job->kind == TY_NORM_POOLED ? job->outer : 1,
                .runs = across ? 1 : job->channels,
                .length = across ? job->channels : job->inner,
                .parameters = job->groups * job->channels};
}

typedef struct {
  int64_t at;      /* of its first element */
  int64_t channel; /* where its weights start */
  int64_t block, index;
} run;

static run first_run(const plan *p, int64_t set) {
  return (run){.at = set * p->runs * p->length, .channel = set % p->job->groups * p->job->channels};
}

static void next_run(run *r, const plan *p) {
  r->at += p->length;
  r->channel++;
  if (++r->index < p->runs) return;
  *r = (run){r->at + (p->job->groups - 1) * p->runs * p->length, r->channel - p->runs, r->block + 1};
}

#define EACH_RUN(r, p, set) for (run r = first_run(p, set); (r).block < (p)->blocks; next_run(&(r), p))

/* Over a set, with d the distance of an element from the first, so that a large mean cancels before it is squared. */
typedef struct {
  double d, dd, h, hd;
} sums;

TY_INLINE void add_sums(sums *total, sums more, double weight) {
  *total = (sums){total->d + more.d, total->dd + more.dd, total->h + more.h * weight, total->hd + more.hd * weight};
}

typedef struct {
  double origin, offset; /* the mean is their sum */
  double var, r;
  double mean_h, mean_hz;
} statistics;

static statistics statistics_of(const ty_norm *job, double origin, sums total) {
  double n = (double)ty_norm_set_size(job);
  bool centred = job->kind != TY_NORM_RMS;
  statistics s = {.origin = origin, .offset = centred ? total.d / n : 0, .mean_h = centred ? total.h / n : 0};
  s.var = total.dd / n - s.offset * s.offset;
  if (s.var < 0) s.var = 0;
  s.r = 1 / sqrt(s.var + job->eps);
  s.mean_hz = (total.hd - s.offset * total.h) * s.r / n;
  return s;
}

#define TY_TEMPLATE "cpu/vector/norm_typed.h"
#define TY_TEMPLATE_WIDE
#include "cpu/each_dtype.h"

static int parts_for(const ty_norm *job) {
  return ty_parallel_parts(ty_norm_sets(job), 1 + GRAIN / ty_norm_set_size(job));
}

static ty_status run_sets(const ty_norm *job, ty_task *of_float32, ty_task *of_float64) {
  plan p = plan_for(job);
  ty_parallel_run(ty_norm_sets(job), parts_for(job), job->dtype == TY_FLOAT32 ? of_float32 : of_float64, &p);
  return TY_OK;
}

static ty_status moments(const ty_norm *job) { return run_sets(job, moments_float32, moments_float64); }

static ty_status forward(const ty_norm *job) { return run_sets(job, forward_float32, forward_float64); }

static ty_status backward(const ty_norm *job) {
  plan p = plan_for(job);
  int parts = parts_for(job);
  size_t bytes = 0;
  if (__builtin_mul_overflow((size_t)p.parameters, 2 * sizeof(double) * (size_t)parts, &bytes))
    return ty_fail(TY_ENOMEM, "out of memory");
  p.totals = ty_block_alloc(bytes);
  if (!p.totals) return TY_ENOMEM;
  memset(p.totals, 0, bytes);
  bool single = job->dtype == TY_FLOAT32;
  ty_parallel_run(ty_norm_sets(job), parts, single ? backward_float32 : backward_float64, &p);
  for (int part = 1; part < parts; part++)
    for (int64_t i = 0; i < 2 * p.parameters; i++) p.totals[i] += p.totals[2 * p.parameters * part + i];
  (single ? store_totals_float32 : store_totals_float64)(&p);
  ty_block_free(p.totals, bytes);
  return TY_OK;
}

const ty_norm_kernels TY_ISA(ty_cpu_norm) = {moments, forward, backward};
