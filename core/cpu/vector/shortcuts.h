/* Forms that vectorise, of formulas whose general form makes slow calls of the C library. A quick form gives NaN for
   the operands that it cannot serve, which then go the general way. A part of formula_rows.h. */
#ifndef TY_CPU_VECTOR_SHORTCUTS_H
#define TY_CPU_VECTOR_SHORTCUTS_H

#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
#define FMA_IS_FAST true
#else
#define FMA_IS_FAST false
#endif

/* Exact while the quotient is a small whole number, which the division can only have rounded up. */
TY_INLINE T quick_fmod(T a, T b) {
  const T most = sizeof(T) == sizeof(float) ? 0x1p23 : 0x1p52;
  T x = fabs(a), y = fabs(b), whole = trunc(x / y), rest = fma(-whole, y, x);
  return whole < most ? copysign(rest < 0 ? rest + y : rest, a) : (T)NAN;
}

TY_INLINE T quick_remainder(T a, T b) { return floor_rest(quick_fmod(a, b), b); }
TY_INLINE T quick_floor_divide(T a, T b) { return floor_whole(a, b, quick_fmod(a, b)); }

/* The next two step up by x (x + 1) ... (x + 5) to where Stirling's series is short. They serve float32, whose digits
   outlast what cancels in double precision. */
TY_INLINE T quick_lgamma(T a, T b) {
  (void)b;
  double x = a, u = x * (x + 5), z = x + 6, r = 1 / z, s = r * r;
  double series = 1.0 / 1188 + s * (-691.0 / 360360 + s * (1.0 / 156));
  series = r * (1.0 / 12 + s * (-1.0 / 360 + s * (1.0 / 1260 + s * (-1.0 / 1680 + s * series))));
  double y = (z - 0.5) * log(z) - z + 0.9189385332046728 + series - log(u * (u + 4) * (u + 6));
  return (T)(x > 0 && fabs(y) > 1e-4 ? y : (double)NAN);
}

TY_INLINE T quick_digamma(T a, T b) {
  (void)b;
  double x = a, u = x * (x + 5), z = x + 6, r = 1 / z, s = r * r;
  double series = 1.0 / 132 + s * (-691.0 / 32760 + s * (1.0 / 12));
  series = s * (1.0 / 12 + s * (-1.0 / 120 + s * (1.0 / 252 + s * (-1.0 / 240 + s * series))));
  double y = log(z) - r / 2 - series - (2 * x + 5) * ((3 * u + 20) * u + 24) / (u * (u + 4) * (u + 6));
  return (T)(x > 0 && fabs(y) > 1e-3 ? y : (double)NAN);
}

/* For float32 within 0.996 of zero: x times a polynomial, fitted at Chebyshev's points, in log(1 - x^2). */
TY_INLINE T quick_erfinv(T a, T b) {
  (void)b;
  static const T small_terms[] = {1.2346577e-10,  4.3406268e-10,  -1.0861761e-08, 1.6503644e-08, 4.7868971e-07,
                                  -3.4262662e-06, -4.9960001e-06, 0.00021826413,  -0.001252708,  -0.0041773251};
  T w = -log((1 - a) * (1 + a)) - (T)2.5, sum = 0;
#pragma GCC unroll 16
  for (size_t k = 0; k < sizeof small_terms / sizeof *small_terms; k++) sum = sum * w + small_terms[k];
  T y = (T)(a * (1.50140935175 + w * (0.246640276749 + w * (double)sum)));
  return w < (T)2.5 ? y : (T)NAN;
}

/* `general` is the formula's own row kernel. The result may be an operand, so it is written last. */
TY_INLINE void take_shortcut(T quick(T, T), ty_row_kernel *general, int operands, void *const *data, int64_t n) {
  enum { RUN = 256 };
  for (int64_t at = 0; at < n; at += RUN) {
    const T *a = (const T *)data[1] + at, *b = (const T *)data[operands] + at;
    T values[RUN];
    int count = (int)TY_MIN(RUN, n - at), missed = 0;
#pragma omp simd reduction(| : missed)
    for (int i = 0; i < count; i++) {
      values[i] = quick(a[i], b[i]);
      missed |= is_nan(values[i]);
    }
    for (int i = 0; missed && i < count; i++)
      if (is_nan(values[i])) general((void *[]){&values[i], (void *)&a[i], (void *)&b[i]}, 1, NULL);
    memcpy((T *)data[0] + at, values, count * sizeof(T));
  }
}

#define EACH_SHORTCUT(X)                                                                                               \
  X(fmod, 2, FMA_IS_FAST)                                                                                              \
  X(remainder, 2, FMA_IS_FAST)                                                                                         \
  X(floor_divide, 2, FMA_IS_FAST)                                                                                      \
  X(lgamma, 1, sizeof(T) == sizeof(float))                                                                             \
  X(digamma, 1, sizeof(T) == sizeof(float))                                                                            \
  X(erfinv, 1, sizeof(T) == sizeof(float))

#define SHORTCUT_ROW(name, operands, applies)                                                                          \
  static void name##_shortcut(void *const *data, int64_t n, const void *context) {                                     \
    if (applies)                                                                                                       \
      take_shortcut(quick_##name, name##_row, operands, data, n);                                                      \
    else                                                                                                               \
      name##_row(data, n, context);                                                                                    \
  }
EACH_SHORTCUT(SHORTCUT_ROW)

/* For float32, and for any operand: the logarithm of twice the normal tail is a polynomial, fitted to within 2e-8 of
   the result, that goes on falling past the fit's end at 6. glibc's erf gathers from tables, and under AVX-512 leaves
   four times the error. In one loop the chain of operations would be too long for the processor to overlap. */
static void gelu_shortcut(void *const *data, int64_t n, const void *context) {
  enum { RUN = 256 };
  if (sizeof(T) > sizeof(float) || !FMA_IS_FAST) {
    gelu_row(data, n, context);
    return;
  }
  for (int64_t at = 0; at < n; at += RUN) {
    const T *a = (const T *)data[1] + at;
    T *out = (T *)data[0] + at;
    float logs[RUN];
    int count = (int)TY_MIN(RUN, n - at);
    for (int i = 0; i < count; i++) {
      float x = fabs((float)a[i]);
      float high = -0.000132879083F + x * (-0.00011180024F + x * (2.33852463e-05F + x * -1.61846121e-06F));
      logs[i] = x * (-0.797885907F + x * (-0.318291994F + x * (-0.0364135261F + x * (0.0049399669F + x * high))));
    }
#pragma omp simd
    for (int i = 0; i < count; i++) {
      float twice = ty_decayf(logs[i]);
      out[i] = a[i] * (a[i] < 0 ? twice / 2 : 1 - twice / 2);
    }
  }
}

#define SHORTCUT_ENTRY(name, ...) [TY_FORMULA_##name] = name##_shortcut,
ty_row_kernel *const TY_ISA(SHORTCUTS)[TY_FORMULAS] = {SHORTCUT_ENTRY(gelu) EACH_SHORTCUT(SHORTCUT_ENTRY)};

#endif
