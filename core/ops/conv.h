/* The device kernels of convolution, pooling and patches. Their arrays are contiguous, and of a ty_dense_dtype. */
#ifndef TY_OPS_CONV_H
#define TY_OPS_CONV_H

#include "formulas/slide.h"
#include "ops/backend.h"

/* The three arrays of a convolution, of which each kernel writes one. None of them is empty. */
typedef struct {
  ty_dtype dtype;
  int64_t batch, groups;
  int64_t sources, filters; /* the input and the output channels of one group */
  ty_slide y, x;
  void *input;      /* [batch][groups][sources][y.inputs][x.inputs] */
  void *weight;     /* [groups][filters][sources][y.taps][x.taps] */
  void *output;     /* [batch][groups][filters][y.outputs][x.outputs] */
  const void *bias; /* NULL, or one for each channel of the input or output that is written */
} ty_conv;

typedef struct {
  ty_dtype dtype;
  int64_t planes;
  ty_slide y, x;
  bool adaptive;       /* the windows share out the inputs evenly: only `inputs` and `outputs` apply */
  int64_t interleaved; /* unless 0, the input has its channels last, and there are so many of them */
  bool count_padding;  /* a mean counts the taps that fall on padding */
  int64_t divisor;     /* unless 0, it replaces that count */
  void *input;         /* [planes][y.inputs][x.inputs], and of floats below float64 only if int32 can count a plane */
  void *output;        /* [planes][y.outputs][x.outputs], and not empty */
  int64_t *positions;  /* of each maximum in its plane, from 1 */
} ty_pooling;

/* Each element of an image is the sum of the taps that fall on it. Both arrays are contiguous, and not empty. */
typedef struct {
  ty_dtype dtype; /* float32 or float64 */
  int64_t planes;
  ty_slide y, x;
  const void *patches; /* [planes][y.taps][x.taps][y.outputs][x.outputs] */
  void *images;        /* [planes][y.inputs][x.inputs] */
} ty_folding;

typedef ty_status ty_conv_kernel(const ty_conv *conv);
typedef ty_status ty_pooling_kernel(const ty_pooling *pooling);

/* A kernel that is named for `input` or `weight` writes the gradient of that array, given the output's. */
typedef enum { TY_CONV_OUTPUT, TY_CONV_INPUT, TY_CONV_WEIGHT, TY_CONV_KERNELS } ty_conv_kind;
typedef enum { TY_MAX_OUTPUT, TY_MAX_INPUT, TY_MEAN_OUTPUT, TY_MEAN_INPUT, TY_POOLING_KERNELS } ty_pooling_kind;

enum { TY_DEPTHWISE_TAPS = 128, TY_DEPTHWISE_GROUPS = 16 };

typedef struct ty_conv_kernels {
  ty_status (*convolve)(const ty_conv *conv, ty_conv_kind kind);
  /* TY_MAX_INPUT fails on a position outside the plane. */
  ty_status (*pool)(const ty_pooling *pooling, ty_pooling_kind kind);
  bool lean_pooling; /* the kernels for an output take an `interleaved` input, and NULL for `positions` */
  /* As `convolve`, for one source and one filter a group, with the channels of `input` and `output` last. It takes at
     most TY_DEPTHWISE_TAPS taps, at least TY_DEPTHWISE_GROUPS groups, and floats. May be NULL. */
  ty_status (*depthwise)(const ty_conv *conv, ty_conv_kind kind);
  void (*fold)(const ty_folding *folding); /* only on the CPU */
} ty_conv_kernels;

#endif
