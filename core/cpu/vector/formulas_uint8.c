/* The formulas in uint8. */
#include <stdint.h>

typedef uint8_t T;
typedef uint8_t U;
#define ROWS ty_uint8_rows
#include "cpu/vector/formula_rows.h"
