#ifndef TY_CUDA_KERNELS_LOSS_H
#define TY_CUDA_KERNELS_LOSS_H

#include "cuda/kernels/fault.h"

typedef struct {
  double loss, count;
} ty_loss_sums;

/* A ty_class_loss. The walk that goes with it finds each label and the score of its first class. */
typedef struct {
  int64_t classes, class_step; /* in bytes */
  int64_t ignored;
  int32_t each, mean; /* the reduction is "none"; is "mean" */
  void *loss;
  ty_loss_sums *sums; /* one for each block of add_losses */
  int32_t blocks;
  ty_alarm alarm;
} ty_loss_job;

#endif
