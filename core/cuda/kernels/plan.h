/* How the host tells a kernel to share out its work. Like every .h file here, it is read as C and as CUDA C++. */
#ifndef TY_CUDA_KERNELS_PLAN_H
#define TY_CUDA_KERNELS_PLAN_H

#include "formulas/types.h"

enum {
  TY_WARP = 32,
  TY_BLOCK = 256, /* the most threads in a block */
  TY_PACKET = 4,  /* elements that a thread loads at once */
  TY_WALK_DIMS = 16,
};

/* A size, with what divides a number below 2^31 by it through one product. */
typedef struct {
  int64_t size;
  uint32_t multiplier, shift;
} ty_divisor;

/* The stops of a walk through strided arrays. A stop is an element, or a packet along dim 0, which is the innermost. */
typedef struct {
  int64_t stops;
  int64_t length; /* of dim 0, in elements */
  int32_t ndim;
  uint32_t vectors; /* bit k is set if each whole packet of operand k is one aligned piece of memory */
  ty_divisor dims[TY_WALK_DIMS];
} ty_route;

typedef struct {
  union {
    char *data;
    int64_t bits; /* of a number that stands for the array */
  };
  int64_t step[TY_WALK_DIMS]; /* in bytes, from one element to the next */
} ty_operand;

/* A block is `count` teams of `lanes` threads, and a team works on one item. Both are powers of two, and their product
   is from TY_WARP to TY_BLOCK. */
typedef struct {
  int32_t lanes, count;
  int32_t gap; /* between the threads of a team: 1, or `count` */
} ty_teams;

#endif
