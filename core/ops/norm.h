/* The device kernels behind layer, RMS, group, instance and batch norm. */
#ifndef TY_OPS_NORM_H
#define TY_OPS_NORM_H

#include "ops/backend.h"

/* Which elements make up a set, that is, share a mean and a variance. */
typedef enum {
  TY_NORM_GROUPS, /* the channels x inner elements of each outer index and group: outer x groups sets */
  TY_NORM_POOLED, /* those of one group at all outer indices: one set a group */
  TY_NORM_RMS,    /* as GROUPS, but the mean is taken to be 0 */
} ty_norm_kind;

/* With `var` the mean of (input - mean)^2 over a set, r = 1 / sqrt(var + eps) and z = (input - mean) * r. The variance
   must stay accurate when the mean dwarfs the spread. Every array is contiguous. */
typedef struct {
  ty_dtype dtype;  /* of the other arrays: float32 or float64 */
  ty_dtype stored; /* of `input`, `grad` and `output`: the same, or a 16-bit float if the kernels take those */
  ty_norm_kind kind;
  int64_t outer, groups, channels, inner; /* the shape of `input`, `grad` and `output`; none is 0 */
  double eps;
  const void *input, *grad;
  const void *weight, *bias;     /* groups x channels */
  void *output;                  /* apart from the others */
  void *mean, *var;              /* one for each set */
  void *weight_grad, *bias_grad; /* groups x channels */
} ty_norm;

static inline int64_t ty_norm_sets(const ty_norm *norm) {
  return norm->kind == TY_NORM_POOLED ? norm->groups : norm->outer * norm->groups;
}

/* The elements in a set. */
static inline int64_t ty_norm_set_size(const ty_norm *norm) {
  return norm->channels * norm->inner * (norm->kind == TY_NORM_POOLED ? norm->outer : 1);
}

/* Each uses only the arrays that its comment names, besides `input`. The first three measure the sets themselves. */
typedef struct ty_norm_kernels {
  /* Writes `mean` and `var`. */
  ty_status (*moments)(const ty_norm *norm);
  /* output = z * weight + bias. It need not measure if `mean` and `var` are given. */
  ty_status (*forward)(const ty_norm *norm);
  /* With h = grad * weight, output = r * (h - mean(h) - z * mean(h * z)), where the means are over a set and
     TY_NORM_RMS leaves out mean(h). weight_grad and bias_grad are the sums of grad * z and of grad over outer and
     inner. */
  ty_status (*backward)(const ty_norm *norm);
  /* output = (input - mean) * weight + bias, with one channel and one given mean for each group. It is NULL on a device
     whose formulas broadcast as fast. */
  ty_status (*rescale)(const ty_norm *norm);
  bool takes_narrow;  /* `stored` may be a 16-bit float */
  bool takes_moments; /* `moments` writes float64, and `forward` may be given that */
} ty_norm_kernels;

#endif
