/* Runs a kernel that knows only contiguous rows of its own dtypes over any arrays. What is strided, broadcast or of
   another dtype passes through tiles that stay in the cache. */
#ifndef TY_CPU_VECTOR_TILES_H
#define TY_CPU_VECTOR_TILES_H

#include "cpu/isa.h"
#include "tensor/iterator.h"

/* data[k] is `n` elements of array k. A row that is written may be the very row that another array reads. */
typedef void ty_row_kernel(void *const *data, int64_t n, const void *context);

typedef struct {
  ty_row_kernel *kernel;
  const void *context;
  const ty_array *arrays; /* the others broadcast to the first */
  int count;
  ty_dtype dtypes[TY_MAX_OPERANDS]; /* in which the kernel sees them */
  uint16_t reads, writes;           /* bit k for array k */
  bool costly;                      /* worth threads at a smaller size */
} ty_tiled;

void TY_ISA(ty_run_tiled)(const ty_tiled *job);

#endif
