/* The ways to reduce. No atomics are used, so the same call gives the same bits. */
#pragma once

#include "cuda/kernels/reduce.h"
#include "cuda/kernels/team.cuh"
#include "cuda/kernels/walk.cuh"

/* Each kind is what is known of some elements. Zeros stand for none. */

template <class V, bool SKIPS_NAN> struct total_of {
  wrapping<V> total;
  static TY_INLINE total_of of(V x, int64_t) { return {SKIPS_NAN && x != x ? 0 : (wrapping<V>)x}; }
  static TY_INLINE total_of join(total_of a, total_of b) { return {a.total + b.total}; }
  TY_INLINE void write(const ty_reduce_job &job, int64_t item) const {
    ((V *)job.values)[item] = is_floating<V> ? (V)(total / job.divisor) : (V)total;
  }
};
template <class V> using sum_of = total_of<V, false>;
template <class V> using nansum_of = total_of<V, true>;

template <class V> struct product_of {
  wrapping<V> product;
  int32_t some;
  static TY_INLINE product_of of(V x, int64_t) { return {(wrapping<V>)x, 1}; }
  static TY_INLINE product_of join(product_of a, product_of b) {
    if (!a.some || !b.some) return a.some ? a : b;
    return {a.product * b.product, 1};
  }
  TY_INLINE void write(const ty_reduce_job &job, int64_t item) const { ((V *)job.values)[item] = (V)product; }
};

template <class V, bool LARGEST> struct extreme_of {
  V value;
  int64_t position;
  static TY_INLINE extreme_of of(V x, int64_t position) { return {x, position}; }
  static TY_INLINE bool beats(V a, V b) { return (LARGEST ? a > b : a < b) || (a != a && b == b); }
  static TY_INLINE extreme_of join(extreme_of a, extreme_of b) {
    if (!a.position || !b.position) return a.position ? a : b;
    return beats(a.value, b.value) || (!beats(b.value, a.value) && a.position < b.position) ? a : b;
  }
  TY_INLINE void write(const ty_reduce_job &job, int64_t item) const {
    ((V *)job.values)[item] = value;
    if (job.positions) job.positions[item] = position;
  }
};
template <class V> using largest_of = extreme_of<V, true>;
template <class V> using smallest_of = extreme_of<V, false>;

template <class V> struct logsumexp_of {
  V peak, total; /* of exp(x - peak) */
  static TY_INLINE logsumexp_of of(V x, int64_t) { return {x, 1}; }
  static TY_INLINE logsumexp_of join(logsumexp_of a, logsumexp_of b) {
    if (a.total == 0 || b.total == 0) return a.total == 0 ? b : a;
    logsumexp_of low = a.peak < b.peak ? a : b, high = a.peak < b.peak ? b : a;
    return {high.peak, high.total + low.total * (a.peak == b.peak ? 1 : exp(low.peak - high.peak))};
  }
  TY_INLINE void write(const ty_reduce_job &job, int64_t item) const { ((V *)job.values)[item] = peak + log(total); }
};

template <class State> TY_INLINE State joined(const team &us, State own) {
  static_assert(sizeof(State) <= TY_PARTIAL_BYTES, "the host makes room for no more");
  return us.total(own, [](State a, State b) { return State::join(a, b); });
}

/* `kept` finds where each item starts, and `reduced` goes through its elements from there. `fetch` gives the packet at
   a stop. AT_ONCE is as in team.cuh. */
template <class State, int AT_ONCE, int N, class Fetch>
TY_INLINE void reduce_items(const walk<N, 1> &kept, const walk<N> &reduced, const ty_reduce_job &job, Fetch fetch) {
  team us(job.teams);
  EACH_ITEM(item, us, job.items) {
    State own = {};
    us.each_packet<AT_ONCE>(kept, reduced, item, [&](stop<N> here) {
      const auto values = fetch(here);
      State some = State::of(values.at[0], here.first + 1);
      EACH_IN_PACKET(j) {
        if (j > 0 && j < here.count) some = State::join(some, State::of(values.at[j], here.first + j + 1));
      }
      own = State::join(own, some);
    });
    own = joined(us, own);
    if (item >= job.items || us.lane > 0) continue;
    if (job.parts == 1)
      own.write(job, item);
    else
      ((State *)job.partial)[item * job.parts + blockIdx.y] = own;
  }
}
