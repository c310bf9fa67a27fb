/* The parts of the CPU's reduce kernels. core/cpu/reduce.c cuts a reduction into blocks and combines their results
   pairwise, so that rounding errors grow with the logarithm of the length; core/cpu/vector/fold.c folds one block. */
#ifndef TY_CPU_REDUCE_H
#define TY_CPU_REDUCE_H

#include "ops/reduce.h"

enum {
  TY_BLOCK_WIDTH = 2048, /* the most results that one block feeds */
  TY_RUN = 4096,         /* the most adjacent elements that are folded in one go */
  TY_STAGED_LINE = 1024, /* the most elements in a line that is staged */
};

/* Lines of adjacent elements, in the dtype of the reduction's values unless the folder takes 16-bit floats. */
typedef struct {
  const void *data;
  int64_t width, length;   /* how many results, and how many elements of each */
  bool across;             /* a line holds one element of each result, and not all elements of one */
  int64_t line_step;       /* in elements */
  int64_t rank, rank_step; /* of the first element among all of its result's, and from one element to the next */
  ty_dtype dtype;
} ty_block;

/* One kind of reduction for one dtype. A partial result takes `size` bytes; the functions take rows of them. */
typedef struct {
  size_t size;
  void (*fold)(void *partials, const ty_block *block);
  void (*merge)(void *partials, const void *others, int64_t width);
  /* Writes result j at `offset + j * step`. */
  void (*finish)(const ty_reduction *reduction, int64_t offset, int64_t step, const void *partials, int64_t width);
  bool streams; /* `fold` reads each element once, so a block need not fit a cache */
  bool halves;  /* it also takes 16-bit floats */
} ty_folder;

/* `lines` lines of `count` elements. The steps count elements. */
typedef struct {
  int64_t lines, line_step, count, step;
} ty_staging;

/* Copies such lines to `out`, without gaps and converted. */
typedef void ty_stager(void *out, ty_dtype to, const void *data, ty_dtype from, const ty_staging *shape);

ty_status ty_cpu_reduce(const ty_reduction *reduction, const ty_folder *folder, ty_stager *stage);

/* Of any kind but TY_SCAN_LOGSUMEXP. */
ty_status ty_cpu_scan(const ty_scan *scan);
ty_status ty_cpu_nll_loss(const ty_class_loss *loss);
ty_status ty_cpu_nll_loss_backward(const ty_class_loss *loss);

#endif
