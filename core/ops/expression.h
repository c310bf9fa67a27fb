/* The graph behind pending tensors. An expression's values never change, though it may come to hold them otherwise. */
#ifndef TY_OPS_EXPRESSION_H
#define TY_OPS_EXPRESSION_H

#include "ops/pending.h"
#include "tensor/storage.h"

typedef struct ty_expression ty_expression;

typedef struct {
  ty_expression *expression; /* owned; NULL for a number */
  ty_element number;
} ty_expression_operand;

/* A leaf, which reads a tensor, or a formula. A storage's `fused` is the formula that it waits for, which it owns, or
   the first of the leaves that read it, which own it. */
struct ty_expression {
  ty_deferred head;
  ty_engine *engine;
  uint32_t refs;
  int term; /* where the chain that was built last has it, if it does */
  ty_dtype dtype;

  ty_tensor *values; /* of a leaf: owned, and seen by nothing else; NULL for a formula */
  ty_expression *previous, *next;

  ty_storage *storage; /* that waits for the formula, or NULL */
  ty_device device;
  ty_formula formula;
  ty_dtype math;
  ty_expression_operand operands[TY_MAX_FORMULA_OPERANDS];
  int terms; /* in its chain, when it was made */
  int runs;  /* passes that have computed it and kept nothing */
  ty_shape shape;
  int64_t stride[TY_MAX_DIMS];
};

/* `like` gives the geometry and the device of the values. The caller owns *out. */
ty_status ty_expression_new(ty_expression **out, const ty_application *application, const ty_tensor *like);
/* Accepts NULL. */
void ty_expression_release(ty_expression *self);

#define TY_AUTO_EXPRESSION __attribute__((cleanup(ty_expression_release_at)))
static inline void ty_expression_release_at(ty_expression **variable) { ty_expression_release(*variable); }

/* The formula that a storage waits for, borrowed, or NULL. */
static inline ty_expression *ty_awaited(const ty_storage *storage) {
  ty_expression *first = (ty_expression *)storage->fused;
  return first && !first->values ? first : NULL;
}

/* Makes a storage that no leaf reads wait for a formula, in place of any other. */
void ty_await(ty_storage *storage, ty_expression *formula);
/* Turns a formula into a leaf that reads `values`, which it takes. Its storage waits no more. */
void ty_expression_resolve(ty_expression *self, ty_tensor *values);

/* chain.c */

/* Whether a formula has been computed so often that it is cheaper to write. */
bool ty_is_overworked(const ty_expression *self);
/* Evaluates operands of a formula until a chain of `limit` terms holds what is left of it. */
ty_status ty_expression_shorten(ty_expression *self, int limit);
/* Resolves formulas[0], and in the same pass as many of the others as fit. */
ty_status ty_expressions_evaluate(ty_expression *const *formulas, int count);
/* These two leave the formula as it is. */
ty_status ty_expression_write(ty_expression *self, const ty_array *out);
ty_status ty_expression_reduce(ty_expression *self, ty_reduction *reduction);

#endif
