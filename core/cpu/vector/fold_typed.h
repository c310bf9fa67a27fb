/* The folders of one dtype: a template for cpu/each_dtype.h, which fold.c instantiates. */

#define PLAIN_FOLDER(name, kind)                                                                                       \
  static void TYPED(name##_fold)(void *partials, const ty_block *block) {                                              \
    TYPED(fold)(kind, TY_DTYPES, partials, block);                                                                     \
  }                                                                                                                    \
  static void TYPED(name##_merge)(void *partials, const void *others, int64_t width) {                                 \
    TYPED(merge)(kind, partials, others, width);                                                                       \
  }
PLAIN_FOLDER(wide_sum, TY_REDUCE_SUM)
PLAIN_FOLDER(product, TY_REDUCE_PRODUCT)
PLAIN_FOLDER(max, TY_REDUCE_MAX)
PLAIN_FOLDER(min, TY_REDUCE_MIN)
#undef PLAIN_FOLDER

static void TYPED(sum_fold)(void *partials, const ty_block *block) {
  bool may_be_half = FLOATING && sizeof(WIDE) == 4;
  if (may_be_half && block->dtype == TY_FLOAT16)
    TYPED(fold)(TY_REDUCE_SUM, TY_FLOAT16, partials, block);
  else if (may_be_half && block->dtype == TY_BFLOAT16)
    TYPED(fold)(TY_REDUCE_SUM, TY_BFLOAT16, partials, block);
  else
    TYPED(wide_sum_fold)(partials, block);
}

static void TYPED(finish)(const ty_reduction *reduction, int64_t offset, int64_t step, const void *partials,
                          int64_t width) {
  WIDE *restrict out = (WIDE *)reduction->values + offset, divisor = FLOATING ? (WIDE)reduction->divisor : 1;
  const WIDE *in = partials;
  /* A sum starts from +0, so it is never -0. Adding -0 changes nothing. */
  const WIDE start = (WIDE)(ty_joining_kind(reduction->kind) == TY_REDUCE_SUM ? 0.0 : -0.0);
  if (step == 1 && divisor == 1)
    for (int64_t j = 0; j < width; j++) out[j] = (WIDE)(start + in[j]);
  else
    for (int64_t j = 0; j < width; j++) out[j * step] = (WIDE)(start + in[j]) / divisor;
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
static void TYPED(nansum_fold)(void *partials, const ty_block *block) {
  TYPED(fold)(TY_REDUCE_NANSUM, TY_DTYPES, partials, block);
}

static void TYPED(squares_fold)(void *partials, const ty_block *block) {
  TYPED(fold)(TY_REDUCE_SQUARES, TY_DTYPES, partials, block);
}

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
    [TY_REDUCE_SUM] = {sizeof(WIDE), TYPED(sum_fold), TYPED(wide_sum_merge), TYPED(finish), .streams = true,
                       .halves = true},
    [TY_REDUCE_PRODUCT] = {sizeof(WIDE), TYPED(product_fold), TYPED(product_merge), TYPED(finish), .streams = true},
    [TY_REDUCE_MAX] = {sizeof(WIDE), TYPED(max_fold), TYPED(max_merge), TYPED(finish), .streams = true},
    [TY_REDUCE_MIN] = {sizeof(WIDE), TYPED(min_fold), TYPED(min_merge), TYPED(finish), .streams = true},
    [TY_REDUCE_ARGMAX] = {sizeof(TYPED(found)), TYPED(argmax_fold), TYPED(argmax_merge), TYPED(found_finish)},
    [TY_REDUCE_ARGMIN] = {sizeof(TYPED(found)), TYPED(argmin_fold), TYPED(argmin_merge), TYPED(found_finish)},
#if FLOATING
    [TY_REDUCE_NANSUM] = {sizeof(WIDE), TYPED(nansum_fold), TYPED(wide_sum_merge), TYPED(finish), .streams = true},
    [TY_REDUCE_SQUARES] = {sizeof(WIDE), TYPED(squares_fold), TYPED(wide_sum_merge), TYPED(finish), .streams = true},
    [TY_REDUCE_LOGSUMEXP] = {sizeof(TYPED(scaled)), TYPED(logsumexp_fold), TYPED(logsumexp_merge),
                             TYPED(logsumexp_finish)},
    [TY_REDUCE_VARIANCE] = {sizeof(moments), TYPED(spread_fold), spread_merge, TYPED(spread_finish)},
    [TY_REDUCE_DEVIATION] = {sizeof(moments), TYPED(spread_fold), spread_merge, TYPED(spread_finish)},
#endif
};
