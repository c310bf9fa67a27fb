/* Adds up TERM, an integer that depends on the element `x` of the type T and on its offset `i`. *total starts at 0. */
#include "cuda/kernels/team.cuh"

/* A number in which every bit depends on both. */
TY_INLINE uint64_t scrambled(uint64_t x, uint64_t i) {
  uint64_t bits = x + (i + 1) * 0x9E3779B97F4A7C15ULL;
  for (int turn = 0; turn < 2; turn++) bits = (bits ^ bits >> 31) * 0xD6E8FEB86659FD93ULL;
  return bits ^ bits >> 32;
}

extern "C" __global__ void __launch_bounds__(TY_BLOCK) tally(uint64_t *total, const T *elements, int64_t count) {
  uint64_t sum = 0;
  EACH(i, count) {
    T x = elements[i];
    sum += TERM;
  }
  sum = team({(int)blockDim.x, 1, 1}).sum(sum);
  if (threadIdx.x == 0) atomicAdd(total, sum);
}
