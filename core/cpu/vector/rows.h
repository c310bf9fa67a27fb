/* Finds the row kernel of a formula. */
#ifndef TY_CPU_VECTOR_ROWS_H
#define TY_CPU_VECTOR_ROWS_H

#include "cpu/vector/math.h"
#include "cpu/vector/tiles.h"
#include "formulas/formula.h"

/* A formula in the dtype of its arithmetic. It is also the context of its kernel. */
typedef struct {
  ty_formula formula;
  ty_dtype dtype;
} ty_typed_formula;

typedef ty_row_kernel *const ty_formula_rows[TY_FORMULAS];
extern ty_formula_rows TY_ISA(ty_uint8_rows), TY_ISA(ty_int8_rows), TY_ISA(ty_int16_rows), TY_ISA(ty_int32_rows),
    TY_ISA(ty_int64_rows), TY_ISA(ty_float32_rows), TY_ISA(ty_float64_rows);
/* Faster kernels for a few costly formulas; NULL for the others. */
extern ty_formula_rows TY_ISA(ty_int64_shortcuts), TY_ISA(ty_float32_shortcuts), TY_ISA(ty_float64_shortcuts);

static inline ty_row_kernel *ty_plain_row(ty_typed_formula typed) {
  static ty_formula_rows *const tables[TY_DTYPES] = {
      [TY_BOOL] = &TY_ISA(ty_uint8_rows),      [TY_UINT8] = &TY_ISA(ty_uint8_rows),
      [TY_INT8] = &TY_ISA(ty_int8_rows),       [TY_INT16] = &TY_ISA(ty_int16_rows),
      [TY_INT32] = &TY_ISA(ty_int32_rows),     [TY_INT64] = &TY_ISA(ty_int64_rows),
      [TY_FLOAT32] = &TY_ISA(ty_float32_rows), [TY_FLOAT64] = &TY_ISA(ty_float64_rows),
  };
  return (*tables[typed.dtype])[typed.formula];
}

static inline ty_row_kernel *ty_costly_row(ty_typed_formula typed) {
  static ty_formula_rows *const tables[TY_DTYPES] = {[TY_INT64] = &TY_ISA(ty_int64_shortcuts),
                                                     [TY_FLOAT32] = &TY_ISA(ty_float32_shortcuts),
                                                     [TY_FLOAT64] = &TY_ISA(ty_float64_shortcuts)};
  ty_formula_rows *shortcuts = tables[typed.dtype];
  return shortcuts && (*shortcuts)[typed.formula] ? (*shortcuts)[typed.formula] : ty_plain_row(typed);
}

/* A function's vector and scalar forms can differ in the last place. Padding the end of a row to a whole vector gives
   a value the same result wherever it stands. */
static inline void ty_padded_row(void *const *data, int64_t n, const void *context) {
  const ty_typed_formula *typed = context;
  ty_row_kernel *row = ty_costly_row(*typed);
  int64_t size = ty_dtype_size(typed->dtype), rest = n * size % TY_VECTOR_BYTES, whole = n * size - rest;
  int shift = __builtin_ctzll(size);
  if (whole) row(data, whole >> shift, NULL);
  if (!rest) return;
  _Alignas(TY_VECTOR_BYTES) char pads[1 + TY_MAX_FORMULA_OPERANDS][TY_VECTOR_BYTES];
  void *padded[1 + TY_MAX_FORMULA_OPERANDS] = {pads[0]};
  for (int k = 1; k <= ty_signatures[typed->formula].operands; k++) {
    memset(pads[k], 0x3F, TY_VECTOR_BYTES); /* floats between 0 and 1, on which no function takes a slow path */
    padded[k] = memcpy(pads[k], (char *)data[k] + whole, rest);
  }
  row(padded, TY_VECTOR_BYTES >> shift, NULL);
  memcpy((char *)data[0] + whole, pads[0], rest);
}

static inline ty_row_kernel *ty_row_for(ty_typed_formula typed) {
  return (ty_signatures[typed.formula].traits & (COSTLY | TEST)) == COSTLY ? ty_padded_row : ty_plain_row(typed);
}

#endif
