/* What the source of a chain is made of: cuda/fused.c writes one line for each term. ARRAYS and NUMBERS are counts. */
#pragma once

#include "cuda/kernels/walk.cuh"

/* One chain may compute in several dtypes, so each gets the functions of the formulas in a scope of its own. */
#undef TY_INLINE
#define TY_INLINE static __forceinline__
template <class Math> struct reals {
  typedef Math T, U;
#include "formulas/real.h"
};
#undef TY_FORMULAS_COMMON_H
template <class Math> struct integers {
  typedef either<is_same<Math, bool>, uint8_t, Math> T;
  typedef unsigned_of<T> U;
#include "formulas/integer.h"
};
#undef TY_INLINE
#define TY_INLINE __forceinline__

#define DECLARE(name, family, math, ...)                                                                               \
  struct name : family<math> {                                                                                         \
    typedef math arithmetic;                                                                                           \
    static TY_INLINE T of(T a, T b = 0, T c = 0, T d = 0, T e = 0) { return (T)(__VA_ARGS__); }                        \
  };

typedef walk<ARRAYS> path;

/* The numbers come with the launch, so that other values need no other kernel. The first is 0. */
struct numbers {
  int64_t bits[1 + NUMBERS];
};

/* The compiler would merge one term's product with the next one's sum, and round once where another kernel with the
   same terms rounds twice. It cannot see through a zero that comes with the launch. */
template <class V> TY_INLINE V rounded(V value, int64_t zero) {
  if constexpr (is_same<V, float>)
    return reinterpret<V>(reinterpret<int32_t>(value) ^ (int32_t)zero);
  else if constexpr (is_same<V, double>)
    return reinterpret<V>(reinterpret<int64_t>(value) ^ zero);
  else
    return value;
}

template <class V> TY_INLINE packet<V> repeated(int64_t bits) {
  packet<V> values;
  EACH_IN_PACKET(j) values.at[j] = reinterpret<V>(bits);
  return values;
}

template <class Formula, class V, class... In> TY_INLINE packet<V> apply(int64_t zero, const packet<In> &...operands) {
  packet<V> values;
  EACH_IN_PACKET(j) {
    values.at[j] = cast<V>(rounded(Formula::of(cast<typename Formula::arithmetic>(operands.at[j])...), zero));
  }
  return values;
}
