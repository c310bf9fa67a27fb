/* Copies elements of the type T to the values of a ty_pairing. After a bad position they are zeros. */
#include "cuda/kernels/position.cuh"
#include "cuda/kernels/walk.cuh"

enum { VALUES, INDEXED, OFFSETS };

extern "C" __global__ void __launch_bounds__(TY_BLOCK)
    gather(CONSTANT walk<3> walked, int64_t first, int64_t scale, ty_alarm alarm) {
  const bool refused = is_refused(alarm);
  EACH(i, walked.route.stops) {
    stop<3> here = walked.find(i);
    packet<int64_t> offsets = walked.read<int64_t, int64_t>(OFFSETS, here);
    packet<T> values = {};
    EACH_IN_PACKET(j) {
      const T *start = (const T *)(walked.at<char>(INDEXED, here) + j * walked.operands[INDEXED].step[0]);
      if (j < here.count && !refused) values.at[j] = start[(offsets.at[j] - first) * scale];
    }
    walked.write<T>(VALUES, here, values);
  }
}
