/* Running sums, or what else KIND names, along lines of the type T, written as OUT. A line is cut into the grid's `y`
   parts. If there are several, a first launch leaves what each does to a running value in `carries`. */
#include "cuda/kernels/lines.h"
#include "cuda/kernels/team.cuh"

typedef either<is_floating<T>, double, int64_t> V;

/* What a stretch of elements does to the running value. Only `affine` uses the factor. */
struct effect {
  V value, factor;
  bool any; /* the stretch is not empty */
};
static_assert(sizeof(effect) <= TY_CARRY_BYTES, "the host makes room for no more");

template <class W> TY_INLINE W sum(W y, W x, W) { return (W)((wrapping<W>)y + (wrapping<W>)x); }
template <class W> TY_INLINE W product(W y, W x, W) { return (W)((wrapping<W>)y * (wrapping<W>)x); }
template <class W> TY_INLINE W largest(W y, W x, W) { return x > y || x != x ? x : y; }
template <class W> TY_INLINE W smallest(W y, W x, W) { return x < y || x != x ? x : y; }
template <class W> TY_INLINE W affine(W y, W x, W factor) { return y * factor + x; }
template <class W> TY_INLINE W logsumexp(W y, W x, W) {
  return largest<W>(y, x, 0) + log1p(exp(x == y ? 0 : -fabs(x - y)));
}

TY_INLINE effect join(effect a, effect b) {
  if (!a.any || !b.any) return a.any ? a : b;
  return {KIND(a.value, b.value, b.factor), FACTORS ? a.factor * b.factor : 0, true};
}

TY_INLINE effect scan_team(const team &us, effect &before, effect own) {
  return us.scan(before, own, [](effect a, effect b) { return join(a, b); });
}

/* Of the parts before this one. */
TY_INLINE effect carried(const team &us, const effect *carries, int count) {
  effect own = {}, unused = {};
  int each = (blockIdx.y + us.lanes - 1) / us.lanes;
  for (int part = us.lane * each; part < least_of(count, (us.lane + 1) * each); part++) own = join(own, carries[part]);
  return scan_team(us, unused, own);
}

extern "C" __global__ void __launch_bounds__(TY_BLOCK) scan(ty_line_job job, int reverse, effect *carries, int writes) {
  team us(job.teams);
  const int64_t span = (job.length + gridDim.y - 1) / gridDim.y, end = least_of(job.length, (blockIdx.y + 1) * span);
  EACH_ITEM(line, us, job.count) {
    const bool real = line < job.count;
    const int64_t step = reverse ? -job.inner : job.inner;
    const int64_t start =
        (line / job.inner * job.length + (reverse ? job.length - 1 : 0)) * job.inner + line % job.inner;
    effect running = {};
    if (writes && blockIdx.y > 0) running = carried(us, carries + line * gridDim.y, real ? blockIdx.y : 0);
    for (int64_t tile = blockIdx.y * span; tile < end; tile += us.lanes * TY_PACKET) {
      const int64_t first = tile + us.lane * TY_PACKET;
      effect each[TY_PACKET] = {}, own = {}, before = running;
#pragma unroll
      for (int j = 0; j < TY_PACKET; j++) {
        if (!real || first + j >= end) continue;
        int64_t at = start + (first + j) * step;
        V factor = FACTORS && first + j > 0 ? cast<V>(((const T *)job.second)[reverse ? at - step : at]) : 1;
        each[j] = own = join(own, {cast<V>(((const T *)job.input)[at]), factor, true});
      }
      running = join(running, scan_team(us, before, own));
#pragma unroll
      for (int j = 0; j < TY_PACKET; j++)
        if (writes && each[j].any)
          ((OUT *)job.output)[start + (first + j) * step] = cast<OUT>(join(before, each[j]).value);
    }
    if (!writes && real && us.lane == 0) carries[line * gridDim.y + blockIdx.y] = running;
  }
}
