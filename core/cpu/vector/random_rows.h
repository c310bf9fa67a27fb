/* Turns random words into `n` floats of the type T, where n is a multiple of GROUP. TYPED(name) names each function;
   TYPED(unit) gives a value from 0 up to 1, and TYPED(open_unit) one strictly between. */

static void TYPED(uniform)(T *restrict out, const uint32_t *words, int n, const ty_draw *draw) {
  const T shift = (T)draw->shift, scale = (T)draw->scale, most = (T)draw->most;
  for (int i = 0; i < n; i++) {
    T value = shift + scale * TYPED(unit)(words, i);
    out[i] = value < most ? value : most;
  }
}

/* Box and Muller's transform, which makes a pair from a pair. In one loop, the sine and cosine would not vectorise. */
static void TYPED(normal)(T *restrict out, const uint32_t *words, int n, const ty_draw *draw) {
  const T shift = (T)draw->shift, scale = (T)draw->scale;
  T radius[CHUNK / 2], angle[CHUNK / 2], cosine[CHUNK / 2];
  int pairs = n / 2;
  for (int i = 0; i < pairs; i++) {
    radius[i] = scale * sqrt(-2 * log(TYPED(open_unit)(words, 2 * i)));
    angle[i] = (T)(2 * M_PI) * TYPED(unit)(words, 2 * i + 1);
  }
#pragma omp simd
  for (int i = 0; i < pairs; i++) cosine[i] = cos(angle[i]);
#pragma omp simd
  for (int i = 0; i < pairs; i++) angle[i] = sin(angle[i]);
  for (int i = 0; i < pairs; i++) {
    out[2 * i] = shift + radius[i] * cosine[i];
    out[2 * i + 1] = shift + radius[i] * angle[i];
  }
}

static void TYPED(exponential)(T *restrict out, const uint32_t *words, int n, const ty_draw *draw) {
  const T scale = (T)-draw->scale;
  for (int i = 0; i < n; i++) out[i] = scale * log(TYPED(open_unit)(words, i));
}

static void TYPED(shape)(T *out, const uint32_t *words, int n, const ty_draw *draw) {
  if (draw->distribution == TY_UNIFORM)
    TYPED(uniform)(out, words, n, draw);
  else if (draw->distribution == TY_NORMAL)
    TYPED(normal)(out, words, n, draw);
  else
    TYPED(exponential)(out, words, n, draw);
}

#undef T
#undef TYPED
