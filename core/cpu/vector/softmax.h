/* The CPU's softmax kernel. */
#ifndef TY_CPU_VECTOR_SOFTMAX_H
#define TY_CPU_VECTOR_SOFTMAX_H

#include "cpu/isa.h"
#include "ops/reduce.h"

ty_status TY_ISA(ty_cpu_softmax)(const ty_softmax *softmax);

#endif
