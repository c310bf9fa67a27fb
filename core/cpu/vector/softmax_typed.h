/* The softmax of one dtype: a template for cpu/each_dtype.h, which softmax.c instantiates.
   A NaN needs no care in the search for the largest element, since it spoils the sum that follows. */
#if FLOATING

static void TYPED(row)(WIDE *restrict y, const WIDE *x, int64_t n, bool logarithm) {
  WIDE largest = -INFINITY;
#pragma omp simd reduction(max : largest) simdlen(32)
  for (int64_t i = 0; i < n; i++) largest = x[i] > largest ? x[i] : largest;
  double total = 0;
  for (int64_t start = 0; start < n; start += CHUNK) {
    int64_t stop = TY_MIN(n, start + CHUNK);
    WIDE sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = start; i < stop; i++) {
      y[i] = TY_DECAY(x[i] - largest);
      sum += y[i];
    }
    total += sum;
  }
  WIDE factor = logarithm ? TY_LOG((WIDE)total) : (WIDE)(1 / total);
  if (logarithm) /* in this order, since the largest may dwarf the logarithm */
    for (int64_t i = 0; i < n; i++) y[i] = (x[i] - largest) - factor;
  else
    for (int64_t i = 0; i < n; i++) y[i] *= factor;
}

static void TYPED(row_backward)(WIDE *restrict out, const WIDE *y, const WIDE *grad, int64_t n, bool logarithm) {
  double total = 0;
  for (int64_t start = 0; start < n; start += CHUNK) {
    int64_t stop = TY_MIN(n, start + CHUNK);
    WIDE sum = 0;
    if (logarithm) {
#pragma omp simd reduction(+ : sum)
      for (int64_t i = start; i < stop; i++) sum += grad[i];
    } else {
#pragma omp simd reduction(+ : sum)
      for (int64_t i = start; i < stop; i++) sum += grad[i] * y[i];
    }
    total += sum;
  }
  WIDE sum = (WIDE)total;
  if (logarithm)
    for (int64_t i = 0; i < n; i++) out[i] = grad[i] - TY_EXP(y[i]) * sum;
  else
    for (int64_t i = 0; i < n; i++) out[i] = y[i] * (grad[i] - sum);
}

/* Gives each of `width` columns the total of all those that are the same one of `count`. */
static void TYPED(join_totals)(double *total, int64_t count, int64_t width) {
  for (int64_t j = width - 1; j >= count; j--) total[j - count] += total[j];
  for (int64_t j = count; j < width; j++) total[j] = total[j - count];
}

static void TYPED(tile)(const piece *p, span s) {
  const WIDE *x = p->input;
  WIDE *restrict y = p->output;
  WIDE largest[TILE], factor[TILE];
  double total[TILE];
  for (int64_t j = 0; j < s.width; j++) {
    largest[j] = -INFINITY;
    total[j] = 0;
  }
  EACH_OF_TILE(i, j, s) largest[j] = x[i + j] > largest[j] ? x[i + j] : largest[j];
  for (int64_t j = s.width - 1; j >= p->count; j--) largest[j - p->count] = TY_MAX(largest[j - p->count], largest[j]);
  for (int64_t j = p->count; j < s.width; j++) largest[j] = largest[j - p->count];
  EACH_OF_TILE(i, j, s) {
    y[i + j] = TY_DECAY(x[i + j] - largest[j]);
    total[j] += y[i + j];
  }
  TYPED(join_totals)(total, p->count, s.width);
  if (p->log) {
    for (int64_t j = 0; j < s.width; j++) factor[j] = TY_LOG((WIDE)total[j]);
    EACH_OF_TILE(i, j, s) y[i + j] = (x[i + j] - largest[j]) - factor[j];
  } else {
    for (int64_t j = 0; j < s.width; j++) factor[j] = (WIDE)(1 / total[j]);
    EACH_OF_TILE(i, j, s) y[i + j] *= factor[j];
  }
}

static void TYPED(tile_backward)(const piece *p, span s) {
  const WIDE *y = p->input, *grad = p->grad;
  WIDE *restrict out = p->output;
  WIDE sum[TILE];
  double total[TILE];
  bool logarithm = p->log;
  for (int64_t j = 0; j < s.width; j++) total[j] = 0;
  EACH_OF_TILE(i, j, s) total[j] += logarithm ? grad[i + j] : grad[i + j] * y[i + j];
  TYPED(join_totals)(total, p->count, s.width);
  for (int64_t j = 0; j < s.width; j++) sum[j] = (WIDE)total[j];
  if (logarithm) {
    EACH_OF_TILE(i, j, s) out[i + j] = grad[i + j] - TY_EXP(y[i + j]) * sum[j];
  } else {
    EACH_OF_TILE(i, j, s) out[i + j] = y[i + j] * (grad[i + j] - sum[j]);
  }
}

static void TYPED(columns)(const piece *p) { (p->grad ? TYPED(tile_backward) : TYPED(tile))(p, span_of(p)); }

static void TYPED(transpose)(void *out, const void *x, int64_t rows, int64_t columns) {
  const int64_t size = sizeof(WIDE);
  TY_ISA(ty_move)
  ((ty_grid){out, size, rows * size}, (ty_grid){(char *)x, columns * size, size}, (int)size, rows, columns);
}

/* Rows that are too short to fill vectors become the columns of a tile. */
static void TYPED(short_rows)(const piece *p) {
  WIDE input[SHORT_ROW * BATCH], grad[SHORT_ROW * BATCH], output[SHORT_ROW * BATCH];
  TYPED(transpose)(input, p->input, p->count, p->length);
  if (p->grad) TYPED(transpose)(grad, p->grad, p->count, p->length);
  TYPED(columns)(&(piece){output, input, p->grad ? grad : NULL, p->count, p->length, p->count, p->log});
  TYPED(transpose)(p->output, output, p->length, p->count);
}

static void TYPED(rows)(const piece *p) {
  if (p->length < SHORT_ROW && p->count >= 8) {
    TYPED(short_rows)(p);
    return;
  }
  const WIDE *input = p->input, *grad = p->grad;
  for (int64_t at = 0; at < p->count * p->length; at += p->length)
    if (grad)
      TYPED(row_backward)((WIDE *)p->output + at, input + at, grad + at, p->length, p->log);
    else
      TYPED(row)((WIDE *)p->output + at, input + at, p->length, p->log);
}

#endif
