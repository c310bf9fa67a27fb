/* Defines the table REAL_KERNELS for the type `real`. */
#include "cpu/dense/batch.h"
#include "cpu/dense/conv.h"
#include "cpu/dense/depthwise.h"
#include "cpu/dense/means.h"

const ty_dense_kernels REAL_KERNELS = {
    .multiply = multiply_batch,
    .convolve = {[TY_CONV_OUTPUT] = conv_output, [TY_CONV_INPUT] = conv_input, [TY_CONV_WEIGHT] = conv_weight},
    .depthwise = convolve_depthwise,
    .pool = {[TY_MAX_OUTPUT] = max_output,
             [TY_MAX_INPUT] = max_input,
             [TY_MEAN_OUTPUT] = mean_output,
             [TY_MEAN_INPUT] = mean_input},
};
