/* exp and log without branches or tables, so that a plain loop over them vectorises. They are within 2 units in the
   last place, and right for NaN, infinities and subnormals. */
#ifndef TY_CPU_VECTOR_MATH_H
#define TY_CPU_VECTOR_MATH_H

#include "tensor/half.h"

#include <math.h>

#define TY_INLINE static inline __attribute__((always_inline))

#if defined(__AVX512F__)
#define TY_VECTOR_BYTES 64
#elif defined(__AVX2__)
#define TY_VECTOR_BYTES 32
#else
#define TY_VECTOR_BYTES 16
#endif

TY_INLINE uint64_t ty_double_bits(double value) {
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

TY_INLINE double ty_bits_double(uint64_t bits) {
  double value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

/* log 2 in two parts. The first is so short that its product with an exponent is exact. */
#define TY_LN2_HIGH_F 0x1.62e4p-1F
#define TY_LN2_LOW_F 0x1.7f7d1cp-20F
#define TY_LN2_HIGH 0x1.62e42fefap-1
#define TY_LN2_LOW 0x1.cf79abc9e3b3ap-40

/* e^x = 2^n e^r with |r| <= log(2) / 2, and e^r by its series. 2^n comes in two factors, since it may be no float. */
TY_INLINE float ty_expf(float x) {
  const float rounder = 0x1.8p23F + 254; /* leaves n, plus twice the bias, in the last bits of the sum */
  float sum = x * (float)M_LOG2E + rounder, n = sum - rounder;
  float r = x - n * TY_LN2_HIGH_F - n * TY_LN2_LOW_F, r2 = r * r;
  float high = (1.0F / 24 + r * (1.0F / 120)) + r2 * (1.0F / 720 + r * (1.0F / 5040));
  float series = 1 + (r + r2 * ((0.5F + r * (1.0F / 6)) + r2 * high));
  uint32_t both = ty_float_bits(sum), half = both >> 1;
  float y = series * ty_bits_float(half << 23) * ty_bits_float((both - half) << 23);
  y = x < -104 ? 0 : y;
  return x > 89 ? INFINITY : y;
}

/* e^x for an x that is not above 0, with fewer steps: one factor serves for 2^n, if a part of it scales the polynomial,
   which is fitted. That factor is exactly 0 at the lowest x. */
TY_INLINE float ty_decayf(float x) {
  const float unit = 0x1p-26F, rounder = 0x1.8p23F + 127 + 26;
  x = x < -106 ? -106 : x;
  float sum = x * (float)M_LOG2E + rounder, n = sum - rounder;
  float r = x - n * TY_LN2_HIGH_F - n * TY_LN2_LOW_F, r2 = r * r;
  float high = (unit * 0.041668388F + r * (unit * 0.00836871802F)) + r2 * (unit * 0.00138146122F);
  float rest = (unit * 0.499999934F + r * (unit * 0.166665206F)) + r2 * high;
  return (unit + (unit * r + r2 * rest)) * ty_bits_float(ty_float_bits(sum) << 23);
}

TY_INLINE double ty_exp(double x) {
  const double rounder = 0x1.8p52 + 2046;
  double sum = x * M_LOG2E + rounder, n = sum - rounder;
  double r = x - n * TY_LN2_HIGH - n * TY_LN2_LOW, r2 = r * r, r4 = r2 * r2;
  double high = (1.0 / 3628800 + r * (1.0 / 39916800)) + r2 * (1.0 / 479001600 + r * (1.0 / 6227020800));
  double middle = (1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880));
  double low = (0.5 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120));
  double series = 1 + (r + r2 * (low + r4 * (middle + r4 * high)));
  uint64_t both = ty_double_bits(sum), half = both >> 1;
  double y = series * ty_bits_double(half << 52) * ty_bits_double((both - half) << 52);
  y = x < -746 ? 0 : y;
  return x > 710 ? (double)INFINITY : y;
}

/* x = 2^n (1 + f) with 1 + f within a factor of sqrt(2) of 1, and log(1 + f) = 2 atanh(s) with s = f / (2 + f). */
TY_INLINE float ty_logf(float x) {
  const uint32_t lowest = ty_float_bits((float)M_SQRT1_2);
  uint32_t bits = ty_float_bits(x < 0x1p-126F ? x * 0x1p23F : x) + (ty_float_bits(1) - lowest);
  float n = (float)(int32_t)(bits >> 23) - (x < 0x1p-126F ? 150.0F : 127.0F);
  float f = ty_bits_float((bits & 0x7FFFFFU) + lowest) - 1, s = f / (2 + f), z = s * s;
  float tail = z * (2.0F / 3 + z * (2.0F / 5 + z * (2.0F / 7 + z * (2.0F / 9))));
  float y = n * TY_LN2_HIGH_F + (f - (s * (f - tail) - n * TY_LN2_LOW_F));
  y = x < INFINITY ? y : x;
  y = x == 0 ? -INFINITY : y;
  return x < 0 ? NAN : y;
}

TY_INLINE double ty_log(double x) {
  const uint64_t lowest = ty_double_bits(M_SQRT1_2);
  uint64_t bits = ty_double_bits(x < 0x1p-1022 ? x * 0x1p52 : x) + (ty_double_bits(1) - lowest);
  double n = ty_bits_double(ty_double_bits(0x1p52) | bits >> 52) - (x < 0x1p-1022 ? 0x1p52 + 1075 : 0x1p52 + 1023);
  double f = ty_bits_double((bits & 0xFFFFFFFFFFFFFU) + lowest) - 1, s = f / (2 + f), z = s * s, z2 = z * z;
  double odd = 2.0 / 3 + z2 * (2.0 / 7 + z2 * (2.0 / 11 + z2 * (2.0 / 15 + z2 * (2.0 / 19))));
  double even = 2.0 / 5 + z2 * (2.0 / 9 + z2 * (2.0 / 13 + z2 * (2.0 / 17 + z2 * (2.0 / 21))));
  double y = n * TY_LN2_HIGH + (f - (s * (f - (z * odd + z2 * even)) - n * TY_LN2_LOW));
  y = x < (double)INFINITY ? y : x;
  y = x == 0 ? -(double)INFINITY : y;
  return x < 0 ? (double)NAN : y;
}

/* For code that serves both float and double. */
#define TY_EXP(x) _Generic((x), float : ty_expf, double : ty_exp)(x)
#define TY_DECAY(x) _Generic((x), float : ty_decayf, double : ty_exp)(x)
#define TY_LOG(x) _Generic((x), float : ty_logf, double : ty_log)(x)

#endif
