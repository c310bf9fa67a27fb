/* Writes that functionalize has turned into new tensors. The storage that was written to keeps them, so that whatever
   opens its bytes finds them there: `item`, a kernel that closes over the tensor, a backward pass long afterwards. */
#ifndef TY_TRANSFORMS_DEFERRED_H
#define TY_TRANSFORMS_DEFERRED_H

#include "tensor/storage.h"

/* Says that the elements of `target` are those of `value`, which lies on another storage and is never written to.
   That replaces what was said under `key`; a NULL `value` only withdraws it. */
ty_status ty_defer_write(ty_tensor *target, int64_t key, ty_tensor *value);

/* The value that the storage of `self` has under `key`, borrowed. NULL if there is none, or if the bytes have been
   written to since, so that they are the newer. */
ty_tensor *ty_deferred_value(const ty_tensor *self, int64_t key);

#endif
