/* Writes the values of a ty_pairing, of the type T, in the way that MODE names. Values that meet at an element are
   folded by one thread, in their order, so no atomics are needed and the result is the same each time. After a bad
   position nothing is written. Every walk here is over the values, the indexed array and the offsets. */
#include "cuda/kernels/position.cuh"
#include "cuda/kernels/scatter.h"
#include "cuda/kernels/walk.cuh"

enum { VALUES, INDEXED, OFFSETS };
enum { copying, adding, multiplying, largest, smallest };

typedef walk<3, 1> path;
typedef wide<T> V;
typedef wrapping<T> W;

TY_INLINE V value_at(const char *element, const ty_scatter_job &job) {
  V value = cast<V>(*(const T *)element);
  W alpha = is_floating<T> ? (W)reinterpret<double>(job.alpha) : (W)job.alpha;
  return MODE == adding ? (V)(alpha * (W)value) : value;
}

TY_INLINE V join(V a, V b) {
  if (MODE == adding) return (V)((W)a + (W)b);
  if (MODE == multiplying) return (V)((W)a * (W)b);
  return MODE != copying && ((MODE == largest ? a > b : a < b) || a != a) ? a : b;
}

TY_INLINE void deliver(char *element, V value) { *(T *)element = cast<T>(join(cast<V>(*(T *)element), value)); }

TY_INLINE int64_t distance(const char *offset, const ty_scatter_job &job) {
  return (*(const int64_t *)offset - job.first) * job.scale * (int64_t)sizeof(T);
}

/* A thread for each stop of `apart`, along which no two values meet, takes all those of `meeting` in turn. */
extern "C" __global__ void __launch_bounds__(TY_BLOCK)
    scatter_in_turn(CONSTANT path apart, CONSTANT path meeting, CONSTANT ty_scatter_job job) {
  if (is_refused(job.alarm)) return;
  EACH(i, apart.route.stops) {
    stop<3> start = apart.find(i);
    for (int64_t turn = 0; turn < meeting.route.stops; turn++) {
      stop<3> here = meeting.find(turn);
      deliver(apart.at<char>(INDEXED, start) + distance(apart.at<char>(OFFSETS, start) + here.offset[OFFSETS], job),
              value_at(apart.at<char>(VALUES, start) + here.offset[VALUES], job));
    }
  }
}

/* The other way sorts `entries`, each of which sends a whole `slice` to one target. */
extern "C" __global__ void __launch_bounds__(TY_BLOCK)
    find_targets(CONSTANT path entries, CONSTANT ty_scatter_job job) {
  const bool refused = is_refused(job.alarm);
  EACH(i, entries.route.stops) {
    stop<3> here = entries.find(i);
    job.targets[i] = refused ? 0 : here.offset[INDEXED] + distance(entries.at<char>(OFFSETS, here), job);
  }
}

struct sorted {
  const path &entries;
  const ty_scatter_job &job;

  TY_INLINE int64_t target(int64_t rank) const { return job.targets[job.order[rank] - 1]; }

  TY_INLINE bool continues(int64_t rank) const {
    return rank > 0 && rank < entries.route.stops && target(rank) == target(rank - 1);
  }

  TY_INLINE V value(int64_t rank, const char *values) const {
    return value_at(values + entries.find(job.order[rank] - 1).offset[VALUES], job);
  }

  /* Folds from `rank` to the end of its run or stretch, where it leaves `rank`. */
  TY_INLINE V fold(int64_t &rank, const char *values) const {
    V total = value(rank++, values);
    for (; continues(rank) && !(job.folded && rank % TY_STRETCH == 0); rank++) total = join(total, value(rank, values));
    return total;
  }
};

/* Folds each stretch that starts in the middle of a run, so that no thread has a long run to itself. */
extern "C" __global__ void __launch_bounds__(TY_BLOCK)
    fold_stretches(CONSTANT path entries, CONSTANT path slice, CONSTANT ty_scatter_job job) {
  const sorted all = {entries, job};
  const int64_t width = slice.route.stops;
  EACH(i, (entries.route.stops + TY_STRETCH - 1) / TY_STRETCH * width) {
    int64_t rank = i / width * TY_STRETCH;
    if (all.continues(rank)) ((V *)job.folded)[i] = all.fold(rank, slice.at<char>(VALUES, slice.find(i % width)));
  }
}

extern "C" __global__ void __launch_bounds__(TY_BLOCK)
    scatter_sorted(CONSTANT path entries, CONSTANT path slice, CONSTANT ty_scatter_job job) {
  if (is_refused(job.alarm)) return;
  const sorted all = {entries, job};
  const int64_t width = slice.route.stops;
  EACH(i, entries.route.stops * width) {
    int64_t rank = i / width, target = all.target(rank);
    if (all.continues(rank)) continue;
    stop<3> here = slice.find(i % width);
    V total = all.fold(rank, slice.at<char>(VALUES, here));
    for (; rank < entries.route.stops && all.target(rank) == target; rank += TY_STRETCH)
      total = join(total, ((const V *)job.folded)[rank / TY_STRETCH * width + i % width]);
    deliver(slice.at<char>(INDEXED, here) + target, total);
  }
}
