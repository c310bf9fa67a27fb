/* Hands a large product to OpenBLAS. */
#ifndef TY_CPU_DENSE_LIBRARY_H
#define TY_CPU_DENSE_LIBRARY_H

#include "cpu/blas.h"
#include "cpu/dense/product.h"

#include <limits.h>

enum { LIBRARY_SIDE = 4096 / sizeof(real) }; /* with a shorter side, our own kernel is as fast or faster */

/* The one stride by which BLAS knows a matrix, or 0 if it cannot take this one. */
static int leading_stride(matrix self, int64_t rows, int64_t columns) {
  int64_t stride = self.column == 1 ? self.row : self.column, length = self.column == 1 ? columns : rows;
  return (self.column == 1 || self.row == 1) && stride >= length && stride <= INT_MAX ? (int)stride : 0;
}

/* The library, if it should do the pieces of `p`, which are `height` by `width` and sum `depth` terms. */
static const ty_blas *library_for(const product *p, int64_t height, int64_t width, int64_t depth, int parts) {
  if (!REAL_IS_FLOAT || TY_MIN(TY_MIN(height, width), depth) < LIBRARY_SIDE) return NULL;
  if (TY_MAX(TY_MAX(p->m, p->n), p->k) > INT_MAX) return NULL;
  if (!leading_stride(p->a, p->m, p->k) || !leading_stride(p->b, p->k, p->n)) return NULL;
  const ty_blas *blas = ty_blas_open();
  return blas && parts <= blas->callers ? blas : NULL;
}

static int form_of(matrix self) { return self.column == 1 ? TY_BLAS_PLAIN : TY_BLAS_TRANSPOSED; }

static void multiply_in_library(const ty_blas *blas, const product *p) {
  if (p->addend.data) copy_matrix(p->out, p->out_row, p->addend, p->m, p->n);
  _Generic((real)0, float
           : blas->sgemm, default
           : blas->dgemm)(TY_BLAS_ROW_MAJOR, form_of(p->a), form_of(p->b), (int)p->m, (int)p->n, (int)p->k, p->alpha,
                          (const void *)p->a.data, leading_stride(p->a, p->m, p->k), (const void *)p->b.data,
                          leading_stride(p->b, p->k, p->n), p->addend.data ? p->beta : 0, (void *)p->out,
                          (int)p->out_row);
}

#endif
