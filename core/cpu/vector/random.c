/* The CPU's random numbers. */
#include "ops/random.h"

#include "base/pool.h"
#include "cpu/vector/convert.h"
#include "cpu/vector/libm.h"

#ifdef __SSE2__
#include <immintrin.h>
#endif

enum {
  GROUP = 32,  /* elements are made in whole groups, so that none falls to a loop's scalar end */
  CHUNK = 768, /* and this many at a time */
  GRAIN = 16,  /* chunks */
};

/* One word of several blocks, each in the low half of a lane. The high halves hold anything. */
typedef uint64_t lanes __attribute__((vector_size(TY_VECTOR_BYTES)));
enum { LANES = TY_VECTOR_BYTES / 8, CHAINS = 3, BATCH = LANES * CHAINS }; /* the chains hide each other's latency */

TY_INLINE lanes low_product(lanes words, uint32_t factor) {
#if defined(__AVX512F__)
  return (lanes)_mm512_mul_epu32((__m512i)words, _mm512_set1_epi64(factor));
#elif defined(__AVX2__)
  return (lanes)_mm256_mul_epu32((__m256i)words, _mm256_set1_epi64x(factor));
#elif defined(__SSE2__)
  return (lanes)_mm_mul_epu32((__m128i)words, _mm_set1_epi64x(factor));
#else
  return (words & UINT32_MAX) * factor;
#endif
}

/* Philox4x32-10, of Salmon, Moraes, Dror and Shaw: `count` blocks from the one numbered `first`, and what is missing
   to a whole BATCH. */
static void philox(uint32_t *words, uint64_t seed, uint64_t first, int count) {
  lanes numbers;
  for (int lane = 0; lane < LANES; lane++) numbers[lane] = first + (uint64_t)lane;
  for (int done = 0; done < count; done += BATCH) {
    lanes a[CHAINS], b[CHAINS], c[CHAINS], d[CHAINS];
    for (int k = 0; k < CHAINS; k++, numbers += LANES) {
      a[k] = numbers;
      b[k] = numbers >> 32;
      c[k] = d[k] = (lanes){0};
    }
#pragma GCC unroll 10
    for (uint64_t turn = 0; turn < 10; turn++)
      for (int k = 0; k < CHAINS; k++) {
        lanes from_a = low_product(a[k], 0xD2511F53U), from_c = low_product(c[k], 0xCD9E8D57U);
        a[k] = from_c >> 32 ^ (b[k] ^ (seed + turn * 0x9E3779B9U));
        c[k] = from_a >> 32 ^ (d[k] ^ ((seed >> 32) + turn * 0xBB67AE85U));
        b[k] = from_c;
        d[k] = from_a;
      }
    for (int k = 0; k < CHAINS; k++) {
      lanes front = (a[k] & UINT32_MAX) | b[k] << 32, back = (c[k] & UINT32_MAX) | d[k] << 32;
      for (int lane = 0; lane < LANES; lane++)
        memcpy(words + 4 * (done + k * LANES + lane), (uint64_t[]){front[lane], back[lane]}, 4 * sizeof *words);
    }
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
  _Alignas(64) uint32_t words[4 * (CHUNK + BATCH)];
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
  uint32_t words[2 * CHUNK + 4 * BATCH];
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
