/* What formulas call when T is an integer type. Each function is defined for all operands: results wrap. */
#ifndef TY_FORMULAS_INTEGER_H
#define TY_FORMULAS_INTEGER_H

TY_INLINE bool is_nan(T a) { return (void)a, false; }
TY_INLINE bool is_finite(T a) { return (void)a, true; }
TY_INLINE bool is_negative(T a) { return a < 1 && a != 0; } /* `a < 0` draws a warning where T has no sign */
TY_INLINE bool is_minus_one(T a) { return is_negative(a) && a == (T)-1; }
TY_INLINE T magnitude(T a) { return is_negative(a) ? (T)(0 - (U)a) : a; }

/* A CPU divides vectors only of floats. A double holds the quotient of narrow integers closely enough to truncate. */
TY_INLINE T divided(T a, T b) {
#ifndef __cplusplus
  if (sizeof(T) < sizeof(double)) return (T)(int32_t)((double)a / (double)b);
#endif
  return (T)(a / b);
}

/* The processor traps on a divisor of 0, and on the least integer over -1. */
TY_INLINE T quotient(T a, T b) {
  bool traps = (b == 0) | is_minus_one(b);
  T whole = divided(a, traps ? 1 : b);
  return traps ? (T)((U)a * (U)b) : whole;
}

TY_INLINE T residue(T a, T b) { return b == 0 ? 0 : (T)((U)a - (U)quotient(a, b) * (U)b); }

/* Shifts the bits that differ from the sign, since not every processor shifts vectors of signed integers. */
TY_INLINE T shifted_right(T a, T count) {
  U sign = (T)-1 > 0 ? 0 : 0 - (((U)a >> (8 * sizeof(T) - 1)) & 1), bits = (U)a ^ sign;
  return (T)(((U)count < 8 * sizeof(T) ? bits >> (U)count : 0) ^ sign);
}

#include "formulas/common.h"

TY_INLINE T floor_quotient(T a, T b) { return (T)(quotient(a, b) - rounded_up(residue(a, b), b)); }

TY_INLINE T power(T base, T exponent) {
  if (is_negative(exponent) && magnitude(base) != 1) return 0;
  U product = 1, factor = (U)base;
  for (U bits = (U)exponent; bits; bits >>= 1, factor *= factor)
    if (bits & 1) product *= factor;
  return (T)product;
}

#endif
