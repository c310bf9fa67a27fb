/* What formulas call for every dtype. It follows real.h or integer.h. */
#ifndef TY_FORMULAS_COMMON_H
#define TY_FORMULAS_COMMON_H

/* These two give NaN if either operand is. */
TY_INLINE T greater(T a, T b) { return (a < b) | is_nan(b) ? b : a; }
TY_INLINE T lesser(T a, T b) { return (a > b) | is_nan(b) ? b : a; }

/* Whether a division that truncates, and leaves `rest`, went up and not down. */
TY_INLINE bool rounded_up(T rest, T divisor) {
  return (is_negative(rest) & !is_negative(divisor)) | ((rest > 0) & is_negative(divisor));
}

/* What a division that rounds down leaves, from what one that truncates does. */
TY_INLINE T floor_rest(T rest, T divisor) { return rounded_up(rest, divisor) ? (T)(rest + divisor) : rest; }

#endif
