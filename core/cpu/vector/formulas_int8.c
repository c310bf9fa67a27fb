/* The formulas in int8. */
#include <stdint.h>

typedef int8_t T;
typedef uint32_t U;
#define ROWS ty_int8_rows
#include "cpu/vector/formula_rows.h"
