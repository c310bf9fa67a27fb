/* Vectors that are spelt out, for loops whose shape the compiler would not find. 16-bit floats widen as they load. */
#ifndef TY_CPU_VECTOR_GROUPS_H
#define TY_CPU_VECTOR_GROUPS_H

#include "cpu/vector/math.h"
#include "tensor/dtype.h"

#ifdef __AVX2__
#include <immintrin.h>
#define TY_GROUP_BYTES 32
#else
#define TY_GROUP_BYTES 16
#endif

/* A group is a vector for loops that only wait for memory. Wider ones would gain little, and suit fewer rows. */
typedef float ty_floats __attribute__((vector_size(TY_GROUP_BYTES)));
typedef uint64_t ty_group __attribute__((vector_size(TY_GROUP_BYTES)));
enum { TY_FLOATS = TY_GROUP_BYTES / sizeof(float) };

/* `condition ? yes : no` in each lane, for a comparison of groups. */
#define TY_SELECT(condition, yes, no)                                                                                  \
  ((__typeof__(no))(((condition) & (__typeof__(condition))(yes)) | (~(condition) & (__typeof__(condition))(no))))

TY_INLINE bool ty_is_half(ty_dtype dtype) { return dtype == TY_FLOAT16 || dtype == TY_BFLOAT16; }

/* `dtype`, here and below, is a constant for which ty_is_half holds. */
TY_INLINE float ty_from_half(ty_dtype dtype, uint16_t bits) {
  return dtype == TY_FLOAT16 ? ty_from_float16(bits) : ty_from_bfloat16(bits);
}

TY_INLINE ty_floats ty_load_halves(ty_dtype dtype, const uint16_t *in) {
#ifdef __AVX2__
  __m128i bits = _mm_loadu_si128((const void *)in);
  return dtype == TY_FLOAT16 ? _mm256_cvtph_ps(bits) : (__m256)_mm256_slli_epi32(_mm256_cvtepu16_epi32(bits), 16);
#else
  ty_floats values;
  for (int k = 0; k < TY_FLOATS; k++) values[k] = ty_from_half(dtype, in[k]);
  return values;
#endif
}

#ifdef __AVX2__
/* As ty_to_bfloat16 does, into the low half of each lane. */
TY_INLINE __m256i ty_round_to_bfloat16(__m256 values) {
  __m256i bits = (__m256i)values, odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
  __m256 rounded = (__m256)_mm256_add_epi32(_mm256_add_epi32(bits, _mm256_set1_epi32(0x7FFF)), odd);
  __m256 kept = _mm256_blendv_ps(rounded, _mm256_set1_ps(NAN), _mm256_cmp_ps(values, values, _CMP_UNORD_Q));
  return _mm256_srli_epi32((__m256i)kept, 16);
}
#endif

TY_INLINE void ty_store_halves(uint16_t *out, ty_dtype dtype, ty_floats front, ty_floats back) {
#ifdef __AVX2__
  if (dtype == TY_FLOAT16) {
    _mm_storeu_si128((void *)out, _mm256_cvtps_ph(front, _MM_FROUND_TO_NEAREST_INT));
    _mm_storeu_si128((void *)(out + TY_FLOATS), _mm256_cvtps_ph(back, _MM_FROUND_TO_NEAREST_INT));
  } else {
    __m256i packed = _mm256_packus_epi32(ty_round_to_bfloat16(front), ty_round_to_bfloat16(back));
    _mm256_storeu_si256((void *)out, _mm256_permute4x64_epi64(packed, 0xD8));
  }
#else
  for (int k = 0; k < TY_FLOATS; k++) {
    out[k] = dtype == TY_FLOAT16 ? ty_to_float16(front[k]) : ty_to_bfloat16(front[k]);
    out[TY_FLOATS + k] = dtype == TY_FLOAT16 ? ty_to_float16(back[k]) : ty_to_bfloat16(back[k]);
  }
#endif
}

#endif
