/* Element types, their promotion, and single elements as values. */
#ifndef TY_TENSOR_DTYPE_H
#define TY_TENSOR_DTYPE_H

#include "base/status.h"

enum { TY_DTYPES = TY_FLOAT64 + 1 };

const char *ty_dtype_name(ty_dtype dtype);

static inline int ty_dtype_size(ty_dtype dtype) {
  static const uint8_t sizes[TY_DTYPES] = {1, 1, 1, 2, 4, 8, 2, 2, 4, 8};
  return sizes[dtype];
}

static inline bool ty_is_floating(ty_dtype dtype) { return dtype >= TY_FLOAT16; }
static inline bool ty_is_integer(ty_dtype dtype) { return dtype > TY_BOOL && dtype < TY_FLOAT16; }

/* 0 for bool, 1 for integers, 2 for floats. */
static inline int ty_dtype_category(ty_dtype dtype) { return (dtype > TY_BOOL) + ty_is_floating(dtype); }

/* Whether a result of dtype `from` may be written into a tensor of dtype `to`. */
static inline bool ty_can_cast(ty_dtype from, ty_dtype to) { return ty_dtype_category(from) <= ty_dtype_category(to); }

/* The dtype in which arithmetic on `dtype` is done: float32 for the 16-bit floats, else itself. */
static inline ty_dtype ty_math_dtype(ty_dtype dtype) {
  return dtype == TY_FLOAT16 || dtype == TY_BFLOAT16 ? TY_FLOAT32 : dtype;
}

ty_dtype ty_promote(ty_dtype a, ty_dtype b);

/* Reads one element as a TY_V_BOOL, TY_V_INT or TY_V_FLOAT. */
ty_value ty_element_load(const void *element, ty_dtype dtype);
/* Writes such a value as one element. It converts as a cast between tensors does: integers wrap. */
void ty_element_store(void *element, ty_dtype dtype, ty_value number);
/* Fails if `number` is outside what `dtype` holds, as 300 is for uint8 and NaN for any integer. */
ty_status ty_check_fits(ty_value number, ty_dtype dtype);

/* A float as an integer, defined for every input: NaN and what is out of range give INT64_MIN, as x86 does. */
static inline int64_t ty_truncate(double real) { return real >= -0x1p63 && real < 0x1p63 ? (int64_t)real : INT64_MIN; }

#endif
