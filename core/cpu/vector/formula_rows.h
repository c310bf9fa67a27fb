/* Compiles every formula for one type as a row kernel. The file that includes this defines the types T and U, the name
   ROWS of the table, and if T is a float, REAL and the name SHORTCUTS of a second table. */
#ifndef TY_CPU_VECTOR_FORMULA_ROWS_H
#define TY_CPU_VECTOR_FORMULA_ROWS_H

#include "cpu/vector/math.h"
#include "cpu/vector/tiles.h"
#include "formulas/formula.h"

#ifdef REAL
#include "cpu/vector/libm.h"
#include "formulas/real.h"
#define OWN_FORMULAS "formulas/real.def"
#else
#include "formulas/integer.h"
#define OWN_FORMULAS "formulas/integer.def"
#endif

#define OPERAND(name, k, count)                                                                                        \
  __attribute__((unused)) const T name = (count) > (k) ? in[(count) > (k) ? (k) : 0][i] : 0

#define TY_OP TY_FORMULA
#define TY_FORMULA(name, inputs, parameters, traits, expression)                                                       \
  static void name##_row(void *const *data, int64_t n, const void *context) {                                          \
    (void)context;                                                                                                     \
    enum { COUNT = (inputs) + (parameters) };                                                                          \
    void *out = data[0];                                                                                               \
    const T *in[COUNT];                                                                                                \
    for (int k = 0; k < COUNT; k++) in[k] = data[k + 1];                                                               \
    _Pragma("omp simd") for (int64_t i = 0; i < n; i++) {                                                              \
      OPERAND(a, 0, COUNT);                                                                                            \
      OPERAND(b, 1, COUNT);                                                                                            \
      OPERAND(c, 2, COUNT);                                                                                            \
      OPERAND(d, 3, COUNT);                                                                                            \
      OPERAND(e, 4, COUNT);                                                                                            \
      if ((traits)&TEST)                                                                                               \
        ((uint8_t *)out)[i] = (uint8_t)(expression);                                                                   \
      else                                                                                                             \
        ((T *)out)[i] = (T)(expression);                                                                               \
    }                                                                                                                  \
  }
#include "formulas/common.def"
#include OWN_FORMULAS
#undef TY_FORMULA

#define TY_FORMULA(name, ...) [TY_FORMULA_##name] = name##_row,
ty_row_kernel *const TY_ISA(ROWS)[TY_FORMULAS] = {
#include "formulas/common.def"
#include OWN_FORMULAS
};

#ifdef REAL
#include "cpu/vector/shortcuts.h"
#endif

#endif
