/* Maxima and means of windows, and their gradients. */
#include "cuda/kernels.h"
#include "cuda/kernels/slides.h"

/* Whether 32 bits, in which a GPU divides several times faster, hold all that the kernels compute along an axis. */
static bool is_short(const ty_slide *slide, bool adaptive) {
  const int64_t most = 1 << 29;
  if (adaptive) return slide->inputs < INT32_MAX / slide->outputs;
  return slide->outputs * slide->stride < most && slide->taps * slide->dilation < most &&
         TY_BLOCK * slide->dilation < most;
}

static ty_status find_kernel(CUfunction *out, const char *name, const ty_pooling *p) {
  int64_t plane = TY_MAX(p->y.inputs * p->x.inputs, p->y.outputs * p->x.outputs);
  bool small = p->planes * plane < 1 << 30 && is_short(&p->y, p->adaptive) && is_short(&p->x, p->adaptive);
  return ty_cuda_kernel(out, "pooling.cu", name, "T=%s;I=%s", ty_dtype_name(p->dtype), small ? "int32_t" : "int64_t");
}

static int64_t window_length(const ty_slide *slide, bool adaptive) {
  return adaptive ? ty_ceil_div(slide->inputs, slide->outputs) : TY_MIN(slide->taps, slide->inputs);
}

static ty_status find_outputs(const char *name, const ty_pooling *p, ty_pooling_job *job, int64_t outputs) {
  enum { SHARED_FROM = 32 }; /* a smaller window is the work of one thread */
  int64_t width = window_length(&p->x, p->adaptive), area = width * window_length(&p->y, p->adaptive);
  ty_teams teams = ty_teams_for(outputs, area < SHARED_FROM ? 1 : area, true);
  job->columns = ty_power_of_two(width, teams.lanes);
  CUfunction kernel = NULL;
  TY_TRY(find_kernel(&kernel, name, p));
  return TY_LAUNCH(kernel, ty_grid_of_teams(teams, outputs), job, &teams, &p->input, &p->output, &p->positions);
}

static ty_status max_input(const ty_pooling *p, const ty_pooling_job *job, int64_t inputs, int64_t outputs) {
  CUfunction measure = NULL, gather = NULL;
  TY_TRY(find_kernel(&measure, "max_reach", p));
  TY_TRY(find_kernel(&gather, "max_input", p));
  TY_SCRATCH(reach);
  TY_TRY(ty_scratch_take(&reach, 1, sizeof(ty_reach)));
  TY_TRY(ty_cuda_clear(reach.data, reach.bytes));
  double y_ratio = (double)p->y.outputs / (double)p->y.inputs, x_ratio = (double)p->x.outputs / (double)p->x.inputs;
  ty_alarm alarm = ty_cuda_alarm("index");
  ty_grid grid = ty_grid_for(TY_MIN(outputs, (int64_t)ty_busy_blocks() * TY_BLOCK)); /* each block ends in atomics */
  TY_TRY(TY_LAUNCH(measure, grid, job, &y_ratio, &x_ratio, &p->positions, &reach.data, &alarm));
  return TY_LAUNCH(gather, ty_grid_for(inputs), job, &y_ratio, &x_ratio, &p->positions, &reach.data, &p->input,
                   &p->output);
}

ty_status ty_cuda_pool(const ty_pooling *p, ty_pooling_kind kind) {
  ty_pooling_job job = {p->planes, p->y, p->x, p->divisor, p->adaptive, p->count_padding};
  int64_t inputs = p->planes * p->y.inputs * p->x.inputs, outputs = p->planes * p->y.outputs * p->x.outputs;
  if (kind == TY_MAX_OUTPUT) return find_outputs("max_output", p, &job, outputs);
  if (kind == TY_MEAN_OUTPUT) return find_outputs("mean_output", p, &job, outputs);
  if (kind == TY_MAX_INPUT) return max_input(p, &job, inputs, outputs);
  CUfunction kernel = NULL;
  TY_TRY(find_kernel(&kernel, "mean_input", p));
  return TY_LAUNCH(kernel, ty_grid_for(inputs), &job, &p->input, &p->output);
}
