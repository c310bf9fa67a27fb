/* softmax, or log_softmax if LOG, of lines of the type T; if BACKWARD, its gradient. The later passes over a line find
   it in the cache. */
#include "cuda/kernels/lines.h"
#include "cuda/kernels/team.cuh"
#include "cuda/kernels/walk.cuh"

typedef wide<T> V;

/* One lane's share of a line. */
struct share {
  const ty_line_job &job;
  int64_t start, first, end, stride;

  TY_INLINE packet<V> read(const void *array, int64_t at, int count) const {
    return load<V, T>((const T *)array + start + at * job.inner, job.inner * sizeof(T), count, job.vector);
  }

  /* Shows `visit` each element of the input, and that of the gradient. If WRITES, its results are the output. */
  template <bool WRITES, class Visit> TY_INLINE void each(Visit visit) const {
    for (int64_t at = first; at < end; at += stride) {
      int count = (int)least_of<int64_t>(TY_PACKET, end - at);
      packet<V> x = read(job.input, at, count), grad = BACKWARD ? read(job.second, at, count) : x;
      EACH_IN_PACKET(j) {
        if (j < count) x.at[j] = visit(x.at[j], grad.at[j]);
      }
      if (WRITES) store<T>((T *)job.output + start + at * job.inner, job.inner * sizeof(T), count, job.vector, x);
    }
  }
};

extern "C" __global__ void __launch_bounds__(TY_BLOCK) softmax(CONSTANT ty_line_job job) {
  team us(job.teams);
  EACH_ITEM(line, us, job.count) {
    share own = {job, line / job.inner * job.length * job.inner + line % job.inner, us.lane * TY_PACKET,
                 line < job.count ? job.length : 0, us.lanes * TY_PACKET};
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
    own.each<false>([&](V x, V) { return total += exp(x - peak); });
    total = us.sum(total);
    V scale = LOG ? log(total) : 1 / total;
    own.each<true>([&](V x, V) { return LOG ? x - peak - scale : exp(x - peak) * scale; });
  }
}
