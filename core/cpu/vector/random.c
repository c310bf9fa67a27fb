/* The CPU's random numbers. */
#include "ops/random.h"

#include "base/pool.h"
#include "cpu/vector/convert.h"
#include "cpu/vector/libm.h"

enum {
  GROUP = 32,  /* elements are made in whole groups, so that none falls to a loop's scalar end */
  CHUNK = 512, /* and this many at a time */
  GRAIN = 16,  /* chunks */
};

/* Philox4x32-10, of Salmon, Moraes, Dror and Shaw: `count` blocks from the one numbered `first`. */
static void philox(uint32_t *restrict words, uint64_t seed, uint64_t first, int count) {
  const uint32_t low = (uint32_t)first, high = (uint32_t)(first >> 32);
  for (int i = 0; i < count; i++) {
    uint32_t a = low + (uint32_t)i, b = high + (a < low), c = 0, d = 0;
    uint32_t key_low = (uint32_t)seed, key_high = (uint32_t)(seed >> 32);
#pragma GCC unroll 10
    for (int turn = 0; turn < 10; turn++) {
      uint64_t from_a = (uint64_t)a * 0xD2511F53U, from_c = (uint64_t)c * 0xCD9E8D57U;
      a = (uint32_t)(from_c >> 32) ^ b ^ key_low;
      b = (uint32_t)from_c;
      c = (uint32_t)(from_a >> 32) ^ d ^ key_high;
      d = (uint32_t)from_a;
      key_low += 0x9E3779B9U;
      key_high += 0xBB67AE85U;
    }
    words[4 * i] = a;
    words[4 * i + 1] = b;
    words[4 * i + 2] = c;
    words[4 * i + 3] = d;
  }
}

TY_INLINE uint64_t wide_word(const uint32_t *words, int i) { return words[2 * i] | (uint64_t)words[2 * i + 1] << 32; }

TY_INLINE float unit_float(const uint32_t *words, int i) { return (float)(int32_t)(words[i] >> 8) * 0x1p-24F; }

TY_INLINE float open_unit_float(const uint32_t *words, int i) {
  float value = ((float)(int32_t)(words[i] >> 1) + 0.5F) * 0x1p-31F;
  return value < 1 ? value : 1 - 0x1p-24F;
}

TY_INLINE double unit_double(const uint32_t *words, int i) {
  return ty_bits_double(ty_double_bits(1) | wide_word(words, i) >> 12) - 1;
}

TY_INLINE double open_unit_double(const uint32_t *words, int i) { return unit_double(words, i) + 0x1p-53; }

#define T float
#define TYPED(name) name##_float
#include "cpu/vector/random_rows.h"

#define T double
#define TYPED(name) name##_double
#include "cpu/vector/random_rows.h"

static void bernoulli(uint8_t *restrict out, const uint32_t *words, int n, double chance) {
  uint64_t limit = (uint64_t)(chance * 0x1p32 + 0.5);
  if (limit > UINT32_MAX)
    memset(out, 1, n);
  else
    for (int i = 0; i < n; i++) out[i] = words[i] < (uint32_t)limit;
}

typedef unsigned __int128 uint128;

/* A value from 0 to `span`: the fraction whose bits are `high` and then `low`, of span + 1. */
TY_INLINE uint64_t scaled_to(uint64_t span, uint64_t high, uint64_t low) {
  uint128 count = (uint128)span + 1;
  return (uint64_t)((high * count + (low * count >> 64)) >> 64);
}

static void integers(int64_t *restrict out, const uint32_t *words, int n, const ty_draw *draw) {
  bool four_words = ty_draw_words(draw, TY_INT64) == 4;
  for (int i = 0; i < n; i++) {
    uint64_t offset = four_words ? scaled_to(draw->span, wide_word(words, 2 * i), wide_word(words, 2 * i + 1))
                                 : scaled_to(draw->span, wide_word(words, i), 0);
    out[i] = (int64_t)((uint64_t)draw->least + offset);
  }
}

/* Writes `n` values, and gives their dtype, which is the nearest to `wanted` that the distribution comes in. */
static ty_dtype shape_words(void *values, ty_dtype wanted, const uint32_t *words, int n, const ty_draw *draw) {
  if (draw->distribution == TY_BERNOULLI) {
    bernoulli(values, words, n, draw->chance);
    return TY_BOOL;
  }
  if (draw->distribution == TY_INTEGERS) {
    integers(values, words, n, draw);
    return TY_INT64;
  }
  if (wanted == TY_FLOAT64)
    shape_double(values, words, n, draw);
  else
    shape_float(values, words, n, draw);
  return ty_math_dtype(wanted);
}

typedef struct {
  const ty_array *out;
  const ty_draw *draw;
} draw_job;

static void draw_chunks(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const ty_array *out = ((const draw_job *)context)->out;
  const ty_draw *draw = ((const draw_job *)context)->draw;
  int each = ty_draw_words(draw, out->dtype);
  _Alignas(64) uint32_t words[4 * CHUNK];
  _Alignas(64) char values[CHUNK * sizeof(double)];
  for (int64_t at = begin * CHUNK; at < end * CHUNK; at += CHUNK) {
    int n = (int)TY_MIN(CHUNK, out->numel - at), made = (n + GROUP - 1) / GROUP * GROUP;
    philox(words, draw->seed, draw->block + (uint64_t)(at / 4 * each), made / 4 * each);
    ty_dtype dtype = shape_words(values, out->dtype, words, made, draw);
    void *rows[] = {(char *)out->data + at * ty_dtype_size(out->dtype), values};
    TY_ISA(ty_converters)[out->dtype][dtype](rows, n, NULL);
  }
}

static ty_status draw_array(const ty_array *out, const ty_draw *draw) {
  ty_parallel_for((out->numel + CHUNK - 1) / CHUNK, GRAIN, draw_chunks, &(draw_job){out, draw});
  return TY_OK;
}

/* Each new position takes a random place, and what stood there moves to the end. */
static ty_status permutation(const ty_array *out, uint64_t seed, uint64_t block) {
  int64_t *positions = out->data;
  uint32_t words[2 * CHUNK];
  for (int64_t at = 0; at < out->numel; at += CHUNK) {
    int n = (int)TY_MIN(CHUNK, out->numel - at);
    philox(words, seed, block + (uint64_t)at / 2, (n + 1) / 2);
    for (int i = 0; i < n; i++) {
      int64_t last = at + i, place = (int64_t)scaled_to((uint64_t)last, wide_word(words, i), 0);
      if (place != last) positions[last] = positions[place];
      positions[place] = ty_offset_position(last);
    }
  }
  return TY_OK;
}

const ty_random_kernels TY_ISA(ty_cpu_random) = {.draw = draw_array, .permutation = permutation};
