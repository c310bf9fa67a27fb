/* The norms by columns of one dtype: a template for cpu/each_dtype.h, which norm_columns.c instantiates. */
#if FLOATING

TY_INLINE WIDE *TYPED(term)(const columns *c, int which) { return (WIDE *)c->terms + which * c->pitch; }

TY_INLINE void TYPED(add_rows)(double *totals, const columns *c, int64_t row, int rows, bool with_grad) {
  int64_t width = c->width, pitch = c->pitch, step = c->row_step;
  const ELEMENT *x = (const ELEMENT *)c->job->input + row * step + c->first;
  const ELEMENT *grad = with_grad ? (const ELEMENT *)c->job->grad + row * step + c->first : NULL;
  const WIDE *origin = TYPED(term)(c, ORIGIN);
#pragma omp simd
  for (int64_t j = 0; j < width; j++) {
    double d = 0, dd = 0, g = 0, gd = 0;
#pragma GCC unroll 4
    for (int i = 0; i < rows; i++) {
      double distance = (double)LOAD(x[i * step + j]) - origin[j], each = with_grad ? LOAD(grad[i * step + j]) : 0;
      d += distance;
      dd += distance * distance;
      g += each;
      gd += each * distance;
    }
    totals[D * pitch + j] += d;
    totals[DD * pitch + j] += dd;
    if (!with_grad) continue;
    totals[G * pitch + j] += g;
    totals[GD * pitch + j] += gd;
  }
}

TY_INLINE void TYPED(add_range)(double *totals, const columns *c, int64_t row, int64_t end, bool with_grad) {
  for (; row + ROWS <= end; row += ROWS) TYPED(add_rows)(totals, c, row, ROWS, with_grad);
  for (; row < end; row++) TYPED(add_rows)(totals, c, row, 1, with_grad);
}

static void TYPED(measure)(void *context, int64_t begin, int64_t end, int part) {
  const columns *c = context;
  double *totals = memset(c->sums + SUMS * c->pitch * part, 0, sizeof(double) * (size_t)c->pitch * SUMS);
  if (c->pass == BACKWARD)
    TYPED(add_range)(totals, c, begin, end, true);
  else
    TYPED(add_range)(totals, c, begin, end, false);
}

/* The sums of a channel, with h for the bare gradient. Channels and groups count from the job's first. */
TY_INLINE sums TYPED(channel_sums)(const columns *c, int64_t channel) {
  sums total = {0};
  for (int part = 0; part < c->parts; part++) {
    const double *at = c->sums + SUMS * c->pitch * part + (channel * c->job->inner - c->first);
    for (int64_t j = 0; j < c->job->inner; j++)
      add_sums(&total, (sums){at[D * c->pitch + j], at[DD * c->pitch + j], at[G * c->pitch + j], at[GD * c->pitch + j]},
               1);
  }
  return total;
}

TY_INLINE void TYPED(settle_channel)(const columns *c, int64_t channel, const statistics *s) {
  const ty_norm *job = c->job;
  WIDE high = (WIDE)(s->origin + s->offset);
  WIDE weight = ((const WIDE *)job->weight)[channel];
  WIDE shift = c->pass == FORWARD ? ((const WIDE *)job->bias)[channel] : (WIDE)s->mean_h;
  for (int64_t j = channel * job->inner - c->first, end = j + job->inner; j < end; j++) {
    TYPED(term)(c, HIGH)[j] = high;
    TYPED(term)(c, LOW)[j] = (WIDE)(s->origin - high + s->offset);
    TYPED(term)(c, R)[j] = (WIDE)s->r;
    TYPED(term)(c, WEIGHT)[j] = weight;
    TYPED(term)(c, SHIFT)[j] = shift;
    TYPED(term)(c, SLOPE)[j] = (WIDE)s->mean_hz;
  }
  if (c->pass != BACKWARD) return;
  sums own = TYPED(channel_sums)(c, channel);
  ((WIDE *)job->weight_grad)[channel] = (WIDE)((own.hd - s->offset * own.h) * s->r);
  ((WIDE *)job->bias_grad)[channel] = (WIDE)own.h;
}

