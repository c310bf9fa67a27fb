/* The sort keys of one dtype: a template for cpu/each_dtype.h, which sort.c instantiates. */

static inline uint64_t TYPED(key)(ELEMENT element) {
#if FLOATING
  const int width = 8 * sizeof element;
  const uint64_t sign = (uint64_t)1 << (width - 1), all = sign | (sign - 1);
  __typeof__(_Generic(element, float : (uint32_t)0, double : (uint64_t)0, default : element)) raw = 0;
  memcpy(&raw, &element, sizeof raw);
  uint64_t size = raw & (sign - 1), negative = 0 - ((uint64_t)raw >> (width - 1));
  return IS_NAN(LOAD(element)) ? all : sign + ((size ^ negative) - negative); /* the same for both zeros */
#else
  return (uint64_t)element ^ (uint64_t)1 << 63;
#endif
}

static void TYPED(load)(ty_item *items, const keyed_line *line) {
  const ELEMENT *x = line->data;
  const uint64_t flip = line->flip;
  for (int64_t i = 0, count = line->count, step = line->step; i < count; i++)
    items[i] = (ty_item){TYPED(key)(x[i * step]) ^ flip, i};
}

static int64_t TYPED(sift)(ty_item *items, int64_t *below, const keyed_line *line, uint64_t low, uint64_t high) {
  const ELEMENT *x = line->data;
  const uint64_t flip = line->flip;
  int64_t kept = 0, less = 0;
  for (int64_t i = 0, count = line->count, step = line->step; i < count; i++) {
    uint64_t key = TYPED(key)(x[i * step]) ^ flip;
    items[kept] = (ty_item){key, i};
    kept += key - low <= high - low;
    less += key < low;
  }
  *below = less;
  return kept;
}

/* The offset of the first NaN, or -1. */
static int64_t TYPED(find_nan)(const keyed_line *line) {
#if FLOATING
  const ELEMENT *x = line->data;
  int any = 0;
  for (int64_t i = 0; line->step == 1 && i < line->count; i++) any |= IS_NAN(LOAD(x[i]));
  for (int64_t i = 0; (any || line->step != 1) && i < line->count; i++)
    if (IS_NAN(LOAD(x[i * line->step]))) return i;
#endif
  (void)line;
  return -1;
}
