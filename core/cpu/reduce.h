/* The parts of the CPU's reduce kernels. core/cpu/reduce.c cuts a reduction into blocks and combines their results
   pairwise, so that rounding errors grow with the logarithm of the length; core/cpu/vector/fold.c folds one block. */
#ifndef TY_CPU_REDUCE_H
#define TY_CPU_REDUCE_H

#include "ops/reduce.h"

enum {
  TY_BLOCK_WIDTH = 2048, /* the most results that one block feeds */
  TY_BLOCK_ALONG = 4096, /* the most elements of each, when they are folded one result at a time, */
  TY_BLOCK_ACROSS = 128, /* and when all results advance together */
  TY_FOLD_LANES = 32,    /* independent running values, the same for every instruction set */
  TY_STRIDED_LANES = 8,  /* the same where the elements are not adjacent */
};

/* Element i of result j is data[i * step + j * column_step]. */
typedef struct {
  const void *data;
  int64_t length, step;
  int64_t width, column_step;
  int64_t rank, rank_step; /* of element 0 among all of its result's, and from one element to the next */
  bool across;             /* the inner loop should run over j */
} ty_block;

/* One kind of reduction for one dtype. A partial result takes `size` bytes; the functions take rows of them. */
typedef struct {
  size_t size;
  void (*fold)(void *partials, const ty_block *block);
  void (*merge)(void *partials, const void *others, int64_t width);
  /* Writes result j at `offset + j * step`. */
  void (*finish)(const ty_reduction *reduction, int64_t offset, int64_t step, const void *partials, int64_t width);
} ty_folder;

ty_status ty_cpu_reduce(const ty_reduction *reduction, const ty_folder *folder);

ty_status ty_cpu_cumsum(const ty_scan *scan);
ty_status ty_cpu_nll_loss(const ty_class_loss *loss);
ty_status ty_cpu_nll_loss_backward(const ty_class_loss *loss);

#endif
