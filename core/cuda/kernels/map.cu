/* Writes EXPRESSION, of operands of the types IN and computed in MATH, as OUT. With REAL_FORMULA or INTEGER_FORMULA it
   may be any line of core/formulas. */
#include "cuda/kernels/walk.cuh"

typedef either<is_same<MATH, bool>, uint8_t, MATH> T;
typedef unsigned_of<T> U;

#if REAL_FORMULA
#include "formulas/real.h"
#elif INTEGER_FORMULA
#include "formulas/integer.h"
#endif

/* Among IN, an operand that comes with the launch. */
struct number {};

template <class... In> struct inputs {
  typedef walk<1 + sizeof...(In)> path;

  template <class Stored, class Stop> static TY_INLINE packet<MATH> fetch(const path &walked, int k, const Stop &here) {
    if constexpr (is_same<Stored, number>) {
      packet<MATH> values;
      EACH_IN_PACKET(j) values.at[j] = reinterpret<MATH>(walked.operands[k].bits);
      return values;
    } else {
      return walked.template read<MATH, Stored>(k, here);
    }
  }

  template <class Stop> static TY_INLINE void fetch_all(packet<MATH> *values, const path &walked, const Stop &here) {
    int k = 0;
    ((values[k] = fetch<In>(walked, k + 1, here), k++), ...);
  }
};

TY_INLINE T formula(T a, T b, T c, T d, T e) { return (T)(EXPRESSION); }

extern "C" __global__ void __launch_bounds__(TY_BLOCK) map(CONSTANT inputs<IN>::path walked) {
  EACH(i, walked.route.stops) {
    auto here = walked.find(i);
    packet<MATH> in[5] = {};
    inputs<IN>::fetch_all(in, walked, here);
    packet<T> out;
    EACH_IN_PACKET(j) out.at[j] = formula(in[0].at[j], in[1].at[j], in[2].at[j], in[3].at[j], in[4].at[j]);
    walked.write<OUT>(0, here, out);
  }
}
