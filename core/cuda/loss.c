/* The negative log-likelihood of class labels, and its gradient. */
#include "cuda/kernels.h"

#include "cuda/kernels/loss.h"

static void walk_labels(ty_walk *out, const ty_class_loss *given) {
  const ty_array *scores = &given->scores;
  int64_t shape[TY_MAX_DIMS], stride[TY_MAX_DIMS];
  for (int axis = 0; axis < scores->ndim; axis++) shape[axis] = axis == given->class_axis ? 1 : scores->shape[axis];
  ty_contiguous_strides(stride, scores->ndim, shape);
  ty_array labels = {(void *)given->labels, TY_INT64, scores->ndim, given->count, shape, stride};
  ty_walk_along(out, (ty_array[]){labels, *scores}, 2, ~0U);
}

static ty_status find(CUfunction *out, const char *name, const ty_class_loss *given) {
  return ty_cuda_kernel(out, "loss.cu", name, "T=%s", ty_dtype_name(given->scores.dtype));
}

static ty_status run(const ty_class_loss *given, int forward) {
  const ty_array *scores = &given->scores;
  ty_walk labels;
  walk_labels(&labels, given);
  ty_grid grid = ty_grid_for(given->count);
  grid.x = TY_MIN(grid.x, (unsigned)ty_busy_blocks());
  TY_SCRATCH(sums);
  TY_TRY(ty_scratch_take(&sums, grid.x, sizeof(ty_loss_sums)));
  ty_loss_job job = {.classes = scores->shape[given->class_axis],
                     .class_step = scores->stride[given->class_axis] * ty_dtype_size(scores->dtype),
                     .ignored = given->ignored,
                     .each = given->reduction == TY_LOSS_NONE,
                     .mean = given->reduction == TY_LOSS_MEAN,
                     .loss = given->loss,
                     .sums = sums.data,
                     .blocks = (int32_t)grid.x,
                     .alarm = ty_cuda_alarm("class")};
  CUfunction kernel = NULL;
  if (forward || job.mean) {
    TY_TRY(find(&kernel, "add_losses", given));
    TY_TRY(TY_LAUNCH(kernel, grid, &labels, &job, &forward));
  }
  if (forward && (job.each || grid.x == 1)) return TY_OK;
  TY_TRY(find(&kernel, forward ? "finish_loss" : "spread_gradient", given));
  return forward ? TY_LAUNCH(kernel, ((ty_grid){1, 1, TY_BLOCK}), &job) : TY_LAUNCH(kernel, grid, &labels, &job);
}

ty_status ty_cuda_nll_loss(const ty_class_loss *loss) { return run(loss, true); }

ty_status ty_cuda_nll_loss_backward(const ty_class_loss *loss) { return run(loss, false); }
