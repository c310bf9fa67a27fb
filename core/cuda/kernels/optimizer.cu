/* An optimiser's step on ARRAYS arrays of the type T, in the order of ops/elementwise.h. */
#include "cuda/kernels/walk.cuh"
#include "formulas/optimizer.h"

typedef wide<T> V;
enum { PARAM, GRAD, STATE };

/* Shows `update` each element's values, and stores all but the gradient. */
template <class Update> TY_INLINE void step(const walk<ARRAYS> &walked, bool maximize, V decay, Update update) {
  EACH(i, walked.route.stops) {
    stop<ARRAYS> here = walked.find(i);
    packet<V> arrays[5] = {};
#pragma unroll
    for (int k = 0; k < ARRAYS; k++) arrays[k] = walked.template read<V, T>(k, here);
    EACH_IN_PACKET(j) {
      V &param = arrays[PARAM].at[j], grad = maximize ? -arrays[GRAD].at[j] : arrays[GRAD].at[j];
      update(param, decay != 0 ? grad + decay * param : grad, arrays[STATE].at[j], arrays[STATE + 1].at[j],
             arrays[STATE + 2].at[j]);
    }
#pragma unroll
    for (int k = 0; k < ARRAYS; k++)
      if (k != GRAD) walked.template write<T>(k, here, arrays[k]);
  }
}

#if ARRAYS <= 3
extern "C" __global__ void __launch_bounds__(TY_BLOCK) sgd(CONSTANT walk<ARRAYS> walked, ty_sgd settings) {
  const V lr = settings.lr, momentum = settings.momentum, share = 1 - settings.dampening;
  step(walked, settings.maximize, settings.weight_decay, [&](V &param, V grad, V &velocity, V &, V &) {
    velocity = ARRAYS == 2 || settings.first_step ? grad : momentum * velocity + share * grad;
    param -= lr * (ARRAYS == 3 && settings.nesterov ? grad + momentum * velocity : velocity);
  });
}
#else
extern "C" __global__ void __launch_bounds__(TY_BLOCK) adam(CONSTANT walk<ARRAYS> walked, ty_adam settings) {
  const V step_size = settings.step_size, unbias = 1 / settings.root_bias, eps = settings.eps, shrink = settings.shrink;
  const V share1 = 1 - settings.beta1, beta2 = settings.beta2, share2 = 1 - settings.beta2;
  step(walked, settings.maximize, settings.weight_decay, [&](V &param, V grad, V &mean, V &square, V &peak) {
    mean += share1 * (grad - mean);
    square = beta2 * square + share2 * grad * grad;
    peak = ARRAYS == 5 && peak > square ? peak : square;
    param = shrink * param - step_size * (mean / (sqrt(peak) * unbias + eps));
  });
}
#endif
