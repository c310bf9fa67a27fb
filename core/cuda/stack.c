#include "cuda/stack.h"

ty_status ty_stack_launch(const char *name, int64_t items, const ty_stack *stack, const void *second,
                          const void *third) {
  CUfunction kernel = NULL;
  ty_sheaf matrices = ty_sheaf_of(stack);
  TY_TRY(ty_cuda_kernel(&kernel, "linalg.cu", name, "T=%s", ty_dtype_name(stack->dtype)));
  return TY_LAUNCH(kernel, ty_grid_for(items), &matrices, second, third);
}

ty_status ty_stack_take(ty_stack *out, ty_scratch *memory) {
  TY_TRY(ty_scratch_take(memory, out->count, ty_matrix_bytes(out)));
  out->data = memory->data;
  return TY_OK;
}

ty_status ty_stack_addresses(ty_scratch *out, const ty_stack *stack) {
  TY_TRY(ty_scratch_take(out, stack->count, sizeof(void *)));
  return ty_stack_launch("list_matrices", stack->count, stack, &out->data, NULL);
}

ty_status ty_stack_peaks(ty_scratch *out, const ty_stack *stack, bool lower) {
  TY_TRY(ty_scratch_take(out, stack->count, sizeof(double)));
  TY_TRY(ty_cuda_clear(out->data, out->bytes));
  return ty_stack_map("find_peaks", stack, &out->data, &lower);
}

ty_status ty_stack_copy(const ty_stack *to, const ty_stack *from, bool transposed) {
  ty_sheaf source = ty_sheaf_of(from);
  return ty_stack_map("copy_columns", to, &source, &transposed);
}
