/* The CPU's sorting kernel. */
#ifndef TY_CPU_SORT_H
#define TY_CPU_SORT_H

#include "ops/index.h"

ty_status ty_cpu_argsort(const ty_ranking *ranking);

#endif
