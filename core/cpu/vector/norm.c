/* The norms. A set is read twice: for its sums, and then, while it is still in the cache, for its results. Small sets
   go in batches, so that the square root of one does not hold up the next. */
#include "cpu/vector/norm.h"

#include "base/blocks.h"
#include "base/pool.h"
#include "cpu/vector/convert.h"

#include <string.h>

enum {
  BATCH = 32,            /* the most sets in a batch, */
  BATCH_ELEMENTS = 1024, /* and the most elements in one of several sets */
  RECENT = 16,           /* rows that are summed in their own precision, before the sum joins a double */
  SHORT_GROUP = 64,      /* pooled groups with fewer neighbouring elements go by columns */
};

/* Sums are vectors by hand: a compiler's reduction takes longer to begin and end than a short run takes. */
enum { LANES = TY_VECTOR_BYTES / sizeof(double) };
typedef double doubles __attribute__((vector_size(TY_VECTOR_BYTES)));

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
  norm_pass pass;
  bool across; /* a run crosses the channels, with a weight for each element; otherwise it is one channel */
  int64_t blocks, runs, length;
  int64_t batch_sets;
  int64_t parameters; /* groups x channels */
  double share;       /* 1 over the size of a set */
  int64_t pitch;      /* from one part's totals to the next: whole cache lines, so that threads share none */
  double *totals;     /* for each part of the work, its share of weight_grad and then of bias_grad */
  char *recent;       /* the same in the job's dtype, for what has yet to join those */
  float *stage;       /* for each part, a batch of the input and of the gradient, if those are 16-bit */
} plan;

/* Some sets that follow each other. */
typedef struct {
  const void *input, *grad;
  void *output; /* may be the input going forward, and the gradient going backward */
  int64_t first, count;
  int64_t block_step; /* from one block of a set to the next */
  double *totals;
  void *recent;
} batch;

typedef struct {
  int64_t at;      /* of its first element in the batch */
  int64_t channel; /* where its weights start */
} run;

/* The channel at which the next set starts. */
TY_INLINE int64_t next_channel(const plan *p, int64_t channel) {
  return channel + p->job->channels == p->parameters ? 0 : channel + p->job->channels;
}

/* Each run `r` of the set that starts with the run `start`. */
#define EACH_RUN(r, p, b, start)                                                                                       \
  for (int64_t block = 0; block < (p)->blocks; block++)                                                                \
    for (run r = {(start).at + block * (b)->block_step, (start).channel}; (r).channel < (start).channel + (p)->runs;   \
         (r).at += (p)->length, (r).channel++)

#define TY_TEMPLATE "cpu/vector/norm_typed.h"
#define TY_TEMPLATE_WIDE
#include "cpu/each_dtype.h"

/* Converts between a batch in one of the job's 16-bit arrays and its copy in the stage. */
static void convert_batch(const plan *p, const batch *b, float *staged, const void *array, bool back) {
  ty_dtype stored = p->job->stored;
  int64_t span = p->runs * p->length;
  for (int64_t block = 0; block < p->blocks; block++) {
    void *narrow = (uint16_t *)array + (block * p->job->groups + b->first) * span;
    void *wide = staged + block * b->block_step;
    if (back)
      TY_ISA(ty_converters)[stored][TY_FLOAT32]((void *[]){narrow, wide}, b->block_step, NULL);
    else
      TY_ISA(ty_converters)[TY_FLOAT32][stored]((void *[]){wide, narrow}, b->block_step, NULL);
  }
}

static void run_staged(const plan *p, batch *b, int part) {
  int64_t room = p->batch_sets * ty_norm_set_size(p->job);
  float *input = p->stage + 2 * room * part, *grad = input + room, *output = p->pass == BACKWARD ? grad : input;
  *b = (batch){input, grad, output, b->first, b->count, b->count * p->runs * p->length, b->totals, b->recent};
  convert_batch(p, b, input, p->job->input, false);
  if (p->pass == BACKWARD) convert_batch(p, b, grad, p->job->grad, false);
  run_batch_float32(p, b);
  if (p->pass != MOMENTS) convert_batch(p, b, output, p->job->output, true);
}

