/* Trades time for memory: the nodes that a function records keep no values, and the first of them that a backward
   pass reaches runs the function again. */
#ifndef TY_AUTOGRAD_CHECKPOINT_H
#define TY_AUTOGRAD_CHECKPOINT_H

#include "autograd/saved.h"

/* Runs `body`, the function's first run. `again` is the host's function that repeats it, and is taken, on failure
   too. `body` gets `context`. */
ty_status ty_checkpoint_run(ty_engine *engine, ty_ref again, ty_status (*body)(void *context), void *context);

/* In the first run, points `saved` at the checkpoint. In the second, collects the tensor. */
ty_status ty_checkpoint_pack(ty_checkpoint *self, ty_saved *saved, ty_tensor *tensor);
/* What the second run saved in the place of `saved`; valid until the next op. */
ty_status ty_checkpoint_unpack(const ty_saved **out, const ty_saved *saved);
/* Gives up the reference of `saved`, and the values computed for it. */
void ty_checkpoint_forget(const ty_saved *saved);

#endif
