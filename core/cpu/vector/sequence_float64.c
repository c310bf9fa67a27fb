#define REAL_KERNELS TY_ISA(ty_sequence_float64)
#define REAL_IS_FLOAT 1
typedef double real;

#include "cpu/sequence/instance.h"
