/* Convolutions by cuDNN 8 or 9. */
#ifndef TY_CUDA_CUDNN_H
#define TY_CUDA_CUDNN_H

#include "ops/conv.h"

enum { TY_CUDNN_ALIGNMENT = 16, TY_CUDNN_MOST_ELEMENTS = INT32_MAX };

/* Leaves out the bias, and if `accumulate`, adds to the array that it writes. The arrays are floats within the limits
   above, and the outputs are just the windows that fit. *done is false if cuDNN has no algorithm for the convolution
   that is accurate and gives the same bits every time. */
ty_status ty_cudnn_convolve(bool *done, const ty_conv *conv, ty_conv_kind kind, bool accumulate);

#endif
