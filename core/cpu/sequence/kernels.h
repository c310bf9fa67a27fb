/* The fused layers for one element type. The other headers of this folder are their source, written for a type `real`
   as those of cpu/dense are. */
#ifndef TY_CPU_SEQUENCE_KERNELS_H
#define TY_CPU_SEQUENCE_KERNELS_H

#include "cpu/isa.h"
#include "ops/sequence.h"

extern const ty_sequence_kernels TY_ISA(ty_sequence_float32), TY_ISA(ty_sequence_float64);

#endif
