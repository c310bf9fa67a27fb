/* Walks several strided arrays in step, a row at a time.

     ty_iterator it;
     ty_iterator_init(&it, arrays, 2, TY_ANY_ORDER);
     ty_rows row;
     for (ty_rows_start(&row, &it, 0, it.numel); row.n; ty_rows_next(&row, &it))
       for (int64_t i = 0; i < row.n; i++) use(row.data[0] + i * it.step[0][0], row.data[1] + i * it.step[0][1]); */
#ifndef TY_TENSOR_ITERATOR_H
#define TY_TENSOR_ITERATOR_H

#include "tensor/dtype.h"

enum { TY_MAX_OPERANDS = 10 };

typedef enum {
  TY_ANY_ORDER, /* follows memory, the first array's before the others' */
  TY_ROW_MAJOR,
} ty_walk_order;

/* Its dims are the arrays' own, reordered and merged, the innermost first. There are at least two, of size 1 if need
   be. It does not change during a walk, so threads can share it. */
typedef struct {
  int count; /* of arrays */
  int ndim;
  int64_t numel;
  char *data[TY_MAX_OPERANDS];
  int64_t size[TY_MAX_DIMS];
  int64_t step[TY_MAX_DIMS][TY_MAX_OPERANDS]; /* in bytes; 0 where an array is broadcast */
} ty_iterator;

/* The walk has the shape of arrays[0], to which the others must broadcast. */
void ty_iterator_init(ty_iterator *it, const ty_array *arrays, int count, ty_walk_order order);
/* Exchanges two of its dims. */
void ty_iterator_swap(ty_iterator *it, int first, int second);

/* Lists the axes of `shape` from the fastest in memory to the slowest. Of the arrays, which broadcast to it, the first
   that tells two axes apart decides between them; where none does, they keep their row-major order. */
void ty_order_axes(int *axes, int ndim, const int64_t *shape, const ty_array *arrays, int count);

/* Whether the elements are row-major and without gaps. */
static inline bool ty_array_is_contiguous(const ty_array *array) {
  if (array->numel == 0) return true;
  int64_t expected = 1;
  for (int axis = array->ndim - 1; axis >= 0; expected *= array->shape[axis--])
    if (array->stride[axis] != expected && array->shape[axis] != 1) return false;
  return true;
}

/* A run of elements along the iterator's dim 0. */
typedef struct {
  int64_t n; /* 0 once the walk is over */
  char *data[TY_MAX_OPERANDS];
  int64_t index[TY_MAX_DIMS]; /* of the first element, along each of the iterator's dims */
  int64_t left;               /* elements after this row */
} ty_rows;

/* Goes to the first row of the elements from `begin` up to `end`, as counted in the order of the walk. */
void ty_rows_start(ty_rows *rows, const ty_iterator *it, int64_t begin, int64_t end);

static inline void ty_rows_next(ty_rows *rows, const ty_iterator *it) {
  rows->n = TY_MIN(rows->left, it->size[0]);
  if (rows->n == 0) return;
  rows->left -= rows->n;
  int dim = 0;
  do {
    for (int k = 0; k < it->count; k++) rows->data[k] -= rows->index[dim] * it->step[dim][k];
    rows->index[dim++] = 0;
  } while (rows->index[dim] + 1 == it->size[dim]);
  rows->index[dim]++;
  for (int k = 0; k < it->count; k++) rows->data[k] += it->step[dim][k];
}

#endif
