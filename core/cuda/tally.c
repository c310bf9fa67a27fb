/* Sums of integers that the host waits for. */
#include "cuda/kernels.h"

static ty_status tally(void *out, const ty_array *array, const char *term) {
  TY_SCRATCH(total);
  CUfunction kernel = NULL;
  TY_TRY(ty_cuda_kernel(&kernel, "tally.cu", "tally", "T=%s;TERM=%s", ty_bits_name(array->dtype), term));
  TY_TRY(ty_scratch_take(&total, 1, sizeof(uint64_t)));
  TY_TRY(ty_cuda_clear(total.data, total.bytes));
  TY_TRY(TY_LAUNCH(kernel, ty_grid_for(array->numel), &total.data, &array->data, &array->numel));
  return ty_cuda_download(out, total.data, total.bytes);
}

ty_status ty_cuda_count_nonzero(int64_t *out, const ty_array *array) {
  *out = 0;
  return array->numel ? tally(out, array, "x != 0") : TY_OK;
}

/* By bytes, since equal values must give equal sums wherever they start. */
ty_status ty_cuda_checksum(uint64_t *out, ty_engine *engine, ty_address start, size_t bytes) {
  int64_t count = (int64_t)bytes;
  ty_array array = ty_vector_at(start.data, TY_UINT8, &count);
  ty_cuda_enter(engine, start.device.index);
  *out = 0;
  return count ? tally(out, &array, "scrambled(x, i)") : TY_OK;
}
