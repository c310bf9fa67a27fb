/* Where a view lies in its storage. Autograd follows views by this alone, whichever ops made them. */
#ifndef TY_DISPATCH_WINDOW_H
#define TY_DISPATCH_WINDOW_H

#include "dispatch/dispatch.h"

typedef struct {
  ty_shape shape;
  int64_t stride[TY_MAX_DIMS];
  int64_t offset;
} ty_window;

/* The geometry of `self`, with its offset counted from `origin`. */
ty_window ty_window_of(const ty_tensor *self, int64_t origin);
/* That window on the storage of `whole`, as a differentiable view of `whole`. */
ty_status ty_look_through(ty_tensor **out, ty_tensor *whole, ty_window *window);
/* An uninitialised tensor with the window's shape and strides. */
ty_status ty_empty_window(ty_tensor **out, ty_engine *engine, ty_window *window, ty_dtype dtype, ty_device device);
/* Whether the two have the same shape and, where it matters, the same strides. */
bool ty_same_layout(const ty_tensor *a, const ty_tensor *b);

#endif
