// CUDA's maths functions and intrinsics. They come from the C library, or else from cuda/maths.cpp.
#pragma once

// NAME for double, NAMEf for float, and NAME overloaded for float. PARAMETERS is a macro that takes the type.
#define __SIM_FUNCTION(name, PARAMETERS, ...)                                                                          \
  extern "C" double name(PARAMETERS(double)) noexcept;                                                                 \
  extern "C" float name##f(PARAMETERS(float)) noexcept;                                                                \
  inline float name(PARAMETERS(float)) { return name##f(__VA_ARGS__); }
#define __SIM_X(T) T x
#define __SIM_XY(T) T x, T y
#define __SIM_XYZ(T) T x, T y, T z
#define __SIM_X_INT(T) T x, int y
#define __SIM_X_INT_OUT(T) T x, int *y
#define __SIM_X_OUT(T) T x, T *y
#define __SIM_UNARY(name) __SIM_FUNCTION(name, __SIM_X, x)
#define __SIM_BINARY(name) __SIM_FUNCTION(name, __SIM_XY, x, y)

// clang-format off
__SIM_UNARY(acos) __SIM_UNARY(acosh) __SIM_UNARY(asin) __SIM_UNARY(asinh) __SIM_UNARY(atan) __SIM_UNARY(atanh)
__SIM_UNARY(cos) __SIM_UNARY(cosh) __SIM_UNARY(sin) __SIM_UNARY(sinh) __SIM_UNARY(tan) __SIM_UNARY(tanh)
__SIM_UNARY(exp) __SIM_UNARY(exp2) __SIM_UNARY(exp10) __SIM_UNARY(expm1) __SIM_UNARY(sqrt) __SIM_UNARY(cbrt)
__SIM_UNARY(log) __SIM_UNARY(log2) __SIM_UNARY(log10) __SIM_UNARY(log1p) __SIM_UNARY(logb) __SIM_UNARY(fabs)
__SIM_UNARY(ceil) __SIM_UNARY(floor) __SIM_UNARY(trunc) __SIM_UNARY(round) __SIM_UNARY(rint) __SIM_UNARY(nearbyint)
__SIM_UNARY(erf) __SIM_UNARY(erfc) __SIM_UNARY(lgamma) __SIM_UNARY(tgamma)
__SIM_UNARY(j0) __SIM_UNARY(j1) __SIM_UNARY(y0) __SIM_UNARY(y1)
__SIM_UNARY(rsqrt) __SIM_UNARY(rcbrt) __SIM_UNARY(sinpi) __SIM_UNARY(cospi)
__SIM_UNARY(erfinv) __SIM_UNARY(erfcinv) __SIM_UNARY(erfcx) __SIM_UNARY(normcdf) __SIM_UNARY(normcdfinv)
__SIM_UNARY(cyl_bessel_i0) __SIM_UNARY(cyl_bessel_i1)
__SIM_BINARY(atan2) __SIM_BINARY(copysign) __SIM_BINARY(fdim) __SIM_BINARY(fmax) __SIM_BINARY(fmin) __SIM_BINARY(fmod)
__SIM_BINARY(hypot) __SIM_BINARY(nextafter) __SIM_BINARY(pow) __SIM_BINARY(remainder)
__SIM_FUNCTION(fma, __SIM_XYZ, x, y, z) __SIM_FUNCTION(modf, __SIM_X_OUT, x, y)
__SIM_FUNCTION(ldexp, __SIM_X_INT, x, y) __SIM_FUNCTION(scalbn, __SIM_X_INT, x, y)
__SIM_FUNCTION(frexp, __SIM_X_INT_OUT, x, y)
// clang-format on

#define __SIM_REAL(T, f)                                                                                               \
  extern "C" long lrint##f(T) noexcept, lround##f(T) noexcept;                                                         \
  extern "C" long long llrint##f(T) noexcept, llround##f(T) noexcept;                                                  \
  extern "C" int ilogb##f(T) noexcept;                                                                                 \
  extern "C" T nan##f(const char *) noexcept;                                                                          \
  inline void sincos(T x, T *sine, T *cosine) { *sine = sin(x), *cosine = cos(x); }                                    \
  inline void sincospi(T x, T *sine, T *cosine) { *sine = sinpi(x), *cosine = cospi(x); }                              \
  inline bool isnan(T x) { return __builtin_isnan(x); }                                                                \
  inline bool isinf(T x) { return __builtin_isinf(x); }                                                                \
  inline bool isfinite(T x) { return __builtin_isfinite(x); }                                                          \
  inline bool signbit(T x) { return __builtin_signbit(x); }                                                            \
  inline T pow(T x, int y) { return pow(x, T(y)); }                                                                    \
  inline T abs(T x) { return fabs(x); }                                                                                \
  inline T min(T x, T y) { return fmin(x, y); }                                                                        \
  inline T max(T x, T y) { return fmax(x, y); }
                                                                        __SIM_REAL(float, f)
                                                                            __SIM_REAL(double, ) inline void sincosf(
                                                                                float x, float *sine, float *cosine) {
  sincos(x, sine, cosine);
}
inline void sincospif(float x, float *sine, float *cosine) { sincospi(x, sine, cosine); }

#define __SIM_ORDER(Result, X, Y)                                                                                      \
  inline Result min(X x, Y y) { return (Result)x < (Result)y ? x : y; }                                                \
  inline Result max(X x, Y y) { return (Result)x > (Result)y ? x : y; }
#define __SIM_INTEGER(T)                                                                                               \
  __SIM_ORDER(T, T, T)                                                                                                 \
  __SIM_ORDER(unsigned T, unsigned T, unsigned T)                                                                      \
  __SIM_ORDER(unsigned T, unsigned T, T)                                                                               \
  __SIM_ORDER(unsigned T, T, unsigned T)                                                                               \
  inline T abs(T x) { return x < 0 ? -x : x; }
__SIM_INTEGER(int)
__SIM_INTEGER(long)
__SIM_INTEGER(long long)
inline long labs(long x) { return abs(x); }
inline long long llabs(long long x) { return abs(x); }

inline float __expf(float x) { return expf(x); }
inline float __logf(float x) { return logf(x); }
inline float __log2f(float x) { return log2f(x); }
inline float __sinf(float x) { return sinf(x); }
inline float __cosf(float x) { return cosf(x); }
inline void __sincosf(float x, float *sine, float *cosine) { sincos(x, sine, cosine); }
inline float __powf(float x, float y) { return powf(x, y); }
inline float __fdividef(float x, float y) { return x / y; }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
inline float __frsqrt_rn(float x) { return rsqrtf(x); }
inline float __fmaf_rn(float x, float y, float z) { return fmaf(x, y, z); }
inline double __fma_rn(double x, double y, double z) { return fma(x, y, z); }

// These are never fused with their neighbours, so their values pass through memory.
#define __SIM_UNFUSED(name, T, operation)                                                                              \
  inline T name(volatile T x, volatile T y) {                                                                          \
    volatile T result = x operation y;                                                                                 \
    return result;                                                                                                     \
  }
#define __SIM_ROUNDED(prefix, T)                                                                                       \
  __SIM_UNFUSED(prefix##add_rn, T, +)                                                                                  \
  __SIM_UNFUSED(prefix##sub_rn, T, -)                                                                                  \
  __SIM_UNFUSED(prefix##mul_rn, T, *)                                                                                  \
  inline T prefix##div_rn(T x, T y) { return x / y; }                                                                  \
  inline T prefix##rcp_rn(T x) { return 1 / x; }                                                                       \
  inline T prefix##sqrt_rn(T x) { return sqrt(x); }
__SIM_ROUNDED(__f, float)
__SIM_ROUNDED(__d, double)

// Unlike a cast here, these saturate.
#define __SIM_TO_INT(mode, rounded)                                                                                    \
  inline int __float2int_##mode(float x) { return x != x ? 0 : fmin(fmax(double(rounded(x)), -0x1p31), 0x1p31 - 1); }
__SIM_TO_INT(rn, rintf)
__SIM_TO_INT(rz, truncf)
__SIM_TO_INT(ru, ceilf)
__SIM_TO_INT(rd, floorf)
inline float __int2float_rn(int x) { return x; }
inline float __uint2float_rn(unsigned x) { return x; }
inline float __double2float_rn(double x) { return x; }

inline int __float_as_int(float x) { return __sim::bits_as<int>(x); }
inline unsigned __float_as_uint(float x) { return __sim::bits_as<unsigned>(x); }
inline float __int_as_float(int x) { return __sim::bits_as<float>(x); }
inline float __uint_as_float(unsigned x) { return __sim::bits_as<float>(x); }
inline long long __double_as_longlong(double x) { return __sim::bits_as<long long>(x); }
inline double __longlong_as_double(long long x) { return __sim::bits_as<double>(x); }
inline int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
inline int __double2loint(double x) { return __double_as_longlong(x); }
inline double __hiloint2double(int high, int low) { return __longlong_as_double(size_t(high) << 32 | unsigned(low)); }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __mulhi(int x, int y) { return long(x) * y >> 32; }
inline unsigned __umulhi(unsigned x, unsigned y) { return size_t(x) * y >> 32; }
inline long long __mul64hi(long long x, long long y) { return __int128(x) * y >> 64; }
inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) { return __uint128_t(x) * y >> 64; }

inline unsigned __brev(unsigned x) {
  unsigned reversed = 0;
  for (int bit = 0; bit < 32; bit++) reversed = reversed << 1 | (x >> bit & 1);
  return reversed;
}
