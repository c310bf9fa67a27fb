/* How a kernel reports a bad position. The host reads the record at its next synchronisation. */
#ifndef TY_CUDA_KERNELS_FAULT_H
#define TY_CUDA_KERNELS_FAULT_H

#include "formulas/types.h"

typedef struct {
  uint32_t raised; /* and then the next four describe the first fault since the host looked */
  int64_t position, size;
  const char *op, *noun; /* in the host's memory */
  uint64_t refused;      /* the number of the last call that had a fault: its later kernels do nothing */
} ty_fault;

typedef struct {
  ty_fault *fault;
  uint64_t call;
  const char *op, *noun;
} ty_alarm;

#endif
