/* The formulas in int16. */
#include <stdint.h>

typedef int16_t T;
typedef uint32_t U;
#define ROWS ty_int16_rows
#include "cpu/vector/formula_rows.h"
