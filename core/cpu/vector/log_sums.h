/* The scan of logcumsumexp. */
#ifndef TY_CPU_VECTOR_LOG_SUMS_H
#define TY_CPU_VECTOR_LOG_SUMS_H

#include "cpu/isa.h"
#include "ops/reduce.h"

void TY_ISA(ty_cpu_log_sums)(const ty_scan *scan);

#endif
