#include "cpu/vector/convert.h"

#include "cpu/vector/groups.h"

/* With constant dtypes, the switches below fold away and leave a loop that vectorises. */
#define STORE_FUNCTION(name, type, whole)                                                                              \
  TY_INLINE void name(ty_dtype dtype, void *row, int64_t i, type x) {                                                  \
    switch (dtype) {                                                                                                   \
    case TY_BOOL: ((uint8_t *)row)[i] = x != 0; break;                                                                 \
    case TY_UINT8:                                                                                                     \
    case TY_INT8: ((uint8_t *)row)[i] = (uint8_t)(whole); break;                                                       \
    case TY_INT16: ((int16_t *)row)[i] = (int16_t)(whole); break;                                                      \
    case TY_INT32: ((int32_t *)row)[i] = (int32_t)(whole); break;                                                      \
    case TY_INT64: ((int64_t *)row)[i] = (whole); break;                                                               \
    case TY_FLOAT16: ((uint16_t *)row)[i] = ty_to_float16((float)x); break;                                            \
    case TY_BFLOAT16: ((uint16_t *)row)[i] = ty_to_bfloat16((float)x); break;                                          \
    case TY_FLOAT32: ((float *)row)[i] = (float)x; break;                                                              \
    case TY_FLOAT64: ((double *)row)[i] = (double)x; break;                                                            \
    }                                                                                                                  \
  }
STORE_FUNCTION(store_int32, int32_t, x)
STORE_FUNCTION(store_int64, int64_t, x)
STORE_FUNCTION(store_float, float, ty_truncate(x))
STORE_FUNCTION(store_double, double, ty_truncate(x))

TY_INLINE void convert_one(ty_dtype to, void *out, ty_dtype from, const void *in, int64_t i) {
  switch (from) {
  case TY_BOOL: store_int32(to, out, i, ((const uint8_t *)in)[i] != 0); break;
  case TY_UINT8: store_int32(to, out, i, ((const uint8_t *)in)[i]); break;
  case TY_INT8: store_int32(to, out, i, ((const int8_t *)in)[i]); break;
  case TY_INT16: store_int32(to, out, i, ((const int16_t *)in)[i]); break;
  case TY_INT32: store_int32(to, out, i, ((const int32_t *)in)[i]); break;
  case TY_INT64: store_int64(to, out, i, ((const int64_t *)in)[i]); break;
  case TY_FLOAT16: store_float(to, out, i, ty_from_float16(((const uint16_t *)in)[i])); break;
  case TY_BFLOAT16: store_float(to, out, i, ty_from_bfloat16(((const uint16_t *)in)[i])); break;
  case TY_FLOAT32: store_float(to, out, i, ((const float *)in)[i]); break;
  case TY_FLOAT64: store_double(to, out, i, ((const double *)in)[i]); break;
  }
}

/* Vectors convert between floats and int32, but on most processors not int64. These two go by int32 or by the bits of
   a double, and are false, with the row left unfinished, if an element is too large for that. */
TY_INLINE bool truncate_small(ty_dtype to, void *restrict out, ty_dtype from, const void *restrict in, int64_t n) {
  uint32_t small = UINT32_MAX;
  for (int64_t i = 0; i < n; i++) {
    if (from == TY_FLOAT64) {
      double x = ((const double *)in)[i];
      small &= fabs(x) < 0x1p31 ? UINT32_MAX : 0;
      store_int32(to, out, i, (int32_t)(fabs(x) < 0x1p31 ? x : 0));
    } else {
      float x = from == TY_FLOAT32 ? ((const float *)in)[i] : ty_from_half(from, ((const uint16_t *)in)[i]);
      uint32_t fits = fabsf(x) < 0x1p31F ? UINT32_MAX : 0;
      small &= fits;
      store_int32(to, out, i, (int32_t)ty_bits_float(ty_float_bits(x) & fits));
    }
  }
  return small;
}

TY_INLINE bool float_small(ty_dtype to, void *restrict out, const int64_t *restrict in, int64_t n) {
  const uint64_t half_range = UINT64_C(1) << 51;
  uint64_t seen = 0;
  for (int64_t i = 0; i < n; i++) {
    uint64_t raised = (uint64_t)in[i] + half_range;
    seen |= raised;
    store_double(to, out, i, ty_bits_double(ty_double_bits(0x1p52) | raised) - 0x1.8p52);
  }
  return seen < 2 * half_range;
}

