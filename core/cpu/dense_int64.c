/* Integers use no vector instructions here, so one build of their kernels serves every instruction set. */
#include <stdint.h>

#define REAL_KERNELS ty_dense_int64
#define REAL_IS_FLOAT 0
typedef uint64_t real; /* unsigned, so that sums and products wrap */

#include "cpu/dense/instance.h"
