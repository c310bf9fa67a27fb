/* The formulas in float32. */
typedef float T, U;
#define REAL
#define ROWS ty_float32_rows
#define SHORTCUTS ty_float32_shortcuts
#include "cpu/vector/formula_rows.h"
