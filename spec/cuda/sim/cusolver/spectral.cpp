// Eigenvalues and singular values. cuSOLVER promises nothing for a matrix whose squares are out of range, so the
// stand-in refuses one. What a routine may destroy becomes NaN.
#include "handle.hpp"

using namespace lapack;

namespace {

constexpr int jacobi_limit = 32;

template <class T> void insist_on_range(int m, int n, const T *a, int lda) {
  T squares = 0;
  for (int64_t column = 0; column < n; column++)
    for (int row = 0; row < m; row++) squares += a[column * lda + row] * a[column * lda + row];
  insist(std::isnormal(squares), "a matrix whose sum of squares is a normal number");
}

template <class T> void destroy(int m, int n, T *a, int lda) {
  for (int64_t column = 0; column < n; column++) std::fill_n(a + column * lda, m, NAN);
}

// The signs of vectors are a library's choice, so these differ from LAPACK's.
template <class T> void negate(int m, int n, T *a, int lda) {
  for (int64_t column = 0; column < n; column++)
    std::transform(a + column * lda, a + column * lda + m, a + column * lda, std::negate<T>());
}

// Here Jacobi's method never converges for an ill-conditioned matrix. Returns whether this is one.
template <class T> bool stalls(int n, T *values, int *info) {
  auto [least, most] = std::minmax_element(values, values + n, [](T a, T b) { return std::abs(a) < std::abs(b); });
  if (std::abs(*least) > T(1e-6) * std::abs(*most)) return false;
  destroy(n, 1, values, n);
  *info = n + 1;
  return true;
}

int64_t eigen_work(Routine kind, cusolverEigMode_t mode, int n, int count) {
  return work_for(kind, n, mode == CUSOLVER_EIG_MODE_VECTOR ? n : 0, count);
}

template <class T>
cusolverStatus_t eigen(cusolverDnHandle_t handle, cusolverEigMode_t mode, cublasFillMode_t triangle, int n, T *a,
                       int lda, T *values, Workspace<T> work, int *info, int64_t count) {
  bool valid = triangle == CUBLAS_FILL_MODE_LOWER && count <= grid_limit && is_matrix(a, n, n, lda, count) &&
               on_device(values, count * n) && work.is_valid() && on_device(info, count);
  return submit(handle, valid, [=] {
    work.spoil();
    std::vector<T> space(3 * n);
    bool vectors = mode == CUSOLVER_EIG_MODE_VECTOR;
    for (int64_t i = 0; i < count; i++) {
      T *matrix = a + i * n * lda;
      insist_on_range(n, n, matrix, lda);
      syev<T>(vectors ? 'V' : 'N', 'L', n, matrix, lda, values + i * n, space.data(), 3 * n, info + i);
      if (count > 1 && stalls(n, values + i * n, info + i)) destroy(n, n, matrix, lda);
      vectors ? negate(n, n, matrix, lda) : destroy(n, n, matrix, lda);
    }
  });
}

template <class T> int decompose(char form, int m, int n, T *a, int lda, T *values, T *u, int ldu, T *vt, int ldvt) {
  int info = 0, size = 5 * (m + n);
  std::vector<T> space(size);
  insist_on_range(m, n, a, lda);
  gesvd<T>(form, form, m, n, a, lda, values, u, ldu, vt, ldvt, space.data(), size, &info);
  destroy(m, n, a, lda);
  if (form != 'N') negate(m, form == 'A' ? m : n, u, ldu), negate(n, n, vt, ldvt);
  return info;
}

template <class T>
cusolverStatus_t singular(cusolverDnHandle_t handle, char form, char right_form, int m, int n, T *a, int lda, T *values,
                          T *u, int ldu, T *vt, int ldvt, Workspace<T> work, int *info) {
  bool has_room =
      (form == 'A' || form == 'S') && is_matrix(u, m, form == 'A' ? m : n, ldu) && is_matrix(vt, n, n, ldvt);
  bool valid = form == right_form && (form == 'N' || has_room) && m >= n && ldu >= m && ldvt >= n &&
               is_matrix(a, m, n, lda) && on_device(values, n) && work.is_valid() && on_device(info, 1);
  return submit(handle, valid, [=] {
    work.spoil();
    *info = decompose(form, m, n, a, lda, values, u, ldu, vt, ldvt);
  });
}

// It always writes all of U, and V untransposed.
template <class T>
cusolverStatus_t singulars(cusolverDnHandle_t handle, cusolverEigMode_t mode, int m, int n, T *a, int lda, T *values,
                           T *u, int ldu, T *v, int ldv, Workspace<T> work, int *info, int64_t count) {
  const int length = std::min(m, n);
  bool valid = std::max(m, n) <= jacobi_limit && count <= grid_limit && is_matrix(a, m, n, lda, count) &&
               on_device(values, count * length) && is_matrix(u, m, m, ldu, count) && is_matrix(v, n, n, ldv, count) &&
               work.is_valid() && on_device(info, count);
  return submit(handle, valid, [=] {
    work.spoil();
    for (int64_t i = 0; i < count; i++) {
      T *left = u + i * m * ldu, *right = v + i * n * ldv;
      info[i] = decompose('A', m, n, a + i * n * lda, lda, values + i * length, left, ldu, right, ldv);
      for (int column = 0; column < n; column++)
        for (int row = 0; row < column; row++) std::swap(right[column * ldv + row], right[row * ldv + column]);
      if (stalls(length, values + i * length, info + i) || mode != CUSOLVER_EIG_MODE_VECTOR)
        destroy(m, m, left, ldu), destroy(n, n, right, ldv);
    }
  });
}

} // namespace

