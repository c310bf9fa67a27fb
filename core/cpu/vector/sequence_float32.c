#define REAL_KERNELS TY_ISA(ty_sequence_float32)
#define REAL_IS_FLOAT 1
typedef float real;

#include "cpu/sequence/instance.h"
