// What the stand-ins for NVIDIA's maths libraries share: their floats as doubles, and a way to refuse a bad call.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <library_types.h>

namespace sim {

// Ends the process: given an error, the caller would take another way, and its mistake would go unseen.
[[noreturn]] inline void reject(const char *library, const char *mistake) {
  std::fprintf(stderr, "the stand-in for %s was given %s\n", library, mistake);
  std::abort();
}

// 0 for a type that is not a real float.
inline int64_t size_of(cudaDataType type) {
  if (type == CUDA_R_16F || type == CUDA_R_16BF) return 2;
  return type == CUDA_R_32F ? 4 : type == CUDA_R_64F ? 8 : 0;
}

inline double load(const void *data, cudaDataType type, int64_t at) {
  if (type == CUDA_R_64F) return static_cast<const double *>(data)[at];
  if (type == CUDA_R_32F) return static_cast<const float *>(data)[at];
  if (type == CUDA_R_16F) return static_cast<const _Float16 *>(data)[at];
  uint32_t bits = uint32_t{static_cast<const uint16_t *>(data)[at]} << 16;
  float value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

inline void store(void *data, cudaDataType type, int64_t at, double value) {
  float single = static_cast<float>(value);
  uint32_t bits;
  std::memcpy(&bits, &single, sizeof bits);
  if (type == CUDA_R_64F) static_cast<double *>(data)[at] = value;
  if (type == CUDA_R_32F) static_cast<float *>(data)[at] = single;
  if (type == CUDA_R_16F) static_cast<_Float16 *>(data)[at] = static_cast<_Float16>(single);
  if (type == CUDA_R_16BF)
    static_cast<uint16_t *>(data)[at] = value != value ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

// A factor in the host's memory is a double for doubles, and otherwise a float.
inline double load_factor(const void *factor, cudaDataType type) {
  return load(factor, type == CUDA_R_64F ? type : CUDA_R_32F, 0);
}

} // namespace sim
