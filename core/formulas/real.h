/* What formulas call when T is float or double. The maths functions must take either. */
#ifndef TY_FORMULAS_REAL_H
#define TY_FORMULAS_REAL_H

TY_INLINE bool is_nan(T a) { return a != a; }
TY_INLINE bool is_finite(T a) { return fabs(a) < (T)INFINITY; }
TY_INLINE bool is_negative(T a) { return a < 0; }
TY_INLINE T magnitude(T a) { return fabs(a); }
TY_INLINE T quotient(T a, T b) { return trunc(a / b); }
TY_INLINE T residue(T a, T b) { return fmod(a, b); }
TY_INLINE T power(T base, T exponent) { return pow(base, exponent); }

#include "formulas/common.h"

/* Not floor(a / b), whose division may round up to a whole number: this agrees with floor_rest. */
TY_INLINE T floor_whole(T a, T b, T rest) {
  T whole = rint((a - rest) / b - (rounded_up(rest, b) ? (T)1 : (T)0));
  return whole == 0 ? copysign((T)0, a) * copysign((T)1, b) : whole;
}

TY_INLINE T floor_quotient(T a, T b) { return b == 0 ? a / b : floor_whole(a, b, fmod(a, b)); }

TY_INLINE bool is_close(T a, T b, T relative, T absolute) {
  return (a == b) | (is_finite(a - b) & (fabs(a - b) <= absolute + relative * fabs(b)));
}

TY_INLINE T logistic(T x) { return 1 / (1 + exp(-x)); }
TY_INLINE T log_odds(T p) { return log(p / (1 - p)); }
TY_INLINE T normal_cdf(T x) { return (T)0.5 + (T)0.5 * erf(x * (T)0.7071067811865476); }

/* The derivative of x normal_cdf(x). For floats, the tail beyond x is the density times a polynomial in
   1 / (1 + c |x|), fitted to within 2e-8, so one exp serves both terms. */
TY_INLINE T gelu_slope(T x) {
  T bell = exp((T)-0.5 * x * x), lean = (T)0.3989422804014327 * x * bell;
  if (sizeof(T) > sizeof(float)) return normal_cdf(x) + lean;
  T reach = (T)0.34375 * (fabs(x) < 16 ? fabs(x) : 16), t = 1 / (1 + reach), u = reach * t;
  T high = (T)0.0900230003 + u * ((T)-0.057970565 + u * ((T)-0.0726687968 + u * (T)0.0438128288));
  T tail = bell * t * ((T)0.5 + u * ((T)-0.660562693 + u * ((T)0.294702218 + u * high)));
  return (x < 0 ? tail : 1 - tail) + lean;
}

/* The tanh form of GELU is x logistic(u) for this u, which is sqrt(8 / pi) (x + 0.044715 x^3). */
TY_INLINE T gelu_cubic(T x) { return (T)1.5957691216057308 * x * (1 + (T)0.044715 * x * x); }
TY_INLINE T gelu_cubic_slope(T x) { return (T)1.5957691216057308 * (1 + (T)(3 * 0.044715) * x * x); }

/* The derivative of x logistic(u), from that logistic and x du/dx. */
TY_INLINE T gated_slope(T gate, T rate) { return gate * (1 + rate * (1 - gate)); }

/* One step of Halley's method towards erf(y) = x. Near 1, erfc keeps the digits that erf loses. */
TY_INLINE T refine_inverse_erf(T y, T x) {
  T near_zero = erf(y) - x, near_one = (1 - x) - erfc(y);
  T step = (x < (T)0.5 ? near_zero : near_one) * (T)0.886226925452758 * exp(y * y);
  return y - step / (1 + y * step);
}

/* Starts from Winitzki's closed form, which has two to three digits. */
TY_INLINE T inverse_erf(T a) {
  T x = fabs(a), w = log((1 - x) * (1 + x)), t = (T)4.3307467508 + w / 2, c = w / (T)-0.147;
  T y = refine_inverse_erf(refine_inverse_erf(sqrt(c / (sqrt(t * t + c) + t)), x), x);
  if (sizeof(T) > sizeof(float)) y = refine_inverse_erf(y, x);
  return copysign(x == 1 ? (T)INFINITY : y, a);
}

TY_INLINE double inverse_power(double q, double s) { return s == 1 ? 1 / q : pow(q, -s); }

/* The sum of (q + k)^-s over k from 0, for q >= 0: a few terms, then Euler and Maclaurin's formula for the others.
   At s = 1, where it diverges, this is its finite part, -digamma(q). */
TY_INLINE double hurwitz_zeta(double s, double q) {
  const double bernoulli[] = {1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66, -691.0 / 2730, 7.0 / 6};
  double sum = 0;
  for (int k = 0; k < 16 && q < 16; k++) {
    sum += inverse_power(q, s);
    q += 1;
  }
  double last = inverse_power(q, s), term = last * s / (2 * q);
  sum += last / 2 + (s == 1 ? -log(q) : pow(q, 1 - s) / (s - 1));
  for (int k = 1; k <= 7; k++) {
    sum += bernoulli[k - 1] * term;
    term *= (s + 2 * k - 1) * (s + 2 * k) / ((2 * k + 1) * (2 * k + 2) * q * q);
  }
  return sum;
}

/* The nth derivative of digamma. Below 0, the negative terms of the sum are the difference of two more such sums. */
TY_INLINE double polygamma(double n, double x) {
  double s = n + 1, sign = floor(s / 2) == s / 2 ? 1 : -1, scale = n == 0 ? -1 : sign * tgamma(s);
  if (!(x < 0)) return scale * hurwitz_zeta(s, x);
  return scale * (hurwitz_zeta(s, x - floor(x)) + sign * (hurwitz_zeta(s, ceil(x) - x) - hurwitz_zeta(s, 1 - x)));
}

#endif
