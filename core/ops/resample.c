/* Interpolation along one dim, with its transpose, and sums of patches. */
#include "ops/resample.h"

#include "ops/copy.h"
#include "ops/dense.h"
#include "ops/reduce.h"

enum { SELF, DIM, SIZE, STEP, FILTER, ALIGN_CORNERS, ANTIALIAS, TRANSPOSED };

static ty_status resample_as(ty_call *call, bool pixels, bool transposed) {
  static const char *const filters[] = {"nearest", "nearest-exact", "triangle", "cubic", "lanczos", NULL};
  ty_tensor *self = call->args[SELF].tensor;
  int64_t size = call->args[SIZE].integer;
  double step = call->args[STEP].real;
  int axis = 0, filter = 0;
  if (pixels ? self->dtype != TY_UINT8 : self->dtype != TY_FLOAT32 && self->dtype != TY_FLOAT64)
    return ty_fail_arg(TY_EVALUE, call, SELF, "expected dtype %s, got %s", pixels ? "uint8" : "float32 or float64",
                       ty_dtype_name(self->dtype));
  TY_TRY(ty_arg_axis(&axis, call, DIM, self->ndim));
  if (self->ndim == 0 || self->shape[axis] == 0)
    return ty_fail_arg(TY_ESHAPE, call, SELF, "expected elements along dim %d, got shape %s", axis + 1, TY_SHAPE(self));
  if (size < 1) return ty_fail_arg(TY_EVALUE, call, SIZE, "expected 1 or more, got %" PRId64, size);
  if (!(step >= 0 && step <= 0x1p62)) return ty_fail_arg(TY_EVALUE, call, STEP, "expected 0 to 2^62, got %g", step);
  TY_TRY(ty_arg_choice(&filter, call, FILTER, filters));

  ty_shape shape = ty_shape_of(self);
  shape.size[axis] = size;
  ty_array output;
  TY_TRY(ty_output(&output, call, 0, self->dtype, shape.ndim, shape.size));
  if (self->numel == 0) return TY_OK;
  ty_lines lines = ty_lines_along(self, axis);
  ty_resampling job = {.dtype = self->dtype,
                       .filter = filter,
                       .from = transposed ? size : lines.length,
                       .to = transposed ? lines.length : size,
                       .step = step,
                       .align_corners = call->args[ALIGN_CORNERS].integer,
                       .antialias = call->args[ANTIALIAS].integer,
                       .transposed = transposed,
                       .outer = lines.outer,
                       .inner = lines.inner,
                       .output = output.data};
  TY_AUTO ty_tensor *packed = NULL;
  TY_TRY(ty_open_packed((void **)&job.input, &packed, self, self->dtype));
  return ty_backend_of(call)->resample->resample(&job);
}

static ty_status resample(ty_call *call) { return resample_as(call, false, call->args[TRANSPOSED].integer); }
static ty_status resample_pixels(ty_call *call) { return resample_as(call, true, false); }

static ty_status read_windows(ty_folding *job, const ty_call *call) {
  enum { OUTPUT_SIZE = 1, KERNEL_SIZE, DILATION, PADDING, STRIDE, PAIRS };
  int64_t pairs[PAIRS][2];
  for (int index = OUTPUT_SIZE; index < PAIRS; index++)
    TY_TRY(ty_arg_pair(pairs[index], call, index, 2, index != PADDING));
  for (int d = 0; d < 2; d++) {
    ty_slide *slide = d == 0 ? &job->y : &job->x;
    *slide = (ty_slide){.inputs = pairs[OUTPUT_SIZE][d],
                        .taps = pairs[KERNEL_SIZE][d],
                        .stride = pairs[STRIDE][d],
                        .padding = pairs[PADDING][d],
                        .dilation = pairs[DILATION][d]};
    TY_TRY(ty_count_windows(slide, false));
  }
  return TY_OK;
}

/* (self, output_size, kernel_size, dilation, padding, stride). Truth values add up as numbers. */
static ty_status fold(ty_call *call) {
  ty_tensor *self = call->args[SELF].tensor;
  ty_folding job = {self->dtype == TY_FLOAT64 ? TY_FLOAT64 : TY_FLOAT32};
  TY_TRY(read_windows(&job, call));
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
    {"_fold", fold},
    {0},
};
