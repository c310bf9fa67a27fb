#ifndef TY_CUDA_KERNELS_SORT_H
#define TY_CUDA_KERNELS_SORT_H

#include "formulas/types.h"

enum {
  TY_SORT_TILE = 2048, /* entries that a block sorts in shared memory */
  TY_MERGED = 8,       /* entries that a thread merges */
};

/* A key whose order as a number is the order that is wanted, and where its element stands. No two are equal. */
typedef struct {
  uint64_t key;
  int64_t position;
} ty_sort_entry;

/* One pass. It sorts each line in runs of `run` elements, of which only the first `wanted` are kept. */
typedef struct {
  int64_t lines, length, wanted;
  int64_t run;                 /* a power of two */
  int64_t in_step, out_step;   /* along a line of the input and of the positions, in bytes */
  const ty_sort_entry *halves; /* the runs of the pass before */
  ty_sort_entry *runs;         /* NULL in the last pass, which writes the positions */
  int32_t descending;
} ty_sort_job;

#endif
