/* Conversions of contiguous rows between any two dtypes. */
#ifndef TY_CPU_VECTOR_CONVERT_H
#define TY_CPU_VECTOR_CONVERT_H

#include "cpu/vector/tiles.h"

/* By the dtypes of data[0], which is written, and of data[1]; the two do not overlap. Integers wrap, floats become
   integers through ty_truncate and 16-bit floats through float32, and whatever is not 0 is true. */
extern ty_row_kernel *const TY_ISA(ty_converters)[TY_DTYPES][TY_DTYPES];

#endif
