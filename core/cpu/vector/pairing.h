/* The CPU's kernels for a pairing. Both check the positions that each serve one element, as they come to them. */
#ifndef TY_CPU_VECTOR_PAIRING_H
#define TY_CPU_VECTOR_PAIRING_H

#include "cpu/isa.h"
#include "ops/index.h"

ty_status TY_ISA(ty_cpu_gather)(const ty_pairing *pairing);
ty_status TY_ISA(ty_cpu_scatter)(const ty_pairing *pairing, ty_put_mode mode, ty_value alpha);

#endif
