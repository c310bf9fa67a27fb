/* The norms of one dtype: a template for cpu/each_dtype.h, which norm.c instantiates. Sums are kept in doubles. */
#if FLOATING

/* The mean in two parts, since its rounding to one WIDE may be large beside the spread. */
typedef struct {
  WIDE high, low, r;
} TYPED(centre);

TY_INLINE TYPED(centre) TYPED(centre_of)(const statistics *s) {
  WIDE high = (WIDE)(s->origin + s->offset);
  return (TYPED(centre)){high, (WIDE)(s->origin - high + s->offset), (WIDE)s->r};
}

TY_INLINE WIDE TYPED(z)(WIDE x, TYPED(centre) c) { return (x - c.high - c.low) * c.r; }

/* `weight` may be NULL. */
TY_INLINE doubles TYPED(widen)(const WIDE *from, const WIDE *weight) {
  typedef WIDE unaligned __attribute__((vector_size(LANES * sizeof(WIDE)), aligned(sizeof(WIDE))));
  unaligned values = weight ? *(const unaligned *)from * *(const unaligned *)weight : *(const unaligned *)from;
  doubles lanes = {0};
  for (int i = 0; i < LANES; i++) lanes[i] = values[i];
  return lanes;
}

/* The sums over `n` elements. Without `weight`, h is `grad`; without `grad`, it is 0. Two vectors go at once, since
   an addition must wait for the one before it. */
TY_INLINE sums TYPED(sum_run)(const WIDE *x, const WIDE *grad, const WIDE *weight, int64_t n, double origin) {
  doubles d[2] = {0}, dd[2] = {0}, h[2] = {0}, hd[2] = {0};
  int64_t i = 0;
  while (i + LANES + LANES <= n) {
#pragma GCC unroll 2
    for (int k = 0; k < 2; k++, i += LANES) {
      doubles distance = TYPED(widen)(x + i, NULL) - origin;
      d[k] += distance;
      dd[k] += distance * distance;
      if (!grad) continue;
      doubles weighted = TYPED(widen)(grad + i, weight ? weight + i : NULL);
      h[k] += weighted;
      hd[k] += weighted * distance;
    }
  }
  sums total = {sum_of_lanes(d[0] + d[1]), sum_of_lanes(dd[0] + dd[1]), sum_of_lanes(h[0] + h[1]),
                sum_of_lanes(hd[0] + hd[1])};
  for (int k = 1; k < 2 * LANES && i < n; k++, i++) { /* the bound keeps it scalar */
    double distance = x[i] - origin, weighted = grad ? grad[i] * (weight ? weight[i] : 1) : 0;
    add_sums(&total, (sums){distance, distance * distance, weighted, weighted * distance}, 1);
  }
  return total;
}

TY_INLINE sums TYPED(sum_set)(const plan *p, const batch *b, run start, double origin) {
  const WIDE *x = b->input, *grad = b->grad, *weight = p->job->weight;
  sums total = {0};
  EACH_RUN(r, p, b, start) {
    if (p->pass != BACKWARD)
      add_sums(&total, TYPED(sum_run)(x + r.at, NULL, NULL, p->length, origin), 1);
    else if (p->across)
      add_sums(&total, TYPED(sum_run)(x + r.at, grad + r.at, weight + r.channel, p->length, origin), 1);
    else
      add_sums(&total, TYPED(sum_run)(x + r.at, grad + r.at, NULL, p->length, origin), weight[r.channel]);
  }
  return total;
}

TY_INLINE void TYPED(forward_run)(const plan *p, const batch *b, run r, TYPED(centre) c) {
  const WIDE *x = (const WIDE *)b->input + r.at;
  const WIDE *weight = (const WIDE *)p->job->weight + r.channel, *bias = (const WIDE *)p->job->bias + r.channel;
  WIDE *y = (WIDE *)b->output + r.at;
  int64_t n = p->length;
  if (p->across) {
#pragma omp simd
    for (int64_t i = 0; i < n; i++) y[i] = TYPED(z)(x[i], c) * weight[i] + bias[i];
    return;
  }
  WIDE scale = *weight, shift = *bias;
#pragma omp simd
  for (int64_t i = 0; i < n; i++) y[i] = TYPED(z)(x[i], c) * scale + shift;
}

