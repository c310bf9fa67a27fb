/* The sliding patches of images, and their sums. */
#include "ops/copy.h"
#include "ops/dense.h"

enum { SELF };

/* Reads kernel_size, dilation, padding and stride from args[first] on, for images of that `size`. */
static ty_status read_windows(ty_slide *y, ty_slide *x, const int64_t *size, const ty_call *call, int first) {
  enum { KERNEL_SIZE, DILATION, PADDING, STRIDE, PAIRS };
  int64_t pairs[PAIRS][2];
  for (int k = 0; k < PAIRS; k++) TY_TRY(ty_arg_pair(pairs[k], call, first + k, 2, k != PADDING));
  for (int d = 0; d < 2; d++) {
    ty_slide *slide = d == 0 ? y : x;
    *slide = (ty_slide){.inputs = size[d],
                        .taps = pairs[KERNEL_SIZE][d],
                        .stride = pairs[STRIDE][d],
                        .padding = pairs[PADDING][d],
                        .dilation = pairs[DILATION][d]};
    if (ty_count_windows(slide, false) != TY_OK)
      return ty_fail_arg(TY_ESHAPE, call, first,
                         "a kernel of %s with a dilation of %s does not fit an image of %s with a padding of %s",
                         ty_shape_text(2, pairs[KERNEL_SIZE]).text, ty_shape_text(2, pairs[DILATION]).text,
                         ty_shape_text(2, size).text, ty_shape_text(2, pairs[PADDING]).text);
  }
  return TY_OK;
}

/* `images` within a border of zeros. */
static ty_status bordered(ty_tensor **out, ty_tensor *images, int64_t above, int64_t beside) {
  if (above == 0 && beside == 0) {
    *out = ty_retain(images);
    return TY_OK;
  }
  const int last = images->ndim - 1;
  ty_shape shape = ty_shape_of(images);
  shape.size[last - 1] += 2 * above;
  shape.size[last] += 2 * beside;
  TY_AUTO ty_tensor *whole = NULL, *inside = NULL;
  TY_TRY(ty_empty(&whole, images->object.engine, images->device, images->dtype, shape.ndim, shape.size));
  TY_TRY(ty_fill(whole, ty_int(0)));
  TY_TRY(ty_restride(&inside, whole, images->ndim, images->shape, whole->stride, above * shape.size[last] + beside));
  TY_TRY(ty_copy(inside, images));
  *out = ty_take(&whole);
  return TY_OK;
}

/* Copies a view of `images` that has, after the channels, two dims for the taps and two for the patches. */
static ty_status copy_patches(ty_tensor *result, ty_tensor *images, const ty_slide *slides) {
  TY_AUTO ty_tensor *whole = NULL, *source = NULL, *target = NULL;
  TY_TRY(bordered(&whole, images, slides[0].padding, slides[1].padding));
  const int first = images->ndim - 2, ndim = first + 4;
  int64_t shape[TY_MAX_DIMS], stride[TY_MAX_DIMS];
  for (int axis = 0; axis < first; axis++) shape[axis] = whole->shape[axis], stride[axis] = whole->stride[axis];
  for (int d = 0, axis = first; d < 2; d++, axis++) {
    shape[axis] = slides[d].taps;
    shape[axis + 2] = slides[d].outputs;
    stride[axis] = slides[d].taps > 1 ? slides[d].dilation * whole->stride[axis] : 0;
    stride[axis + 2] = slides[d].outputs > 1 ? slides[d].stride * whole->stride[axis] : 0;
  }
  TY_TRY(ty_restride(&source, whole, ndim, shape, stride, whole->offset));
  ty_contiguous_strides(stride, ndim, shape);
  TY_TRY(ty_restride(&target, result, ndim, shape, stride, 0));
  return ty_copy(target, source);
}

/* (input, kernel_size, dilation, padding, stride) */
static ty_status unfold(ty_call *call) {
  ty_tensor *input = call->args[SELF].tensor;
  ty_images images;
  TY_TRY(ty_arg_images(&images, call, SELF, 2));
  if (!ty_is_floating(input->dtype) && input->dtype != TY_BOOL)
    return ty_fail_arg(TY_EVALUE, call, SELF, "expected a floating-point or bool dtype, got %s",
                       ty_dtype_name(input->dtype));
  if (images.channels == 0 || images.size[0] == 0 || images.size[1] == 0)
    return ty_fail_arg(TY_ESHAPE, call, SELF, "only the batch may be empty, got shape %s", TY_SHAPE(input));
  ty_slide slides[2];
  TY_TRY(read_windows(&slides[0], &slides[1], images.size, call, SELF + 1));
  int64_t shape[] = {input->shape[0], 0, 0};
  TY_TRY(ty_count_elements(&shape[1], 3, (int64_t[]){images.channels, slides[0].taps, slides[1].taps}));
  TY_TRY(ty_count_elements(&shape[2], 2, (int64_t[]){slides[0].outputs, slides[1].outputs}));
  ty_array patches;
  TY_TRY(ty_output(&patches, call, 0, input->dtype, input->ndim - 1, shape + (input->ndim == 3)));
  return patches.numel > 0 ? copy_patches(call->results[0].tensor, input, slides) : TY_OK;
}

/* (self, output_size, kernel_size, dilation, padding, stride). Truth values add up as numbers. */
static ty_status fold(ty_call *call) {
  ty_tensor *self = call->args[SELF].tensor;
  ty_folding job = {self->dtype == TY_FLOAT64 ? TY_FLOAT64 : TY_FLOAT32};
  int64_t size[2];
  TY_TRY(ty_arg_pair(size, call, SELF + 1, 2, 1));
  TY_TRY(read_windows(&job.y, &job.x, size, call, SELF + 2));
  int last = self->ndim - 1;
  int64_t taps = job.y.taps * job.x.taps;
  if (last < 1 || last == TY_MAX_DIMS - 1 || self->shape[last - 1] % taps != 0 ||
      self->shape[last] % job.x.outputs != 0 || self->shape[last] / job.x.outputs != job.y.outputs)
    return ty_fail_arg(TY_ESHAPE, call, SELF, "expected a row for each tap and a column for each patch, got shape %s",
                       TY_SHAPE(self));
  ty_shape shape = ty_shape_of(self);
  shape.size[last - 1] /= taps;
  shape.size[last] = job.y.inputs;
  shape.size[shape.ndim++] = job.x.inputs;
  ty_array images;
  TY_TRY(ty_output(&images, call, 0, job.dtype, shape.ndim, shape.size));
  if (self->numel > 0) {
    TY_AUTO ty_tensor *packed = NULL;
    TY_TRY(ty_open_packed((void **)&job.patches, &packed, self, job.dtype));
    job.planes = self->numel / taps / self->shape[last];
    job.images = images.data;
    ty_backend_of(call)->conv->fold(&job);
  }
  return ty_narrow_result(call, self->dtype);
}

const ty_native ty_native_patches[] = {
    {"_unfold_patches", unfold},
    {"_fold", fold},
    {0},
};
