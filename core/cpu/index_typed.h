/* The scatters that do arithmetic, for one dtype: a template for cpu/each_dtype.h, which index.c instantiates. */

static inline ELEMENT TYPED(combined)(ELEMENT old, ELEMENT value, ty_put_mode mode, WRAPPING alpha) {
  WIDE a = LOAD(old), b = LOAD(value);
  if (mode == TY_PUT_ADD) return STORE((WRAPPING)a + alpha * (WRAPPING)b);
  if (mode == TY_PUT_MULTIPLY) return STORE((WRAPPING)a * (WRAPPING)b);
  return (mode == TY_PUT_MAX ? a > b : a < b) || IS_NAN(a) ? old : value;
}

static void TYPED(combine)(run row, ty_put_mode mode, ty_value factor) {
  const int64_t size = sizeof(ELEMENT);
  WRAPPING alpha = factor.tag == TY_V_FLOAT ? (WRAPPING)factor.real : (WRAPPING)factor.integer;
  if (mode == TY_PUT_ADD && row.offset_step == 0 && row.value_step == size && row.indexed_step == size) {
    ELEMENT *restrict out = (ELEMENT *)partner(&row, 0);
    const ELEMENT *values = (const ELEMENT *)row.values;
    for (int64_t i = 0; i < row.n; i++) out[i] = TYPED(combined)(out[i], values[i], TY_PUT_ADD, alpha);
    return;
  }
  for (int64_t i = 0; i < row.n; i++) {
    ELEMENT *out = (ELEMENT *)partner(&row, i);
    *out = TYPED(combined)(*out, *(const ELEMENT *)(row.values + i * row.value_step), mode, alpha);
  }
}
