/* The small routines of one dtype: a template for cpu/each_dtype.h, which small_linalg.c instantiates. Their inner
   loops are sums, which stay in a register. */
#if FLOATING

/* `start`, less the dot product of two strided runs. */
static inline ELEMENT TYPED(less_dot)(ELEMENT start, const ELEMENT *a, int64_t a_step, const ELEMENT *b, int64_t b_step,
                                      int64_t count) {
  for (; count > 0; count--, a += a_step, b += b_step) start -= *a * *b;
  return start;
}

static inline void TYPED(swap_rows)(ELEMENT *a, int64_t n, int64_t columns, int64_t first, int64_t second) {
  for (int64_t j = 0; j < columns; j++, a += n) {
    ELEMENT kept = a[first];
    a[first] = a[second];
    a[second] = kept;
  }
}

SPECIALISED int TYPED(eliminate)(ELEMENT *a, int n, int32_t *pivots) {
  ELEMENT *column = a;
  int info = 0;
#pragma GCC unroll 4
  for (int j = 0; j < n; j++, column += n) {
    for (int i = 1; i < n; i++) column[i] = TYPED(less_dot)(column[i], a + i, n, column, 1, TY_MIN(i, j));
    int best = j;
    double largest = fabs((double)column[j]);
    for (int i = j + 1; i < n; i++) { /* without a branch, which could not be foreseen */
      double size = fabs((double)column[i]);
      best += (size > largest) * (i - best);
      largest = size > largest ? size : largest;
    }
    pivots[j] = best + 1;
    TYPED(swap_rows)(a, n, n, j, best);
    if (column[j] == 0 && info == 0) info = j + 1;
    for (int i = j + 1; i < n && column[j] != 0; i++) column[i] /= column[j];
  }
  return info;
}

/* The smallest are mostly the control of loops, unless their size is a constant. */
static int TYPED(getrf)(void *matrix, int n, int32_t *pivots) {
  switch (n) {
  case 2: return TYPED(eliminate)(matrix, 2, pivots);
  case 3: return TYPED(eliminate)(matrix, 3, pivots);
  case 4: return TYPED(eliminate)(matrix, 4, pivots);
  default: return TYPED(eliminate)(matrix, n, pivots);
  }
}

static int TYPED(potrf)(void *matrix, int n) {
  ELEMENT *a = matrix, *column = a;
  for (int j = 0; j < n; j++, column += n) {
    ELEMENT square = TYPED(less_dot)(column[j], a + j, n, a + j, n, j);
    if (!(square > 0)) return j + 1;
    column[j] = _Generic(square, float : sqrtf, double : sqrt)(square);
    for (int64_t i = j + 1; i < n; i++) {
      column[i] = TYPED(less_dot)(column[i], a + i, n, a + j, n, j) / column[j];
      a[i * n + j] = 0;
    }
  }
  return 0;
}

/* Solves by a triangle of the matrix, or of its transpose. The columns advance together, so their divisions overlap. */
static void TYPED(trsm)(const void *matrix, int n, bool transposed, bool upper, bool unit, void *sides, int columns) {
  const ELEMENT *a = matrix;
  ELEMENT *b = sides;
  const int64_t down = transposed ? n : 1, across = transposed ? 1 : n;
  for (int64_t known = 0; known < n; known++) {
    int64_t i = upper ? n - 1 - known : known, first = upper && known > 0 ? i + 1 : 0;
    ELEMENT divisor = unit ? 1 : a[i * n + i];
    for (ELEMENT *x = b; x < b + (int64_t)columns * n; x += n)
      x[i] = TYPED(less_dot)(x[i], a + i * down + first * across, across, x + first, 1, known) / divisor;
  }
}

static void TYPED(getrs)(const void *lu, int n, const int32_t *pivots, bool transposed, void *b, int columns) {
  for (int i = 0; i < n && !transposed; i++) TYPED(swap_rows)(b, n, columns, i, pivots[i] - 1);
  TYPED(trsm)(lu, n, transposed, false, !transposed, b, columns);
  TYPED(trsm)(lu, n, transposed, true, transposed, b, columns);
  for (int i = n - 1; i >= 0 && transposed; i--) TYPED(swap_rows)(b, n, columns, i, pivots[i] - 1);
}

static const ty_small_linalg TYPED(routines) = {TYPED(getrf), TYPED(getrs), TYPED(potrf), TYPED(trsm)};

#endif
