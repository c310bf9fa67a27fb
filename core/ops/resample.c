/* Interpolation along one dim, with its transpose, and the nearest pixels along two. */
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

const ty_native ty_native_resample[] = {
    {"_resample", resample},
    {"_resample_pixels", resample_pixels},
    {"_pick_pixels", pick_pixels},
    {0},
};
