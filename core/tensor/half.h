/* The two 16-bit float formats, to and from float32, rounding to nearest even. Free of branches, so loops vectorise. */
#ifndef TY_TENSOR_HALF_H
#define TY_TENSOR_HALF_H

#include <stdint.h>
#include <string.h>

static inline uint32_t ty_float_bits(float value) {
  uint32_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline float ty_bits_float(uint32_t bits) {
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline float ty_from_bfloat16(uint16_t bits) { return ty_bits_float((uint32_t)bits << 16); }

static inline uint16_t ty_to_bfloat16(float value) {
  uint32_t bits = ty_float_bits(value);
  uint32_t rounded = (bits + 0x7FFFU + ((bits >> 16) & 1U)) >> 16;
  return (uint16_t)((bits & 0x7FFFFFFFU) > 0x7F800000U ? 0x7FC0U : rounded);
}

static inline float ty_from_float16(uint16_t bits) {
  uint32_t magnitude = bits & 0x7FFFU;
  uint32_t normal = (magnitude << 13) + (magnitude >= 0x7C00U ? 224U << 23 : 112U << 23); /* moves the bias */
  uint32_t subnormal = ty_float_bits((float)(int32_t)magnitude * 0x1p-24F);
  return ty_bits_float((magnitude < 0x400U ? subnormal : normal) | ((uint32_t)(bits & 0x8000U) << 16));
}

static inline uint16_t ty_to_float16(float value) {
  uint32_t bits = ty_float_bits(value), magnitude = bits & 0x7FFFFFFFU;
  uint32_t normal = (magnitude - (112U << 23) + 0xFFFU + ((magnitude >> 13) & 1U)) >> 13;
  /* Beside 0.5, a float32's last place is 2^-24, the step of the subnormals, so the addition does the rounding. */
  uint32_t subnormal = ty_float_bits(ty_bits_float(magnitude) + 0.5F) - ty_float_bits(0.5F);
  uint32_t finite = magnitude < (113U << 23) ? subnormal : normal;
  uint32_t beyond = magnitude > 0x7F800000U ? 0x7E00U : 0x7C00U;
  return (uint16_t)((magnitude >= (143U << 23) ? beyond : finite) | ((bits >> 16) & 0x8000U));
}

#endif
