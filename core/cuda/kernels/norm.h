#ifndef TY_CUDA_KERNELS_NORM_H
#define TY_CUDA_KERNELS_NORM_H

/* The operands of a norm's walks. OTHER is the bias going forward, and the gradient going backward. The last two are
   the mean and r of each set. */
enum { TY_NORM_INPUT, TY_NORM_OTHER, TY_NORM_WEIGHT, TY_NORM_OUTPUT, TY_NORM_MEAN, TY_NORM_SCALE, TY_NORM_OPERANDS };

enum { TY_NORM_SUMS = 5 }; /* numbers that describe a part of a set */

#endif
