#include "cpu/small_linalg.h"

#include "cpu/specialised.h"

#include <math.h>

enum { MOST_ORDER = 10, MOST_COLUMNS = 12 };

#define TY_TEMPLATE "cpu/small_linalg_typed.h"
#define TY_TEMPLATE_WIDE
#include "cpu/each_dtype.h"

const ty_small_linalg *ty_small_linalg_for(ty_dtype dtype, int n, int columns) {
  if (n > MOST_ORDER || columns > MOST_COLUMNS) return NULL;
  return dtype == TY_FLOAT32 ? &routines_float32 : &routines_float64;
}
