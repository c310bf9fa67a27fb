/* Stacks of matrices in the GPU's memory, and the kernels of linalg.cu that work on them. */
#ifndef TY_CUDA_STACK_H
#define TY_CUDA_STACK_H

#include "cuda/kernels.h"
#include "cuda/kernels/linalg.h"
#include "ops/linalg.h"

/* The most matrices, or right-hand sides, in one call of a library: those make them a side of a grid, which ends at
   65535, and count their work space in an int. */
enum { TY_MOST_PER_CALL = 1 << 15 };

/* How many of `count` go into the call that starts at `first`. */
static inline int ty_portion(int64_t count, int64_t first) { return (int)TY_MIN(count - first, TY_MOST_PER_CALL); }

static inline size_t ty_matrix_bytes(const ty_stack *stack) {
  return (size_t)stack->rows * (size_t)stack->columns * (size_t)ty_dtype_size(stack->dtype);
}

static inline void *ty_matrix_at(const ty_stack *stack, int64_t index) {
  return (char *)stack->data + (size_t)index * ty_matrix_bytes(stack);
}

/* A vector of `length` elements for each matrix of `a`, as a stack of columns. */
static inline ty_stack ty_vectors_of(const ty_stack *a, void *data, int length) {
  return (ty_stack){data, a->dtype, a->count, length, 1};
}

static inline ty_sheaf ty_sheaf_of(const ty_stack *stack) {
  return (ty_sheaf){stack->data, stack->count, stack->rows, stack->columns};
}

/* Launches a kernel of linalg.cu with threads for `items`. Its first argument is the stack; the addresses of up to two
   more follow. */
ty_status ty_stack_launch(const char *name, int64_t items, const ty_stack *stack, const void *second,
                          const void *third);
/* The same with a thread for each element. */
static inline ty_status ty_stack_map(const char *name, const ty_stack *stack, const void *second, const void *third) {
  return ty_stack_launch(name, stack->count * stack->rows * stack->columns, stack, second, third);
}

/* Gives *out, whose dtype and sizes are set, uninitialised memory. */
ty_status ty_stack_take(ty_stack *out, ty_scratch *memory);
/* The address of each matrix, in the GPU's memory. */
ty_status ty_stack_addresses(ty_scratch *out, const ty_stack *stack);
/* The greatest magnitude in each matrix, or in its lower triangle, as a double. NaN is the greatest. */
ty_status ty_stack_peaks(ty_scratch *out, const ty_stack *stack, bool lower);
/* Fills `to` from the first columns of `from`, or from its transpose. */
ty_status ty_stack_copy(const ty_stack *to, const ty_stack *from, bool transposed);

/* spectral.c */
ty_status ty_cuda_syevd(const ty_stack *a, bool vectors, void *values, int32_t *info);
ty_status ty_cuda_gesvd(const ty_stack *a, void *values, const ty_stack *u, const ty_stack *vt, int32_t *info);

#endif