static void run_in_place(const plan *p, batch *b) {
  const ty_norm *job = p->job;
  int64_t span = p->runs * p->length, bytes = b->first * span * ty_dtype_size(job->dtype);
  b->input = (const char *)job->input + bytes;
  if (p->pass == BACKWARD) b->grad = (const char *)job->grad + bytes;
  if (p->pass != MOMENTS) b->output = (char *)job->output + bytes;
  b->block_step = job->groups * span;
  (job->dtype == TY_FLOAT32 ? run_batch_float32 : run_batch_float64)(p, b);
}

static void run_sets(void *context, int64_t begin, int64_t end, int part) {
  const plan *p = context;
  batch b = {0};
  if (p->pass == BACKWARD) {
    b.totals = p->totals + p->pitch * part;
    b.recent = p->recent + p->pitch * part * (int64_t)sizeof(double);
  }
  int64_t unsettled = 0;
  for (b.first = begin; b.first < end; b.first += b.count) {
    b.count = TY_MIN(p->batch_sets, end - b.first);
    if (p->stage)
      run_staged(p, &b, part);
    else
      run_in_place(p, &b);
    unsettled += b.count;
    if (p->pass != BACKWARD || !p->across || (unsettled < RECENT * p->job->groups && b.first + b.count < end)) continue;
    (p->job->dtype == TY_FLOAT32 ? settle_recent_float32 : settle_recent_float64)(p, &b);
    unsettled = 0;
  }
}

static plan plan_for(const ty_norm *job, norm_pass pass) {
  bool across = job->inner == 1;
  int64_t size = ty_norm_set_size(job);
  return (plan){.job = job,
                .pass = pass,
                .across = across,
                .blocks = job->kind == TY_NORM_POOLED ? job->outer : 1,
                .runs = across ? 1 : job->channels,
                .length = across ? job->channels : job->inner,
                .batch_sets = TY_MAX(1, TY_MIN(BATCH, BATCH_ELEMENTS / size)),
                .parameters = job->groups * job->channels,
                .share = 1 / (double)size,
                .pitch = (job->groups * job->channels + 3) / 4 * 8};
}

static ty_status run_pass(const ty_norm *job, norm_pass pass) {
  if (job->kind == TY_NORM_POOLED && job->outer > 1 && job->channels * job->inner < SHORT_GROUP)
    return TY_ISA(ty_norm_by_columns)(job, pass);
  if (job->kind == TY_NORM_POOLED && job->channels == 1 && has_statistics(job, pass))
    return TY_ISA(ty_norm_rescale)(job);
  plan p = plan_for(job, pass);
  int64_t size = ty_norm_set_size(job);
  int parts = ty_parallel_parts(ty_norm_sets(job), 1 + NORM_GRAIN / size);
  /* The input is in memory, and far too small for these to overflow. */
  size_t totals = pass == BACKWARD ? 2 * sizeof(double) * (size_t)(p.pitch * parts) : 0;
  size_t stage = job->stored != job->dtype ? 2 * sizeof(float) * (size_t)(p.batch_sets * size * parts) : 0;
  char *memory = NULL;
  if (totals || stage) {
    memory = ty_block_alloc(totals + stage);
    if (!memory) return TY_ENOMEM;
    p.totals = memset(memory, 0, totals);
    p.recent = memory + totals / 2;
  }
  if (stage) p.stage = (float *)(memory + totals);
  ty_parallel_run(ty_norm_sets(job), parts, run_sets, &p);
  if (totals) (job->dtype == TY_FLOAT32 ? store_totals_float32 : store_totals_float64)(&p, parts);
  ty_block_free(memory, totals + stage);
  return TY_OK;
}

static ty_status moments(const ty_norm *job) { return run_pass(job, MOMENTS); }

static ty_status forward(const ty_norm *job) { return run_pass(job, FORWARD); }

static ty_status backward(const ty_norm *job) { return run_pass(job, BACKWARD); }

const ty_norm_kernels TY_ISA(ty_cpu_norm) = {
    moments, forward, backward, TY_ISA(ty_norm_rescale), .takes_narrow = true, .takes_moments = true};
