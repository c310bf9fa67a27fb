/* The device kernels that fuse a layer over a whole sequence. A device without them runs the layers as other ops. */
#ifndef TY_OPS_SEQUENCE_H
#define TY_OPS_SEQUENCE_H

#include "ops/backend.h"

/* A matrix for each head. The strides count elements, and are 0 along what is broadcast. */
typedef struct {
  void *data;
  int64_t batch[TY_MAX_DIMS], row, column;
} ty_heads;

/* weights = softmax(scale * query key' + mask), or 0 in a row whose scores are all -inf. No size is 0. What is written
   has adjacent columns and is apart from the rest. */
typedef struct {
  ty_dtype dtype; /* float32 or float64 */
  ty_shape batch;
  int64_t heads; /* the elements of `batch` */
  int64_t queries, keys, features, value_features;
  double scale;
  bool causal;    /* a query sees no key after its own position */
  bool bool_mask; /* the mask's elements are bools, and false stands for -inf */
  ty_heads query, key, value;
  ty_heads mask;                             /* its data may be NULL */
  ty_heads output;                           /* or, backward, its gradient */
  ty_heads query_grad, key_grad, value_grad; /* only backward */
} ty_attention;

/* One layer of an LSTM in one direction. Every array is contiguous, and no size is 0. `gates` holds the input, forget,
   candidate and output gates side by side, after their sigmoid or tanh; before it, they are projected + h weight'. */
typedef struct {
  ty_dtype dtype; /* float32 or float64 */
  int64_t steps, batch, hidden;
  void *weight;            /* 4 hidden x hidden */
  void *first_h, *first_c; /* batch x hidden; backward, `first_h` is not given */
  void *projected;         /* steps x batch x 4 hidden; backward, its gradient */
  void *h, *c, *gates;     /* steps x batch x hidden, or 4 hidden; backward, `h` is not given */
  void *h_grad, *c_grad, *gates_grad, *first_h_grad, *first_c_grad; /* only backward */
} ty_lstm;

/* The scratch memory of attention grows with the count of keys alone. */
typedef struct ty_sequence_kernels {
  /* output = weights value */
  ty_status (*attend)(const ty_attention *job);
  /* Writes the three gradients, each with a matrix for every head. */
  ty_status (*attend_backward)(const ty_attention *job);
  /* Writes `h`, `c` and `gates`. */
  ty_status (*lstm)(const ty_lstm *job);
  /* Writes `projected`, `first_h_grad` and `first_c_grad`. */
  ty_status (*lstm_backward)(const ty_lstm *job);
} ty_sequence_kernels;

/* Fails on a device that has none. */
static inline ty_status ty_sequence_kernels_of(const ty_sequence_kernels **out, const ty_call *call) {
  *out = ty_backend_of(call)->sequence;
  return *out ? TY_OK : ty_fail(TY_EVALUE, "there is no fused kernel on %s", ty_device_text(call->device).text);
}

#endif
