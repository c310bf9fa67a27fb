// Triangular systems, and the batched factorisations. Only A X = B is offered, with A on the left.
#include "handle.hpp"
#include "lapack.hpp"

using namespace lapack;

namespace {

cublasStatus_t submit_if(bool valid, cublasHandle_t handle, std::function<void()> work) {
  return valid ? submit(handle, std::move(work)) : CUBLAS_STATUS_INVALID_VALUE;
}

template <class T> bool is_batch(T *const *addresses, int rows, int columns, int leading, int count) {
  return rows > 0 && columns > 0 && leading >= rows && count <= grid_limit && on_device(addresses, count);
}

template <class T> bool on_host(const T *value) { return value && !on_device(value, 1); }

// The `info` of a routine that cannot fail for a matrix is on the host.
bool clear(int *info) { return on_host(info) && (*info = 0, true); }

template <class T> struct Triangles {
  cublasSideMode_t side;
  cublasFillMode_t triangle;
  cublasOperation_t form;
  cublasDiagType_t diagonal;
  int m, n, lda, ldb;
  T alpha;

  bool is_valid() const {
    return side == CUBLAS_SIDE_LEFT && triangle <= CUBLAS_FILL_MODE_UPPER && form == CUBLAS_OP_N && n <= grid_limit;
  }

  void solve(const T *a, T *b) const {
    trsm<T>('L', triangle == CUBLAS_FILL_MODE_UPPER ? 'U' : 'L', 'N', diagonal == CUBLAS_DIAG_UNIT ? 'U' : 'N', m, n,
            alpha, a, lda, b, ldb);
  }

  cublasStatus_t one(cublasHandle_t handle, const T *a, T *b) const {
    bool valid = is_valid() && is_matrix(a, m, m, lda) && is_matrix(b, m, n, ldb);
    return submit_if(valid, handle, [*this, a, b] { solve(a, b); });
  }

  cublasStatus_t many(cublasHandle_t handle, const T *const *a, T *const *b, int count) const {
    bool valid = is_valid() && is_batch(a, m, m, lda, count) && is_batch(b, m, n, ldb, count);
    return submit_if(valid, handle, [*this, a, b, count] {
      for (int i = 0; i < count; i++) solve(matrix_at(a, i, m, m, lda), matrix_at(b, i, m, n, ldb));
    });
  }
};

template <class T>
cublasStatus_t lu(cublasHandle_t handle, int n, T *const *a, int lda, int *pivots, int *info, int count) {
  bool valid = is_batch(a, n, n, lda, count) && on_device(pivots, int64_t{count} * n) && on_device(info, count);
  return submit_if(valid, handle, [=] {
    for (int64_t i = 0; i < count; i++) info[i] = factor_lu(n, matrix_at(a, i, n, n, lda), lda, pivots + i * n);
  });
}

template <class T>
cublasStatus_t solve(cublasHandle_t handle, cublasOperation_t form, int n, int columns, const T *const *a, int lda,
                     const int *pivots, T *const *b, int ldb, int *info, int count) {
  bool valid = form <= CUBLAS_OP_T && columns <= grid_limit && is_batch(a, n, n, lda, count) &&
               is_batch(b, n, columns, ldb, count) && on_device(pivots, int64_t{count} * n) && clear(info);
  return submit_if(valid, handle, [=] {
    for (int64_t i = 0; i < count; i++)
      solve_lu(form == CUBLAS_OP_T, n, columns, matrix_at(a, i, n, n, lda), lda, pivots + i * n,
               matrix_at(b, i, n, columns, ldb), ldb);
  });
}

template <class T>
cublasStatus_t qr(cublasHandle_t handle, int m, int n, T *const *a, int lda, T *const *tau, int *info, int count) {
  const int length = std::min(m, n);
  return submit_if(is_batch(a, m, n, lda, count) && on_device(tau, count) && clear(info), handle, [=] {
    for (int i = 0; i < count; i++)
      factor_qr(m, n, matrix_at(a, i, m, n, lda), lda, matrix_at(tau, i, length, 1, length));
  });
}

} // namespace

#define DEFINE(X, T)                                                                                                   \
  cublasStatus_t cublas##X##trsm(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t triangle,              \
                                 cublasOperation_t form, cublasDiagType_t diagonal, int m, int n, const T *alpha,      \
                                 const T *a, int lda, T *b, int ldb) {                                                 \
    if (!on_host(alpha)) return CUBLAS_STATUS_INVALID_VALUE;                                                           \
    return Triangles<T>{side, triangle, form, diagonal, m, n, lda, ldb, *alpha}.one(handle, a, b);                     \
  }                                                                                                                    \
  cublasStatus_t cublas##X##trsmBatched(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t triangle,       \
                                        cublasOperation_t form, cublasDiagType_t diagonal, int m, int n,               \
                                        const T *alpha, const T *const a[], int lda, T *const b[], int ldb,            \
                                        int count) {                                                                   \
    if (!on_host(alpha)) return CUBLAS_STATUS_INVALID_VALUE;                                                           \
    return Triangles<T>{side, triangle, form, diagonal, m, n, lda, ldb, *alpha}.many(handle, a, b, count);             \
  }                                                                                                                    \
  cublasStatus_t cublas##X##getrfBatched(cublasHandle_t handle, int n, T *const a[], int lda, int *pivots, int *info,  \
                                         int count) {                                                                  \
    return lu(handle, n, a, lda, pivots, info, count);                                                                 \
  }                                                                                                                    \
  cublasStatus_t cublas##X##getrsBatched(cublasHandle_t handle, cublasOperation_t form, int n, int columns,            \
                                         const T *const a[], int lda, const int *pivots, T *const b[], int ldb,        \
                                         int *info, int count) {                                                       \
    return solve(handle, form, n, columns, a, lda, pivots, b, ldb, info, count);                                       \
  }                                                                                                                    \
  cublasStatus_t cublas##X##geqrfBatched(cublasHandle_t handle, int m, int n, T *const a[], int lda, T *const tau[],   \
                                         int *info, int count) {                                                       \
    return qr(handle, m, n, a, lda, tau, info, count);                                                                 \
  }
DEFINE(S, float)
DEFINE(D, double)
