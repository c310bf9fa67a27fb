// The maths functions that CUDA has and the C library lacks, computed in long double.
#include <cmath>

namespace {

using Real = long double;
constexpr Real pi = M_PIl, root_pi = 2 / M_2_SQRTPIl;

Real sine_of_half_turns(Real x) {
  Real r = remainderl(x, 2);
  if (fabsl(r) > 0.5L) r = copysignl(1, r) - r;
  return r == 0 ? copysignl(0, x) : sinl(pi * r);
}

Real scaled_erfc(Real x) {
  if (!(x > 50)) return expl(x * x) * erfcl(x);
  Real sum = 1, term = 1;
  for (int k = 1; k < 10; k++) sum += term *= (1 - 2 * k) / (2 * x * x);
  return sum / (x * root_pi);
}

// Newton's method, for |y| <= 1/2.
Real small_inverse_erf(Real y) {
  Real x = y * root_pi / 2;
  for (int i = 0; i < 5 && y != 0; i++) x -= (erfl(x) - y) * expl(x * x) * root_pi / 2;
  return x;
}

// In the tail, Newton's method on log erfc, which is concave, so it descends from any start above the root.
Real inverse_erfc(Real y) {
  if (y > 1.5L) return -inverse_erfc(2 - y);
  if (y >= 0.5L) return small_inverse_erf(1 - y);
  Real x = sqrtl(-logl(y));
  for (int i = 0; i < 7 && y > 0; i++) x += logl(erfcl(x) / y) * scaled_erfc(x) * root_pi / 2;
  return x;
}

Real inverse_erf(Real y) { return fabsl(y) <= 0.5L ? small_inverse_erf(y) : copysignl(inverse_erfc(1 - fabsl(y)), y); }

// The power series, whose terms have one sign. Beyond 800 the result overflows a double anyway.
Real modified_bessel(int order, Real x) {
  if (fabsl(x) > 800) x = copysignl(800, x);
  Real term = order ? x / 2 : 1, sum = term + 0 * x;
  for (int k = 1; fabsl(term) > 1e-20L * fabsl(sum); k++) sum += term *= x * x / (4 * k * (k + order));
  return sum;
}

} // namespace

#define DEFINE(name, formula)                                                                                          \
  extern "C" [[gnu::visibility("default")]] double name(double argument) noexcept {                                    \
    Real x = argument;                                                                                                 \
    return formula;                                                                                                    \
  }                                                                                                                    \
  extern "C" [[gnu::visibility("default")]] float name##f(float argument) noexcept { return name(argument); }

DEFINE(rsqrt, 1 / sqrtl(x))
DEFINE(rcbrt, 1 / cbrtl(x))
DEFINE(sinpi, sine_of_half_turns(x))
DEFINE(cospi, sine_of_half_turns(0.5L - fabsl(remainderl(x, 2))))
DEFINE(erfinv, inverse_erf(x))
DEFINE(erfcinv, inverse_erfc(x))
DEFINE(erfcx, scaled_erfc(x))
DEFINE(normcdf, erfcl(-x / M_SQRT2l) / 2)
DEFINE(normcdfinv, -inverse_erfc(2 * x) * M_SQRT2l)
DEFINE(cyl_bessel_i0, modified_bessel(0, x))
DEFINE(cyl_bessel_i1, modified_bessel(1, x))
