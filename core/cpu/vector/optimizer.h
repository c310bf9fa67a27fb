/* The optimisers' entries in the table of elementwise kernels. */
#ifndef TY_CPU_VECTOR_OPTIMIZER_H
#define TY_CPU_VECTOR_OPTIMIZER_H

#include "cpu/isa.h"
#include "ops/elementwise.h"

ty_status TY_ISA(ty_sgd_step)(const ty_array *arrays, int count, const ty_sgd *settings);
ty_status TY_ISA(ty_adam_step)(const ty_array *arrays, int count, const ty_adam *settings);

#endif
