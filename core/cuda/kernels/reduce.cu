/* Reduces elements of the type T to ones of the type OUT, in the way that KIND names. No atomics are used, so the same
   call gives the same bits. */
#include "cuda/kernels/reduce.h"
#include "cuda/kernels/team.cuh"
#include "cuda/kernels/walk.cuh"

/* Each kind is what is known of some elements. Zeros stand for none. */

template <class V> struct sum_of {
  wrapping<V> total;
  static TY_INLINE sum_of of(V x, int64_t) { return {(wrapping<V>)x}; }
  static TY_INLINE sum_of join(sum_of a, sum_of b) { return {a.total + b.total}; }
  TY_INLINE void write(const ty_reduce_job &job, int64_t item) const {
    ((V *)job.values)[item] = is_floating<V> ? (V)(total / job.divisor) : (V)total;
  }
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

typedef KIND<OUT> state;
static_assert(sizeof(state) <= TY_PARTIAL_BYTES, "the host makes room for no more");

TY_INLINE state joined(const team &us, state own) {
  return us.total(own, [](state a, state b) { return state::join(a, b); });
}

/* `kept` finds where each item starts, and `reduced` goes through its elements from there. */
extern "C" __global__ void __launch_bounds__(TY_BLOCK)
    reduce(CONSTANT walk<1, 1> kept, CONSTANT walk<1> reduced, ty_reduce_job job) {
  team us(job.teams);
  EACH_ITEM(item, us, job.items) {
    state own = {};
    us.each_packet(kept, reduced, item, [&](stop<1> here) {
      packet<OUT> values = reduced.read<OUT, T>(0, here);
      state some = state::of(values.at[0], here.first + 1);
      EACH_IN_PACKET(j) {
        if (j > 0 && j < here.count) some = state::join(some, state::of(values.at[j], here.first + j + 1));
      }
      own = state::join(own, some);
    });
    own = joined(us, own);
    if (item >= job.items || us.lane > 0) continue;
    if (job.parts == 1)
      own.write(job, item);
    else
      ((state *)job.partial)[item * job.parts + blockIdx.y] = own;
  }
}

extern "C" __global__ void __launch_bounds__(TY_BLOCK) reduce_parts(ty_reduce_job job) {
  team us(job.teams);
  EACH_ITEM(item, us, job.items) {
    state own = {};
    for (int part = us.lane; part < job.parts && item < job.items; part += us.lanes)
      own = state::join(own, ((const state *)job.partial)[item * job.parts + part]);
    own = joined(us, own);
    if (item < job.items && us.lane == 0) own.write(job, item);
  }
}