enum { PAIR = 2 * TY_FLOATS }; /* the floats of two groups */

#ifdef __AVX512F__
TY_INLINE void widen_pair(float *out, ty_dtype from, const uint16_t *in) {
  __m256i bits = _mm256_loadu_si256((const void *)in);
  _mm512_storeu_ps(out, from == TY_FLOAT16 ? _mm512_cvtph_ps(bits)
                                           : (__m512)_mm512_slli_epi32(_mm512_cvtepu16_epi32(bits), 16));
}

TY_INLINE __m256i round_to_bfloat16(__m512 values) {
  __m512i bits = (__m512i)values, odd = _mm512_and_si512(_mm512_srli_epi32(bits, 16), _mm512_set1_epi32(1));
  __m512i rounded = _mm512_mask_add_epi32((__m512i)_mm512_set1_ps(NAN), _mm512_cmp_ps_mask(values, values, _CMP_ORD_Q),
                                          _mm512_add_epi32(bits, _mm512_set1_epi32(0x7FFF)), odd);
  return _mm512_cvtepi32_epi16(_mm512_srli_epi32(rounded, 16));
}

TY_INLINE void narrow_pair(ty_dtype to, uint16_t *out, const float *in) {
  __m512 values = _mm512_loadu_ps(in);
  _mm256_storeu_si256((void *)out, to == TY_FLOAT16 ? _mm512_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT)
                                                    : round_to_bfloat16(values));
}
#else
TY_INLINE void widen_pair(float *out, ty_dtype from, const uint16_t *in) {
  ty_floats front = ty_load_halves(from, in), back = ty_load_halves(from, in + TY_FLOATS);
  memcpy(out, &front, sizeof front);
  memcpy(out + TY_FLOATS, &back, sizeof back);
}

TY_INLINE void narrow_pair(ty_dtype to, uint16_t *out, const float *in) {
  ty_floats front, back;
  memcpy(&front, in, sizeof front);
  memcpy(&back, in + TY_FLOATS, sizeof back);
  ty_store_halves(out, to, front, back);
}
#endif

TY_INLINE void convert_row(ty_dtype to, void *restrict out, ty_dtype from, const void *restrict in, int64_t n) {
  if (to == from) {
    memcpy(out, in, n * ty_dtype_size(to));
    return;
  }
  if (ty_is_floating(from) && !ty_is_floating(to) && to != TY_BOOL && truncate_small(to, out, from, in, n)) return;
  if (from == TY_INT64 && ty_is_floating(to) && float_small(to, out, in, n)) return;
  int64_t i = 0;
  for (; to == TY_FLOAT32 && ty_is_half(from) && i + PAIR <= n; i += PAIR)
    widen_pair((float *)out + i, from, (const uint16_t *)in + i);
  for (; ty_is_half(to) && from == TY_FLOAT32 && i + PAIR <= n; i += PAIR)
    narrow_pair(to, (uint16_t *)out + i, (const float *)in + i);
  for (; i < n; i++) convert_one(to, out, from, in, i);
}

// clang-format off
#define FROM_EACH(X, to)                                                                                               \
  X(to, BOOL) X(to, UINT8) X(to, INT8) X(to, INT16) X(to, INT32) X(to, INT64)                                          \
  X(to, FLOAT16) X(to, BFLOAT16) X(to, FLOAT32) X(to, FLOAT64)
#define EACH_PAIR(X)                                                                                                   \
  FROM_EACH(X, BOOL) FROM_EACH(X, UINT8) FROM_EACH(X, INT8) FROM_EACH(X, INT16) FROM_EACH(X, INT32)                    \
  FROM_EACH(X, INT64) FROM_EACH(X, FLOAT16) FROM_EACH(X, BFLOAT16) FROM_EACH(X, FLOAT32) FROM_EACH(X, FLOAT64)
// clang-format on

#define CONVERTER(to, from)                                                                                            \
  static void convert_##from##_to_##to(void *const *data, int64_t n, const void *context) {                            \
    (void)context;                                                                                                     \
    convert_row(TY_##to, data[0], TY_##from, data[1], n);                                                              \
  }
EACH_PAIR(CONVERTER)

#define ENTRY(to, from) [TY_##to][TY_##from] = convert_##from##_to_##to,
ty_row_kernel *const TY_ISA(ty_converters)[TY_DTYPES][TY_DTYPES] = {EACH_PAIR(ENTRY)};
