/* Sorts lines of the type T: tiles by a bitonic network, then pairs of runs by merging. The walk finds the start of
   each line in the positions and in the input. */
#include "cuda/kernels/sort.h"
#include "cuda/kernels/walk.cuh"

typedef walk<2, 1> line_walk;

TY_INLINE uint64_t key_of(T element) {
  const uint64_t SIGN = 1ULL << 63;
  if (!is_floating<T>) return (uint64_t)cast<int64_t>(element) ^ SIGN;
  double x = cast<double>(element);
  uint64_t bits = x == 0 ? 0 : reinterpret<uint64_t>(x);
  return x != x ? ~0ULL : bits & SIGN ? ~bits : bits | SIGN;
}

TY_INLINE bool precedes(ty_sort_entry a, ty_sort_entry b) {
  return a.key < b.key || (a.key == b.key && a.position < b.position);
}

/* The runs of one pass. */
struct layout {
  int64_t run, count, room; /* in a line; for each */

  TY_INLINE layout(const ty_sort_job &job, int64_t length)
      : run(length), count((job.length + length - 1) / length), room(least_of(length, job.wanted)) {}

  TY_INLINE int64_t size(const ty_sort_job &job, int64_t number) const {
    return most_of<int64_t>(0, least_of(room, job.length - number * run));
  }

  TY_INLINE int64_t start(const ty_sort_job &job, int64_t line, int64_t number) const {
    return line * ((count - 1) * room + size(job, count - 1)) + number * room;
  }
};

TY_INLINE void put(const line_walk &lines, const ty_sort_job &job, const layout &made, int64_t line, int64_t number,
                   int64_t i, ty_sort_entry entry) {
  if (job.runs)
    job.runs[made.start(job, line, number) + i] = entry;
  else
    *(int64_t *)(lines.at<char>(0, lines.find(line)) + i * job.out_step) = entry.position;
}

/* A block takes `tile` entries, which are several runs if those are short. */
extern "C" __global__ void __launch_bounds__(TY_BLOCK)
    sort_tiles(CONSTANT line_walk lines, CONSTANT ty_sort_job job, int tile) {
  __shared__ ty_sort_entry entries[TY_SORT_TILE];
  const layout made(job, job.run);
  const int run = (int)job.run;
  const int64_t runs = job.lines * made.count;
  for (int64_t first = (int64_t)blockIdx.x * (tile / run); first < runs; first += (int64_t)gridDim.x * (tile / run)) {
    for (int i = threadIdx.x; i < tile; i += blockDim.x) {
      int64_t own = first + i / run, offset = own % made.count * run + i % run;
      entries[i] = {~0ULL, 0x7FFFFFFFFFFFFFFFLL};
      if (own >= runs || offset >= job.length) continue;
      uint64_t key = key_of(*(const T *)(lines.at<char>(1, lines.find(own / made.count)) + offset * job.in_step));
      entries[i] = {job.descending ? ~key : key, offset + 1};
    }
    __syncthreads();
    for (int sorted = 1; sorted < run; sorted *= 2)
      for (int distance = sorted; distance > 0; distance /= 2) {
        for (int pair = threadIdx.x; pair < tile / 2; pair += blockDim.x) {
          int low = 2 * pair - (pair & (distance - 1)), high = low ^ (distance == sorted ? 2 * sorted - 1 : distance);
          ty_sort_entry a = entries[low], b = entries[high];
          if (precedes(b, a)) entries[low] = b, entries[high] = a;
        }
        __syncthreads();
      }
    for (int i = threadIdx.x; i < tile; i += blockDim.x) {
      int64_t own = first + i / run, number = own % made.count;
      if (own < runs && i % run < made.size(job, number))
        put(lines, job, made, own / made.count, number, i % run, entries[i]);
    }
    __syncthreads();
  }
}

/* A thread finds by bisection where its stretch of a run starts in the two halves, and merges from there. */
extern "C" __global__ void __launch_bounds__(TY_BLOCK) merge_runs(CONSTANT line_walk lines, CONSTANT ty_sort_job job) {
  const layout half(job, job.run / 2), made(job, job.run);
  const int64_t stretches = (made.room + TY_MERGED - 1) / TY_MERGED;
  EACH(task, job.lines * made.count * stretches) {
    int64_t line = task / stretches / made.count, number = task / stretches % made.count;
    int64_t first = task % stretches * TY_MERGED, end = least_of(first + TY_MERGED, made.size(job, number));
    if (first >= end) continue;
    const ty_sort_entry *a = job.halves + half.start(job, line, 2 * number), *b = a + half.room;
    const int64_t a_size = half.size(job, 2 * number), b_size = half.size(job, 2 * number + 1);
    int64_t from_a = most_of<int64_t>(0, first - b_size);
    for (int64_t high = least_of(first, a_size); from_a < high;) {
      int64_t middle = (from_a + high) / 2;
      if (precedes(a[middle], b[first - 1 - middle]))
        from_a = middle + 1;
      else
        high = middle;
    }
    for (int64_t i = first; i < end; i++) {
      bool takes_a = i - from_a >= b_size || (from_a < a_size && precedes(a[from_a], b[i - from_a]));
      put(lines, job, made, line, number, i, takes_a ? a[from_a] : b[i - from_a]);
      from_a += takes_a;
    }
  }
}