#define DEFINE(X, T)                                                                                                   \
  cusolverStatus_t cusolverDn##X##syevd_bufferSize(cusolverDnHandle_t handle, cusolverEigMode_t mode,                  \
                                                   cublasFillMode_t, int n, const T *a, int lda, const T *,            \
                                                   int *size) {                                                        \
    return answer(handle, is_matrix(a, n, n, lda), size, eigen_work(SYEVD, mode, n, 1));                               \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##X##syevd(cusolverDnHandle_t handle, cusolverEigMode_t mode, cublasFillMode_t triangle,  \
                                        int n, T *a, int lda, T *values, T *space, int size, int *info) {              \
    return eigen(handle, mode, triangle, n, a, lda, values, {space, size, eigen_work(SYEVD, mode, n, 1)}, info, 1);    \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##X##syevjBatched_bufferSize(cusolverDnHandle_t handle, cusolverEigMode_t mode,           \
                                                          cublasFillMode_t, int n, const T *a, int lda, const T *,     \
                                                          int *size, syevjInfo_t settings, int count) {                \
    return answer(handle, settings && is_matrix(a, n, n, lda, count), size, eigen_work(SYEVJ, mode, n, count));        \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##X##syevjBatched(cusolverDnHandle_t handle, cusolverEigMode_t mode,                      \
                                               cublasFillMode_t triangle, int n, T *a, int lda, T *values, T *space,   \
                                               int size, int *info, syevjInfo_t settings, int count) {                 \
    if (!settings) return CUSOLVER_STATUS_INVALID_VALUE;                                                               \
    return eigen(handle, mode, triangle, n, a, lda, values, {space, size, eigen_work(SYEVJ, mode, n, count)}, info,    \
                 count);                                                                                               \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##X##gesvd_bufferSize(cusolverDnHandle_t handle, int m, int n, int *size) {               \
    return answer(handle, m >= n && n > 0, size, work_for(GESVD, m, n));                                               \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##X##gesvd(cusolverDnHandle_t handle, signed char form, signed char right_form, int m,    \
                                        int n, T *a, int lda, T *values, T *u, int ldu, T *vt, int ldvt, T *space,     \
                                        int size, T *, int *info) {                                                    \
    return singular(handle, form, right_form, m, n, a, lda, values, u, ldu, vt, ldvt,                                  \
                    {space, size, work_for(GESVD, m, n)}, info);                                                       \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##X##gesvdjBatched_bufferSize(                                                            \
      cusolverDnHandle_t handle, cusolverEigMode_t, int m, int n, const T *a, int lda, const T *, const T *, int ldu,  \
      const T *, int ldv, int *size, gesvdjInfo_t settings, int count) {                                               \
    bool valid = settings && is_matrix(a, m, n, lda, count) && ldu >= m && ldv >= n;                                   \
    return answer(handle, valid, size, work_for(GESVDJ, m, n, count));                                                 \
  }                                                                                                                    \
  cusolverStatus_t cusolverDn##X##gesvdjBatched(cusolverDnHandle_t handle, cusolverEigMode_t mode, int m, int n, T *a, \
                                                int lda, T *values, T *u, int ldu, T *v, int ldv, T *space, int size,  \
                                                int *info, gesvdjInfo_t settings, int count) {                         \
    if (!settings) return CUSOLVER_STATUS_INVALID_VALUE;                                                               \
    return singulars(handle, mode, m, n, a, lda, values, u, ldu, v, ldv, {space, size, work_for(GESVDJ, m, n, count)}, \
                     info, count);                                                                                     \
  }
BOTH(DEFINE)
