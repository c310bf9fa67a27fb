#include "cuda/kernels/norm.h"

#include "cuda/kernels.h"

enum { OUTER = 1, GROUPS = 2, CHANNELS = 4, INNER = 8 }; /* as sets of axes */

/* Gives every operand the shape of the input. The mean and the scale may be NULL. */
static void share_out(ty_sharing *out, const ty_norm *norm, void *mean, void *scale, uint32_t axes) {
  int64_t shape[] = {norm->outer, norm->groups, norm->channels, norm->inner}, of_element[4];
  int64_t of_channel[] = {0, norm->channels, 1, 0},
          of_set[] = {norm->kind == TY_NORM_POOLED ? 0 : norm->groups, 1, 0, 0};
  ty_contiguous_strides(of_element, 4, shape);
  const struct {
    const void *data;
    const int64_t *stride;
  } operands[] = {
      [TY_NORM_INPUT] = {norm->input, of_element},
      [TY_NORM_OTHER] = {norm->grad ? norm->grad : norm->bias, norm->grad ? of_element : of_channel},
      [TY_NORM_WEIGHT] = {norm->weight, of_channel},
      [TY_NORM_OUTPUT] = {norm->output, of_element},
      [TY_NORM_MEAN] = {mean, of_set},
      [TY_NORM_SCALE] = {scale, of_set},
  };
  ty_array arrays[TY_NORM_OPERANDS];
  for (int k = 0; k < TY_NORM_OPERANDS; k++)
    arrays[k] =
        (ty_array){(void *)operands[k].data, norm->dtype, 4, shape[0] * of_element[0], shape, operands[k].stride};
  ty_share_out(out, arrays, TY_NORM_OPERANDS, axes, TY_ROW_MAJOR);
}

static ty_status find(CUfunction *out, const char *name, const ty_norm *norm, const ty_sharing *work) {
  return ty_cuda_kernel(out, "norm.cu", name, "T=%s;CENTRED=%d;BACKWARD=%d;STRAIGHT=%d", ty_dtype_name(norm->dtype),
                        norm->kind != TY_NORM_RMS, norm->grad != NULL, ty_straight_items(work));
}

static ty_status normalise(const ty_norm *norm, void *mean, void *scale) {
  ty_sharing work;
  share_out(&work, norm, mean, scale, CHANNELS | INNER | (norm->kind == TY_NORM_POOLED ? OUTER : 0));
  CUfunction kernel = NULL;
  TY_SCRATCH(parts);
  if (work.grid.y > 1) {
    TY_TRY(
        ty_scratch_take(&parts, ty_norm_sets(norm) * work.grid.y, (size_t)TY_NORM_SUMS * ty_dtype_size(norm->dtype)));
    TY_TRY(find(&kernel, "measure_parts", norm, &work));
    TY_TRY(TY_LAUNCH(kernel, work.grid, &work.items, &work.elements, &work.teams, &parts.data));
  }
  TY_TRY(find(&kernel, "normalise", norm, &work));
  return TY_LAUNCH(kernel, work.grid, &work.items, &work.elements, &work.teams, &parts.data, &norm->eps);
}

static ty_status moments(const ty_norm *norm) { return normalise(norm, norm->mean, norm->var); }

static ty_status forward(const ty_norm *norm) { return normalise(norm, NULL, NULL); }

static ty_status sum_channels(const ty_norm *norm, void *mean, void *scale) {
  ty_sharing work;
  share_out(&work, norm, mean, scale, OUTER | INNER);
  int64_t shape[] = {norm->groups * norm->channels, work.grid.y}, count = shape[0] * shape[1];
  void *sums[] = {norm->weight_grad, norm->bias_grad}, *terms[] = {sums[0], sums[1]};
  TY_SCRATCH(parts);
  if (work.grid.y > 1) {
    TY_TRY(ty_scratch_take(&parts, 2 * count, ty_dtype_size(norm->dtype)));
    terms[0] = parts.data;
    terms[1] = (char *)parts.data + parts.bytes / 2;
  }
  CUfunction kernel = NULL;
  TY_TRY(find(&kernel, "sum_channels", norm, &work));
  TY_TRY(TY_LAUNCH(kernel, work.grid, &work.items, &work.elements, &work.teams, &terms[0], &terms[1]));
  for (int k = 0; k < 2 && parts.data; k++) {
    ty_array input = {terms[k], norm->dtype, 2, count, shape, (int64_t[]){shape[1], 1}};
    TY_TRY(ty_cuda_reduce.reduce(&(ty_reduction){TY_REDUCE_SUM, input, .axes = 2, .divisor = 1, .values = sums[k]}));
  }
  return TY_OK;
}

static ty_status backward(const ty_norm *norm) {
  TY_SCRATCH(sets);
  TY_TRY(ty_scratch_take(&sets, 2 * ty_norm_sets(norm), ty_dtype_size(norm->dtype)));
  void *scale = (char *)sets.data + sets.bytes / 2;
  TY_TRY(normalise(norm, sets.data, scale));
  return sum_channels(norm, sets.data, scale);
}

const ty_norm_kernels ty_cuda_norm = {.moments = moments, .forward = forward, .backward = backward};
