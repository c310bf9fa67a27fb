/* The CPU's kernel for F.fold. */
#ifndef TY_CPU_FOLD_PATCHES_H
#define TY_CPU_FOLD_PATCHES_H

#include "ops/conv.h"

void ty_cpu_fold_patches(const ty_folding *folding);

#endif
