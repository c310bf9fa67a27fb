/* A derivative given as one formula for each input. What a formula reads is known at declaration, so recording a call
   runs no script and saves only what the needed gradients use. */
#ifndef TY_AUTOGRAD_FORMULAS_H
#define TY_AUTOGRAD_FORMULAS_H

#include "autograd/record.h"

enum { TY_MAX_READS = 64 };

/* Beside the public tags, in `integers`: a shape, and the shapes of a list, each as its length and then its sizes. */
enum { TY_V_SHAPE = TY_V_BOOLS + 1, TY_V_SHAPES };

typedef struct ty_formulas ty_formulas;

typedef struct {
  /* Runs the host's `formula` for the input `param` on `count` values. *out is owned, after a failure too: a tensor, or
     for a list of `entries` tensors as many, of which any may be NULL. */
  ty_status (*run)(ty_value *out, ty_engine *engine, int formula, const ty_value *values, int count,
                   const ty_param *param, int entries, bool builtin);
  void (*drop)(ty_engine *engine, int formula);
} ty_formula_host;

/* `word` is the op's, and `node_name` may be NULL. With `once`, a second derivative is an error. */
ty_status ty_formulas_new(ty_formulas **out, ty_engine *engine, ty_schema *schema, const char *word,
                          const ty_formula_host *host, const char *node_name, bool once);
/* Gives parameter `param` a formula that reads `names`. Takes the host's `handle` unless it fails. */
ty_status ty_formulas_add(ty_formulas *self, int param, int handle, const char *const *names, int count);

static inline ty_derivative *ty_formulas_derivative(ty_formulas *self) { return (ty_derivative *)self; }

/* "ScaledMulBackward" for the op demo::scaled_mul. */
void ty_node_name(char name[2 * TY_MAX_NAME], const char *op_name);

#endif
