#include "tensor/dtype.h"

#include "tensor/half.h"

#include <float.h>
#include <math.h>

const char *ty_dtype_name(ty_dtype dtype) {
  static const char *const names[TY_DTYPES] = {"bool",  "uint8",   "int8",     "int16",   "int32",
                                               "int64", "float16", "bfloat16", "float32", "float64"};
  return names[dtype];
}

ty_dtype ty_promote(ty_dtype a, ty_dtype b) {
  ty_dtype low = TY_MIN(a, b), high = TY_MAX(a, b);
  if (low == TY_UINT8 && high == TY_INT8) return TY_INT16;
  if (low == TY_FLOAT16 && high == TY_BFLOAT16) return TY_FLOAT32;
  return high;
}

ty_value ty_element_load(const void *element, ty_dtype dtype) {
  ty_value number = {.tag = ty_is_floating(dtype) ? TY_V_FLOAT : dtype == TY_BOOL ? TY_V_BOOL : TY_V_INT};
  switch (dtype) {
  case TY_BOOL: number.integer = *(const uint8_t *)element != 0; break;
  case TY_UINT8: number.integer = *(const uint8_t *)element; break;
  case TY_INT8: number.integer = (int64_t) * (const int8_t *)element; break;
  case TY_INT16: number.integer = *(const int16_t *)element; break;
  case TY_INT32: number.integer = *(const int32_t *)element; break;
  case TY_INT64: number.integer = *(const int64_t *)element; break;
  case TY_FLOAT16: number.real = ty_from_float16(*(const uint16_t *)element); break;
  case TY_BFLOAT16: number.real = ty_from_bfloat16(*(const uint16_t *)element); break;
  case TY_FLOAT32: number.real = *(const float *)element; break;
  case TY_FLOAT64: number.real = *(const double *)element; break;
  }
  return number;
}

void ty_element_store(void *element, ty_dtype dtype, ty_value number) {
  bool is_float = number.tag == TY_V_FLOAT;
  int64_t integer = is_float ? ty_truncate(number.real) : number.integer;
  double real = is_float ? number.real : (double)number.integer;
  float single = is_float ? (float)number.real : (float)number.integer; /* through a double it would round twice */
  switch (dtype) {
  case TY_BOOL: *(uint8_t *)element = real != 0; break;
  case TY_UINT8:
  case TY_INT8: *(uint8_t *)element = (uint8_t)integer; break;
  case TY_INT16: *(uint16_t *)element = (uint16_t)integer; break;
  case TY_INT32: *(uint32_t *)element = (uint32_t)integer; break;
  case TY_INT64: *(int64_t *)element = integer; break;
  case TY_FLOAT16: *(uint16_t *)element = ty_to_float16(single); break;
  case TY_BFLOAT16: *(uint16_t *)element = ty_to_bfloat16(single); break;
  case TY_FLOAT32: *(float *)element = single; break;
  case TY_FLOAT64: *(double *)element = real; break;
  }
}

static bool fits(ty_value number, ty_dtype dtype) {
  static const double largest[TY_DTYPES] = {
      [TY_FLOAT16] = 65504, [TY_BFLOAT16] = 0x1.FEp127, [TY_FLOAT32] = FLT_MAX, [TY_FLOAT64] = DBL_MAX};
  double real = number.tag == TY_V_FLOAT ? number.real : (double)number.integer;
  if (dtype == TY_BOOL || (dtype == TY_INT64 && number.tag != TY_V_FLOAT)) return true;
  if (ty_is_floating(dtype)) return !isfinite(real) || fabs(real) <= largest[dtype];
  /* As in PyTorch, a small negative integer wraps into uint8. */
  if (dtype == TY_UINT8) return real <= 255 && real >= (number.tag == TY_V_FLOAT ? 0 : -255);
  double bound = ldexp(1, 8 * ty_dtype_size(dtype) - 1);
  return real >= -bound && real < bound;
}

ty_status ty_check_fits(ty_value number, ty_dtype dtype) {
  if (fits(number, dtype)) return TY_OK;
  if (number.tag == TY_V_FLOAT) return ty_fail(TY_EVALUE, "%g does not fit in %s", number.real, ty_dtype_name(dtype));
  return ty_fail(TY_EVALUE, "%" PRId64 " does not fit in %s", number.integer, ty_dtype_name(dtype));
}
