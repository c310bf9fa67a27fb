/* Checks positions of the type T, and turns them into offsets: see ty_location. */
#include "cuda/kernels/position.cuh"
#include "cuda/kernels/walk.cuh"

/* The walk is over the offsets, the positions and the base. Either of the first and the last may have no data. */
extern "C" __global__ void __launch_bounds__(TY_BLOCK)
    locate(CONSTANT walk<3, 1> walked, int64_t size, int64_t stride, int from_end, ty_alarm alarm) {
  EACH(i, walked.route.stops) {
    stop<3> here = walked.find(i);
    int64_t offset = offset_of(*walked.at<T>(1, here), size, from_end, alarm);
    uint64_t base = walked.operands[2].data ? *walked.at<uint64_t>(2, here) : 0;
    if (walked.operands[0].data) *walked.at<uint64_t>(0, here) = base + (uint64_t)offset * (uint64_t)stride;
  }
}
