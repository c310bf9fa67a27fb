/* The maths functions as formulas call them: for float and double alike, and in vector form where there is one. */
#ifndef TY_CPU_VECTOR_LIBM_H
#define TY_CPU_VECTOR_LIBM_H

#include "cpu/vector/math.h"

/* glibc declares its vector functions only under -ffast-math. -lm links them. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#if __GLIBC_PREREQ(2, 35)
#define VECTOR_FORMS(name)                                                                                             \
  __attribute__((simd("notinbranch"))) extern __typeof__(name) name;                                                   \
  __attribute__((simd("notinbranch"))) extern __typeof__(name##f) name##f
VECTOR_FORMS(acos);
VECTOR_FORMS(asin);
VECTOR_FORMS(atan);
VECTOR_FORMS(atan2);
VECTOR_FORMS(atanh);
VECTOR_FORMS(cos);
VECTOR_FORMS(cosh);
VECTOR_FORMS(erf);
VECTOR_FORMS(erfc);
VECTOR_FORMS(expm1);
VECTOR_FORMS(log10);
VECTOR_FORMS(log1p);
VECTOR_FORMS(log2);
VECTOR_FORMS(pow);
VECTOR_FORMS(sin);
VECTOR_FORMS(sinh);
VECTOR_FORMS(tan);
VECTOR_FORMS(tanh);
#endif
#endif

#include <tgmath.h>

#undef exp
#undef log
#undef lgamma
#define exp(x) _Generic((x), float : ty_expf, default : ty_exp)(x)
#define log(x) _Generic((x), float : ty_logf, default : ty_log)(x)
#define lgamma(x) _Generic((x), float : lgammaf_r, default : lgamma_r)(x, &(int){0}) /* lgamma writes a global */

#endif
