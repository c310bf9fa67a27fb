/* The scatters that do arithmetic, for one dtype: a template for cpu/each_dtype.h, which index.c instantiates. */

SPECIALISED ELEMENT TYPED(combined)(ELEMENT old, ELEMENT value, ty_put_mode mode, WRAPPING alpha) {
  WIDE a = LOAD(old), b = LOAD(value);
  if (mode == TY_PUT_ADD) return STORE((WRAPPING)a + alpha * (WRAPPING)b);
  if (mode == TY_PUT_MULTIPLY) return STORE((WRAPPING)a * (WRAPPING)b);
  WIDE extreme = mode == TY_PUT_MAX ? (a > b ? a : b) : (a < b ? a : b); /* one instruction, and b if either is NaN */
  return STORE(IS_NAN(a) ? a : extreme);
}

SPECIALISED void TYPED(combine_each)(ty_put_mode mode, sheet rows, WRAPPING alpha) {
  for (; rows.count > 0; next_row(&rows))
#pragma GCC unroll 2
    for (int64_t i = 0; i < rows.n; i++) {
      ELEMENT *out = (ELEMENT *)partner(&rows, i);
      *out = TYPED(combined)(*out, *(const ELEMENT *)value_at(&rows, i), mode, alpha);
    }
}

/* For 16-bit floats, where a row of values reaches much of one line: each sum is rounded once, in a vector. */
SPECIALISED void TYPED(add_staged)(sheet rows) {
  WIDE stage[STAGE];
  for (; rows.count > 0; next_row(&rows)) {
    ELEMENT *line = (ELEMENT *)rows.at[INDEXED];
    const int64_t *offsets = (const int64_t *)rows.at[OFFSETS];
    for (int64_t k = 0; k < rows.choices; k++) stage[k] = LOAD(line[k]);
#pragma GCC unroll 4
    for (int64_t i = 0; i < rows.n; i++) stage[offsets[i] - rows.first] += LOAD(*(const ELEMENT *)value_at(&rows, i));
    for (int64_t k = 0; k < rows.choices; k++) line[k] = STORE(stage[k]);
  }
}

SPECIALISED void TYPED(combine_as)(ty_put_mode mode, sheet rows, WRAPPING alpha) {
  if (is_of_slices(&rows, sizeof(ELEMENT))) {
    for (; rows.count > 0; next_row(&rows)) {
      ELEMENT *restrict out = (ELEMENT *)partner(&rows, 0);
      const ELEMENT *values = (const ELEMENT *)rows.at[VALUES];
      for (int64_t i = 0; i < rows.n; i++) out[i] = TYPED(combined)(out[i], values[i], mode, alpha);
    }
  } else if (mode == TY_PUT_ADD && alpha == 1 && is_of_elements(&rows, sizeof(ELEMENT))) {
    if (FLOATING && sizeof(ELEMENT) == 2 && rows.choices > 0 && rows.choices <= STAGE && rows.n >= rows.choices / 2)
      TYPED(add_staged)(rows);
    else
      TYPED(combine_each)(mode, of_elements(rows, sizeof(ELEMENT)), 1);
  } else {
    TYPED(combine_each)(mode, rows, alpha);
  }
}

static void TYPED(combine)(const sheet *rows, ty_put_mode mode, ty_value factor) {
  WRAPPING alpha = factor.tag == TY_V_FLOAT ? (WRAPPING)factor.real : (WRAPPING)factor.integer;
  if (mode == TY_PUT_ADD) TYPED(combine_as)(TY_PUT_ADD, *rows, alpha);
  if (mode == TY_PUT_MULTIPLY) TYPED(combine_as)(TY_PUT_MULTIPLY, *rows, alpha);
  if (mode == TY_PUT_MAX) TYPED(combine_as)(TY_PUT_MAX, *rows, alpha);
  if (mode == TY_PUT_MIN) TYPED(combine_as)(TY_PUT_MIN, *rows, alpha);
}
