/* Lists the true elements of a mask. The walk is over the mask, its running count, and the weights as steps. */
#include "cuda/kernels/walk.cuh"

extern "C" __global__ void __launch_bounds__(TY_BLOCK)
    find(CONSTANT walk<3, 1> walked, int64_t *out, int64_t stride, int64_t first) {
  EACH(i, walked.route.stops) {
    stop<3> here = walked.find(i);
    if (*walked.at<bool>(0, here)) out[(*walked.at<int64_t>(1, here) - 1) * stride] = first + here.offset[2];
  }
}
