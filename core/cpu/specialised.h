#ifndef TY_CPU_SPECIALISED_H
#define TY_CPU_SPECIALISED_H

/* For a function that is compiled anew for the constants that each caller passes, and for the loops over those. */
#define SPECIALISED static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

#endif
