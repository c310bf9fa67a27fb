#include "cpu/vector/cheap.h"

#include "cpu/vector/groups.h"
#include "ops/elementwise.h"

enum { OPERANDS = 4, VARYING = 2 }; /* only the first two may vary along a row */

#define GREATER(a, b) TY_SELECT(((a) < (b)) | ((b) != (b)), b, a)
#define LESSER(a, b) TY_SELECT(((a) > (b)) | ((b) != (b)), b, a)

#define EACH_FORMULA(X)                                                                                                \
  X(add, a + b)                                                                                                        \
  X(add_scaled, a + b * c)                                                                                             \
  X(sub, a - b)                                                                                                        \
  X(mul, (a * b))                                                                                                      \
  X(div, a / b)                                                                                                        \
  X(relu, TY_SELECT(a < 0, zero, a))                                                                                   \
  X(maximum, GREATER(a, b))                                                                                            \
  X(minimum, LESSER(a, b))                                                                                             \
  X(clamp, LESSER(GREATER(a, b), c))                                                                                   \
  X(nan_to_num, TY_SELECT(a != a, b, TY_SELECT(a == INFINITY, c, TY_SELECT(a == -INFINITY, d, a))))

typedef double doubles __attribute__((vector_size(TY_GROUP_BYTES)));
typedef ty_group formula(ty_dtype dtype, const ty_group *operands);

#define VALUE_AS(type, expression)                                                                                     \
  {                                                                                                                    \
    __attribute__((unused)) const type a = (type)operands[0], b = (type)operands[1], c = (type)operands[2],            \
                                       d = (type)operands[3], zero = {0};                                              \
    return (ty_group)(expression);                                                                                     \
  }
#define VALUE(name, expression)                                                                                        \
  TY_INLINE ty_group name##_value(ty_dtype dtype, const ty_group *operands) {                                          \
    if (dtype == TY_FLOAT64) VALUE_AS(doubles, expression)                                                             \
    VALUE_AS(ty_floats, expression)                                                                                    \
  }
EACH_FORMULA(VALUE) // NOLINT(misc-redundant-expression): the test for NaN

TY_INLINE int lanes_of(ty_dtype dtype) { return dtype == TY_FLOAT64 ? TY_FLOATS / 2 : TY_FLOATS; }

TY_INLINE ty_group load(ty_dtype dtype, const char *row, int64_t i) {
  if (ty_is_half(dtype)) return (ty_group)ty_load_halves(dtype, (const uint16_t *)row + i);
  ty_group group;
  memcpy(&group, row + i * ty_dtype_size(dtype), sizeof group);
  return group;
}

/* A number has the dtype of the arithmetic. Subtracting zero changes nothing, not even the sign of a zero. */
TY_INLINE ty_group spread(ty_dtype dtype, bool number, const void *element) {
  if (dtype == TY_FLOAT64) return (ty_group)(*(const double *)element - (doubles){0});
  float value =
      ty_is_half(dtype) && !number ? ty_from_half(dtype, *(const uint16_t *)element) : *(const float *)element;
  return (ty_group)(value - (ty_floats){0});
}

typedef struct {
  ty_group front, back;
} pair;

/* Bit k of `varying` is set if operand k comes from its row. */
TY_INLINE pair compute(formula *value, ty_dtype dtype, int varying, const char *const *rows, const ty_group *constants,
                       int64_t i) {
  ty_group front[OPERANDS], back[OPERANDS];
#pragma GCC unroll 4
  for (int k = 0; k < OPERANDS; k++) {
    front[k] = varying >> k & 1 ? load(dtype, rows[k], i) : constants[k];
    back[k] = varying >> k & 1 ? load(dtype, rows[k], i + lanes_of(dtype)) : constants[k];
  }
  return (pair){value(dtype, front), value(dtype, back)};
}

TY_INLINE void store(ty_dtype dtype, char *row, int64_t i, pair values) {
  char *at = row + i * ty_dtype_size(dtype);
  if (ty_is_half(dtype)) {
    ty_store_halves((uint16_t *)at, dtype, (ty_floats)values.front, (ty_floats)values.back);
  } else {
    memcpy(at, &values.front, TY_GROUP_BYTES);
    memcpy(at + TY_GROUP_BYTES, &values.back, TY_GROUP_BYTES);
  }
}

/* The last pair of a row overlaps the one before it, and is computed first, since the result may be an operand. */
TY_INLINE void run_rows(formula *value, int count, ty_dtype dtype, int varying, const ty_grid *arrays, int64_t columns,
                        int64_t rows, uint32_t numbers) {
  const int64_t step = 2 * lanes_of(dtype);
  for (int64_t row = 0; row < rows; row++) {
    char *out = arrays[0].data + row * arrays[0].pitch;
    const char *in[OPERANDS] = {0};
    ty_group constants[OPERANDS] = {0};
#pragma GCC unroll 4
    for (int k = 0; k < count; k++) {
      in[k] = arrays[k + 1].data + row * arrays[k + 1].pitch;
      if (!(varying >> k & 1)) constants[k] = spread(dtype, numbers >> (k + 1) & 1, in[k]);
    }
    pair last = compute(value, dtype, varying, in, constants, columns - step);
    for (int64_t i = 0; i + step < columns; i += step)
      store(dtype, out, i, compute(value, dtype, varying, in, constants, i));
    store(dtype, out, columns - step, last);
  }
}

