/* The formulas in int64. */
#include <stdint.h>

typedef int64_t T;
typedef uint64_t U;
#define ROWS ty_int64_rows
#include "cpu/vector/formula_rows.h"
