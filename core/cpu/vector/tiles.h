/* Runs a kernel that knows only contiguous rows of its own dtypes over any arrays. What is strided, broadcast or of
   another dtype passes through tiles that stay in the cache. */
#ifndef TY_CPU_VECTOR_TILES_H
#define TY_CPU_VECTOR_TILES_H

#include "cpu/vector/move.h"
#include "tensor/iterator.h"

/* data[k] is `n` elements of array k. A row that is written may be the very row that another array reads. */
typedef void ty_row_kernel(void *const *data, int64_t n, const void *context);
/* Takes a block of each array where it lies. Rows that are long and contiguous in every array are cut into parts of at
   least TY_FEWEST_COLUMNS. */
typedef void ty_grid_kernel(const ty_grid *arrays, int64_t columns, int64_t rows, const void *subject);
enum { TY_FEWEST_COLUMNS = 64 };

typedef struct {
  ty_row_kernel *kernel;
  const void *context;
  const ty_array *arrays; /* the others broadcast to the first */
  int count;
  ty_dtype dtypes[TY_MAX_OPERANDS]; /* in which the kernel sees them */
  uint16_t reads, writes;           /* bit k for array k */
  bool costly;                      /* worth threads at a smaller size */
  /* Optional. Gives a kernel that does the same without tiles, or NULL if there is none for the steps of this walk. */
  ty_grid_kernel *(*direct)(const ty_iterator *walk, const void *subject);
  const void *subject;
} ty_tiled;

void TY_ISA(ty_run_tiled)(const ty_tiled *job);

#endif
