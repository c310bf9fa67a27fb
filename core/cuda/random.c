#include "cuda/kernels.h"

static ty_status draw(const ty_array *out, const ty_draw *job) {
  int words = ty_draw_words(job, out->dtype);
  CUfunction kernel = NULL;
  TY_TRY(ty_cuda_kernel(&kernel, "random.cu", "draw", "T=%s;DISTRIBUTION=%d;WORDS=%d", ty_dtype_name(out->dtype),
                        job->distribution, words));
  return TY_LAUNCH(kernel, ty_grid_for(ty_ceil_div(out->numel, 4 / words)), &out->data, &out->numel, job);
}

/* The order that sorts random keys: those of uniform doubles, whose bits rise as they do. */
static ty_status permutation(const ty_array *out, uint64_t seed, uint64_t block) {
  if (out->numel == 0) return TY_OK;
  TY_SCRATCH(keys);
  TY_TRY(ty_scratch_take(&keys, out->numel, sizeof(double)));
  ty_array uniform = ty_vector_at(keys.data, TY_FLOAT64, &out->numel);
  TY_TRY(draw(&uniform, &(ty_draw){TY_UNIFORM, seed, block, .scale = 1, .most = 1}));
  return ty_cuda_sort_keys(out->data, keys.data, out->numel);
}

const ty_random_kernels ty_cuda_random = {.draw = draw, .permutation = permutation};
