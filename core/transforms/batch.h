/* The tensors inside vmap. Each has the geometry of one example, on a storage that has no bytes and stands for a batch.
   Views and autograd treat them as any others. Every other op stops at the key Batched, below autograd, where the host
   runs it on all the examples at once. */
#ifndef TY_TRANSFORMS_BATCH_H
#define TY_TRANSFORMS_BATCH_H

#include "dispatch/dispatch.h"
#include "tensor/storage.h"

/* What a batched storage has in place of deferred writes. */
typedef struct {
  ty_deferred head;
  ty_batch_level level;
  ty_tensor *all; /* owned; example n is its slice n, which is dense. It may be batched at a lower level. */
  char *own_data; /* what the storage is to free */
  size_t own_bytes;
  bool borrowed; /* others see the elements of `all`, or the examples share them, so a write needs a copy first */
  bool written;
  uint32_t version; /* of `all`, before the write that is under way or was the last */
} ty_batch;

/* A mapped argument, as the caller gave it, whose copy the function has written to. */
typedef struct ty_outdated {
  ty_tensor *source; /* owned */
  struct ty_outdated *next;
} ty_outdated;

/* While it is in the engine's list, code runs once for each example of the level. */
typedef struct ty_batch_scope {
  ty_batch_level level;
  int64_t lane; /* from 1: the one example that a loop is at, whose values can be read; else 0 */
  bool summed;  /* only the sum over the examples of a product's result will be used */
  struct ty_batch_scope *outer;
  ty_outdated *outdated; /* owned */
} ty_batch_scope;

/* Refuses the bytes, except in a lane. */
ty_status ty_batch_flush(ty_tensor *self, bool writing);

/* NULL for a tensor that is not batched. */
static inline ty_batch *ty_batch_of(const ty_tensor *self) {
  ty_deferred *head = self->storage->deferred;
  return head && head->flush == ty_batch_flush ? (ty_batch *)head : NULL;
}

/* Whether that write has reached the examples of `self`, as it may have even if it then failed. */
static inline bool ty_batch_was_reached(const ty_tensor *self) {
  const ty_batch *batch = ty_batch_of(self);
  return batch && batch->version != ty_version_count(batch->all);
}

/* The innermost scope of a level, or NULL once it has ended. */
const ty_batch_scope *ty_batch_scope_of(const ty_engine *engine, int64_t level);
/* The failure for a tensor of a level that has ended. */
ty_status ty_batch_escaped(void);

/* Adds to the outdated arguments of a scope, and forgets them all. */
ty_status ty_batch_outdate(ty_batch_scope *scope, ty_tensor *source);
void ty_batch_forget_outdated(ty_batch_scope *scope, ty_engine *engine);
/* Whether the two may have an element in common. Unlike ty_may_overlap, it tells the columns of a matrix apart. */
bool ty_batch_may_meet(const ty_tensor *a, const ty_tensor *b);
/* Fails for a tensor on the memory of an outdated argument, since a read would miss the write. */
ty_status ty_batch_check_current(const ty_tensor *self);

/* Whether `all` lies in memory as a batch must. `stride` gets strides with which it would. */
bool ty_batch_fits(int64_t *stride, const ty_tensor *all);
/* The tensor that stands for each slice of `all`, which fits. A borrowed one shares its count of writes. */
ty_status ty_batch_wrap(ty_tensor **out, ty_tensor *all, int64_t level, bool borrowed);
/* Makes every tensor on the storage of `self` stand for the rows of `all`, which each have as many elements as that. */
ty_status ty_batch_replace(ty_tensor *self, ty_tensor *all, int64_t level);
/* The examples of a batched tensor along a new first dim: a view, with no history. */
ty_status ty_batch_unwrap(ty_tensor **out, ty_tensor *self);
/* The same for every level that *self has, in its place. *self is owned. */
ty_status ty_batch_unwrap_fully(ty_tensor **self);

/* The engine's kernel for the key Batched. */
ty_status ty_batch_kernel(ty_call *call);

#endif
