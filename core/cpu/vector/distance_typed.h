/* The distances of one dtype: a template for cpu/each_dtype.h, which distance.c instantiates. `norm` is a constant. */
#if FLOATING

#define LANES (int)(32 / sizeof(ELEMENT))
#define SIZE_OF(x) _Generic((x), float : fabsf, double : fabs)(x)
#define ROOT_OF(x) _Generic((x), float : sqrtf, double : sqrt)(x)

TY_INLINE ELEMENT TYPED(joined)(ty_gap_norm norm, ELEMENT total, ELEMENT more) {
  if (norm != TY_NORM_LARGEST) return total + more;
  ELEMENT larger = more > total ? more : total;
  return IS_NAN(more) ? more : larger;
}

TY_INLINE ELEMENT TYPED(folded)(ty_gap_norm norm, ELEMENT total, ELEMENT gap) {
  return TYPED(joined)(norm, total, norm == TY_NORM_EUCLIDEAN ? gap * gap : SIZE_OF(gap));
}

/* The sum of the squares of a - b. Without `b`, of `a` alone. */
TY_INLINE ELEMENT TYPED(sum_squares)(const ELEMENT *a, const ELEMENT *b, bool has_b, int64_t width) {
  const ty_gap_norm norm = TY_NORM_EUCLIDEAN;
  double whole = 0;
  for (int64_t k = 0; k < width;) {
    ELEMENT lanes[LANES] = {0}, rest = 0;
    int64_t end = TY_MIN(width, k + RUN);
    for (; k + LANES <= end; k += LANES)
#pragma omp simd
      for (int l = 0; l < LANES; l++) lanes[l] = TYPED(folded)(norm, lanes[l], a[k + l] - (has_b ? b[k + l] : 0));
    for (int l = 0; l < LANES - 1; l++)
      if (k + l < end) rest = TYPED(folded)(norm, rest, a[k + l] - (has_b ? b[k + l] : 0));
    k = end;
    for (int half = LANES / 2; half > 0; half /= 2)
      for (int l = 0; l < half; l++) lanes[l] += lanes[l + half];
    whole += rest + lanes[0];
  }
  return (ELEMENT)whole;
}

#define GROUP TYPED(group)
#define BITS TYPED(bits)
#define GROUP_LANES (int)(TY_GROUP_BYTES / sizeof(ELEMENT))
typedef ELEMENT GROUP __attribute__((vector_size(TY_GROUP_BYTES), aligned(sizeof(ELEMENT))));
typedef __typeof__(_Generic((ELEMENT)0, float
                            : (int32_t)0, double
                            : (int64_t)0)) BITS __attribute__((vector_size(TY_GROUP_BYTES)));

/* GCC would repeat a plain load for each of its uses, and the loop would then wait for the loads. */
TY_INLINE GROUP TYPED(load_once)(const ELEMENT *from) {
#ifdef __AVX2__
  return (GROUP)_mm256_lddqu_si256((const void *)from);
#else
  return *(const GROUP *)from;
#endif
}

/* Folds a group of each pair's differences, of which only the `kept` lanes count. Without their signs, the bits of
   floats have the order of their sizes, with NaN as the largest. */
TY_INLINE void TYPED(fold_group)(ty_gap_norm norm, GROUP *totals, const ELEMENT *const *a, const ELEMENT *const *b,
                                 int64_t k, BITS kept) {
  if (norm != TY_NORM_EUCLIDEAN) kept &= ~(BITS)(-(GROUP){0});
  GROUP own[BLOCK_ROWS], others[BLOCK_OTHERS];
  UNROLLED for (int r = 0; r < BLOCK_ROWS; r++) own[r] = TYPED(load_once)(a[r] + k);
  UNROLLED for (int c = 0; c < BLOCK_OTHERS; c++) others[c] = TYPED(load_once)(b[c] + k);
  UNROLLED for (int p = 0; p < BLOCK; p++) {
    BITS gap = kept & (BITS)(own[p / BLOCK_OTHERS] - others[p % BLOCK_OTHERS]);
    if (norm == TY_NORM_LARGEST)
      totals[p] = TY_SELECT(gap > (BITS)totals[p], (GROUP)gap, totals[p]);
    else
      totals[p] += norm == TY_NORM_SUM ? (GROUP)gap : (GROUP)gap * (GROUP)gap;
  }
}

