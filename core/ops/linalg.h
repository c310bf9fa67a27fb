/* The device kernels behind tycho.linalg: LAPACK's routines of the same names, each over a batch. */
#ifndef TY_OPS_LINALG_H
#define TY_OPS_LINALG_H

#include "ops/backend.h"

/* `count` matrices in column-major order, without gaps: the leading dimension is `rows`. No size is 0, and one matrix
   has at most INT32_MAX elements. */
typedef struct {
  void *data;
  ty_dtype dtype; /* float32 or float64 */
  int64_t count;
  int rows, columns;
  bool row_major; /* instead; only in the `a` of trsm, on the CPU */
} ty_stack;

/* The stacks of one call have one dtype and one count, and share no memory. Vectors (`pivots`, `tau`, `values`) are
   contiguous, with min(rows, columns) entries for each matrix of `a`, and `info` has one; all are on the device.
   A kernel sets every `info`: to 0, or to a positive number if that matrix failed, which is no failure of the kernel.
   Elements may be NaN or infinite. A kernel must then neither hang nor print. */
typedef struct ty_linalg_kernels {
  /* Overwrites the square `a` with L and U. `pivots` count from 1; `info` is the first position at which the diagonal
     of U is 0. A singular matrix is factored to the end. */
  ty_status (*getrf)(const ty_stack *a, int32_t *pivots, int32_t *info);
  /* Overwrites `b` with the X of A X = B, or of A^T X = B, given getrf's results. Every pivot is from 1 to `rows`.
     A singular matrix gives infinities or NaN. */
  ty_status (*getrs)(const ty_stack *lu, const int32_t *pivots, bool transposed, const ty_stack *b);
  /* Overwrites the lower triangle of `a` with its Cholesky factor. The other triangle is not read, and may be left in
     any state, which on the CPU is zero. `info` is the order of the first leading minor that is not positive-definite,
     or is NaN. */
  ty_status (*potrf)(const ty_stack *a, int32_t *info);
  /* Overwrites `b` with the X of A X = B. Only one triangle of `a` is read, and with `unit` not its diagonal. A zero
     on the diagonal gives infinities or NaN. */
  ty_status (*trsm)(const ty_stack *a, bool upper, bool unit, const ty_stack *b);
  /* Overwrites `a` with R and, below that, the reflectors that `tau` scales. */
  ty_status (*geqrf)(const ty_stack *a, void *tau);
  /* Overwrites `q`, whose first `reflectors` columns are geqrf's, with the first columns of Q. `tau` has `reflectors`
     entries for each matrix, and rows >= columns >= reflectors. */
  ty_status (*orgqr)(const ty_stack *q, int reflectors, const void *tau);
  /* The rising eigenvalues of the symmetric matrix whose lower triangle `a` holds. With `vectors`, the columns of `a`
     become the eigenvectors; without, `a` may be left in any state. A matrix fails if that triangle is not finite, or
     if the iteration does not converge. */
  ty_status (*syevd)(const ty_stack *a, bool vectors, void *values, int32_t *info);
  /* The falling singular values of `a`, which has rows >= columns and may be left in any state. `u` and `vt` are both
     NULL, or `u` has the rows of `a` and either its columns or as many as rows, and `vt` is columns by columns.
     A matrix fails as for syevd. */
  ty_status (*gesvd)(const ty_stack *a, void *values, const ty_stack *u, const ty_stack *vt, int32_t *info);
  const char *missing; /* NULL, or why this build has none of the kernels */

  /* Only on the CPU: sets the first array to the cross product of the others, which broadcast to it. All have its
     dims and its dtype, which is not bool, and 3 elements along `axis`. */
  void (*cross)(const ty_array arrays[3], int axis);
  /* Only on the CPU: zeroes what lies below that diagonal, or above it, in row-major matrices that are not empty. */
  void (*keep_triangle)(const ty_array *matrices, int64_t diagonal, bool upper);
} ty_linalg_kernels;

#endif
