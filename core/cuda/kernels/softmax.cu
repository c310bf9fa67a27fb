/* softmax, or log_softmax if LOG, of lines of the type T; if BACKWARD, its gradient. A lane holds its share of a line
   in registers, as HELD packets; if that is 0, the later passes find the line in the cache. */
#include "cuda/kernels/lines.h"
#include "cuda/kernels/team.cuh"
#include "cuda/kernels/walk.cuh"

typedef wide<T> V;

/* One lane's share of a line. */
struct share {
  const ty_line_job &job;
  int64_t start, first, end, stride;
  packet<V> xs[HELD + !HELD], grads[HELD + !HELD];

  TY_INLINE int count_at(int64_t at) const {
    return HELD ? (at < end ? TY_PACKET : 0) : (int)least_of<int64_t>(TY_PACKET, end - at);
  }

  TY_INLINE int64_t inner() const { return HELD ? 1 : job.inner; }
  TY_INLINE bool is_vector() const { return HELD || job.vector; }

  TY_INLINE packet<V> read(const void *array, int64_t at, int count) const {
    return load<V, T>((const T *)array + start + at * inner(), inner() * sizeof(T), count, is_vector());
  }

  TY_INLINE void fetch(int turn, int64_t at) {
    xs[turn] = read(job.input, at, count_at(at));
    grads[turn] = BACKWARD ? read(job.second, at, count_at(at)) : xs[turn];
  }

  /* Shows `visit` each element of the input, and that of the gradient. If WRITES, its results are the output. */
  template <bool WRITES, class Visit> TY_INLINE void each(Visit visit) {
    auto take = [&](int turn, int64_t at) {
      const int count = count_at(at);
      packet<V> results = {};
      EACH_IN_PACKET(j) {
        if (j < count) results.at[j] = visit(xs[turn].at[j], grads[turn].at[j]);
      }
      if (WRITES) store<T>((T *)job.output + start + at * inner(), inner() * sizeof(T), count, is_vector(), results);
    };
#pragma unroll
    for (int turn = 0; turn < HELD; turn++) take(turn, first + turn * stride);
    for (int64_t at = first; !HELD && at < end; at += stride) fetch(0, at), take(0, at);
  }
};

extern "C" __global__ void __launch_bounds__(TY_BLOCK) softmax(CONSTANT ty_line_job job) {
  team us(job.teams);
  EACH_ITEM(line, us, job.count) {
    const int64_t start = HELD ? line * job.length : line / job.inner * job.length * job.inner + line % job.inner;
    share own = {job, start, us.lane * TY_PACKET, line < job.count ? job.length : 0, us.lanes * TY_PACKET};
#pragma unroll
    for (int turn = 0; turn < HELD; turn++) own.fetch(turn, own.first + turn * own.stride);
    V total = 0;
    if (BACKWARD) {
      own.each<false>([&](V y, V grad) { return total += LOG ? grad : grad * y; });
      total = us.sum(total);
      own.each<true>([&](V y, V grad) { return LOG ? grad - exp(y) * total : y * (grad - total); });
      continue;
    }
    V peak = -INFINITY;
    own.each<false>([&](V x, V) { return peak = most_of(peak, x); });
    peak = us.total(peak, [](V a, V b) { return most_of(a, b); });
    own.each<false>([&](V x, V &power) { return total += power = exp(x - peak); });
    total = us.sum(total);
    V scale = LOG ? log(total) : 1 / total;
    own.each<true>([&](V x, V power) { return LOG ? x - peak - scale : (HELD ? power : exp(x - peak)) * scale; });
  }
}
