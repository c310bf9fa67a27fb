#ifndef TY_CUDA_KERNELS_LINALG_H
#define TY_CUDA_KERNELS_LINALG_H

#include "formulas/types.h"

/* A ty_stack, whose dtype the kernel knows. */
typedef struct {
  void *data;
  int64_t count;
  int32_t rows, columns;
} ty_sheaf;

#endif
