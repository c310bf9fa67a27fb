#include "dispatch/window.h"

ty_window ty_window_of(const ty_tensor *self, int64_t origin) {
  ty_window window = {.shape = ty_shape_of(self), .offset = self->offset - origin};
  for (int axis = 0; axis < self->ndim; axis++) window.stride[axis] = self->stride[axis];
  return window;
}

ty_status ty_look_through(ty_tensor **out, ty_tensor *whole, ty_window *window) {
  ty_window own = ty_window_of(whole, 0);
  return TY_CALL(out, whole->object.engine, TY_OP_AS_STRIDED, ty_tensor_value(whole),
                 ty_ints(window->shape.ndim, window->shape.size), ty_ints(window->shape.ndim, window->stride),
                 ty_int(window->offset), ty_ints(own.shape.ndim, own.stride), ty_int(own.offset));
}

ty_status ty_empty_window(ty_tensor **out, ty_engine *engine, ty_window *window, ty_dtype dtype, ty_device device) {
  return TY_CALL(out, engine, TY_OP_EMPTY_STRIDED, ty_ints(window->shape.ndim, window->shape.size),
                 ty_ints(window->shape.ndim, window->stride), ty_dtype_value(dtype), ty_device_value(device));
}

bool ty_same_layout(const ty_tensor *a, const ty_tensor *b) {
  if (!ty_same_shape(a, b)) return false;
  for (int axis = 0; axis < a->ndim; axis++)
    if (a->shape[axis] > 1 && a->stride[axis] != b->stride[axis]) return false;
  return true;
}