/* The norm of the difference of each pair of a block of wide rows, or for the Euclidean one its square. */
TY_INLINE void TYPED(fold_block)(ty_gap_norm norm, double *wholes, const ELEMENT *const *a, const ELEMENT *const *b,
                                 int64_t width, BITS last_lanes) {
  for (int64_t k = 0; k < width;) {
    GROUP totals[BLOCK];
    UNROLLED for (int p = 0; p < BLOCK; p++) totals[p] = (GROUP){0};
    const int64_t end = TY_MIN(width, k + RUN * GROUP_LANES / LANES);
    for (; k + GROUP_LANES <= end; k += GROUP_LANES) TYPED(fold_group)(norm, totals, a, b, k, ~(BITS){0});
    if (k < end) TYPED(fold_group)(norm, totals, a, b, width - GROUP_LANES, last_lanes);
    k = end;
    ELEMENT tree[2 * BLOCK * GROUP_LANES], *level = tree; /* each level joins the neighbours of the one before */
    UNROLLED for (int64_t p = 0; p < BLOCK; p++) * (GROUP *)(tree + p * GROUP_LANES) = totals[p];
    UNROLLED for (int count = BLOCK * GROUP_LANES; count > BLOCK; level += count, count /= 2) {
#pragma omp simd
      for (int64_t i = 0; i < count / 2; i++) level[count + i] = TYPED(joined)(norm, level[2 * i], level[2 * i + 1]);
    }
#pragma omp simd
    for (int p = 0; p < BLOCK; p++)
      wholes[p] = norm == TY_NORM_LARGEST ? TYPED(joined)(norm, (ELEMENT)wholes[p], level[p]) : wholes[p] + level[p];
  }
}

/* A block at an edge repeats its last row. */
TY_INLINE void TYPED(fold_wide)(ty_gap_norm norm, const ty_row_pairs *job, const tile *at) {
  const int64_t width = job->width;
  BITS last_lanes;
  for (int l = 0; l < GROUP_LANES; l++) last_lanes[l] = -(l >= GROUP_LANES - width % GROUP_LANES);
  for (int64_t i = 0; i < at->rows; i += BLOCK_ROWS) {
    const ELEMENT *a[BLOCK_ROWS], *b[BLOCK_OTHERS];
    ELEMENT *out[BLOCK_ROWS];
    UNROLLED for (int r = 0; r < BLOCK_ROWS; r++) {
      a[r] = (const ELEMENT *)job->x1 + (at->row + TY_MIN(i + r, at->rows - 1)) * width;
      out[r] = (ELEMENT *)job->out + at->pair + TY_MIN(i + r, at->rows - 1) * job->others;
    }
    for (int64_t j = 0, last = at->others - 1; j <= last; j += BLOCK_OTHERS) {
      double wholes[BLOCK] = {0};
      UNROLLED for (int c = 0; c < BLOCK_OTHERS; c++) {
        b[c] = (const ELEMENT *)job->x2 + (at->other + TY_MIN(j + c, last)) * width;
      }
      TYPED(fold_block)(norm, wholes, a, b, width, last_lanes);
      UNROLLED for (int p = 0; p < BLOCK; p++) {
        out[p / BLOCK_OTHERS][TY_MIN(j + p % BLOCK_OTHERS, last)] = (ELEMENT)wholes[p];
      }
    }
  }
}

static void TYPED(stage)(ELEMENT columns[NARROW][TILE], const ty_row_pairs *job, const tile *at) {
  const ELEMENT *b = (const ELEMENT *)job->x2 + at->other * job->width;
  for (int64_t j = 0; j < at->others; j++)
    for (int64_t k = 0; k < job->width; k++) columns[k][j] = *b++;
}

TY_INLINE void TYPED(measure_as)(ty_gap_norm norm, const ty_row_pairs *job, const tile *at) {
  const int64_t width = job->width, count = at->others;
  const ELEMENT *a = (const ELEMENT *)job->x1 + at->row * width;
  ELEMENT columns[NARROW][TILE];
  if (width < NARROW) TYPED(stage)(columns, job, at);
  const int64_t near = (1 + NEAR_BYTES / BLOCK_OTHERS / (width * (int64_t)sizeof(ELEMENT))) * BLOCK_OTHERS;
  for (int64_t j = 0; width >= NARROW && j < count; j += near)
    TYPED(fold_wide)(norm, job, &(tile){at->row, at->rows, at->other + j, TY_MIN(near, count - j), at->pair + j});
  for (int64_t i = 0; i < at->rows; i++, a += width) {
    ELEMENT *restrict out = (ELEMENT *)job->out + at->pair + i * job->others;
    if (width < NARROW) {
      for (int64_t j = 0; j < count; j++) out[j] = TYPED(folded)(norm, 0, a[0] - columns[0][j]);
      for (int64_t k = 1; k < width; k++)
        for (int64_t j = 0; j < count; j++) out[j] = TYPED(folded)(norm, out[j], a[k] - columns[k][j]);
    }
    for (int64_t j = 0; norm == TY_NORM_EUCLIDEAN && j < count; j++) out[j] = ROOT_OF(out[j]);
  }
}

static void TYPED(measure)(const ty_row_pairs *job, const tile *at) {
  if (job->norm == TY_NORM_SUM) TYPED(measure_as)(TY_NORM_SUM, job, at);
  if (job->norm == TY_NORM_EUCLIDEAN) TYPED(measure_as)(TY_NORM_EUCLIDEAN, job, at);
  if (job->norm == TY_NORM_LARGEST) TYPED(measure_as)(TY_NORM_LARGEST, job, at);
}

/* A square below this share of the two rows' own has lost a third of its bits. */
#define CANCELLED (ELEMENT)(sizeof(ELEMENT) == sizeof(float) ? 0x1p-8 : 0x1p-18)

