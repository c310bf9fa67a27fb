/* Reduces elements of the type T to ones of the type OUT, in the way that KIND names. */
#include "cuda/kernels/reduce.cuh"

typedef KIND<OUT> state;

extern "C" __global__ void __launch_bounds__(TY_BLOCK)
    reduce(CONSTANT walk<1, 1> kept, CONSTANT walk<1> reduced, ty_reduce_job job) {
  reduce_items<state, 4>(kept, reduced, job, [&](const stop<1> &here) { return reduced.read<OUT, T>(0, here); });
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