TY_INLINE statistics TYPED(measured)(const columns *c, int64_t group, double share) {
  const ty_norm *job = c->job;
  int64_t first = group * job->channels;
  sums total = {0};
  for (int64_t channel = first; channel < first + job->channels; channel++)
    add_sums(&total, TYPED(channel_sums)(c, channel), c->pass == BACKWARD ? ((const WIDE *)job->weight)[channel] : 0);
  return statistics_of(job, share, TYPED(term)(c, ORIGIN)[first * job->inner - c->first], total);
}

/* Turns the statistics of each group into the terms of its columns. */
static void TYPED(settle)(const columns *c) {
  const ty_norm *job = c->job;
  double share = 1 / (double)ty_norm_set_size(job);
  for (int64_t group = c->first_group; group < c->first_group + c->groups; group++) {
    statistics s = has_statistics(job, c->pass) ? given_statistics(job, group) : TYPED(measured)(c, group, share);
    if (c->pass == MOMENTS)
      store_statistics(job, group, &s);
    else
      for (int64_t k = 0; k < job->channels; k++) TYPED(settle_channel)(c, group * job->channels + k, &s);
  }
}

static void TYPED(finish)(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const columns *c = context;
  const WIDE *high = TYPED(term)(c, HIGH), *low = TYPED(term)(c, LOW), *r = TYPED(term)(c, R);
  const WIDE *weight = TYPED(term)(c, WEIGHT), *shift = TYPED(term)(c, SHIFT), *slope = TYPED(term)(c, SLOPE);
  const ELEMENT *x = c->job->input, *grad = c->job->grad;
  ELEMENT *out = c->job->output;
  for (int64_t width = c->width, row = begin; row < end; row++) {
    int64_t at = row * c->row_step + c->first;
    if (c->pass == FORWARD) {
#pragma omp simd
      for (int64_t j = 0; j < width; j++)
        out[at + j] = STORE((LOAD(x[at + j]) - high[j] - low[j]) * r[j] * weight[j] + shift[j]);
      continue;
    }
#pragma omp simd
    for (int64_t j = 0; j < width; j++) {
      WIDE z = (LOAD(x[at + j]) - high[j] - low[j]) * r[j];
      out[at + j] = STORE(r[j] * (LOAD(grad[at + j]) * weight[j] - shift[j] - z * slope[j]));
    }
  }
}

static void TYPED(by_columns)(columns *c) {
  const ELEMENT *x = (const ELEMENT *)c->job->input + c->first;
  int64_t span = c->job->channels * c->job->inner;
  for (int64_t first = 0; first < c->width; first += span)
    for (int64_t j = first; j < first + span; j++) TYPED(term)(c, ORIGIN)[j] = LOAD(x[first]);
  if (!has_statistics(c->job, c->pass)) ty_parallel_run(c->job->outer, c->parts, TYPED(measure), c);
  TYPED(settle)(c);
  if (c->pass != MOMENTS) ty_parallel_run(c->job->outer, c->parts, TYPED(finish), c);
}

static void TYPED(rescale)(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const ty_norm *job = context;
  const ELEMENT *x = job->input;
  ELEMENT *out = job->output;
  int64_t inner = job->inner, group = begin / inner % job->groups;
  for (int64_t stop = begin - begin % inner + inner; begin < end; begin = stop, stop += inner) {
    statistics s = job->var ? given_statistics(job, group) : (statistics){((const WIDE *)job->mean)[group], .r = 1};
    WIDE high = (WIDE)s.origin, low = job->var ? (WIDE)(s.origin - high) : 0;
    WIDE scale = (WIDE)(s.r * ((const WIDE *)job->weight)[group]), shift = ((const WIDE *)job->bias)[group];
    int64_t last = TY_MIN(stop, end);
    if (sizeof(ELEMENT) == 2 && job->stored == TY_BFLOAT16 && last - begin >= PAIRED) {
      rescale_pairs((uint16_t *)job->output + begin, (const uint16_t *)job->input + begin, last - begin, (float)high,
                    (float)low, (float)scale, (float)shift);
    } else {
#pragma omp simd
      for (int64_t i = begin; i < last; i++) out[i] = STORE((LOAD(x[i]) - high - low) * scale + shift);
    }
    if (++group == job->groups) group = 0;
  }
}

static const typed_kernels TYPED(kernels) = {TYPED(by_columns), TYPED(rescale)};

#endif
