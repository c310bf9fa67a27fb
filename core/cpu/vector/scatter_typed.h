/* The scatters that do arithmetic, for one dtype: a template for cpu/each_dtype.h, which scatter.c instantiates. */

SPECIALISED ELEMENT TYPED(combined)(ELEMENT old, ELEMENT value, ty_put_mode mode, WRAPPING alpha) {
  WIDE a = LOAD(old), b = LOAD(value);
  if (mode == TY_PUT_ADD) return STORE((WRAPPING)a + alpha * (WRAPPING)b);
  if (mode == TY_PUT_MULTIPLY) return STORE((WRAPPING)a * (WRAPPING)b);
  WIDE extreme = mode == TY_PUT_MAX ? (a > b ? a : b) : (a < b ? a : b); /* one instruction, and b if either is NaN */
  return STORE(IS_NAN(a) ? a : extreme);
}

SPECIALISED bool TYPED(combine_each)(ty_put_mode mode, sheet rows, WRAPPING alpha) {
  for (; rows.count > 0; next_row(&rows)) {
    fetch_next_line(&rows, sizeof(ELEMENT));
#pragma GCC unroll 2
    for (int64_t i = 0; i < rows.n; i++) {
      uint64_t offset = offset_at(&rows, i);
      if (TY_UNLIKELY(offset >= rows.limit)) return false;
      ELEMENT *out = (ELEMENT *)partner(&rows, i, offset);
      *out = TYPED(combined)(*out, *(const ELEMENT *)value_at(&rows, i), mode, alpha);
    }
  }
  return true;
}

/* For 16-bit floats, where a row of values reaches much of one line: each sum is rounded once, in a vector. */
SPECIALISED bool TYPED(add_staged)(sheet rows) {
  WIDE stage[STAGE];
  for (; rows.count > 0; next_row(&rows)) {
    ELEMENT *line = (ELEMENT *)rows.at[INDEXED];
    for (uint64_t k = 0; k < rows.limit; k++) stage[k] = LOAD(line[k]);
#pragma GCC unroll 4
    for (int64_t i = 0; i < rows.n; i++) {
      uint64_t offset = offset_at(&rows, i);
      if (TY_UNLIKELY(offset >= rows.limit)) return false;
      stage[offset] += LOAD(*(const ELEMENT *)value_at(&rows, i));
    }
    for (uint64_t k = 0; k < rows.limit; k++) line[k] = STORE(stage[k]);
  }
  return true;
}

SPECIALISED bool TYPED(combine_as)(ty_put_mode mode, const sheet *rows, WRAPPING alpha) {
  if (alpha != 1 || !is_of_elements(rows, sizeof(ELEMENT))) return TYPED(combine_each)(mode, *rows, alpha);
  bool staged = FLOATING && sizeof(ELEMENT) == 2 && mode == TY_PUT_ADD && rows->limit <= STAGE &&
                (uint64_t)rows->n >= rows->limit / 2;
  return staged ? TYPED(add_staged)(of_elements(*rows, sizeof(ELEMENT)))
                : TYPED(combine_each)(mode, of_elements(*rows, sizeof(ELEMENT)), 1);
}

static WRAPPING TYPED(factor)(ty_value alpha) {
  return alpha.tag == TY_V_FLOAT ? (WRAPPING)alpha.real : (WRAPPING)alpha.integer;
}

static bool TYPED(combine_elements)(const sheet *rows, ty_put_mode mode, ty_value alpha) {
  if (mode == TY_PUT_ADD) return TYPED(combine_as)(TY_PUT_ADD, rows, TYPED(factor)(alpha));
  if (mode == TY_PUT_MULTIPLY) return TYPED(combine_as)(TY_PUT_MULTIPLY, rows, 1);
  return mode == TY_PUT_MAX ? TYPED(combine_as)(TY_PUT_MAX, rows, 1) : TYPED(combine_as)(TY_PUT_MIN, rows, 1);
}

SPECIALISED void TYPED(combine_listed)(ty_put_mode mode, const slice *list, int count, int64_t n, WRAPPING alpha) {
  for (int k = 0; k < count; k++) {
    fetch_slice(list, k + AHEAD, count, n * (int64_t)sizeof(ELEMENT));
    ELEMENT *out = (ELEMENT *)list[k].target;
    const ELEMENT *values = (const ELEMENT *)list[k].values;
#pragma omp simd
    for (int64_t i = 0; i < n; i++) out[i] = TYPED(combined)(out[i], values[i], mode, alpha);
  }
}

/* Slices of `n` elements. Vectors of integers are slow to multiply, so a plain sum has a loop of its own. */
static void TYPED(combine_slices)(const slice *list, int count, int64_t n, ty_put_mode mode, ty_value alpha) {
  WRAPPING factor = TYPED(factor)(alpha);
  if (mode == TY_PUT_ADD && !FLOATING && factor == 1)
    TYPED(combine_listed)(TY_PUT_ADD, list, count, n, 1);
  else if (mode == TY_PUT_ADD)
    TYPED(combine_listed)(TY_PUT_ADD, list, count, n, factor);
  if (mode == TY_PUT_MULTIPLY) TYPED(combine_listed)(TY_PUT_MULTIPLY, list, count, n, 1);
  if (mode == TY_PUT_MAX) TYPED(combine_listed)(TY_PUT_MAX, list, count, n, 1);
  if (mode == TY_PUT_MIN) TYPED(combine_listed)(TY_PUT_MIN, list, count, n, 1);
}
