/* The folders of one dtype: a template for cpu/each_dtype.h, which fold.c instantiates. */

#if FLOATING
typedef WIDE TYPED(total);
#else
typedef uint64_t TYPED(total); /* so that it may wrap */
#endif

DEFINE_FOLD(sum, TYPED(total), ADD)
DEFINE_FOLD(max, WIDE, LARGER)
DEFINE_FOLD(min, WIDE, SMALLER)

static void TYPED(sum_finish)(const ty_reduction *reduction, int64_t offset, int64_t step, const void *partials,
                              int64_t width) {
  TYPED(total) *out = (TYPED(total) *)reduction->values + offset;
  const TYPED(total) *totals = partials, divisor = FLOATING ? (TYPED(total))reduction->divisor : 1;
  for (int64_t j = 0; j < width; j++) out[j * step] = totals[j] / divisor;
}

static void TYPED(extreme_finish)(const ty_reduction *reduction, int64_t offset, int64_t step, const void *partials,
                                  int64_t width) {
  WIDE *out = (WIDE *)reduction->values + offset;
  for (int64_t j = 0; j < width; j++) out[j * step] = ((const WIDE *)partials)[j];
}

typedef struct {
  WIDE value;
  int64_t rank;
} TYPED(found);

/* Whether `value` is the `extreme` of some elements, which is NaN if any of them is. */
TY_INLINE bool TYPED(is_extreme)(WIDE value, WIDE extreme) { return (value == extreme) | IS_NAN(value); }

/* Finds the first element of each result that is its extreme: two passes that vectorise beat one that does not. */
static void TYPED(find)(TYPED(found) * out, const ty_block *block, const WIDE *extremes) {
  const ELEMENT *x = block->data;
  int32_t first[TY_BLOCK_WIDTH], length = (int32_t)block->length;
  int64_t width = block->width, step = block->step, column_step = block->column_step;
  if (block->across && column_step == 1) {
    for (int64_t j = 0; j < width; j++) first[j] = length - 1;
    for (int32_t i = length - 2; i >= 0; i--)
      for (int64_t j = 0; j < width; j++)
        first[j] = TYPED(is_extreme)(LOAD(x[i * step + j]), extremes[j]) ? i : first[j];
  } else {
    for (int64_t j = 0; j < width; j++) {
      const ELEMENT *column = x + j * column_step;
      int32_t i = 0;
      for (; step == 1 && i + TY_FOLD_LANES < length; i += TY_FOLD_LANES) {
        int32_t hits = 0;
#pragma omp simd reduction(+ : hits)
        for (int k = 0; k < TY_FOLD_LANES; k++) hits += TYPED(is_extreme)(LOAD(column[(int64_t)i + k]), extremes[j]);
        if (hits) break;
      }
      while (i < length - 1 && !TYPED(is_extreme)(LOAD(column[i * step]), extremes[j])) i++;
      first[j] = i;
    }
  }
  for (int64_t j = 0; j < width; j++)
    out[j] = (TYPED(found)){LOAD(x[first[j] * step + j * column_step]), block->rank + first[j] * block->rank_step};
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
static void TYPED(keep_first)(TYPED(found) * best, TYPED(found) other, WIDE extreme) {
  bool stays = TYPED(is_extreme)(best->value, extreme);
  if (TYPED(is_extreme)(other.value, extreme) && (!stays || other.rank < best->rank)) *best = other;
}

static void TYPED(argmax_merge)(void *partials, const void *others, int64_t width) {
  TYPED(found) *best = partials;
  const TYPED(found) *other = others;
  for (int64_t j = 0; j < width; j++)
    TYPED(keep_first)(&best[j], other[j], TYPED(max_pair)(best[j].value, other[j].value));
}

static void TYPED(argmin_merge)(void *partials, const void *others, int64_t width) {
  TYPED(found) *best = partials;
  const TYPED(found) *other = others;
  for (int64_t j = 0; j < width; j++)
    TYPED(keep_first)(&best[j], other[j], TYPED(min_pair)(best[j].value, other[j].value));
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
TY_INLINE WIDE TYPED(relative)(WIDE value, WIDE shift) { return TY_EXP(value == shift ? 0 : value - shift); }

static void TYPED(logsumexp_fold)(void *partials, const ty_block *block) {
  const ELEMENT *x = block->data;
  int64_t length = block->length, width = block->width, step = block->step, column_step = block->column_step;
  WIDE shifts[TY_BLOCK_WIDTH], sums[TY_BLOCK_WIDTH];
  TYPED(max_fold)(shifts, block);
  if (block->across && column_step == 1) {
    for (int64_t j = 0; j < width; j++) sums[j] = 0;
    for (int64_t i = 0; i < length; i++)
      for (int64_t j = 0; j < width; j++) sums[j] += TYPED(relative)(LOAD(x[i * step + j]), shifts[j]);
  } else {
    for (int64_t j = 0; j < width; j++) {
      WIDE sum = 0;
#pragma omp simd reduction(+ : sum)
      for (int64_t i = 0; i < length; i++) sum += TYPED(relative)(LOAD(x[i * step + j * column_step]), shifts[j]);
      sums[j] = sum;
    }
  }
  for (int64_t j = 0; j < width; j++) ((TYPED(scaled) *)partials)[j] = (TYPED(scaled)){shifts[j], sums[j]};
}

static void TYPED(logsumexp_merge)(void *partials, const void *others, int64_t width) {
  TYPED(scaled) *out = partials;
  for (int64_t j = 0; j < width; j++) {
    TYPED(scaled) a = out[j], b = ((const TYPED(scaled) *)others)[j];
    WIDE shift = TYPED(max_pair)(a.shift, b.shift);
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
    [TY_REDUCE_SUM] = {sizeof(TYPED(total)), TYPED(sum_fold), TYPED(sum_merge), TYPED(sum_finish)},
    [TY_REDUCE_MAX] = {sizeof(WIDE), TYPED(max_fold), TYPED(max_merge), TYPED(extreme_finish)},
    [TY_REDUCE_MIN] = {sizeof(WIDE), TYPED(min_fold), TYPED(min_merge), TYPED(extreme_finish)},
    [TY_REDUCE_ARGMAX] = {sizeof(TYPED(found)), TYPED(argmax_fold), TYPED(argmax_merge), TYPED(found_finish)},
    [TY_REDUCE_ARGMIN] = {sizeof(TYPED(found)), TYPED(argmin_fold), TYPED(argmin_merge), TYPED(found_finish)},
#if FLOATING
    [TY_REDUCE_LOGSUMEXP] = {sizeof(TYPED(scaled)), TYPED(logsumexp_fold), TYPED(logsumexp_merge),
                             TYPED(logsumexp_finish)},
#endif
};
