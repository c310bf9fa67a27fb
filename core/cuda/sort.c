#include "cuda/kernels/sort.h"

#include "cuda/kernels.h"

/* The most entries of a line that any pass keeps: the first pass's. */
static int64_t entries_kept(const ty_sort_job *job) {
  return TY_MIN(job->length, ty_ceil_div(job->length, job->run) * TY_MIN(job->run, job->wanted));
}

ty_status ty_cuda_argsort(const ty_ranking *given) {
  const ty_array *in = &given->input, *out = &given->positions;
  int axis = given->axis;
  ty_walk lines;
  ty_walk_along(&lines, (ty_array[]){*out, *in}, 2, ~(1U << axis));
  ty_sort_job job = {.lines = lines.route.stops,
                     .length = in->shape[axis],
                     .wanted = out->shape[axis],
                     .run = ty_power_of_two(in->shape[axis], TY_SORT_TILE),
                     .in_step = in->stride[axis] * ty_dtype_size(in->dtype),
                     .out_step = out->stride[axis] * ty_dtype_size(out->dtype),
                     .descending = given->descending};
  TY_SCRATCH(one);
  TY_SCRATCH(other);
  if (job.length > job.run) TY_TRY(ty_scratch_take(&one, job.lines * entries_kept(&job), sizeof(ty_sort_entry)));
  if (job.length > 2 * job.run) TY_TRY(ty_scratch_take(&other, 1, one.bytes));

  CUfunction kernel = NULL;
  TY_TRY(ty_cuda_kernel(&kernel, "sort.cu", "sort_tiles", "T=%s", ty_dtype_name(in->dtype)));
  int64_t runs = job.lines * ty_ceil_div(job.length, job.run);
  const int tile = (int)TY_MAX(job.run, ty_power_of_two(runs * job.run, 2 * TY_BLOCK));
  ty_grid grid = ty_grid_of_blocks(ty_ceil_div(runs, tile / job.run), ty_grid_for(tile / 2).threads);
  job.runs = one.data;
  TY_TRY(TY_LAUNCH(kernel, grid, &lines, &job, &tile));
  while (job.run < job.length) {
    job.run *= 2;
    job.halves = job.runs;
    job.runs = job.run >= job.length ? NULL : job.halves == one.data ? other.data : one.data;
    TY_TRY(ty_cuda_kernel(&kernel, "sort.cu", "merge_runs", "T=%s", ty_dtype_name(in->dtype)));
    TY_TRY(TY_LAUNCH(kernel, ty_grid_for(job.lines * ty_ceil_div(entries_kept(&job), TY_MERGED)), &lines, &job));
  }
  return TY_OK;
}

ty_status ty_cuda_sort_keys(void *positions, void *keys, int64_t count) {
  return ty_cuda_argsort(
      &(ty_ranking){ty_vector_at(keys, TY_INT64, &count), ty_vector_at(positions, TY_INT64, &count)});
}
