/* Vectors of `real` as wide as the instruction set has them, and the sizes and scratch memory that go with them. */
#ifndef TY_CPU_DENSE_LANES_H
#define TY_CPU_DENSE_LANES_H

#include "base/blocks.h"
#include "base/pool.h"
#include "cpu/dense/kernels.h"
#include "cpu/specialised.h"

#include <stdalign.h>
#include <string.h>

#if !REAL_IS_FLOAT
#define VECTOR_BYTES 8 /* few processors multiply vectors of int64 */
#elif defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

typedef __typeof__(_Generic((real)0, float : (int32_t)0, default : (int64_t)0)) signed_word; /* as wide as a real */
typedef real vector __attribute__((vector_size(VECTOR_BYTES)));
typedef real unaligned_vector __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(real))));

enum {
  LANES = VECTOR_BYTES / sizeof(real),
  LINE = 64 / sizeof(real),  /* the elements of a cache line */
  PART_WORK = LANES * 12288, /* the multiplications that pay for another thread, */
  PART_MOVES = 16384,        /* and the elements moved that do */
};

static inline vector load(const real *from) { return *(const unaligned_vector *)from; }
static inline void store(real *to, vector value) { *(unaligned_vector *)to = value; }
static inline vector splat(real value) { return value - (vector){0}; }

static inline real sum_lanes(vector value) {
  real lanes[LANES];
  store(lanes, value);
  UNROLLED for (int half = LANES / 2; half > 0; half /= 2) {
    UNROLLED for (int i = 0; i < half; i++) lanes[i] += lanes[i + half];
  }
  return lanes[0];
}

static inline int64_t divide_up(int64_t count, int64_t unit) { return count / unit + (count % unit > 0); }
static inline int64_t round_up(int64_t count, int64_t unit) { return divide_up(count, unit) * unit; }

/* The product, or a number that is too large for any allocation and still leaves room to add to it. */
static inline int64_t times(int64_t a, int64_t b) {
  const int64_t most = INT64_MAX / 64;
  int64_t result = 0;
  return __builtin_mul_overflow(a, b, &result) || result > most ? most : result;
}

/* The size of the blocks, a multiple of `unit`, that cut `count` most evenly with none much above `most`. */
static inline int64_t even_block(int64_t count, int64_t most, int64_t unit) {
  return round_up(count <= most ? count : divide_up(count, divide_up(count, most)), unit);
}

/* How many threads `items` deserve if each costs `work`, of which a thread should have `least`. */
static inline int parts_for(int64_t items, int64_t work, int64_t least) {
  int parts = ty_parallel_parts(times(items, work), least);
  return (int)TY_MIN(parts, items);
}

/* Uninitialised memory in equal shares that start on cache lines. `SCRATCH s = {0};` is freed when it leaves scope. */
typedef struct {
  real *data;
  int64_t share;
  size_t bytes;
} scratch;

#define SCRATCH __attribute__((cleanup(scratch_free))) scratch
static inline void scratch_free(scratch *self) { ty_block_free(self->data, self->bytes); }
static inline real *share_of(const scratch *self, int64_t index) { return self->data + index * self->share; }

static ty_status scratch_new(scratch *self, int64_t shares, int64_t elements) {
  self->share = round_up(elements, LINE);
  self->bytes = (size_t)times(shares, self->share) * sizeof(real);
  self->data = ty_block_alloc(self->bytes);
  return self->data ? TY_OK : TY_ENOMEM;
}

/* Scratch memory for tables of offsets. */
static inline ty_status offsets_new(scratch *self, int64_t shares, int64_t count) {
  return scratch_new(self, shares, times(count, sizeof(int64_t) / sizeof(real)));
}

static inline int64_t *offsets_of(const scratch *self, int64_t index) { return (int64_t *)share_of(self, index); }

static inline void clear(real *to, int64_t count) { memset(to, 0, (size_t)count * sizeof(real)); }

#endif
