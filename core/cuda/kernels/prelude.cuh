/* What every kernel starts with. NVRTC has no standard headers, and takes every function for a device function. */
#pragma once

#define INFINITY __uint_as_float(0x7F800000U)
#define TY_INLINE __forceinline__

#include "cuda/kernels/plan.h"

/* Spreads the numbers from 0 up to `count` over the threads of the grid. */
#define EACH(i, count)                                                                                                 \
  for (int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x; i < (count); i += (int64_t)gridDim.x * blockDim.x)

/* For a large parameter: it is read where the launch put it, and not copied for each thread. */
#define CONSTANT const __grid_constant__

/* The dtypes, with bool. */
typedef uint8_t uint8;
typedef int8_t int8;
typedef int16_t int16;
typedef int32_t int32;
typedef int64_t int64;
struct float16 {
  uint16_t bits;
};
struct bfloat16 {
  uint16_t bits;
};
typedef float float32;
typedef double float64;

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;
template <class T> constexpr bool is_narrow = is_same<T, float16> || is_same<T, bfloat16>;
template <class T> constexpr bool is_floating = is_narrow<T> || is_same<T, float> || is_same<T, double>;

template <bool first, class A, class B> struct choice { typedef A type; };
template <class A, class B> struct choice<false, A, B> { typedef B type; };
template <bool first, class A, class B> using either = typename choice<first, A, B>::type;

/* The type in which arithmetic on T is done, and one in which sums of T are: those of integers wrap. */
template <class T> using wide = either<is_narrow<T>, float, T>;
template <class T> using wrapping = either<is_floating<T>, wide<T>, uint64_t>;
/* The U of the formulas, for their T. */
template <class T>
using unsigned_of = either<is_floating<T> || is_same<T, uint8_t>, T, either<is_same<T, int64_t>, uint64_t, uint32_t>>;

/* The leading bytes of `value`, as a T. */
template <class T, class From> TY_INLINE T reinterpret(From value) {
  union {
    From from;
    T to;
  } both = {value};
  return both.to;
}

#ifdef __CUDA_ARCH__
TY_INLINE float widen(float16 x) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(x.bits));
  return value;
}

TY_INLINE float16 to_float16(float value) {
  float16 x;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(x.bits) : "f"(value));
  return x;
}
#else
TY_INLINE float widen(float16 x) { return reinterpret<_Float16>(x); }
TY_INLINE float16 to_float16(float value) { return reinterpret<float16>((_Float16)value); }
#endif

TY_INLINE float widen(bfloat16 x) { return __uint_as_float((uint32_t)x.bits << 16); }
template <class T> TY_INLINE T widen(T x) { return x; }

TY_INLINE bfloat16 to_bfloat16(float value) {
  uint32_t bits = __float_as_uint(value);
  return {(uint16_t)(value != value ? 0x7FC0U : (bits + 0x7FFFU + (bits >> 16 & 1U)) >> 16)};
}

/* Converts as the CPU does: a float goes to an integer through int64, whose least stands for what is out of range. */
template <class To, class From> TY_INLINE To cast(From value) {
  wide<From> x = widen(value);
  if constexpr (is_same<To, From>)
    return value;
  else if constexpr (is_same<To, bool>)
    return x != 0;
  else if constexpr (is_same<To, float16>)
    return to_float16((float)x);
  else if constexpr (is_same<To, bfloat16>)
    return to_bfloat16((float)x);
  else if constexpr (is_floating<From> && !is_floating<To>)
    return (To)(x >= -0x1p63F && x < 0x1p63F ? (int64_t)x : -0x7FFFFFFFFFFFFFFFLL - 1);
  else
    return (To)x;
}

template <class T> TY_INLINE T least_of(T a, T b) { return b < a ? b : a; }
template <class T> TY_INLINE T most_of(T a, T b) { return a < b ? b : a; }
