#define REAL_KERNELS TY_ISA(ty_dense_float64)
#define REAL_IS_FLOAT 1
typedef double real;

#include "cpu/dense/instance.h"
