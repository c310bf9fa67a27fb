/* The scalar maths of elementwise ops, one line each in the .def files beside this:

     TY_FORMULA(name, inputs, parameters, traits, expression)

   The operands are a, b, c, d and e: first the inputs, which decide the dtype, then the parameters, which do not. All
   have the type T of the arithmetic. U is T, or for a signed integer an unsigned one, so that overflow wraps. A line
   that starts with TY_OP is also the whole kernel of the op of that name, whose arguments are its operands. */
#ifndef TY_FORMULAS_FORMULA_H
#define TY_FORMULAS_FORMULA_H

#include "formulas/types.h"

typedef enum {
#define TY_FORMULA(name, ...) TY_FORMULA_##name,
#define TY_OP TY_FORMULA
#include "formulas/common.def"
#include "formulas/integer.def"
#include "formulas/real.def"
#undef TY_OP
#undef TY_FORMULA
  TY_FORMULAS
} ty_formula;

enum {
  PLAIN = 0,
  NO_BOOL = 1 << 0,       /* refuses to compute in bool */
  LIFTS = 1 << 1,         /* integers and bool become the default float */
  ROUNDS = 1 << 2,        /* integers and bool stay as they are */
  TEST = 1 << 3,          /* the result is bool */
  LOGICAL = 1 << 4,       /* the inputs become bool */
  DIVIDES = 1 << 5,       /* an integer `b` must not be 0 */
  COSTLY = 1 << 6,        /* takes much longer than reading its operands */
  REALS_ONLY = 1 << 7,    /* every line of real.def */
  INTEGERS_ONLY = 1 << 8, /* every line of integer.def */
};

enum { TY_MAX_FORMULA_OPERANDS = 5 };

typedef struct {
  uint8_t inputs;
  uint8_t operands; /* inputs and parameters */
  uint16_t traits;
} ty_signature;

#ifndef __cplusplus
extern const ty_signature ty_signatures[TY_FORMULAS];
#endif

#endif
