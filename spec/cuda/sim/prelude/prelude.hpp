// What NVRTC declares before it reads a program, for g++. Every compilation parses this, so it includes no library.
#pragma once
#pragma GCC system_header

#include "abi.hpp"

#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __CUDACC_VER_MAJOR__ 13
#define __CUDACC_VER_MINOR__ 0

// __global__, __launch_bounds__, __grid_constant__ and __shared__ are left for nvrtc/translate.cpp.
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_assume(condition) assert(condition)
#define assert(condition) ((condition) ? void() : __sim::fail_assertion(#condition, __FILE__, __LINE__))
#define NULL __null

typedef unsigned long size_t;
typedef long ptrdiff_t;

#define __SIM_VECTORS(name, T)                                                                                         \
  struct name##1 {                                                                                                     \
    T x;                                                                                                               \
  };                                                                                                                   \
  struct alignas(2 * sizeof(T)) name##2 {                                                                              \
    T x, y;                                                                                                            \
  };                                                                                                                   \
  struct name##3 {                                                                                                     \
    T x, y, z;                                                                                                         \
  };                                                                                                                   \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 {                                                         \
    T x, y, z, w;                                                                                                      \
  };                                                                                                                   \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                                                           \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                                                   \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
__SIM_VECTORS(char, signed char)
__SIM_VECTORS(uchar, unsigned char)
__SIM_VECTORS(short, short)
__SIM_VECTORS(ushort, unsigned short)
__SIM_VECTORS(int, int)
__SIM_VECTORS(uint, unsigned)
__SIM_VECTORS(longlong, long long)
__SIM_VECTORS(ulonglong, unsigned long long)
__SIM_VECTORS(float, float)
__SIM_VECTORS(double, double)

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

extern "C" {
extern const uint3 threadIdx, blockIdx;
extern const dim3 blockDim, gridDim;
int printf(const char *format, ...);
}
constexpr int warpSize = 32;

inline void __trap() { __sim::trap(); }

// The compiler checks a copy of a few bytes as a load and a store, and leaves the others to a library.
inline __attribute__((always_inline)) void *memcpy(void *to, const void *from, size_t bytes) {
  if (!__builtin_constant_p(bytes) || bytes > 8) {
    __sim::check_access(from, bytes, false);
    __sim::check_access(to, bytes, true);
  }
  return __builtin_memcpy(to, from, bytes);
}

inline void *memset(void *to, int value, size_t bytes) {
  __sim::check_access(to, bytes, true);
  return __builtin_memset(to, value, bytes);
}

namespace __sim {

template <class To, class From> inline To bits_as(From from) {
  union {
    From from;
    To to;
  } both = {from};
  return both.to;
}

// Becomes the pointer that stands for an `extern __shared__` array.
struct DynamicShared {
  template <class T> operator T *() const { return static_cast<T *>(dynamic_shared()); }
};

template <class T> struct Referent { using Type = T; };
template <class T> struct Referent<T &> : Referent<T> {};

template <auto kernel, class... Types> struct Thunk {
  static constexpr Parameter parameters[] = {{sizeof(Types), alignof(Types)}..., {}};
  template <unsigned long... i>
  __attribute__((no_sanitize("kernel-address", "undefined"))) static void run(void *const *values) {
    kernel(*static_cast<typename Referent<Types>::Type *>(values[i])...);
  }
};

template <auto kernel, class... Types>
constexpr Kernel describe(void (*)(Types...), unsigned max_threads = 1024, unsigned /* min_blocks */ = 0) {
  using T = Thunk<kernel, Types...>;
  return {T::template run<__integer_pack(sizeof...(Types))...>, T::parameters, max_threads};
}

} // namespace __sim

#include "maths.hpp"
#include "threads.hpp"
