/* The CPU's kernels, for the best instruction set that this processor has. */
#ifndef TY_CPU_ISA_H
#define TY_CPU_ISA_H

#include "ops/backend.h"

/* Every file of core/cpu/vector is compiled once for each instruction set, so it exports its names through this. */
#define TY_ISA(name) TY_ISA_JOIN(name, TY_ISA_NAME)
#define TY_ISA_JOIN(name, isa) TY_ISA_PASTE(name, isa)
#define TY_ISA_PASTE(name, isa) name##_##isa

/* The variable TYCHO_ISA (baseline, avx2, avx512) picks a lesser set; one that cannot run here is an error. */
ty_status ty_cpu_backend(const ty_backend **out);

#endif