/* Operands that all vary need no help unless they are 16-bit floats, and one operand always varies. */
TY_INLINE void run_grids(formula *value, int count, ty_dtype dtype, const ty_grid *arrays, int64_t columns,
                         int64_t rows, const ty_map *map) {
  if (count == 1 || arrays[2].step == 0)
    run_rows(value, count, dtype, 1, arrays, columns, rows, map->numbers);
  else if (arrays[1].step == 0 || !ty_is_half(dtype))
    run_rows(value, count, dtype, 2, arrays, columns, rows, map->numbers);
  else
    run_rows(value, count, dtype, 3, arrays, columns, rows, map->numbers);
}

#define TY_OP TY_FORMULA
#define TY_FORMULA(name, inputs, parameters, ...) OPERANDS_OF_##name = (inputs) + (parameters),
enum {
#include "formulas/common.def"
#include "formulas/real.def"
};

#define KERNEL(name, dtype)                                                                                            \
  static void name##_##dtype(const ty_grid *arrays, int64_t columns, int64_t rows, const void *map) {                  \
    run_grids(name##_value, OPERANDS_OF_##name, TY_##dtype, arrays, columns, rows, map);                               \
  }
#define KERNELS(name, ...) KERNEL(name, FLOAT16) KERNEL(name, BFLOAT16) KERNEL(name, FLOAT32) KERNEL(name, FLOAT64)
EACH_FORMULA(KERNELS)

/* abs and neg of 16-bit floats. */
static void change_signs(const ty_grid *arrays, int64_t columns, int64_t rows, const void *map) {
  enum { SIGN = 0x8000 };
  uint16_t raised = ((const ty_map *)map)->formula == TY_FORMULA_abs ? SIGN : 0;
  for (int64_t row = 0; row < rows; row++) {
    uint16_t *out = (uint16_t *)(arrays[0].data + row * arrays[0].pitch);
    const uint16_t *in = (const uint16_t *)(arrays[1].data + row * arrays[1].pitch);
#pragma omp simd
    for (int64_t i = 0; i < columns; i++) out[i] = (in[i] | raised) ^ SIGN;
  }
}

/* By one count for the row, which a vector of int64 shifts by much faster than by one for each lane. */
static void shift_right(const ty_grid *arrays, int64_t columns, int64_t rows, const void *map) {
  (void)map;
  for (int64_t row = 0; row < rows; row++) {
    int64_t *out = (int64_t *)(arrays[0].data + row * arrays[0].pitch);
    const int64_t *in = (const int64_t *)(arrays[1].data + row * arrays[1].pitch);
    uint64_t wanted = *(const uint64_t *)(arrays[2].data + row * arrays[2].pitch), count = TY_MIN(wanted, 63U);
#pragma omp simd
    for (int64_t i = 0; i < columns; i++) {
      uint64_t sign = 0 - ((uint64_t)in[i] >> 63);
      out[i] = (int64_t)((((uint64_t)in[i] ^ sign) >> count) ^ sign);
    }
  }
}

#define ENTRY(name, ...) [TY_FORMULA_##name] = {name##_FLOAT16, name##_BFLOAT16, name##_FLOAT32, name##_FLOAT64},
_Static_assert(TY_BFLOAT16 == TY_FLOAT16 + 1 && TY_FLOAT32 == TY_FLOAT16 + 2 && TY_FLOAT64 == TY_FLOAT16 + 3, "ENTRY");
static ty_grid_kernel *const kernels[TY_FORMULAS][4] = {[TY_FORMULA_abs] = {change_signs, change_signs},
                                                        [TY_FORMULA_neg] = {change_signs, change_signs},
                                                        EACH_FORMULA(ENTRY)};

ty_grid_kernel *TY_ISA(ty_cheap_kernel)(const ty_iterator *walk, const void *subject) {
  const ty_map *map = subject;
  ty_dtype dtype = map->arrays[0].dtype;
  if (map->dtype != ty_math_dtype(dtype) || walk->size[0] < 2 * TY_FLOATS) return NULL;
  int varying = 0, size = ty_dtype_size(dtype);
  if (walk->step[0][0] != size) return NULL;
  for (int k = 1; k < walk->count; k++) {
    if (map->arrays[k].dtype != dtype && !(map->numbers >> k & 1)) return NULL;
    if (walk->step[0][k] != 0 && (walk->step[0][k] != size || k > VARYING)) return NULL;
    varying |= (walk->step[0][k] != 0) << (k - 1);
  }
  if (dtype == TY_INT64 && map->formula == TY_FORMULA_bitwise_right_shift && varying == 1) return shift_right;
  /* A product of constants would be rounded before the sum, where the row kernel rounds only after it. */
  if (!ty_is_floating(dtype) || !varying || (map->formula == TY_FORMULA_add_scaled && varying == 1)) return NULL;
  if (!ty_is_half(dtype) && (varying == 3 || walk->count == 2)) return NULL;
  return kernels[map->formula][dtype - TY_FLOAT16];
}
