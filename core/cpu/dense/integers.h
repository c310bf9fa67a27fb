/* Products of integers by the kernel for doubles, which is many times faster, where no sum can be rounded. */
#ifndef TY_CPU_DENSE_INTEGERS_H
#define TY_CPU_DENSE_INTEGERS_H

#include "base/blocks.h"
#include "cpu/dense/kernels.h"

#include <string.h>

/* How many elements lie from the first of a batch of matrices to the last. */
static int64_t span_of(const ty_matrices *self, const ty_shape *batch, int64_t rows, int64_t columns) {
  int64_t span = (rows - 1) * self->row + (columns - 1) * self->column + 1;
  for (int axis = 0; axis < batch->ndim; axis++) span += (batch->size[axis] - 1) * self->batch[axis];
  return span;
}

/* Returns a bound of their magnitudes. */
static double copy_as_doubles(double *to, const int64_t *from, int64_t count) {
  int64_t bits = 0;
  for (int64_t i = 0; i < count; i++) {
    to[i] = (double)from[i];
    bits |= from[i] < 0 ? ~from[i] : from[i];
  }
  return (double)bits + 1;
}

/* The result holds the plain sums as doubles. Unsigned numbers wrap. */
static void finish_sums(const ty_product *p, int64_t count) {
  const uint64_t alpha = (uint64_t)p->alpha.integer, beta = (uint64_t)p->beta.integer;
  uint64_t *out = p->out;
  for (int64_t i = 0; i < count * p->m * p->n; i++) {
    double sum = 0;
    memcpy(&sum, out + i, sizeof sum);
    out[i] = alpha * (uint64_t)(int64_t)sum;
  }
  for (int64_t index = 0; p->addend.data && index < count; index++) {
    const uint64_t *addend = p->addend.data;
    for (int64_t axis = p->batch.ndim - 1, rest = index; rest > 0; rest /= p->batch.size[axis--])
      addend += rest % p->batch.size[axis] * p->addend.batch[axis];
    for (int64_t i = 0; i < p->m; i++)
      for (int64_t j = 0; j < p->n; j++) *out++ += beta * addend[i * p->addend.row + j * p->addend.column];
  }
}

static ty_status multiply_integers(const ty_product *p) {
  enum { USES = 8 }; /* of an element, which pay for converting it */
  int64_t count = 1, a_span = span_of(&p->a, &p->batch, p->m, p->k), b_span = span_of(&p->b, &p->batch, p->k, p->n);
  for (int axis = 0; axis < p->batch.ndim; axis++) count *= p->batch.size[axis];
  double results = (double)(count * p->m * p->n), depth = (double)p->k;
  if (p->k < USES || results * depth < USES * ((double)a_span + (double)b_span)) return ty_dense_int64.multiply(p);
  size_t bytes = (size_t)(a_span + b_span) * sizeof(double);
  double *copies = ty_block_alloc(bytes);
  if (!copies) return TY_ENOMEM;
  double bound = copy_as_doubles(copies, p->a.data, a_span) * copy_as_doubles(copies + a_span, p->b.data, b_span);
  bool exact = bound * depth < 0x1p53;
  ty_product plain = *p;
  plain.dtype = TY_FLOAT64;
  plain.a.data = copies;
  plain.b.data = copies + a_span;
  plain.addend = (ty_matrices){0};
  plain.alpha = plain.beta = ty_int(1);
  ty_status status = exact ? TY_ISA(ty_dense_float64).multiply(&plain) : ty_dense_int64.multiply(p);
  if (exact && status == TY_OK) finish_sums(p, count);
  ty_block_free(copies, bytes);
  return status;
}

#endif
