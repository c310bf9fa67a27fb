/* The folders of one dtype: a template for cpu/each_dtype.h, which fold.c instantiates. */

/* `kind`, here and below, is a constant: TY_REDUCE_SUM, TY_REDUCE_MAX or TY_REDUCE_MIN. */
TY_INLINE WIDE TYPED(pair)(ty_reduce_kind kind, WIDE a, WIDE b) {
  if (kind == TY_REDUCE_SUM) return (WIDE)((WRAPPING)a + (WRAPPING)b);
  WIDE better = (kind == TY_REDUCE_MAX ? a > b : a < b) ? a : b;
  return IS_NAN(a) ? a : better;
}

TY_INLINE void TYPED(merge_lanes)(ty_reduce_kind kind, WIDE *lane, const WIDE *others, int count) {
#pragma omp simd
  for (int k = 0; k < count; k++) lane[k] = TYPED(pair)(kind, lane[k], others[k]);
}

/* Four groups of lanes hide the latency of an addition. They become one group, which takes most of the rest. */
TY_INLINE WIDE TYPED(fold_line)(ty_reduce_kind kind, const WIDE *x, int64_t length) {
  enum { GROUP = GROUP_BYTES / sizeof(WIDE) };
  WIDE result = x[0], a[GROUP], b[GROUP], c[GROUP], d[GROUP];
  int64_t i = 1;
  if (length >= GROUP) {
    for (int k = 0; k < GROUP; k++) a[k] = x[k];
    i = GROUP;
    if (length >= 4 * GROUP) {
      for (int k = 0; k < GROUP; k++) b[k] = x[GROUP + k];
      for (int k = 0; k < GROUP; k++) c[k] = x[2 * GROUP + k];
      for (int k = 0; k < GROUP; k++) d[k] = x[3 * GROUP + k];
      for (i = 4 * GROUP; i + 4 * GROUP <= length; i += 4 * GROUP) {
        TYPED(merge_lanes)(kind, a, x + i, GROUP);
        TYPED(merge_lanes)(kind, b, x + i + GROUP, GROUP);
        TYPED(merge_lanes)(kind, c, x + i + 2 * GROUP, GROUP);
        TYPED(merge_lanes)(kind, d, x + i + 3 * GROUP, GROUP);
      }
      TYPED(merge_lanes)(kind, a, b, GROUP);
      TYPED(merge_lanes)(kind, c, d, GROUP);
      TYPED(merge_lanes)(kind, a, c, GROUP);
    }
    for (; i + GROUP <= length; i += GROUP) TYPED(merge_lanes)(kind, a, x + i, GROUP);
    result = TYPED(pair)(kind, a[0], a[1]);
    for (int k = 2; k < GROUP; k += 2) result = TYPED(pair)(kind, result, TYPED(pair)(kind, a[k], a[k + 1]));
  }
  for (; i < length; i++) result = TYPED(pair)(kind, result, x[i]);
  return result;
}

TY_INLINE void TYPED(merge)(ty_reduce_kind kind, WIDE *restrict out, const WIDE *restrict others, int64_t width) {
  for (int64_t j = 0; j < width; j++) out[j] = TYPED(pair)(kind, out[j], others[j]);
}

static void TYPED(sum_merge)(void *partials, const void *others, int64_t width) {
  TYPED(merge)(TY_REDUCE_SUM, partials, others, width);
}

static void TYPED(max_merge)(void *partials, const void *others, int64_t width) {
  TYPED(merge)(TY_REDUCE_MAX, partials, others, width);
}

static void TYPED(min_merge)(void *partials, const void *others, int64_t width) {
  TYPED(merge)(TY_REDUCE_MIN, partials, others, width);
}

