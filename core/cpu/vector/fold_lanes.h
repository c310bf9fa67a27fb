/* Folds a block into one running value for each result: a template for cpu/each_dtype.h, which fold.c instantiates.
   `kind` is a constant: a sum, a product, MAX or MIN. So is `half`: the 16-bit float dtype that the elements have, or
   TY_DTYPES if they are WIDE. */

#define GROUP TYPED(group)
#define LANES ((int)(TY_GROUP_BYTES / sizeof(WIDE)))
typedef WIDE GROUP __attribute__((vector_size(TY_GROUP_BYTES)));

TY_INLINE WIDE TYPED(pair)(ty_reduce_kind kind, WIDE a, WIDE b) {
  if (ty_joining_kind(kind) == TY_REDUCE_SUM) return (WIDE)((WRAPPING)a + (WRAPPING)b);
  if (kind == TY_REDUCE_PRODUCT) return (WIDE)((WRAPPING)a * (WRAPPING)b);
  WIDE better = (kind == TY_REDUCE_MAX ? a > b : a < b) ? a : b;
  return IS_NAN(a) ? a : better;
}

/* All ones in each lane that holds a NaN. */
TY_INLINE __typeof__((GROUP){0} > 0) TYPED(nans)(GROUP values) {
  const GROUP same = values;
  return values != same;
}

/* As `pair`, in each lane. No sum or product is of uint8. */
TY_INLINE GROUP TYPED(join)(ty_reduce_kind kind, GROUP a, GROUP b) {
  if (ty_joining_kind(kind) == TY_REDUCE_SUM) return FLOATING ? a + b : (GROUP)((ty_group)a + (ty_group)b);
  if (kind == TY_REDUCE_PRODUCT) return FLOATING ? a * b : (GROUP)((ty_group)a * (ty_group)b);
#ifdef __AVX2__
  if (sizeof(WIDE) == 1)
    return (GROUP)(kind == TY_REDUCE_MAX ? _mm256_max_epu8((__m256i)a, (__m256i)b)
                                         : _mm256_min_epu8((__m256i)a, (__m256i)b));
  if (sizeof(WIDE) == 4) {
    __m256 x = (__m256)a, y = (__m256)b, better = kind == TY_REDUCE_MAX ? _mm256_max_ps(x, y) : _mm256_min_ps(x, y);
    return (GROUP)_mm256_blendv_ps(better, x, _mm256_cmp_ps(x, x, _CMP_UNORD_Q));
  }
#endif
  return TY_SELECT((kind == TY_REDUCE_MAX ? a > b : a < b) | TYPED(nans)(a), a, b);
}

TY_INLINE void TYPED(merge)(ty_reduce_kind kind, WIDE *restrict out, const WIDE *restrict others, int64_t width) {
  for (int64_t j = 0; j < width; j++) out[j] = TYPED(pair)(kind, out[j], others[j]);
}

TY_INLINE WIDE TYPED(element)(ty_reduce_kind kind, ty_dtype half, const void *x, int64_t i) {
  WIDE value = half == TY_DTYPES ? ((const WIDE *)x)[i] : (WIDE)ty_from_half(half, ((const uint16_t *)x)[i]);
  if (kind == TY_REDUCE_SQUARES) return (WIDE)(value * value);
  return kind == TY_REDUCE_NANSUM && IS_NAN(value) ? 0 : value;
}

TY_INLINE GROUP TYPED(elements)(ty_reduce_kind kind, ty_dtype half, const void *x, int64_t i) {
  if (half != TY_DTYPES) return (GROUP)ty_load_halves(half, (const uint16_t *)x + i);
  GROUP values;
  memcpy(&values, (const WIDE *)x + i, sizeof values);
  if (kind == TY_REDUCE_SQUARES) return values * values;
  return kind == TY_REDUCE_NANSUM ? TY_SELECT(TYPED(nans)(values), (GROUP){0}, values) : values;
}

/* Folds `count` groups that lie `step` apart into one. Four running groups hide the latency of an addition. */
TY_INLINE GROUP TYPED(fold_groups)(ty_reduce_kind kind, ty_dtype half, const void *x, int64_t first, int64_t step,
                                   int64_t count) {
#define AT(i) TYPED(elements)(kind, half, x, first + (i)*step)
  GROUP a = AT(0);
  int64_t i = 1;
  if (count >= 4) {
    GROUP b = AT(1), c = AT(2), d = AT(3);
    for (i = 4; i + 4 <= count; i += 4) {
      a = TYPED(join)(kind, a, AT(i));
      b = TYPED(join)(kind, b, AT(i + 1));
      c = TYPED(join)(kind, c, AT(i + 2));
      d = TYPED(join)(kind, d, AT(i + 3));
    }
    a = TYPED(join)(kind, TYPED(join)(kind, a, b), TYPED(join)(kind, c, d));
  }
  for (; i < count; i++) a = TYPED(join)(kind, a, AT(i));
  return a;
#undef AT
}

