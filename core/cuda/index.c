/* Positions to offsets, gathering, and masks. A bad position is no failure here: a kernel raises the alarm. */
#include "cuda/kernels.h"

static ty_status locate(const ty_location *given) {
  if (given->offsets.numel == 0) return TY_OK;
  ty_array arrays[] = {given->offsets, given->positions, given->base.data ? given->base : (ty_array){NULL, TY_INT64}};
  ty_iterator it;
  ty_iterator_init(&it, arrays, 3, TY_ROW_MAJOR);
  ty_walk walk;
  ty_walk_elements(&walk, &it);
  CUfunction kernel = NULL;
  TY_TRY(ty_cuda_kernel(&kernel, "locate.cu", "locate", "T=%s", ty_dtype_name(given->positions.dtype)));
  const int from_end = given->from_end;
  ty_alarm alarm = ty_cuda_alarm("index");
  return TY_LAUNCH(kernel, ty_grid_for(it.numel), &walk, &given->size, &given->stride, &from_end, &alarm);
}

static ty_status check(const ty_array *positions, int64_t size) {
  ty_array nowhere = *positions;
  nowhere.data = NULL;
  return locate(&(ty_location){nowhere, *positions, .size = size});
}

static ty_status gather(const ty_pairing *given) {
  ty_walk walk;
  ty_walk_packets(&walk, (ty_array[]){given->values, given->indexed, given->offsets}, 3, TY_ROW_MAJOR);
  CUfunction kernel = NULL;
  TY_TRY(ty_cuda_kernel(&kernel, "gather.cu", "gather", "T=%s", ty_bits_name(given->values.dtype)));
  ty_alarm alarm = ty_cuda_alarm("index");
  return TY_LAUNCH(kernel, ty_grid_for(walk.route.stops), &walk, &given->first, &given->scale, &alarm);
}

static ty_status find(const ty_array *out, const ty_array *mask, const int64_t *weights, int64_t first) {
  if (out->numel == 0) return TY_OK;
  TY_SCRATCH(counts);
  TY_TRY(ty_scratch_take(&counts, mask->numel, sizeof(int64_t)));
  ty_scan running = {.dtype = TY_BOOL, .lines = {1, mask->numel, 1}, .input = mask->data, .output = counts.data};
  TY_TRY(ty_cuda_scan_into(&running, TY_INT64));
  ty_array arrays[] = {*mask,
                       {counts.data, TY_INT64, mask->ndim, mask->numel, mask->shape, mask->stride},
                       {NULL, TY_UINT8, mask->ndim, mask->numel, mask->shape, weights}};
  ty_walk walk;
  ty_walk_along(&walk, arrays, 3, ~0U);
  CUfunction kernel = NULL;
  TY_TRY(ty_cuda_kernel(&kernel, "find.cu", "find", "%s", ""));
  return TY_LAUNCH(kernel, ty_grid_for(mask->numel), &walk, &out->data, &out->stride[0], &first);
}

const ty_index_kernels ty_cuda_index = {
    .locate = locate,
    .check = check,
    .gather = gather,
    .scatter = ty_cuda_scatter,
    .count = ty_cuda_count_nonzero,
    .find = find,
    .argsort = ty_cuda_argsort,
};
