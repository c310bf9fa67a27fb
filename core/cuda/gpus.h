/* All that the rest of the engine knows of the CUDA back end. */
#ifndef TY_CUDA_GPUS_H
#define TY_CUDA_GPUS_H

#include "tensor/gpus.h"

extern const ty_gpus ty_cuda_gpus;

#endif