/* Joins the back half of the lanes to the front half until one is left. */
TY_INLINE WIDE TYPED(fold_within)(ty_reduce_kind kind, GROUP lanes) {
#if TY_GROUP_BYTES == 32
  lanes = TYPED(join)(kind, lanes, (GROUP)_mm256_permute4x64_epi64((__m256i)lanes, 0x4E));
  lanes = TYPED(join)(kind, lanes, (GROUP)_mm256_shuffle_epi32((__m256i)lanes, 0x4E));
#else
  lanes = TYPED(join)(kind, lanes, (GROUP)(ty_group){((ty_group)lanes)[1], ((ty_group)lanes)[0]});
#endif
  for (int bits = 32; bits >= 8 * (int)sizeof(WIDE); bits /= 2)
    lanes = TYPED(join)(kind, lanes, (GROUP)((ty_group)lanes >> bits));
  return lanes[0];
}

TY_INLINE WIDE TYPED(fold_line)(ty_reduce_kind kind, ty_dtype half, const void *x, int64_t first, int64_t length) {
  WIDE result = TYPED(element)(kind, half, x, first);
  int64_t i = 1;
  if (length >= LANES) {
    GROUP lanes = TYPED(fold_groups)(kind, half, x, first, LANES, length / LANES);
    if (kind == TY_REDUCE_MAX || kind == TY_REDUCE_MIN) /* which may see an element twice */
      return TYPED(fold_within)(kind, TYPED(join)(kind, lanes, TYPED(elements)(kind, half, x, first + length - LANES)));
    result = TYPED(fold_within)(kind, lanes);
    i = length / LANES * LANES;
  }
  for (; i < length; i++) result = TYPED(pair)(kind, result, TYPED(element)(kind, half, x, first + i));
  return result;
}

/* Lines of a few groups keep their running values in registers. The last group may overlap the one before it. */
TY_INLINE void TYPED(fold_narrow)(ty_reduce_kind kind, ty_dtype half, WIDE *restrict out, const void *x, int64_t width,
                                  int64_t step, int64_t length) {
  for (int64_t next = 0; next < width; next += LANES) {
    int64_t j = TY_MIN(next, width - LANES);
    GROUP lanes = TYPED(fold_groups)(kind, half, x, j, step, length);
    memcpy(out + j, &lanes, sizeof lanes);
  }
}

/* Lines of less than a group. Where they leave no gaps, LANES of them count as one. */
TY_INLINE void TYPED(fold_thin)(ty_reduce_kind kind, ty_dtype half, WIDE *restrict out, const ty_block *block) {
  int64_t width = block->width, step = block->line_step, joined = step == width ? block->length / LANES : 0;
  WIDE lanes[LANES * LANES];
  if (joined) TYPED(fold_narrow)(kind, half, lanes, block->data, width * LANES, width * LANES, joined);
  for (int64_t j = 0; j < width; j++) {
    WIDE result = joined ? lanes[j] : TYPED(element)(kind, half, block->data, j);
    for (int k = 1; joined && k < LANES; k++) result = TYPED(pair)(kind, result, lanes[k * width + j]);
    for (int64_t i = joined ? joined * LANES : 1; i < block->length; i++)
      result = TYPED(pair)(kind, result, TYPED(element)(kind, half, block->data, i * step + j));
    out[j] = result;
  }
}

/* Long lines are read from end to end, four at a time. The last group, which may overlap another, stays apart. */
TY_INLINE void TYPED(fold_wide)(ty_reduce_kind kind, ty_dtype half, WIDE *restrict out, const ty_block *block) {
  const void *x = block->data;
  int64_t end = block->width - LANES, length = block->length, step = block->line_step, first = (length - 1) % 4 + 1;
  if (first == 3) /* as for the channels of an image; a constant count unrolls */
    TYPED(fold_narrow)(kind, half, out, x, block->width, step, 3);
  else
    TYPED(fold_narrow)(kind, half, out, x, block->width, step, first);
  GROUP last, lanes;
  memcpy(&last, out + end, sizeof last);
  for (int64_t i = first; i < length; i += 4) {
    for (int64_t j = 0; j < end; j += LANES) {
      memcpy(&lanes, out + j, sizeof lanes);
      lanes = TYPED(join)(kind, lanes, TYPED(fold_groups)(kind, half, x, i * step + j, step, 4));
      memcpy(out + j, &lanes, sizeof lanes);
    }
    last = TYPED(join)(kind, last, TYPED(fold_groups)(kind, half, x, i * step + end, step, 4));
  }
  memcpy(out + end, &last, sizeof last);
}

TY_INLINE void TYPED(fold)(ty_reduce_kind kind, ty_dtype half, WIDE *restrict out, const ty_block *block) {
  enum { NARROW = 8 * LANES, RUN = TY_RUN * TY_GROUP_BYTES / 32 };
  int64_t width = block->width, length = block->length, step = block->line_step;
  if (!block->across) {
    int64_t run = kind == TY_REDUCE_MAX || kind == TY_REDUCE_MIN ? length : RUN;
    for (int64_t j = 0; j < width; j++)
      for (int64_t i = 0; i < length; i += run) {
        WIDE part = TYPED(fold_line)(kind, half, block->data, j * step + i, TY_MIN(run, length - i));
        out[j] = i ? TYPED(pair)(kind, out[j], part) : part;
      }
  } else if (width < LANES) {
    TYPED(fold_thin)(kind, half, out, block);
  } else if (width <= NARROW) {
    TYPED(fold_narrow)(kind, half, out, block->data, width, step, length);
  } else {
    TYPED(fold_wide)(kind, half, out, block);
  }
}

#undef GROUP
#undef LANES
