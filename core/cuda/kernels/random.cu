/* Random numbers of the type T from DISTRIBUTION, WORDS words of the stream for each: the same values as the CPU's, up
   to the rounding of log, sin and cos. */
#include "cuda/kernels/walk.cuh"
#include "formulas/draw.h"

struct block {
  uint32_t words[4];
};

/* Philox4x32-10, of Salmon, Moraes, Dror and Shaw. */
TY_INLINE block philox(uint64_t seed, uint64_t number) {
  uint32_t a = (uint32_t)number, b = (uint32_t)(number >> 32), c = 0, d = 0;
#pragma unroll
  for (uint32_t turn = 0; turn < 10; turn++) {
    uint64_t from_a = (uint64_t)a * 0xD2511F53U, from_c = (uint64_t)c * 0xCD9E8D57U;
    a = (uint32_t)(from_c >> 32) ^ b ^ ((uint32_t)seed + turn * 0x9E3779B9U);
    c = (uint32_t)(from_a >> 32) ^ d ^ ((uint32_t)(seed >> 32) + turn * 0xBB67AE85U);
    b = (uint32_t)from_c;
    d = (uint32_t)from_a;
  }
  return {{a, b, c, d}};
}

typedef either<is_same<T, double>, double, float> V;

TY_INLINE uint64_t wide_word(const block &bits, int i) {
  return bits.words[2 * i % 4] | (uint64_t)bits.words[(2 * i + 1) % 4] << 32;
}

/* From 0 up to 1. */
TY_INLINE V unit(const block &bits, int i) {
  return is_same<V, double> ? (V)(wide_word(bits, i) >> 12) * (V)0x1p-52 : (V)(bits.words[i] >> 8) * (V)0x1p-24;
}

/* Strictly between. */
TY_INLINE V open_unit(const block &bits, int i) {
  if (is_same<V, double>) return unit(bits, i) + (V)0x1p-53;
  return least_of<V>(((V)(bits.words[i] >> 1) + (V)0.5) * (V)0x1p-31, 1 - (V)0x1p-24);
}

/* A value from 0 to `span`: the fraction whose bits are `high` and then `low`, of span + 1. */
TY_INLINE uint64_t scaled_to(uint64_t span, uint64_t high, uint64_t low) {
  uint64_t count = span + 1;
  if (count == 0) return high;
  uint64_t lower = high * count;
  return __umul64hi(high, count) + (lower + __umul64hi(low, count) < lower);
}

TY_INLINE T value(const ty_draw &job, const block &bits, int i) {
  const V shift = job.shift, scale = job.scale;
  if (DISTRIBUTION == TY_UNIFORM) return cast<T>(least_of<V>(shift + scale * unit(bits, i), job.most));
  if (DISTRIBUTION == TY_EXPONENTIAL) return cast<T>(-scale * log(open_unit(bits, i)));
  if (DISTRIBUTION == TY_BERNOULLI) return cast<T>(bits.words[i] < (uint64_t)(job.chance * 0x1p32 + 0.5));
  if (DISTRIBUTION == TY_INTEGERS) {
    uint64_t offset = scaled_to(job.span, wide_word(bits, i), WORDS == 4 ? wide_word(bits, 1) : 0);
    return cast<T>((int64_t)((uint64_t)job.least + offset));
  }
  V radius = scale * sqrt(-2 * log(open_unit(bits, i & ~1))), angle = (V)6.283185307179586 * unit(bits, i | 1);
  return cast<T>(shift + radius * (i & 1 ? sin(angle) : cos(angle)));
}

extern "C" __global__ void __launch_bounds__(TY_BLOCK) draw(T *out, int64_t count, ty_draw job) {
  constexpr int MADE = 4 / WORDS;
  EACH(number, (count + MADE - 1) / MADE) {
    block bits = philox(job.seed, job.block + number);
    packet<T> values = {};
#pragma unroll
    for (int i = 0; i < MADE; i++) values.at[i] = value(job, bits, i);
    store<T>(out + number * MADE, sizeof(T), (int)least_of<int64_t>(MADE, count - number * MADE),
             (uint64_t)out % sizeof values == 0, values);
  }
}
