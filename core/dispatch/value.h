/* Tagged values. Arguments are borrowed; results and saved values own what they point to. */
#ifndef TY_DISPATCH_VALUE_H
#define TY_DISPATCH_VALUE_H

#include "tensor/tensor.h"

static inline ty_value ty_none(void) { return (ty_value){.tag = TY_V_NONE}; }
static inline ty_value ty_int(int64_t integer) { return (ty_value){.tag = TY_V_INT, .integer = integer}; }
static inline ty_value ty_float(double real) { return (ty_value){.tag = TY_V_FLOAT, .real = real}; }
static inline ty_value ty_bool(bool truth) { return (ty_value){.tag = TY_V_BOOL, .integer = truth}; }
static inline ty_value ty_dtype_value(ty_dtype dtype) { return (ty_value){.tag = TY_V_DTYPE, .dtype = dtype}; }
static inline ty_value ty_device_value(ty_device device) { return (ty_value){.tag = TY_V_DEVICE, .device = device}; }
static inline ty_value ty_ints(int count, int64_t *integers) {
  return (ty_value){.tag = TY_V_INTS, .count = count, .integers = integers};
}
/* None for NULL. */
static inline ty_value ty_tensor_value(ty_tensor *tensor) {
  return (ty_value){.tag = tensor ? TY_V_TENSOR : TY_V_NONE, .tensor = tensor};
}

/* The tensor of a `Tensor?`, or NULL. */
static inline ty_tensor *ty_optional_tensor(ty_value value) { return value.tag == TY_V_TENSOR ? value.tensor : NULL; }
/* A TY_V_INT, TY_V_FLOAT or TY_V_BOOL as a double. */
static inline double ty_real(ty_value number) {
  return number.tag == TY_V_FLOAT ? number.real : (double)number.integer;
}

/* The tensors in a value, be it one, a list or none. Entries of a list may be NULL. */
typedef struct {
  int count;
  ty_tensor *const *at;
} ty_tensors;

static inline ty_tensors ty_tensors_in(const ty_value *value) {
  if (value->tag == TY_V_TENSOR) return (ty_tensors){1, &value->tensor};
  return value->tag == TY_V_TENSORS ? (ty_tensors){value->count, value->tensors} : (ty_tensors){0, NULL};
}

/* It changes when any of the tensors is written to. */
static inline uint64_t ty_sum_of_versions(ty_tensors tensors) {
  uint64_t sum = 0;
  for (int i = 0; i < tensors.count; i++) sum += tensors.at[i] ? ty_version_count(tensors.at[i]) : 0;
  return sum;
}

/* An owned list of `count` zeros or NULLs. */
ty_status ty_list_new(ty_value *out, ty_engine *engine, ty_tag tag, int64_t count);
/* An owned copy. */
ty_status ty_value_copy(ty_value *out, ty_engine *engine, ty_value value);
void ty_value_release(ty_value *value, ty_engine *engine);
/* Releases an owned value and leaves None. */
static inline void ty_value_clear(ty_value *value, ty_engine *engine) {
  if (value->tag == TY_V_TENSOR)
    ty_release(value->tensor);
  else if (value->tag != TY_V_NONE)
    ty_value_release(value, engine);
  *value = ty_none();
}

/* The dtype of an elementwise result, by PyTorch's rule: tensors with dims outrank 0-dim ones, which outrank numbers,
   unless the lower rank holds a higher category. Values that are neither tensors nor numbers are skipped. */
ty_dtype ty_result_dtype(const ty_engine *engine, const ty_value *operands, int count);

#endif
