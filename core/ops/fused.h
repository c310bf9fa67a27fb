/* The device kernels that run a chain of formulas in one pass over memory. */
#ifndef TY_OPS_FUSED_H
#define TY_OPS_FUSED_H

#include "ops/elementwise.h"
#include "ops/reduce.h"
#include "tensor/iterator.h"

enum { TY_MAX_TERMS = 112, TY_NO_ARRAY = -1 };

typedef enum { TY_TERM_LOAD, TY_TERM_NUMBER, TY_TERM_FORMULA } ty_term_kind;

/* One value for each element. A formula converts its operands to `math` and its result to `dtype`, and gives the very
   bits that ty_map would, whichever terms stand around it: a backward step may compare them with an earlier pass's. */
typedef struct {
  ty_term_kind kind;
  ty_dtype dtype;
  int array; /* that a load reads, or that a formula's values are also written to; else TY_NO_ARRAY */
  ty_element number;
  ty_formula formula;
  ty_dtype math;
  uint8_t operands[TY_MAX_FORMULA_OPERANDS]; /* earlier terms */
} ty_term;

typedef struct {
  int count, array_count;
  ty_term terms[TY_MAX_TERMS];
  /* They have one shape, which is not empty, and the first is written. One that is written shares no memory with
     another, except that the last term's may be the same elements as one that is loaded. */
  ty_array arrays[TY_MAX_OPERANDS];
} ty_chain;

typedef struct ty_fused_kernels {
  ty_status (*map)(const ty_chain *chain);
  /* Reduces the values of the last term in place of writing them. arrays[0] is the reduction's input: it has no gaps
     and no memory. The reduction has no positions. */
  ty_status (*reduce)(const ty_chain *chain, const ty_reduction *reduction);
} ty_fused_kernels;

#endif
