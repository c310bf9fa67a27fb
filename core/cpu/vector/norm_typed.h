/* The norms of one dtype: a template for cpu/each_dtype.h, which norm.c instantiates. Sums are kept in doubles. */
#if FLOATING

/* The mean in two parts, since its rounding to one WIDE may be large beside the spread. */
typedef struct {
  WIDE high, low, r;
} TYPED(centre);

static TYPED(centre) TYPED(centre_of)(statistics s) {
  WIDE high = (WIDE)(s.origin + s.offset);
  return (TYPED(centre)){high, (WIDE)(s.origin - high + s.offset), (WIDE)s.r};
}

static inline WIDE TYPED(z)(WIDE x, TYPED(centre) c) { return (x - c.high - c.low) * c.r; }

TY_INLINE doubles TYPED(widen)(const WIDE *from) {
  doubles lanes;
  for (int i = 0; i < LANES; i++) lanes[i] = from[i];
  return lanes;
}

/* The sums over `n` elements. Without `weight`, h is `grad`; without `grad`, it is 0. */
TY_INLINE sums TYPED(sum_run)(const WIDE *x, const WIDE *grad, const WIDE *weight, int64_t n, double origin) {
  doubles d = {0}, dd = {0}, h = {0}, hd = {0};
  int64_t i = 0;
  for (; i + LANES <= n; i += LANES) {
    doubles distance = TYPED(widen)(x + i) - origin;
    d += distance;
    dd += distance * distance;
    if (!grad) continue;
    doubles weighted = weight ? TYPED(widen)(grad + i) * TYPED(widen)(weight + i) : TYPED(widen)(grad + i);
    h += weighted;
    hd += weighted * distance;
  }
  sums total = {sum_of_lanes(d), sum_of_lanes(dd), sum_of_lanes(h), sum_of_lanes(hd)};
  for (; i < n; i++) {
    double distance = x[i] - origin, weighted = grad ? (double)grad[i] * (weight ? weight[i] : 1) : 0;
    add_sums(&total, (sums){distance, distance * distance, weighted, weighted * distance}, 1);
  }
  return total;
}

static statistics TYPED(measure)(const plan *p, int64_t set) {
  const WIDE *x = p->job->input, *grad = p->job->grad, *weight = p->job->weight;
  double origin = p->job->kind == TY_NORM_RMS ? 0 : x[first_run(p, set).at];
  sums total = {0};
  EACH_RUN(r, p, set) {
    if (!grad)
      add_sums(&total, TYPED(sum_run)(x + r.at, NULL, NULL, p->length, origin), 1);
    else if (p->across)
      add_sums(&total, TYPED(sum_run)(x + r.at, grad + r.at, weight + r.channel, p->length, origin), 1);
    else
      add_sums(&total, TYPED(sum_run)(x + r.at, grad + r.at, NULL, p->length, origin), weight[r.channel]);
  }
  return statistics_of(p->job, origin, total);
}

static void TYPED(moments)(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const plan *p = context;
  for (int64_t set = begin; set < end; set++) {
    statistics s = TYPED(measure)(p, set);
    ((WIDE *)p->job->mean)[set] = (WIDE)(s.origin + s.offset);
    ((WIDE *)p->job->var)[set] = (WIDE)s.var;
  }
}

static void TYPED(forward_run)(WIDE *restrict y, const plan *p, run r, TYPED(centre) c) {
  const WIDE *x = (const WIDE *)p->job->input + r.at;
  const WIDE *weight = (const WIDE *)p->job->weight + r.channel, *bias = (const WIDE *)p->job->bias + r.channel;
  if (p->across)
    for (int64_t i = 0; i < p->length; i++) y[i] = TYPED(z)(x[i], c) * weight[i] + bias[i];
  else
    for (int64_t i = 0; i < p->length; i++) y[i] = TYPED(z)(x[i], c) * *weight + *bias;
}

static void TYPED(forward)(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const plan *p = context;
  for (int64_t set = begin; set < end; set++) {
    TYPED(centre) c = TYPED(centre_of)(TYPED(measure)(p, set));
    EACH_RUN(r, p, set) TYPED(forward_run)((WIDE *)p->job->output + r.at, p, r, c);
  }
}

static void TYPED(backward_run)(double *totals, const plan *p, run r, const statistics *s) {
  const WIDE *x = (const WIDE *)p->job->input + r.at, *grad = (const WIDE *)p->job->grad + r.at;
  const WIDE *weight = (const WIDE *)p->job->weight + r.channel;
  WIDE *out = (WIDE *)p->job->output + r.at, mean_h = (WIDE)s->mean_h, mean_hz = (WIDE)s->mean_hz;
  double *weight_grad = totals + r.channel, *bias_grad = weight_grad + p->parameters;
  TYPED(centre) c = TYPED(centre_of)(*s);
  int64_t n = p->length;
  if (p->across) {
#pragma omp simd
    for (int64_t i = 0; i < n; i++) {
      WIDE g = grad[i], z = TYPED(z)(x[i], c);
      out[i] = c.r * (g * weight[i] - mean_h - z * mean_hz);
      weight_grad[i] += g * z;
      bias_grad[i] += g;
    }
    return;
  }
  WIDE shared = *weight;
#pragma omp simd
  for (int64_t i = 0; i < n; i++) out[i] = c.r * (grad[i] * shared - mean_h - TYPED(z)(x[i], c) * mean_hz);
  sums own = TYPED(sum_run)(x, grad, NULL, n, s->origin);
  *weight_grad += (own.hd - s->offset * own.h) * s->r;
  *bias_grad += own.h;
}

static void TYPED(backward)(void *context, int64_t begin, int64_t end, int part) {
  const plan *p = context;
  for (int64_t set = begin; set < end; set++) {
    statistics s = TYPED(measure)(p, set);
    EACH_RUN(r, p, set) TYPED(backward_run)(p->totals + 2 * p->parameters * part, p, r, &s);
  }
}

static void TYPED(store_totals)(const plan *p) {
  WIDE *weight_grad = p->job->weight_grad, *bias_grad = p->job->bias_grad;
  for (int64_t i = 0; i < p->parameters; i++) {
    weight_grad[i] = (WIDE)p->totals[i];
    bias_grad[i] = (WIDE)p->totals[p->parameters + i];
  }
}

#endif
