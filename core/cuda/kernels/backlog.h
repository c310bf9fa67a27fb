#ifndef TY_CUDA_KERNELS_BACKLOG_H
#define TY_CUDA_KERNELS_BACKLOG_H

#include "formulas/types.h"

enum {
  TY_BACKLOG_JOBS = 20,
  TY_BACKLOG_OPERANDS = 4, /* with the result */
  TY_BACKLOG_THREADS = 1024,
};

typedef struct {
  union {
    float *data;
    float number;
  };
  int32_t row, column; /* strides, in elements */
} ty_matrix_operand;

/* One formula over matrices of float32, by packets along their rows. */
typedef struct {
  uint8_t formula, count;   /* of operands, of which the first is the result */
  uint8_t numbers, vectors; /* bit k: operand k is a number; each of its whole packets is one aligned piece */
  int32_t packets, columns;
  uint32_t reciprocal; /* 2^31 over the packets of a row, rounded up */
  ty_matrix_operand operands[TY_BACKLOG_OPERANDS];
} ty_small_job;

typedef struct {
  ty_small_job at[TY_BACKLOG_JOBS];
} ty_small_jobs;

#endif
