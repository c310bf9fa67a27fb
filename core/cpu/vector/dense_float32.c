#define REAL_KERNELS TY_ISA(ty_dense_float32)
#define REAL_IS_FLOAT 1
typedef float real;

#include "cpu/dense/instance.h"
