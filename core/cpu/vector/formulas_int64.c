/* The formulas in int64, and shortcuts for its divisions. */
#include <stdint.h>

typedef int64_t T;
typedef uint64_t U;
#define ROWS ty_int64_rows
#include "cpu/vector/formula_rows.h"

/* A CPU divides vectors only of floats. An integer of up to 51 bits is the last bits of its sum with ROUNDER, and a
   double holds the quotient of two such closely enough to truncate. */
#define ROUNDER 0x1.8p52

TY_INLINE double as_double(T a) { return ty_bits_double(ty_double_bits(ROUNDER) + (U)a) - ROUNDER; }
TY_INLINE T as_integer(double x) { return (T)(ty_double_bits(x + ROUNDER) - ty_double_bits(ROUNDER)); }

TY_INLINE double quick_floor_divide(double a, double b) { return floor(a / b); }
TY_INLINE double quick_fmod(double a, double b) { return a - trunc(a / b) * b; }
TY_INLINE double quick_remainder(double a, double b) { return a - floor(a / b) * b; }

/* `general` is the formula's own row kernel, for a run that has a large operand or a divisor of 0. */
TY_INLINE void divide_doubles(double quick(double, double), ty_row_kernel *general, void *const *data, int64_t n) {
  enum { RUN = 256, BITS = 51 };
  const U half = (U)1 << (BITS - 1);
  for (int64_t at = 0; at < n; at += RUN) {
    T *out = (T *)data[0] + at, *a = (T *)data[1] + at, *b = (T *)data[2] + at;
    const int64_t count = TY_MIN(RUN, n - at);
    U bits = 0;
    for (int64_t i = 0; i < count; i++) bits |= ((U)a[i] + half) | ((U)b[i] + half) | (0 - (U)(b[i] == 0));
    if (bits >> BITS) {
      general((void *[]){out, a, b}, count, NULL);
      continue;
    }
#pragma omp simd
    for (int64_t i = 0; i < count; i++) out[i] = as_integer(quick(as_double(a[i]), as_double(b[i])));
  }
}

#define EACH_DIVISION(X) X(floor_divide) X(fmod) X(remainder)

#define DIVISION_ROW(name)                                                                                             \
  static void name##_shortcut(void *const *data, int64_t n, const void *context) {                                     \
    (void)context;                                                                                                     \
    divide_doubles(quick_##name, name##_row, data, n);                                                                 \
  }
EACH_DIVISION(DIVISION_ROW)

#define DIVISION_ENTRY(name) [TY_FORMULA_##name] = name##_shortcut,
ty_row_kernel *const TY_ISA(ty_int64_shortcuts)[TY_FORMULAS] = {EACH_DIVISION(DIVISION_ENTRY)};
