/* The folders of variances for one dtype: a template for cpu/each_dtype.h, which fold.c instantiates. They work in
   double precision, where the squares of narrower floats cannot overflow, and on each element less a shift near the
   mean, so that little cancels and equal elements give exactly 0. */
#ifndef TY_CPU_VECTOR_FOLD_SPREAD_H
#define TY_CPU_VECTOR_FOLD_SPREAD_H

/* `count` elements, whose mean is shift + offset, and the sum of their squared deviations from it. */
typedef struct {
  double shift, offset, squares, count;
} moments;

typedef double doubles __attribute__((vector_size(TY_GROUP_BYTES)));

enum {
  DOUBLES = TY_GROUP_BYTES / sizeof(double),
  COLUMNS = 512, /* whose running sums fit the first cache */
};

/* From the sums of the shifted elements and of their squares, which may overflow. */
TY_INLINE moments moments_of(double shift, double sum, double squares, double count) {
  double offset = sum * (1 / count), centred = squares - sum * offset;
  return (moments){shift, offset, squares < (double)INFINITY ? centred : squares, count};
}

/* An infinite element has left NaN among the squares, so a gap that is not finite only means an overflow. */
static void spread_merge(void *partials, const void *others, int64_t width) {
  moments *restrict a = partials;
  const moments *b = others;
  const double count = a->count + b->count, share = b->count / count, weight = a->count * share;
  for (int64_t j = 0; j < width; j++) {
    double gap = (b[j].shift - a[j].shift) + (b[j].offset - a[j].offset), between = gap * gap * weight;
    double squares = a[j].squares + b[j].squares + (between < (double)INFINITY ? between : (double)INFINITY);
    a[j] = (moments){a[j].shift, a[j].offset + gap * share, squares, count};
  }
}

#endif

#if FLOATING

/* The first element is near enough to the mean for float32. For float64, a pass before the last finds a better one. */
#define PASSES (sizeof(WIDE) == sizeof(double) ? 2 : 1)

TY_INLINE void TYPED(add_shifted)(doubles *sums, doubles *squares, const WIDE *x, double shift) {
  doubles gaps;
  UNROLLED for (int l = 0; l < DOUBLES; l++) gaps[l] = x[l];
  gaps -= shift;
  *sums += gaps;
  *squares += gaps * gaps;
}

TY_INLINE moments TYPED(line_moments)(const WIDE *x, int64_t length, double shift) {
  doubles sums[4] = {0}, squares[4] = {0};
  int64_t i = 0;
  for (; i + 4 * DOUBLES <= length; i += 4 * DOUBLES) {
    UNROLLED for (int64_t v = 0; v < 4; v++) TYPED(add_shifted)(&sums[v], &squares[v], x + i + v * DOUBLES, shift);
  }
  for (; i + DOUBLES <= length; i += DOUBLES) TYPED(add_shifted)(sums, squares, x + i, shift);
  double sum = fold_within_float64(TY_REDUCE_SUM, (sums[0] + sums[1]) + (sums[2] + sums[3]));
  double square = fold_within_float64(TY_REDUCE_SUM, (squares[0] + squares[1]) + (squares[2] + squares[3]));
  for (; i < length; i++) {
    sum += x[i] - shift;
    square += (x[i] - shift) * (x[i] - shift);
  }
  return moments_of(shift, sum, square, (double)length);
}

static void TYPED(column_moments)(moments *out, const WIDE *x, int64_t width, const ty_block *block) {
  double shifts[COLUMNS], sums[COLUMNS], squares[COLUMNS];
  const double count = (double)block->length;
  for (int pass = 0; pass < PASSES; pass++) {
    for (int64_t j = 0; j < width; j++) {
      shifts[j] = pass == 0 ? x[j] : shifts[j] + sums[j] / count;
      sums[j] = x[j] - shifts[j];
      squares[j] = sums[j] * sums[j];
    }
    for (int64_t i = 1; i < block->length; i++)
      for (int64_t j = 0; j < width; j++) {
        double gap = x[i * block->line_step + j] - shifts[j];
        sums[j] += gap;
        squares[j] += gap * gap;
      }
  }
  for (int64_t j = 0; j < width; j++) out[j] = moments_of(shifts[j], sums[j], squares[j], count);
}

/* For elements whose sum is not finite: NaN if one of them is not, and else their squares overflow too. */
static moments TYPED(unbounded_moments)(const WIDE *x, int64_t length, int64_t step) {
  int64_t finite = 0;
  while (finite < length && isfinite(x[finite * step])) finite++;
  return (moments){.squares = finite < length ? (double)NAN : (double)INFINITY, .count = (double)length};
}

static void TYPED(spread_fold)(void *partials, const ty_block *block) {
  const WIDE *x = block->data;
  moments *out = partials;
  for (int64_t j = 0; block->across && j < block->width; j += COLUMNS)
    TYPED(column_moments)(out + j, x + j, TY_MIN(COLUMNS, block->width - j), block);
  for (int64_t j = 0; !block->across && j < block->width; j++) {
    const WIDE *line = x + j * block->line_step;
    out[j] = TYPED(line_moments)(line, block->length, line[0]);
    if (PASSES == 2) out[j] = TYPED(line_moments)(line, block->length, out[j].shift + out[j].offset);
  }
  const int64_t apart = block->across ? 1 : block->line_step, step = block->across ? block->line_step : 1;
  for (int64_t j = 0; j < block->width; j++)
    if (TY_UNLIKELY(!isfinite(out[j].offset))) out[j] = TYPED(unbounded_moments)(x + j * apart, block->length, step);
}

static void TYPED(spread_finish)(const ty_reduction *reduction, int64_t offset, int64_t step, const void *partials,
                                 int64_t width) {
  WIDE *out = (WIDE *)reduction->values + offset;
  const moments *in = partials;
  const double divisor = reduction->divisor;
  if (reduction->kind == TY_REDUCE_DEVIATION)
    for (int64_t j = 0; j < width; j++) out[j * step] = (WIDE)sqrt(in[j].squares / divisor);
  else
    for (int64_t j = 0; j < width; j++) out[j * step] = (WIDE)(in[j].squares / divisor);
}

#undef PASSES
#endif
