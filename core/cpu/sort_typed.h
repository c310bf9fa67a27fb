/* The sort keys of one dtype: a template for cpu/each_dtype.h, which sort.c instantiates. */

static inline uint64_t TYPED(key)(ELEMENT element) {
  const uint64_t sign = (uint64_t)1 << 63;
#if FLOATING
  WIDE value = LOAD(element) + 0; /* -0 becomes +0 */
  uint64_t bits = ty_float_bits((float)value) * ((uint64_t)1 << 32);
  if (sizeof value == sizeof bits) memcpy(&bits, &value, sizeof value);
  uint64_t used = UINT64_MAX << (64 - 8 * sizeof value);
  return IS_NAN(value) ? used : bits ^ (bits & sign ? used : sign);
#else
  return (uint64_t)element ^ sign;
#endif
}

static void TYPED(load_keys)(item *items, const void *line, int64_t count, int64_t step, uint64_t flip) {
  for (int64_t i = 0; i < count; i++) items[i] = (item){TYPED(key)(((const ELEMENT *)line)[i * step]) ^ flip, i};
}
