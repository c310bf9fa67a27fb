/* The commonest formulas take less time than filling a tile does. These kernels keep in registers what tiles
   would hold: 16-bit floats as float32, and operands that are constant along a row. They give the row kernels' bits. */
#ifndef TY_CPU_VECTOR_CHEAP_H
#define TY_CPU_VECTOR_CHEAP_H

#include "cpu/vector/tiles.h"

/* The `direct` of a job whose subject is a ty_map. */
ty_grid_kernel *TY_ISA(ty_cheap_kernel)(const ty_iterator *walk, const void *subject);

#endif