TY_INLINE void TYPED(fold)(ty_reduce_kind kind, WIDE *restrict out, const ty_block *block) {
  const WIDE *x = block->data;
  int64_t width = block->width, length = block->length, step = block->line_step;
  if (!block->across) {
    for (int64_t j = 0; j < width; j++)
      for (int64_t i = 0; i < length; i += TY_RUN) {
        WIDE part = TYPED(fold_line)(kind, x + j * step + i, TY_MIN(TY_RUN, length - i));
        out[j] = i ? TYPED(pair)(kind, out[j], part) : part;
      }
    return;
  }
  memcpy(out, x, width * sizeof *out);
  int64_t i = 1;
  for (; i + 4 <= length; i += 4) {
    const WIDE *a = x + i * step, *b = a + step, *c = b + step, *d = c + step;
#pragma omp simd
    for (int64_t j = 0; j < width; j++) {
      WIDE four = TYPED(pair)(kind, TYPED(pair)(kind, a[j], b[j]), TYPED(pair)(kind, c[j], d[j]));
      out[j] = TYPED(pair)(kind, out[j], four);
    }
  }
  for (; i < length; i++) TYPED(merge)(kind, out, x + i * step, width);
}

static void TYPED(sum_fold)(void *partials, const ty_block *block) { TYPED(fold)(TY_REDUCE_SUM, partials, block); }
static void TYPED(max_fold)(void *partials, const ty_block *block) { TYPED(fold)(TY_REDUCE_MAX, partials, block); }
static void TYPED(min_fold)(void *partials, const ty_block *block) { TYPED(fold)(TY_REDUCE_MIN, partials, block); }

static void TYPED(finish)(const ty_reduction *reduction, int64_t offset, int64_t step, const void *partials,
                          int64_t width) {
  WIDE *restrict out = (WIDE *)reduction->values + offset, divisor = FLOATING ? (WIDE)reduction->divisor : 1;
  for (int64_t j = 0; j < width; j++) out[j * step] = ((const WIDE *)partials)[j] / divisor;
}

typedef struct {
  WIDE value;
  int64_t rank;
} TYPED(found);

/* Whether `value` is the `extreme` of some elements, which is NaN if any of them is. */
TY_INLINE bool TYPED(is_extreme)(WIDE value, WIDE extreme) { return (value == extreme) | IS_NAN(value); }

/* Finds the first element of each result that is its extreme: two passes that vectorise beat one that does not. */
static void TYPED(find)(TYPED(found) * out, const ty_block *block, const WIDE *extremes) {
  const WIDE *x = block->data;
  int32_t first[TY_BLOCK_WIDTH], length = (int32_t)block->length;
  int64_t width = block->width, step = block->line_step;
  if (block->across) {
    for (int64_t j = 0; j < width; j++) first[j] = length - 1;
    for (int32_t i = length - 2; i >= 0; i--) {
#pragma omp simd
      for (int64_t j = 0; j < width; j++) first[j] = TYPED(is_extreme)(x[i * step + j], extremes[j]) ? i : first[j];
    }
  } else {
    for (int64_t j = 0; j < width; j++) {
      const WIDE *line = x + j * step, extreme = extremes[j];
      int32_t least = length - 1;
      for (int32_t i = 0; i < length; i++) {
        int32_t candidate = i + (TYPED(is_extreme)(line[i], extreme) ? 0 : length);
        least = TY_MIN(least, candidate);
      }
      first[j] = least;
    }
  }
  for (int64_t j = 0; j < width; j++) {
    WIDE value = block->across ? x[first[j] * step + j] : x[j * step + first[j]];
    out[j] = (TYPED(found)){value, block->rank + first[j] * block->rank_step};
  }
}

static void TYPED(argmax_fold)(void *partials, const ty_block *block) {
  WIDE extremes[TY_BLOCK_WIDTH];
  TYPED(max_fold)(extremes, block);
  TYPED(find)(partials, block, extremes);
}

static void TYPED(argmin_fold)(void *partials, const ty_block *block) {
  WIDE extremes[TY_BLOCK_WIDTH];
  TYPED(min_fold)(extremes, block);
  TYPED(find)(partials, block, extremes);
}

/* The blocks do not come in the order of their ranks, since they follow memory. */
TY_INLINE void TYPED(merge_found)(ty_reduce_kind kind, TYPED(found) * best, const TYPED(found) * other, int64_t width) {
  for (int64_t j = 0; j < width; j++) {
    WIDE extreme = TYPED(pair)(kind, best[j].value, other[j].value);
    bool stays = TYPED(is_extreme)(best[j].value, extreme);
    if (TYPED(is_extreme)(other[j].value, extreme) && (!stays || other[j].rank < best[j].rank)) best[j] = other[j];
  }
}

