/* The formulas in int32. */
#include <stdint.h>

typedef int32_t T;
typedef uint32_t U;
#define ROWS ty_int32_rows
#include "cpu/vector/formula_rows.h"
