/* The CPU's kernel for tril and triu, as ty_linalg_kernels describes it. */
#ifndef TY_CPU_TRIANGLE_H
#define TY_CPU_TRIANGLE_H

#include "base/status.h"

void ty_cpu_keep_triangle(const ty_array *matrices, int64_t diagonal, bool upper);

#endif
