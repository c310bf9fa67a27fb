/* OpenBLAS, opened when it is first needed. It runs on the calling thread alone: our pool does the spreading. */
#ifndef TY_CPU_BLAS_H
#define TY_CPU_BLAS_H

#include "base/status.h"

enum { TY_BLAS_ROW_MAJOR = 101, TY_BLAS_PLAIN = 111, TY_BLAS_TRANSPOSED = 112 };

#define TY_GEMM(real)                                                                                                  \
  (int order, int a_form, int b_form, int m, int n, int k, real alpha, const real *a, int a_stride, const real *b,     \
   int b_stride, real beta, real *c, int c_stride)

typedef struct {
  void(*sgemm) TY_GEMM(float);
  void(*dgemm) TY_GEMM(double);
  long callers; /* how many threads may call it at once */
} ty_blas;

/* NULL if there is no OpenBLAS that is safe and fast here. Any thread may call it. */
const ty_blas *ty_blas_open(void);
/* One line that says which library serves large products, or why none does. It opens the library. */
const char *ty_blas_describe(void);

#endif
