/* The steps before and after the routines of cuSOLVER and cuBLAS, for matrices of the type T. */
#include "cuda/kernels/linalg.h"

TY_INLINE int64_t area_of(const ty_sheaf &a) { return (int64_t)a.rows * a.columns; }

TY_INLINE T &element(const ty_sheaf &a, int64_t matrix, int row, int column) {
  return ((T *)a.data)[(matrix * a.columns + column) * a.rows + row];
}

/* Spreads the elements over the grid, and shows `visit` each with its matrix, row and column. */
template <class Visit> TY_INLINE void each_element(const ty_sheaf &a, Visit visit) {
  EACH(i, a.count * area_of(a)) {
    int offset = (int)(i % area_of(a));
    visit(((T *)a.data)[i], i / area_of(a), offset % a.rows, offset / a.rows);
  }
}

extern "C" __global__ void __launch_bounds__(TY_BLOCK) list_matrices(ty_sheaf a, T **addresses) {
  EACH(i, a.count) addresses[i] = &element(a, i, 0, 0);
}

/* The peak of a matrix is its greatest magnitude, as a double that starts at 0. By their bits, NaN is above inf. */
extern "C" __global__ void __launch_bounds__(TY_BLOCK) find_peaks(ty_sheaf a, uint64_t *peaks, bool lower) {
  each_element(a, [=](T x, int64_t matrix, int row, int column) {
    if (lower && row < column) return;
    uint64_t bits = reinterpret<uint64_t>((double)x) << 1 >> 1;
    if (bits > peaks[matrix]) atomicMax(&peaks[matrix], bits);
  });
}

/* A matrix that holds NaN becomes the identity or, `afterwards`, all NaN. */
extern "C" __global__ void __launch_bounds__(TY_BLOCK) replace_nan(ty_sheaf a, const double *peaks, bool afterwards) {
  each_element(a, [=](T &x, int64_t matrix, int row, int column) {
    if (isnan(peaks[matrix])) x = afterwards ? (T)peaks[matrix] : (T)(row == column);
  });
}

/* Lowers `info`, in which 0 stands for none, to the first position on the diagonal that holds 0 or, with `positive`,
   anything that is not positive. */
extern "C" __global__ void __launch_bounds__(TY_BLOCK) check_diagonal(ty_sheaf a, int32_t *info, bool positive) {
  EACH(i, a.count * a.rows) {
    int64_t matrix = i / a.rows;
    int at = (int)(i % a.rows);
    T x = element(a, matrix, at, at);
    if (positive ? x > 0 : x != 0) continue;
    if (atomicCAS(&info[matrix], 0, at + 1) != 0) atomicMin(&info[matrix], at + 1);
  }
}

TY_INLINE bool is_ordinary(double peak) { return peak > 0 && isfinite(peak); }

/* The power of two by which a matrix is divided, so that sums of squares stay in range. A large one is divided no
   more than that needs, since its least elements could be lost. */
TY_INLINE int shift_for(double peak) {
  constexpr int LARGEST = is_same<T, float> ? 24 : 200;
  int exponent = ilogb(peak);
  return exponent < 0 ? exponent : most_of(0, exponent - LARGEST);
}

/* Makes matrices safe to iterate on. The identity takes the place of one that is zero or not finite. */
extern "C" __global__ void __launch_bounds__(TY_BLOCK) normalise(ty_sheaf a, const double *peaks, bool lower) {
  each_element(a, [=](T &x, int64_t matrix, int row, int column) {
    if (lower && row < column) return;
    x = is_ordinary(peaks[matrix]) ? (T)ldexp((double)x, -shift_for(peaks[matrix])) : (T)(row == column);
    if (lower) element(a, matrix, column, row) = x;
  });
}

/* Turns the eigenvalues or singular values of normalised matrices into those of the original ones. */
extern "C" __global__ void __launch_bounds__(TY_BLOCK)
    restore_values(ty_sheaf values, const double *peaks, int32_t *info) {
  each_element(values, [=](T &x, int64_t matrix, int row, int) {
    x = is_ordinary(peaks[matrix]) ? (T)ldexp((double)x, shift_for(peaks[matrix])) : (T)0;
    if (row == 0) info[matrix] = info[matrix] != 0 || !isfinite(peaks[matrix]);
  });
}

/* Fills `to` from the first columns of `from`, or from its transpose. */
extern "C" __global__ void __launch_bounds__(TY_BLOCK) copy_columns(ty_sheaf to, ty_sheaf from, bool transposed) {
  each_element(to, [=](T &x, int64_t matrix, int row, int column) {
    x = transposed ? element(from, matrix, column, row) : element(from, matrix, row, column);
  });
}

/* LAPACK's orgqr with a thread for each column of Q, which is that of the identity, reflected from last to first. */
extern "C" __global__ void __launch_bounds__(TY_BLOCK) reflect(ty_sheaf q, ty_sheaf reflectors, const T *tau) {
  EACH(i, q.count * q.columns) {
    int64_t matrix = i / q.columns;
    int column = (int)(i % q.columns);
    T *x = &element(q, matrix, 0, column);
    for (int row = 0; row < q.rows; row++) x[row] = row == column;
    for (int k = least_of(column, reflectors.columns - 1); k >= 0; k--) {
      const T *v = &element(reflectors, matrix, 0, k);
      T amount = x[k];
      for (int row = k + 1; row < q.rows; row++) amount += v[row] * x[row];
      amount *= tau[matrix * reflectors.columns + k];
      x[k] -= amount;
      for (int row = k + 1; row < q.rows; row++) x[row] -= amount * v[row];
    }
  }
}
