/* Gathers the CPU's kernel tables for one instruction set. */
#include "cpu/isa.h"

#define QUOTED(word) #word
#define TEXT_OF(macro) QUOTED(macro)

/* elementwise, random */

/* reduce, index */

/* matmul, conv */

const ty_backend TY_ISA(ty_cpu_kernels) = {
    .name = TEXT_OF(TY_ISA_NAME),

    /* elementwise, random */

    /* reduce, index */

    /* matmul, conv */
};
