/* Gathers the CPU's kernel tables for one instruction set. */
#include "cpu/isa.h"

#define QUOTED(word) #word
#define TEXT_OF(macro) QUOTED(macro)

/* elementwise, random */
extern const struct ty_elementwise_kernels TY_ISA(ty_cpu_elementwise);
extern const struct ty_fused_kernels TY_ISA(ty_cpu_fused);
extern const struct ty_random_kernels TY_ISA(ty_cpu_random);

/* reduce, index */
extern const struct ty_reduce_kernels TY_ISA(ty_cpu_reduce_kernels);
extern const struct ty_index_kernels TY_ISA(ty_cpu_index_kernels);

/* linalg */
extern const struct ty_linalg_kernels ty_cpu_linalg_kernels;

/* norm */
extern const struct ty_norm_kernels TY_ISA(ty_cpu_norm);

/* matmul, conv */
extern const struct ty_matmul_kernels TY_ISA(ty_cpu_matmul);
extern const struct ty_conv_kernels TY_ISA(ty_cpu_conv);

/* attention, recurrent */
extern const struct ty_sequence_kernels TY_ISA(ty_cpu_sequence);
/* distance, resample */
extern const struct ty_distance_kernels TY_ISA(ty_cpu_distance);
extern const struct ty_resample_kernels TY_ISA(ty_cpu_resample);

const ty_backend TY_ISA(ty_cpu_kernels) = {
    .name = TEXT_OF(TY_ISA_NAME),

    /* elementwise, random */
    .elementwise = &TY_ISA(ty_cpu_elementwise),
    .fused = &TY_ISA(ty_cpu_fused),
    .random = &TY_ISA(ty_cpu_random),

    /* reduce, index */
    .reduce = &TY_ISA(ty_cpu_reduce_kernels),
    .index = &TY_ISA(ty_cpu_index_kernels),

    /* linalg */
    .linalg = &ty_cpu_linalg_kernels,

    /* norm */
    .norm = &TY_ISA(ty_cpu_norm),

    /* matmul, conv */
    .matmul = &TY_ISA(ty_cpu_matmul),
    .conv = &TY_ISA(ty_cpu_conv),

    /* attention, recurrent */
    .sequence = &TY_ISA(ty_cpu_sequence),
    /* distance, resample */
    .distance = &TY_ISA(ty_cpu_distance),
    .resample = &TY_ISA(ty_cpu_resample),
};
