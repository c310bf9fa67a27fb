/* The CPU's kernel for cross products, as ty_linalg_kernels describes it. */
#ifndef TY_CPU_CROSS_H
#define TY_CPU_CROSS_H

#include "base/status.h"

void ty_cpu_cross(const ty_array arrays[3], int axis);

#endif
