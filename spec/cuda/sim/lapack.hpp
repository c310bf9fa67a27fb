// LAPACK for float and double, on which the stand-ins for cuSOLVER and for cuBLAS's solvers run, and their checks.
#pragma once

#include "sim.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <type_traits>
#include <vector>

#pragma GCC visibility push(default)
extern "C" void openblas_set_num_threads(int);
#pragma GCC visibility pop

namespace lapack {

// Fortran takes every argument by its address. The lengths of up to four letters follow them.
template <class Value> const void *address_of(const Value &value) {
  if constexpr (std::is_pointer_v<Value>)
    return value;
  else
    return &value;
}

template <class... Values> void call(void (*routine)(), const Values &...values) {
  openblas_set_num_threads(1); // device memory is closed to its other threads
  const size_t letter = 1;
  reinterpret_cast<void (*)(decltype(address_of(values))..., size_t, size_t, size_t, size_t)>(routine)(
      address_of(values)..., letter, letter, letter, letter);
}

#define ROUTINE(name)                                                                                                  \
  extern "C" [[gnu::visibility("default")]] void s##name##_();                                                         \
  extern "C" [[gnu::visibility("default")]] void d##name##_();                                                         \
  template <class T, class... Values> void name(const Values &...values) {                                             \
    call(std::is_same_v<T, float> ? s##name##_ : d##name##_, values...);                                               \
  }

ROUTINE(getrf2)
ROUTINE(getrs)
ROUTINE(potrf)
ROUTINE(trsm)
ROUTINE(geqr2)
ROUTINE(org2r)
ROUTINE(syev)
ROUTINE(gesvd)
#undef ROUTINE

// The most matrices, or right-hand sides, that fit the short side of a grid.
constexpr int grid_limit = 65535;

template <class T> bool on_device(const T *start, int64_t count) {
  return start && count > 0 && reinterpret_cast<uintptr_t>(start) % sizeof(T) == 0 &&
         sim::is_device_memory(start, count * sizeof(T));
}

template <class T> bool is_matrix(const T *a, int rows, int columns, int leading, int64_t count = 1) {
  return rows > 0 && columns > 0 && leading >= rows && on_device(a, (count * columns - 1) * leading + rows);
}

// For what shows only when the work runs, where a GPU would fault or give wrong values.
inline void insist(bool holds, const char *expectation) {
  if (holds) return;
  std::fprintf(stderr, "the stand-in for a solver expected %s\n", expectation);
  std::abort();
}

// One of the addresses that a batched routine is given in device memory. Only queued work can read it.
template <class T> T *matrix_at(T *const *addresses, int index, int rows, int columns, int leading) {
  T *a = addresses[index];
  insist(a && reinterpret_cast<uintptr_t>(a) % sizeof(T) == 0 &&
             (index == 0 || a - addresses[index - 1] >= (int64_t{columns} - 1) * leading + rows),
         "the addresses of matrices that do not overlap");
  return a;
}

// Like NVIDIA's, it loses a NaN. It reports the last zero pivot, since those do not promise the first.
template <class T> int factor_lu(int n, T *a, int leading, int *pivots) {
  for (int64_t column = 0; column < n; column++)
    std::replace_if(
        a + column * leading, a + column * leading + n, [](T x) { return std::isnan(x); }, T{0});
  int info = 0;
  getrf2<T>(n, n, a, leading, pivots, &info);
  for (int64_t i = 0; i < n; i++)
    if (a[i * leading + i] == 0) info = i + 1;
  return info;
}

template <class T>
void solve_lu(bool transposed, int n, int columns, const T *a, int lda, const int *pivots, T *b, int ldb) {
  insist(std::all_of(pivots, pivots + n, [n](int pivot) { return pivot >= 1 && pivot <= n; }), "pivots from 1 to n");
  int info = 0;
  getrs<T>(transposed ? 'T' : 'N', n, columns, a, lda, pivots, b, ldb, &info);
}

template <class T> void factor_qr(int m, int n, T *a, int leading, T *tau) {
  std::vector<T> work(n);
  int info = 0;
  geqr2<T>(m, n, a, leading, tau, work.data(), &info);
}

} // namespace lapack
