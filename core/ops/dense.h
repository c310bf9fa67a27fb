/* What the native kernels of products, convolution and pooling share. */
#ifndef TY_OPS_DENSE_H
#define TY_OPS_DENSE_H

#include "ops/conv.h"

/* The dtype in which their device kernels take values of `dtype`. Integers wrap alike at any width. */
static inline ty_dtype ty_dense_dtype(const ty_call *call, ty_dtype dtype) {
  return ty_is_floating(dtype) ? ty_kernel_dtype(call, dtype) : TY_INT64;
}

/* Fails unless the tensor arguments from `first` to `last` that are given have one dtype. It may be bool only if
   the first is empty. */
ty_status ty_check_operands(const ty_call *call, int first, int last);

/* Opens `tensor` contiguous and in `dtype`. The caller releases *held when it is done with *data. */
ty_status ty_open_packed(void **data, ty_tensor **held, ty_tensor *tensor, ty_dtype dtype);

/* Converts the first result to `dtype`, if it was computed in another. */
ty_status ty_narrow_result(ty_call *call, ty_dtype dtype);

/* A batch of images, or one alone. Those of one spatial dim have a height of 1. */
typedef struct {
  int spatial; /* 1 or 2 */
  bool batched;
  int64_t batch, channels, size[2];
} ty_images;

/* Reads the shape of a tensor argument, or the sizes in an `int[]`. */
ty_status ty_arg_images(ty_images *out, const ty_call *call, int index, int spatial);
ty_shape ty_images_shape(const ty_images *images);

/* The height and the width that an `int[]` gives, each from `least` to INT32_MAX. With one spatial dim, the height is
   `least`. A list of one stands for both. */
ty_status ty_arg_pair(int64_t out[2], const ty_call *call, int index, int spatial, int64_t least);

/* How many inputs a window covers. Fails if the sums that ty_slide promises could overflow. */
ty_status ty_window_span(int64_t *out, const ty_slide *slide);
/* Sets `outputs` to the windows that fit. `ceil_mode` adds one that overhangs the end, if it starts inside. */
ty_status ty_count_windows(ty_slide *slide, bool ceil_mode);

#endif
