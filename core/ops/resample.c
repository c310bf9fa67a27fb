/* Interpolation along one dim, with its transpose, and the patches of images, with their sums. */
#include "ops/resample.h"

#include "ops/copy.h"
#include "ops/dense.h"
#include "ops/reduce.h"

enum { SELF, DIM, SIZE, STEP, FILTER, ALIGN_CORNERS, ANTIALIAS, TRANSPOSED };

/* Starts a job from a new size at args[size], a step at args[size + 1] and a filter, for an axis of args[SELF]. */
static ty_status describe(ty_resampling *job, const ty_call *call, int axis, int size, int filter) {
  static const char *const filters[] = {"nearest", "nearest-exact", "triangle", "cubic", "lanczos", NULL};
  ty_tensor *self = call->args[SELF].tensor;
  int64_t to = call->args[size].integer;
  double step = call->args[size + 1].real;
  int choice = 0;
  if (self->ndim == 0 || self->shape[axis] == 0)
    return ty_fail_arg(TY_ESHAPE, call, SELF, "expected elements along dim %d, got shape %s", axis + 1, TY_SHAPE(self));
  if (to < 1) return ty_fail_arg(TY_EVALUE, call, size, "expected 1 or more, got %" PRId64, to);
  if (!(step >= 0 && step <= 0x1p62)) return ty_fail_arg(TY_EVALUE, call, size + 1, "expected 0 to 2^62, got %g", step);
  TY_TRY(ty_arg_choice(&choice, call, filter, filters));
  *job = (ty_resampling){.dtype = self->dtype, .filter = choice, .from = self->shape[axis], .to = to, .step = step};
  return TY_OK;
}

static ty_status check_dtype(const ty_call *call, bool pixels) {
  ty_dtype dtype = call->args[SELF].tensor->dtype;
  if (pixels ? dtype == TY_UINT8 : dtype == TY_FLOAT32 || dtype == TY_FLOAT64) return TY_OK;
  return ty_fail_arg(TY_EVALUE, call, SELF, "expected dtype %s, got %s", pixels ? "uint8" : "float32 or float64",
                     ty_dtype_name(dtype));
}

/* Makes a result of that shape, and unless it is empty, gives the job its arrays and their lines along the axis. */
static ty_status open_arrays(ty_resampling *job, ty_tensor **packed, ty_call *call, const ty_shape *shape, int axis) {
  ty_tensor *self = call->args[SELF].tensor;
  ty_array output;
  TY_TRY(ty_output(&output, call, 0, self->dtype, shape->ndim, shape->size));
  if (self->numel == 0) return TY_OK;
  ty_lines lines = ty_lines_along(self, axis);
  job->outer = lines.outer;
  job->inner = lines.inner;
  job->output = output.data;
  return ty_open_packed((void **)&job->input, packed, self, self->dtype);
}

static ty_status resample_as(ty_call *call, bool pixels, bool transposed) {
  ty_shape shape = ty_shape_of(call->args[SELF].tensor);
  ty_resampling job;
  int axis = 0;
  TY_TRY(check_dtype(call, pixels));
  TY_TRY(ty_arg_axis(&axis, call, DIM, shape.ndim));
  TY_TRY(describe(&job, call, axis, SIZE, FILTER));
  shape.size[axis] = job.to;
  job.align_corners = call->args[ALIGN_CORNERS].integer;
  job.antialias = call->args[ANTIALIAS].integer;
  job.transposed = transposed;
  if (transposed) {
    job.to = job.from;
    job.from = shape.size[axis];
  }
  TY_AUTO ty_tensor *packed = NULL;
  TY_TRY(open_arrays(&job, &packed, call, &shape, axis));
  return packed ? ty_backend_of(call)->resample->resample(&job) : TY_OK;
}

static ty_status pick_pixels(ty_call *call) {
  enum { HEIGHT = 1, WIDTH = 3, NEAREST = 5 };
  ty_tensor *self = call->args[SELF].tensor;
  ty_shape shape = ty_shape_of(self);
  ty_resampling down, across;
  const int last = self->ndim - 1;
  TY_TRY(check_dtype(call, false));
  if (last < 1) return ty_fail_arg(TY_ESHAPE, call, SELF, "expected at least 2 dims, got shape %s", TY_SHAPE(self));
  TY_TRY(describe(&down, call, last - 1, HEIGHT, NEAREST));
  TY_TRY(describe(&across, call, last, WIDTH, NEAREST));
  if (down.filter > TY_FILTER_NEAREST_EXACT)
    return ty_fail_arg(TY_EVALUE, call, NEAREST, "expected \"nearest\" or \"nearest-exact\"");
  shape.size[last - 1] = down.to;
  shape.size[last] = across.to;
  TY_AUTO ty_tensor *packed = NULL;
  TY_TRY(open_arrays(&down, &packed, call, &shape, last - 1));
  return packed ? ty_backend_of(call)->resample->pick(&down, &across) : TY_OK;
}

static ty_status resample(ty_call *call) { return resample_as(call, false, call->args[TRANSPOSED].integer); }
static ty_status resample_pixels(ty_call *call) { return resample_as(call, true, false); }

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
    ty_backend_of(call)->resample->fold(&job);
  }
  return ty_narrow_result(call, self->dtype);
}

const ty_native ty_native_resample[] = {
    {"_resample", resample},
    {"_resample_pixels", resample_pixels},
    {"_pick_pixels", pick_pixels},
    {"_unfold_patches", unfold},
    {"_fold", fold},
    {0},
};
