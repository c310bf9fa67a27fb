/* The CPU's kernels that sort, and search what is sorted. */
#ifndef TY_CPU_SORT_H
#define TY_CPU_SORT_H

#include "ops/index.h"

ty_status ty_cpu_argsort(const ty_ranking *ranking);
ty_status ty_cpu_bisect(const ty_search *search);

#endif