static void TYPED(root)(const ty_row_pairs *job, const tile *at) {
  const int64_t width = job->width, count = at->others;
  const ELEMENT *a = (const ELEMENT *)job->x1 + at->row * width, *b = (const ELEMENT *)job->x2 + at->other * width;
  ELEMENT squares[TILE];
  for (int64_t j = 0; j < count; j++) squares[j] = TYPED(sum_squares)(b + j * width, b, false, width);
  for (int64_t i = 0; i < at->rows; i++, a += width) {
    const ELEMENT *products = (const ELEMENT *)job->given + at->pair + i * job->others;
    ELEMENT *out = (ELEMENT *)job->out + at->pair + i * job->others, close = 0;
    const ELEMENT own = TYPED(sum_squares)(a, a, false, width);
#pragma omp simd reduction(+ : close)
    for (int64_t j = 0; j < count; j++) {
      ELEMENT both = own + squares[j], square = both - 2 * products[j], distance = ROOT_OF(square);
      out[j] = square > both * CANCELLED ? distance : -1;
      close += square > both * CANCELLED ? (ELEMENT)0 : 1;
    }
    for (int64_t j = 0; close > 0 && j < count; j++)
      if (out[j] < 0) out[j] = ROOT_OF(TYPED(sum_squares)(a, b + j * width, true, width));
  }
}

TY_INLINE ELEMENT TYPED(pulled)(ty_gap_norm norm, ELEMENT weight, ELEMENT gap, ELEMENT distance) {
  if (norm == TY_NORM_EUCLIDEAN) return weight * gap;
  ELEMENT share = weight * ((gap > 0 ? (ELEMENT)1 : 0) - (gap < 0 ? (ELEMENT)1 : 0));
  return norm == TY_NORM_SUM || SIZE_OF(gap) == distance ? share : 0;
}

/* Adds to `lanes`, a constant, of the elements of a wide row, but for the first `done`. */
TY_INLINE void TYPED(pull_lanes)(ty_gap_norm norm, ELEMENT *out, const ELEMENT *a, const ELEMENT *b, int64_t width,
                                 const ELEMENT *weights, const ELEMENT *distances, int64_t count, int lanes, int done) {
  ELEMENT sums[4 * LANES] = {0};
  for (int64_t j = 0; j < count; j++, b += width) {
    const ELEMENT weight = weights[j], distance = distances[j];
    for (int start = 0; start < lanes; start += LANES)
#pragma omp simd
      for (int l = 0; l < LANES; l++)
        sums[start + l] += TYPED(pulled)(norm, weight, a[start + l] - b[start + l], distance);
  }
  for (int l = done; l < lanes; l++) out[l] += sums[l];
}

TY_INLINE void TYPED(pull_as)(ty_gap_norm norm, const ty_row_pairs *job, const tile *at) {
  const int64_t width = job->width, count = at->others;
  const ELEMENT *a = (const ELEMENT *)job->x1 + at->row * width, *b = (const ELEMENT *)job->x2 + at->other * width;
  ELEMENT columns[NARROW][TILE], *out = (ELEMENT *)job->out + at->row * width;
  if (width < NARROW) TYPED(stage)(columns, job, at);
  if (at->other % job->others == 0) memset(out, 0, at->rows * width * sizeof *out);
  for (int64_t i = 0, pair = at->pair; i < at->rows; i++, a += width, out += width, pair += job->others) {
    const ELEMENT *weights = (const ELEMENT *)job->given + pair;
    const ELEMENT *distances = norm == TY_NORM_LARGEST ? (const ELEMENT *)job->distances + pair : weights;
    int64_t k = 0;
    for (; width < NARROW && k < width; k++) {
      ELEMENT sum = 0;
#pragma omp simd reduction(+ : sum)
      for (int64_t j = 0; j < count; j++) sum += TYPED(pulled)(norm, weights[j], a[k] - columns[k][j], distances[j]);
      out[k] += sum;
    }
    for (; k + 4 * LANES <= width; k += 4 * LANES)
      TYPED(pull_lanes)(norm, out + k, a + k, b + k, width, weights, distances, count, 4 * LANES, 0);
    for (; k < width; k += LANES) {
      int64_t first = TY_MIN(k, width - LANES);
      TYPED(pull_lanes)
      (norm, out + first, a + first, b + first, width, weights, distances, count, LANES, (int)(k - first));
    }
  }
}

static void TYPED(pull)(const ty_row_pairs *job, const tile *at) {
  if (job->norm == TY_NORM_SUM) TYPED(pull_as)(TY_NORM_SUM, job, at);
  if (job->norm == TY_NORM_EUCLIDEAN) TYPED(pull_as)(TY_NORM_EUCLIDEAN, job, at);
  if (job->norm == TY_NORM_LARGEST) TYPED(pull_as)(TY_NORM_LARGEST, job, at);
}

#undef LANES
#undef GROUP
#undef BITS
#undef GROUP_LANES
#undef SIZE_OF
#undef ROOT_OF
#undef CANCELLED
#endif
