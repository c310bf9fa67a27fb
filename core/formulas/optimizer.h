/* The settings of the optimisers' steps. CUDA kernels read this file too. */
#ifndef TY_FORMULAS_OPTIMIZER_H
#define TY_FORMULAS_OPTIMIZER_H

#include "formulas/types.h"

typedef struct {
  double lr, momentum, dampening, weight_decay;
  bool first_step, nesterov, maximize;
} ty_sgd;

typedef struct {
  double step_size; /* the learning rate over the first moment's bias correction */
  double root_bias; /* the square root of the second moment's */
  double beta1, beta2, eps;
  double weight_decay; /* this much of the parameter is added to its gradient, */
  double shrink;       /* and the parameter is multiplied by this */
  bool maximize;
} ty_adam;

#endif
