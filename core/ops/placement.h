/* Which tensors a native kernel may be given on a GPU. */
#ifndef TY_OPS_PLACEMENT_H
#define TY_OPS_PLACEMENT_H

#include "dispatch/call.h"

/* Runs the ty_native that it was registered with, once every tensor is on the call's GPU. As in PyTorch, a 0-dim tensor
   and the entries of an index may come from the CPU, and are copied. Any other mix of devices is an error. */
ty_kernel ty_placed_kernel;

#endif
