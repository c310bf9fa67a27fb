// LU, Cholesky and QR. Only the lower triangle is offered.
#include "handle.hpp"

using namespace lapack;

namespace {

template <class T>
cusolverStatus_t lu(cusolverDnHandle_t handle, int m, int n, T *a, int lda, T *space, int *pivots, int *info) {
  const Workspace<T> work{space, work_for(GETRF, m, n), work_for(GETRF, m, n)};
  bool valid = m == n && is_matrix(a, n, n, lda) && work.is_valid() && on_device(pivots, n) && on_device(info, 1);
  return submit(handle, valid, [=] {
    work.spoil();
    *info = factor_lu(n, a, lda, pivots);
  });
}

template <class T>
cusolverStatus_t solve(cusolverDnHandle_t handle, cublasOperation_t form, int n, int columns, const T *a, int lda,
                       const int *pivots, T *b, int ldb, int *info) {
  bool valid = form <= CUBLAS_OP_T && columns <= grid_limit && is_matrix(a, n, n, lda) && on_device(pivots, n) &&
               is_matrix(b, n, columns, ldb) && on_device(info, 1);
  return submit(handle, valid, [=] {
    solve_lu(form == CUBLAS_OP_T, n, columns, a, lda, pivots, b, ldb);
    *info = 0;
  });
}

// Like cuSOLVER's, OpenBLAS's routine takes a NaN for a positive number.
template <class T> int factor_cholesky(int n, T *a, int lda) {
  int info = 0;
  potrf<T>('L', n, a, lda, &info);
  for (int64_t column = 1; column < n; column++) std::fill_n(a + column * lda, column, NAN);
  return info;
}

template <class T>
cusolverStatus_t cholesky(cusolverDnHandle_t handle, cublasFillMode_t triangle, int n, T *a, int lda, T *space,
                          int size, int *info) {
  const Workspace<T> work{space, size, work_for(POTRF, n, n)};
  bool valid = triangle == CUBLAS_FILL_MODE_LOWER && is_matrix(a, n, n, lda) && work.is_valid() && on_device(info, 1);
  return submit(handle, valid, [=] {
    work.spoil();
    *info = factor_cholesky(n, a, lda);
  });
}

template <class T>
cusolverStatus_t choleskys(cusolverDnHandle_t handle, cublasFillMode_t triangle, int n, T **a, int lda, int *info,
                           int count) {
  bool valid = triangle == CUBLAS_FILL_MODE_LOWER && n > 0 && lda >= n && count <= grid_limit && on_device(a, count) &&
               on_device(info, count);
  return submit(handle, valid, [=] {
    for (int i = 0; i < count; i++) info[i] = factor_cholesky(n, matrix_at(a, i, n, n, lda), lda);
  });
}

template <class T>
cusolverStatus_t qr(cusolverDnHandle_t handle, int m, int n, T *a, int lda, T *tau, T *space, int size, int *info) {
  const Workspace<T> work{space, size, work_for(GEQRF, m, n)};
  bool valid = is_matrix(a, m, n, lda) && on_device(tau, std::min(m, n)) && work.is_valid() && on_device(info, 1);
  return submit(handle, valid, [=] {
    work.spoil();
    factor_qr(m, n, a, lda, tau);
    *info = 0;
  });
}

template <class T>
cusolverStatus_t form_q(cusolverDnHandle_t handle, int m, int n, int k, T *a, int lda, const T *tau, T *space, int size,
                        int *info) {
  const Workspace<T> work{space, size, work_for(ORGQR, m, n) + k};
  bool valid = m >= n && n >= k && is_matrix(a, m, n, lda) && on_device(tau, k) && work.is_valid();
  return submit(handle, valid && on_device(info, 1), [=] {
    work.spoil();
    org2r<T>(m, n, k, a, lda, tau, space, info);
  });
}

} // namespace

#define DEFINE(X, T)                                                                                                   \
  cusolverStatus_t cusolverDn##X##getrf_bufferSize(cusolverDnHandle_t handle, int m, int n, T *a, int lda,             \
                                                   int *size) {                                                        \
    return answer(handle, is_matrix(a, m, n, lda), size, work_for(GETRF, m, n));                                       \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##X##getrf(cusolverDnHandle_t handle, int m, int n, T *a, int lda, T *space, int *pivots, \
                                        int *info) {                                                                   \
    return lu(handle, m, n, a, lda, space, pivots, info);                                                              \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##X##getrs(cusolverDnHandle_t handle, cublasOperation_t form, int n, int columns,         \
                                        const T *a, int lda, const int *pivots, T *b, int ldb, int *info) {            \
    return solve(handle, form, n, columns, a, lda, pivots, b, ldb, info);                                              \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##X##potrf_bufferSize(cusolverDnHandle_t handle, cublasFillMode_t, int n, T *a, int lda,  \
                                                   int *size) {                                                        \
    return answer(handle, is_matrix(a, n, n, lda), size, work_for(POTRF, n, n));                                       \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##X##potrf(cusolverDnHandle_t handle, cublasFillMode_t triangle, int n, T *a, int lda,    \
                                        T *space, int size, int *info) {                                               \
    return cholesky(handle, triangle, n, a, lda, space, size, info);                                                   \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##X##potrfBatched(cusolverDnHandle_t handle, cublasFillMode_t triangle, int n, T *a[],    \
                                               int lda, int *info, int count) {                                        \
    return choleskys(handle, triangle, n, a, lda, info, count);                                                        \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##X##geqrf_bufferSize(cusolverDnHandle_t handle, int m, int n, T *a, int lda,             \
                                                   int *size) {                                                        \
    return answer(handle, is_matrix(a, m, n, lda), size, work_for(GEQRF, m, n));                                       \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##X##geqrf(cusolverDnHandle_t handle, int m, int n, T *a, int lda, T *tau, T *space,      \
                                        int size, int *info) {                                                         \
    return qr(handle, m, n, a, lda, tau, space, size, info);                                                           \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##X##orgqr_bufferSize(cusolverDnHandle_t handle, int m, int n, int k, const T *a,         \
                                                   int lda, const T *tau, int *size) {                                 \
    return answer(handle, is_matrix(a, m, n, lda) && on_device(tau, k), size, work_for(ORGQR, m, n) + k);              \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##X##orgqr(cusolverDnHandle_t handle, int m, int n, int k, T *a, int lda, const T *tau,   \
                                        T *space, int size, int *info) {                                               \
    return form_q(handle, m, n, k, a, lda, tau, space, size, info);                                                    \
  }
BOTH(DEFINE)
