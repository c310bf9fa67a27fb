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
      y[i] = TY_EXP(x[i] - largest);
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
#pragma omp simd reduction(+ : sum)
    for (int64_t i = start; i < stop; i++) sum += logarithm ? grad[i] : grad[i] * y[i];
    total += sum;
  }
  WIDE sum = (WIDE)total;
  if (logarithm)
    for (int64_t i = 0; i < n; i++) out[i] = grad[i] - TY_EXP(y[i]) * sum;
  else
    for (int64_t i = 0; i < n; i++) out[i] = y[i] * (grad[i] - sum);
}

static void TYPED(tile)(WIDE *restrict y, const WIDE *x, const ty_softmax *job, int64_t step, int64_t width) {
  int64_t end = job->lines.length * step;
  WIDE largest[TILE], factor[TILE];
  double total[TILE];
  for (int64_t j = 0; j < width; j++) {
    largest[j] = -INFINITY;
    total[j] = 0;
  }
  for (int64_t i = 0; i < end; i += step)
    for (int64_t j = 0; j < width; j++) largest[j] = x[i + j] > largest[j] ? x[i + j] : largest[j];
  for (int64_t i = 0; i < end; i += step)
    for (int64_t j = 0; j < width; j++) {
      y[i + j] = TY_EXP(x[i + j] - largest[j]);
      total[j] += y[i + j];
    }
  if (job->log) {
    for (int64_t j = 0; j < width; j++) factor[j] = TY_LOG((WIDE)total[j]);
    for (int64_t i = 0; i < end; i += step)
      for (int64_t j = 0; j < width; j++) y[i + j] = (x[i + j] - largest[j]) - factor[j];
  } else {
    for (int64_t j = 0; j < width; j++) factor[j] = (WIDE)(1 / total[j]);
    for (int64_t i = 0; i < end; i += step)
      for (int64_t j = 0; j < width; j++) y[i + j] *= factor[j];
  }
}

static void TYPED(tile_backward)(WIDE *restrict out, const WIDE *y, const WIDE *grad, const ty_softmax *job,
                                 int64_t step, int64_t width) {
  int64_t end = job->lines.length * step;
  bool logarithm = job->log;
  double total[TILE];
  for (int64_t j = 0; j < width; j++) total[j] = 0;
  for (int64_t i = 0; i < end; i += step)
    for (int64_t j = 0; j < width; j++) total[j] += logarithm ? grad[i + j] : grad[i + j] * y[i + j];
  for (int64_t i = 0; i < end; i += step)
    if (logarithm)
      for (int64_t j = 0; j < width; j++) out[i + j] = grad[i + j] - TY_EXP(y[i + j]) * (WIDE)total[j];
    else
      for (int64_t j = 0; j < width; j++) out[i + j] = y[i + j] * (grad[i + j] - (WIDE)total[j]);
}

static void TYPED(transpose)(WIDE *restrict out, const WIDE *x, int64_t rows, int64_t columns) {
  for (int64_t i = 0; i < rows; i++)
    for (int64_t j = 0; j < columns; j++) out[j * rows + i] = x[i * columns + j];
}

/* Rows that are too short to fill vectors become the columns of a tile. */
static void TYPED(short_rows)(const ty_softmax *job, int64_t begin, int64_t end) {
  WIDE input[SHORT_ROW * BATCH], grad[SHORT_ROW * BATCH], output[SHORT_ROW * BATCH];
  int64_t length = job->lines.length;
  for (int64_t row = begin; row < end; row += BATCH) {
    int64_t rows = TY_MIN(BATCH, end - row), at = row * length;
    TYPED(transpose)(input, (const WIDE *)job->input + at, rows, length);
    if (job->grad) {
      TYPED(transpose)(grad, (const WIDE *)job->grad + at, rows, length);
      TYPED(tile_backward)(output, input, grad, job, rows, rows);
    } else {
      TYPED(tile)(output, input, job, rows, rows);
    }
    TYPED(transpose)((WIDE *)job->output + at, output, length, rows);
  }
}

static void TYPED(task)(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const ty_softmax *job = context;
  const WIDE *input = job->input, *grad = job->grad;
  WIDE *output = job->output;
  int64_t length = job->lines.length, inner = job->lines.inner;
  if (inner > 1) {
    for (int64_t tile = begin; tile < end; tile++) {
      int64_t column = tile % tiles_across(job) * TILE, width = TY_MIN(TILE, inner - column);
      int64_t at = tile / tiles_across(job) * length * inner + column;
      if (grad)
        TYPED(tile_backward)(output + at, input + at, grad + at, job, inner, width);
      else
        TYPED(tile)(output + at, input + at, job, inner, width);
    }
  } else if (length < SHORT_ROW && job->lines.outer >= 8) {
    TYPED(short_rows)(job, begin, end);
  } else {
    for (int64_t at = begin * length; at < end * length; at += length)
      if (grad)
        TYPED(row_backward)(output + at, input + at, grad + at, length, job->log);
      else
        TYPED(row)(output + at, input + at, length, job->log);
  }
}

#endif
