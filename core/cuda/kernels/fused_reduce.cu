/* Reduces what the function `chain`, which the source defines before it includes this, returns at every stop. OUT and
   KIND are as in reduce.cu. */
#include "cuda/kernels/reduce.cuh"

extern "C" __global__ void __launch_bounds__(TY_BLOCK)
    fused_reduce(CONSTANT walk<ARRAYS, 1> kept, CONSTANT path reduced, ty_reduce_job job, CONSTANT numbers given) {
  reduce_items<KIND<OUT>, 2>(kept, reduced, job, [&](const stop<ARRAYS> &here) {
    const auto computed = chain(reduced, here, given);
    packet<OUT> values;
    EACH_IN_PACKET(j) values.at[j] = cast<OUT>(computed.at[j]);
    return values;
  });
}
