/* The negative log-likelihood of scores of the type T, and its gradient. A label that is no class raises the alarm, and
   counts as ignored. */
#include "cuda/kernels/loss.h"
#include "cuda/kernels/position.cuh"
#include "cuda/kernels/team.cuh"
#include "cuda/kernels/walk.cuh"

typedef walk<2, 1> label_walk;

/* NULL for a label that adds nothing. */
TY_INLINE T *score_of(const label_walk &labels, const ty_loss_job &job, int64_t i) {
  stop<2> here = labels.find(i);
  int64_t label = *labels.at<int64_t>(0, here);
  int64_t offset = label == job.ignored ? -1 : offset_of(label, job.classes, false, job.alarm);
  return offset < 0 ? nullptr : (T *)(labels.at<char>(1, here) + offset * job.class_step);
}

TY_INLINE ty_loss_sums add(ty_loss_sums a, ty_loss_sums b) { return {a.loss + b.loss, a.count + b.count}; }

TY_INLINE ty_loss_sums of_block(ty_loss_sums own) {
  return team({(int)blockDim.x, 1, 1}).total(own, [](ty_loss_sums a, ty_loss_sums b) { return add(a, b); });
}

TY_INLINE ty_loss_sums of_all(const ty_loss_job &job) {
  ty_loss_sums own = {};
  for (int block = threadIdx.x; block < job.blocks; block += blockDim.x) own = add(own, job.sums[block]);
  return of_block(own);
}

TY_INLINE void write_total(const ty_loss_job &job, ty_loss_sums all) {
  if (threadIdx.x == 0) *(T *)job.loss = cast<T>(job.mean ? all.loss / all.count : all.loss);
}

/* Going backward it only counts. A lone block that goes forward finishes the loss too. */
extern "C" __global__ void __launch_bounds__(TY_BLOCK)
    add_losses(CONSTANT label_walk labels, CONSTANT ty_loss_job job, int forward) {
  ty_loss_sums own = {};
  EACH(i, labels.route.stops) {
    const T *score = score_of(labels, job, i);
    double loss = score && forward ? -cast<double>(*score) : 0;
    if (job.each) ((T *)job.loss)[i] = cast<T>(loss);
    own = add(own, {loss, score ? 1.0 : 0.0});
  }
  if (job.each) return;
  own = of_block(own);
  if (threadIdx.x == 0) job.sums[blockIdx.x] = own;
  if (forward && gridDim.x == 1) write_total(job, own);
}

extern "C" __global__ void __launch_bounds__(TY_BLOCK) finish_loss(CONSTANT ty_loss_job job) {
  write_total(job, of_all(job));
}

extern "C" __global__ void __launch_bounds__(TY_BLOCK)
    spread_gradient(CONSTANT label_walk labels, CONSTANT ty_loss_job job) {
  double divisor = job.mean ? of_all(job).count : 1;
  EACH(i, labels.route.stops) {
    T *score = score_of(labels, job, i);
    if (score) *score = cast<T>(-cast<double>(((const T *)job.loss)[job.each ? i : 0]) / divisor);
  }
}
