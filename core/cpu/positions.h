/* The CPU's kernels that read positions and masks, as ty_index_kernels describes them. */
#ifndef TY_CPU_POSITIONS_H
#define TY_CPU_POSITIONS_H

#include "ops/index.h"

ty_status ty_cpu_locate(const ty_location *location);
ty_status ty_cpu_check(const ty_array *positions, int64_t size);
void ty_cpu_unravel(const ty_array *offsets, const ty_array *layout);
ty_status ty_cpu_count(int64_t *out, const ty_array *mask);
ty_status ty_cpu_find(const ty_array *out, const ty_array *mask, const int64_t *weights, int64_t first);
ty_status ty_cpu_list(int64_t *out, const ty_array *mask);

#endif
