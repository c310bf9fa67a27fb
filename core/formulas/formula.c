#include "formulas/formula.h"

#define TY_FORMULA(name, inputs, parameters, traits, expression)                                                       \
  [TY_FORMULA_##name] = {inputs, (inputs) + (parameters), (traits) | FILE_TRAITS},
#define TY_OP TY_FORMULA

const ty_signature ty_signatures[TY_FORMULAS] = {
#define FILE_TRAITS PLAIN
#include "formulas/common.def"
#undef FILE_TRAITS
#define FILE_TRAITS INTEGERS_ONLY
#include "formulas/integer.def"
#undef FILE_TRAITS
#define FILE_TRAITS REALS_ONLY
#include "formulas/real.def"
};
