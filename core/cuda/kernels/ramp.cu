/* Evenly spaced values of the type T, computed as doubles if REAL. */
#include "cuda/kernels/ramp.h"

extern "C" __global__ void __launch_bounds__(TY_BLOCK) ramp(ty_ramp_job job) {
  double first = reinterpret<double>(job.first), step = reinterpret<double>(job.step);
  EACH(i, job.count) {
    if (REAL)
      ((T *)job.out)[i] = cast<T>(i < job.turn ? first + step * i : job.last - step * (job.count - 1 - i));
    else
      ((T *)job.out)[i] = cast<T>((int64_t)((uint64_t)job.first + (uint64_t)job.step * (uint64_t)i));
  }
}
