/* A call can fail after it has written in place and before that is recorded: memory runs out, or a script's kernel,
   forward or jvp raises. The tensor's history and tangents then describe values that are gone, so it is spoilt: every
   derivative through it is an error. What that takes is allocated before the call runs. */
#ifndef TY_AUTOGRAD_SPOILING_H
#define TY_AUTOGRAD_SPOILING_H

#include "autograd/recording.h"

/* Makes a node that watches the set of arguments `writable` of a surveyed call. The caller owns *out, after a failure
   too. */
ty_status ty_prepare_spoiling(ty_node **out, const ty_recording *recording, uint32_t writable);

/* After the call has failed, and while its arguments live: spoils those that it has written to. Cannot fail. With
   `declared`, a tensor that had no derivatives is spoilt only if it is in that list. */
void ty_spoil_written(ty_node *node, const ty_value *declared);

#endif
