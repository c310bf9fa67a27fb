/* Large allocations, 64-byte aligned. Freed blocks are cached, since fresh pages cost more than most kernels do.
   The cache belongs to the process: any thread may call these, so they also serve as the kernels' scratch memory. */
#ifndef TY_BASE_BLOCKS_H
#define TY_BASE_BLOCKS_H

#include "base/status.h"

/* Uninitialised memory, or NULL with the message set: the caller then returns TY_ENOMEM. */
void *ty_block_alloc(size_t bytes);
/* `bytes` is what was asked for. Accepts NULL. */
void ty_block_free(void *block, size_t bytes);
/* Gives the cached blocks back to the system. */
void ty_blocks_trim(void);

#endif
