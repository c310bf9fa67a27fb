#include "dispatch/value.h"

#include <string.h>

static bool is_list(ty_value value) { return value.tag >= TY_V_TENSORS; }

/* Every kind of list has entries of 8 bytes at most. */
static size_t owned_bytes(ty_value value) {
  return value.tag == TY_V_STRING ? (size_t)value.count + 1 : (size_t)value.count * sizeof(int64_t);
}

ty_status ty_list_new(ty_value *out, ty_engine *engine, ty_tag tag, int64_t count) {
  if (count > INT32_MAX) return ty_fail(TY_EVALUE, "a list of %" PRId64 " entries is too long", count);
  ty_value list = {.tag = (int32_t)tag, .count = (int32_t)count};
  list.integers = ty_heap_alloc(&engine->heap, owned_bytes(list));
  if (!list.integers) return TY_ENOMEM;
  memset(list.integers, 0, owned_bytes(list));
  *out = list;
  return TY_OK;
}

ty_status ty_value_copy(ty_value *out, ty_engine *engine, ty_value value) {
  if (is_list(value) || value.tag == TY_V_STRING) {
    void *memory = ty_heap_alloc(&engine->heap, owned_bytes(value));
    if (!memory) return TY_ENOMEM;
    size_t bytes = value.tag == TY_V_TENSORS ? (size_t)value.count * sizeof(ty_tensor *) : owned_bytes(value);
    if (bytes) memcpy(memory, value.integers, bytes);
    value.integers = memory;
  }
  ty_tensors tensors = ty_tensors_in(&value);
  for (int i = 0; i < tensors.count; i++) ty_retain(tensors.at[i]);
  if (value.tag == TY_V_GENERATOR) ((ty_object *)value.generator)->refs++;
  *out = value;
  return TY_OK;
}

void ty_value_release(ty_value *value, ty_engine *engine) {
  ty_tensors tensors = ty_tensors_in(value);
  for (int i = 0; i < tensors.count; i++) ty_release(tensors.at[i]);
  if (value->tag == TY_V_GENERATOR) ty_object_release((ty_object *)value->generator);
  if (is_list(*value) || value->tag == TY_V_STRING) ty_heap_free(&engine->heap, value->integers, owned_bytes(*value));
}

ty_dtype ty_result_dtype(const ty_engine *engine, const ty_value *operands, int count) {
  enum { WITH_DIMS, WITHOUT_DIMS, NUMBER, RANKS };
  ty_dtype ranks[RANKS] = {TY_BOOL, TY_BOOL, TY_BOOL}; /* bool changes no promotion */
  for (int i = 0; i < count; i++) {
    ty_value operand = operands[i];
    int rank = NUMBER;
    ty_dtype dtype = operand.tag == TY_V_FLOAT ? engine->default_dtype : operand.tag == TY_V_INT ? TY_INT64 : TY_BOOL;
    if (operand.tag == TY_V_TENSOR) {
      rank = operand.tensor->ndim ? WITH_DIMS : WITHOUT_DIMS;
      dtype = operand.tensor->dtype;
    }
    ranks[rank] = ty_promote(ranks[rank], dtype);
  }
  ty_dtype result = ranks[WITH_DIMS];
  for (int rank = WITHOUT_DIMS; rank < RANKS; rank++)
    if (ty_dtype_category(ranks[rank]) > ty_dtype_category(result)) result = ranks[rank];
  return result;
}
