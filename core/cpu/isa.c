#include "cpu/isa.h"

#include <stdlib.h>
#include <string.h>

extern const ty_backend ty_cpu_kernels_baseline, ty_cpu_kernels_avx2, ty_cpu_kernels_avx512;

/* Lists the sets that can run here, the best last. */
static int list_supported(const ty_backend **sets) {
  int count = 0;
  sets[count++] = &ty_cpu_kernels_baseline;
#ifdef TY_HAS_avx2
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    sets[count++] = &ty_cpu_kernels_avx2; /* these imply F16C */
#endif
#ifdef TY_HAS_avx512
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl"))
    sets[count++] = &ty_cpu_kernels_avx512;
#endif
  return count;
}

ty_status ty_cpu_backend(const ty_backend **out) {
  const ty_backend *sets[3];
  int count = list_supported(sets);
  const char *wanted = getenv("TYCHO_ISA");
  for (int i = count - 1; i >= 0; i--) {
    *out = sets[i];
    if (!wanted || !*wanted || strcmp(wanted, sets[i]->name) == 0) return TY_OK;
  }
  return ty_fail(TY_EVALUE, "TYCHO_ISA is '%s', but this processor runs only the sets from 'baseline' to '%s'", wanted,
                 sets[count - 1]->name);
}
