/* Pads a few rows at a time, so that their borders are written while they are in the cache. */
#ifndef TY_CPU_VECTOR_PAD_H
#define TY_CPU_VECTOR_PAD_H

#include "cpu/isa.h"
#include "ops/pad.h"

ty_status TY_ISA(ty_pad)(const ty_padding *job);

#endif
