/* The device kernels that combine the elements along some axes: reductions, scans, softmax and the class loss.
 */
#ifndef TY_OPS_REDUCE_H
#define TY_OPS_REDUCE_H

#include "ops/backend.h"

/* A NaN beats every number in MAX, MIN, ARGMAX and ARGMIN, and the first of equal elements wins. */
typedef enum {
  TY_REDUCE_SUM,
  TY_REDUCE_MAX,
  TY_REDUCE_MIN,
  TY_REDUCE_ARGMAX,
  TY_REDUCE_ARGMIN,
  TY_REDUCE_LOGSUMEXP, /* of floats only */
  TY_REDUCE_NANSUM,    /* of floats only; a NaN counts as 0 */
  TY_REDUCE_PRODUCT,
  TY_REDUCE_SQUARES,   /* their sum, of floats only. No op asks for it: the CPU's fused kernels do. */
  TY_REDUCE_VARIANCE,  /* the sum of the squared deviations from the mean, over the divisor; of floats, on the CPU */
  TY_REDUCE_DEVIATION, /* the root of that */
  TY_REDUCE_KINDS,
} ty_reduce_kind;

/* The dtype of the values that a reduction's kernel writes. */
static inline ty_dtype ty_reduced_dtype(ty_reduce_kind kind, ty_dtype input) {
  if (ty_is_floating(input)) return ty_math_dtype(input);
  bool grows = kind == TY_REDUCE_SUM || kind == TY_REDUCE_PRODUCT;
  return !grows && (input == TY_BOOL || input == TY_UINT8) ? input : TY_INT64;
}

static inline bool ty_is_spread(ty_reduce_kind kind) {
  return kind == TY_REDUCE_VARIANCE || kind == TY_REDUCE_DEVIATION;
}

/* The kind that combines the results for several parts of the elements. It is not for positions or spreads. */
static inline ty_reduce_kind ty_joining_kind(ty_reduce_kind kind) {
  return kind == TY_REDUCE_NANSUM || kind == TY_REDUCE_SQUARES ? TY_REDUCE_SUM : kind;
}

typedef struct {
  ty_reduce_kind kind;
  ty_array input;     /* not empty */
  uint32_t axes;      /* bit n is set if axis n is reduced */
  double divisor;     /* of a sum of floats */
  void *values;       /* contiguous over the other axes */
  int64_t *positions; /* likewise, for ARGMAX and ARGMIN; they count row-major through the reduced axes, from 1 */
} ty_reduction;

/* A contiguous array, not empty, seen as outer x length x inner: a line runs along `length`. */
typedef struct {
  int64_t outer, length, inner;
} ty_lines;

static inline ty_lines ty_lines_along(const ty_tensor *tensor, int axis) {
  ty_lines lines = {1, tensor->ndim ? tensor->shape[axis] : 1, 1};
  for (int k = 0; k < axis; k++) lines.outer *= tensor->shape[k];
  for (int k = axis + 1; k < tensor->ndim; k++) lines.inner *= tensor->shape[k];
  return lines;
}

/* How output i of a line follows from y, the output before it, and x, input i. The first output is the first input.
   Integers wrap. In MAX and MIN a NaN beats every number. The last two are of floats only. */
typedef enum {
  TY_SCAN_SUM,       /* y + x */
  TY_SCAN_PRODUCT,   /* y * x */
  TY_SCAN_MAX,       /* the greater */
  TY_SCAN_MIN,       /* the lesser */
  TY_SCAN_LOGSUMEXP, /* log(exp(y) + exp(x)), which is x if both are the same infinity */
  TY_SCAN_AFFINE,    /* y * factor + x */
} ty_scan_kind;

/* A running sum, or the like, along each line. Floats run in double precision, and are rounded as they are stored. */
typedef struct {
  ty_dtype dtype;
  bool reverse;  /* from the last element to the first */
  bool by_lines; /* only for sums and products on the CPU: the input is laid out as outer x inner x length */
  ty_lines lines;
  const void *input;
  void *output;
  ty_scan_kind kind;
  /* For TY_SCAN_AFFINE, laid out like the input. Factor i links elements i - 1 and i, in either direction, so the
     first of a line is never used. */
  const void *factors;
  /* For TY_SCAN_MAX and TY_SCAN_MIN, on the CPU, NULL or laid out like the output: where along the line each output
     was last seen. */
  int64_t *positions;
} ty_scan;

/* Normalises each line of floats, the 16-bit ones in float32. */
typedef struct {
  ty_dtype dtype;
  bool log;
  ty_lines lines;
  const void *input; /* going backward, the forward result */
  const void *grad;  /* NULL going forward */
  void *output;
} ty_softmax;

typedef enum { TY_LOSS_NONE, TY_LOSS_MEAN, TY_LOSS_SUM } ty_loss_reduction;

/* The negative log-likelihood, or its gradient. */
typedef struct {
  ty_array scores;       /* of a floating dtype; going backward, zeros that become the gradient */
  int class_axis;        /* of `scores` */
  const int64_t *labels; /* contiguous over the other axes */
  int64_t count;         /* of the labels */
  int64_t ignored;       /* the label that adds nothing */
  ty_loss_reduction reduction;
  void *loss; /* like `labels` for TY_LOSS_NONE, else one element; going backward, its gradient */
} ty_class_loss;

typedef struct ty_reduce_kernels {
  ty_status (*reduce)(const ty_reduction *reduction);
  ty_status (*scan)(const ty_scan *scan);
  ty_status (*softmax)(const ty_softmax *softmax);
  /* Both fail on a label that is no class. */
  ty_status (*nll_loss)(const ty_class_loss *loss);
  ty_status (*nll_loss_backward)(const ty_class_loss *loss);
} ty_reduce_kernels;

#endif
