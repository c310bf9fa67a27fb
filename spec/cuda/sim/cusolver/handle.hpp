// What the functions of the stand-in for cuSOLVER share.
#pragma once

#include "lapack.hpp"

#pragma GCC visibility push(default)
#include <cusolverDn.h>
#pragma GCC visibility pop

// Queues `work` on the handle's stream. Fails unless the arguments are `valid` and the handle's device is current.
cusolverStatus_t submit(cusolverDnHandle_t handle, bool valid, std::function<void()> work);

// Answers a question about the size of work space.
cusolverStatus_t answer(cusolverDnHandle_t handle, bool valid, int *size, int64_t needed);

// Each routine asks for its own amount, so that the answer for another routine or size does not serve.
enum Routine { GETRF = 1, POTRF, GEQRF, ORGQR, SYEVD, GESVD, SYEVJ, GESVDJ };
inline int64_t work_for(Routine kind, int64_t rows, int64_t columns, int64_t count = 1) {
  return 128 * kind + count * (2 * rows + columns);
}

template <class T> struct Workspace {
  T *data;
  int64_t size, needed;
  bool is_valid() const { return size == needed && lapack::on_device(data, size); }
  void spoil() const { std::fill_n(data, size, NAN); }
};

// Defines a function for float and for double, from a macro that is given its letter and its type.
#define BOTH(DEFINE) DEFINE(S, float) DEFINE(D, double)
