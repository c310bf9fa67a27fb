/* The formulas in float64. */
typedef double T, U;
#define REAL
#define ROWS ty_float64_rows
#define SHORTCUTS ty_float64_shortcuts
#include "cpu/vector/formula_rows.h"
