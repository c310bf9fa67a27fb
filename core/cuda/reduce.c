#include "cuda/kernels/reduce.h"

#include "cuda/kernels.h"

const char *const ty_cuda_reduce_kinds[TY_REDUCE_KINDS] = {
    [TY_REDUCE_SUM] = "sum_of",        [TY_REDUCE_MAX] = "largest_of",     [TY_REDUCE_MIN] = "smallest_of",
    [TY_REDUCE_ARGMAX] = "largest_of", [TY_REDUCE_ARGMIN] = "smallest_of", [TY_REDUCE_LOGSUMEXP] = "logsumexp_of",
    [TY_REDUCE_NANSUM] = "nansum_of",  [TY_REDUCE_PRODUCT] = "product_of"};

static ty_status find_kernel(CUfunction *out, const char *name, const ty_reduction *given, const ty_sharing *work) {
  ty_dtype dtype = given->input.dtype;
  return ty_cuda_kernel(out, "reduce.cu", name, "T=%s;OUT=%s;KIND=%s;STRAIGHT=%d", ty_dtype_name(dtype),
                        ty_dtype_name(ty_reduced_dtype(given->kind, dtype)), ty_cuda_reduce_kinds[given->kind],
                        ty_straight_items(work));
}

ty_status ty_cuda_reduce_by(CUfunction kernel, const ty_reduction *given, const ty_sharing *work, const void *extra) {
  ty_reduce_job job = {work->teams,    work->grid.y,  work->items.route.stops,
                       given->divisor, given->values, given->positions};
  TY_SCRATCH(partial);
  CUfunction joining = NULL;
  if (job.parts > 1) {
    TY_TRY(ty_scratch_take(&partial, job.items, (size_t)job.parts * TY_PARTIAL_BYTES));
    TY_TRY(find_kernel(&joining, "reduce_parts", given, work));
  }
  job.partial = partial.data;
  TY_TRY(TY_LAUNCH(kernel, work->grid, &work->items, &work->elements, &job, extra));
  if (job.parts == 1) return TY_OK;
  job.teams = ty_teams_for(job.items, job.parts, true);
  return TY_LAUNCH(joining, ty_grid_of_teams(job.teams, job.items), &job);
}

static ty_status reduce(const ty_reduction *given) {
  ty_sharing work;
  ty_share_out(&work, &given->input, 1, given->axes, given->positions ? TY_ROW_MAJOR : TY_ANY_ORDER);
  CUfunction kernel = NULL;
  TY_TRY(find_kernel(&kernel, "reduce", given, &work));
  return ty_cuda_reduce_by(kernel, given, &work, NULL);
}

static ty_status scan(const ty_scan *given) { return ty_cuda_scan_into(given, given->dtype); }

const ty_reduce_kernels ty_cuda_reduce = {
    .reduce = reduce,
    .scan = scan,
    .softmax = ty_cuda_softmax,
    .nll_loss = ty_cuda_nll_loss,
    .nll_loss_backward = ty_cuda_nll_loss_backward,
};