static void TYPED(argmax_merge)(void *partials, const void *others, int64_t width) {
  TYPED(merge_found)(TY_REDUCE_MAX, partials, others, width);
}

static void TYPED(argmin_merge)(void *partials, const void *others, int64_t width) {
  TYPED(merge_found)(TY_REDUCE_MIN, partials, others, width);
}

static void TYPED(found_finish)(const ty_reduction *reduction, int64_t offset, int64_t step, const void *partials,
                                int64_t width) {
  const TYPED(found) *best = partials;
  for (int64_t j = 0; j < width; j++) {
    ((WIDE *)reduction->values)[offset + j * step] = best[j].value;
    reduction->positions[offset + j * step] = ty_offset_position(best[j].rank);
  }
}

#if FLOATING
/* Stands for log(sum) + shift, where `shift` is the largest element. */
typedef struct {
  WIDE shift, sum;
} TYPED(scaled);

/* exp(value - shift), but 1 where both are the same infinity. */
TY_INLINE WIDE TYPED(relative)(WIDE value, WIDE shift) {
  WIDE power = TY_EXP(value - shift);
  return value == shift ? 1 : power;
}

static void TYPED(logsumexp_fold)(void *partials, const ty_block *block) {
  const WIDE *x = block->data;
  int64_t length = block->length, width = block->width, step = block->line_step;
  WIDE shifts[TY_BLOCK_WIDTH], sums[TY_BLOCK_WIDTH];
  TYPED(max_fold)(shifts, block);
  if (block->across) {
    memset(sums, 0, width * sizeof *sums);
    for (int64_t i = 0; i < length; i++) {
#pragma omp simd
      for (int64_t j = 0; j < width; j++) sums[j] += TYPED(relative)(x[i * step + j], shifts[j]);
    }
  } else {
    for (int64_t j = 0; j < width; j++) {
      WIDE sum = 0;
#pragma omp simd reduction(+ : sum)
      for (int64_t i = 0; i < length; i++) sum += TYPED(relative)(x[j * step + i], shifts[j]);
      sums[j] = sum;
    }
  }
  for (int64_t j = 0; j < width; j++) ((TYPED(scaled) *)partials)[j] = (TYPED(scaled)){shifts[j], sums[j]};
}

static void TYPED(logsumexp_merge)(void *partials, const void *others, int64_t width) {
  TYPED(scaled) *out = partials;
  for (int64_t j = 0; j < width; j++) {
    TYPED(scaled) a = out[j], b = ((const TYPED(scaled) *)others)[j];
    WIDE shift = TYPED(pair)(TY_REDUCE_MAX, a.shift, b.shift);
    out[j] = (TYPED(scaled)){shift, a.sum * TYPED(relative)(a.shift, shift) + b.sum * TYPED(relative)(b.shift, shift)};
  }
}

static void TYPED(logsumexp_finish)(const ty_reduction *reduction, int64_t offset, int64_t step, const void *partials,
                                    int64_t width) {
  const TYPED(scaled) *in = partials;
  for (int64_t j = 0; j < width; j++) ((WIDE *)reduction->values)[offset + j * step] = TY_LOG(in[j].sum) + in[j].shift;
}
#endif

static const ty_folder TYPED(folders)[TY_REDUCE_KINDS] = {
    [TY_REDUCE_SUM] = {sizeof(WIDE), TYPED(sum_fold), TYPED(sum_merge), TYPED(finish)},
    [TY_REDUCE_MAX] = {sizeof(WIDE), TYPED(max_fold), TYPED(max_merge), TYPED(finish)},
    [TY_REDUCE_MIN] = {sizeof(WIDE), TYPED(min_fold), TYPED(min_merge), TYPED(finish)},
    [TY_REDUCE_ARGMAX] = {sizeof(TYPED(found)), TYPED(argmax_fold), TYPED(argmax_merge), TYPED(found_finish)},
    [TY_REDUCE_ARGMIN] = {sizeof(TYPED(found)), TYPED(argmin_fold), TYPED(argmin_merge), TYPED(found_finish)},
#if FLOATING
    [TY_REDUCE_LOGSUMEXP] = {sizeof(TYPED(scaled)), TYPED(logsumexp_fold), TYPED(logsumexp_merge),
                             TYPED(logsumexp_finish)},
#endif
};