TY_INLINE void TYPED(backward_run)(const plan *p, const batch *b, run r, const statistics *s) {
  const WIDE *x = (const WIDE *)b->input + r.at, *grad = (const WIDE *)b->grad + r.at;
  const WIDE *weight = (const WIDE *)p->job->weight + r.channel;
  WIDE *out = (WIDE *)b->output + r.at, mean_h = (WIDE)s->mean_h, mean_hz = (WIDE)s->mean_hz;
  TYPED(centre) c = TYPED(centre_of)(s);
  int64_t n = p->length;
  if (p->across) {
    WIDE *weight_grad = (WIDE *)b->recent + r.channel, *bias_grad = weight_grad + p->parameters;
#pragma omp simd
    for (int64_t i = 0; i < n; i++) {
      WIDE g = grad[i], z = TYPED(z)(x[i], c);
      out[i] = c.r * (g * weight[i] - mean_h - z * mean_hz);
      weight_grad[i] += g * z;
      bias_grad[i] += g;
    }
    return;
  }
  sums own = TYPED(sum_run)(x, grad, NULL, n, s->origin);
  b->totals[r.channel] += (own.hd - s->offset * own.h) * s->r;
  b->totals[p->parameters + r.channel] += own.h;
  WIDE shared = *weight;
#pragma omp simd
  for (int64_t i = 0; i < n; i++) out[i] = c.r * (grad[i] * shared - mean_h - TYPED(z)(x[i], c) * mean_hz);
}

TY_INLINE void TYPED(finish_set)(const plan *p, const batch *b, run start, const statistics *s) {
  if (p->pass == FORWARD) {
    EACH_RUN(r, p, b, start) TYPED(forward_run)(p, b, r, TYPED(centre_of)(s));
  } else {
    EACH_RUN(r, p, b, start) TYPED(backward_run)(p, b, r, s);
  }
}

TY_INLINE void TYPED(run_planned)(const plan *p, const batch *b) {
  const ty_norm *job = p->job;
  statistics found[BATCH];
  run starts[BATCH];
  int64_t channel = b->first % job->groups * job->channels;
  for (int64_t k = 0; k < b->count; k++, channel = next_channel(p, channel)) {
    starts[k] = (run){k * p->runs * p->length, channel};
    double origin = job->kind == TY_NORM_RMS ? 0 : ((const WIDE *)b->input)[starts[k].at];
    found[k] = has_statistics(job, p->pass)
                   ? given_statistics(job, b->first + k)
                   : statistics_of(job, p->share, origin, TYPED(sum_set)(p, b, starts[k], origin));
  }
  for (int64_t k = 0; k < b->count; k++) {
    if (p->pass == MOMENTS)
      store_statistics(job, b->first + k, &found[k]);
    else
      TYPED(finish_set)(p, b, starts[k], &found[k]);
  }
}

/* Where a set is one row, the loops over its blocks and runs could cost more than it does: constants remove them. */
static __attribute__((noinline)) void TYPED(run_batch)(const plan *p, const batch *b) {
  if (!p->across || p->blocks > 1) {
    TYPED(run_planned)(p, b);
    return;
  }
  plan rows = *p;
  rows.across = true;
  rows.blocks = rows.runs = 1;
  TYPED(run_planned)(&rows, b);
}

static void TYPED(settle_recent)(const plan *p, const batch *b) {
  WIDE *recent = b->recent;
  for (int64_t i = 0; i < 2 * p->parameters; i++) {
    b->totals[i] += recent[i];
    recent[i] = 0;
  }
}

static void TYPED(store_totals)(const plan *p, int parts) {
  WIDE *weight_grad = p->job->weight_grad, *bias_grad = p->job->bias_grad;
  for (int part = 1; part < parts; part++)
    for (int64_t i = 0; i < 2 * p->parameters; i++) p->totals[i] += p->totals[p->pitch * part + i];
  for (int64_t i = 0; i < p->parameters; i++) {
    weight_grad[i] = (WIDE)p->totals[i];
    bias_grad[i] = (WIDE)p->totals[p->parameters + i];
  }
}

#endif
