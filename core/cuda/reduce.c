#include "cuda/kernels/reduce.h"

#include "cuda/kernels.h"

static ty_status reduce(const ty_reduction *given) {
  static const char *const kinds[TY_REDUCE_KINDS] = {
      [TY_REDUCE_SUM] = "sum_of",        [TY_REDUCE_MAX] = "largest_of",     [TY_REDUCE_MIN] = "smallest_of",
      [TY_REDUCE_ARGMAX] = "largest_of", [TY_REDUCE_ARGMIN] = "smallest_of", [TY_REDUCE_LOGSUMEXP] = "logsumexp_of"};
  ty_dtype dtype = given->input.dtype;
  ty_sharing work;
  ty_share_out(&work, &given->input, 1, given->axes, given->positions ? TY_ROW_MAJOR : TY_ANY_ORDER);
  ty_reduce_job job = {work.teams,     work.grid.y,   work.items.route.stops,
                       given->divisor, given->values, given->positions};
  TY_SCRATCH(partial);
  if (job.parts > 1) TY_TRY(ty_scratch_take(&partial, job.items, (size_t)job.parts * TY_PARTIAL_BYTES));
  job.partial = partial.data;

  CUfunction kernels[2] = {0};
  for (int i = 0; i <= (job.parts > 1); i++)
    TY_TRY(ty_cuda_kernel(&kernels[i], "reduce.cu", i ? "reduce_parts" : "reduce", "T=%s;OUT=%s;KIND=%s",
                          ty_dtype_name(dtype), ty_dtype_name(ty_reduced_dtype(given->kind, dtype)),
                          kinds[given->kind]));
  TY_TRY(TY_LAUNCH(kernels[0], work.grid, &work.items, &work.elements, &job));
  if (job.parts == 1) return TY_OK;
  job.teams = ty_teams_for(job.items, job.parts, true);
  return TY_LAUNCH(kernels[1], ty_grid_of_teams(job.teams, job.items), &job);
}

static ty_status scan(const ty_scan *given) { return ty_cuda_scan_into(given, given->dtype); }

const ty_reduce_kernels ty_cuda_reduce = {
    .reduce = reduce,
    .scan = scan,
    .softmax = ty_cuda_softmax,
    .nll_loss = ty_cuda_nll_loss,
    .nll_loss_backward = ty_cuda_nll_loss_backward,
};
