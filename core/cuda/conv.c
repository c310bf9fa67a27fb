/* Convolutions: those of floats, unless small, are brought into a form that cuDNN takes; the rest go to our kernels. */
#include "cuda/cudnn.h"
#include "cuda/kernels.h"
#include "cuda/kernels/slides.h"

/* One of the three arrays of a convolution, as planes. */
typedef struct {
  int64_t planes, height, width;
} extent;

static extent extent_of(const ty_conv *c, ty_conv_kind array) {
  if (array == TY_CONV_WEIGHT) return (extent){c->groups * c->filters * c->sources, c->y.taps, c->x.taps};
  if (array == TY_CONV_INPUT) return (extent){c->batch * c->groups * c->sources, c->y.inputs, c->x.inputs};
  return (extent){c->batch * c->groups * c->filters, c->y.outputs, c->x.outputs};
}

static int64_t numel_of(const ty_conv *c, ty_conv_kind array) {
  extent all = extent_of(c, array);
  return all.planes * all.height * all.width;
}

static void **data_of(ty_conv *c, ty_conv_kind array) {
  return array == TY_CONV_WEIGHT ? &c->weight : array == TY_CONV_INPUT ? &c->input : &c->output;
}

static ty_status convolve_directly(const ty_conv *c, ty_conv_kind kind) {
  static const char *const names[] = {
      [TY_CONV_OUTPUT] = "conv_output", [TY_CONV_INPUT] = "conv_input", [TY_CONV_WEIGHT] = "conv_weight"};
  CUfunction kernel = NULL;
  TY_TRY(ty_cuda_kernel(&kernel, "conv.cu", names[kind], "T=%s", ty_dtype_name(c->dtype)));
  ty_conv_job job = {c->batch, c->groups, c->sources, c->filters, c->y, c->x};
  int64_t count = numel_of(c, kind);
  ty_teams teams = ty_teams_for(count, c->y.outputs * c->x.outputs, true);
  ty_grid grid = kind == TY_CONV_WEIGHT ? ty_grid_of_teams(teams, count) : ty_grid_for(count);
  return TY_LAUNCH(kernel, grid, &job, &c->input, &c->weight, &c->output, &teams);
}

/* Gives cuDNN as many images at a time as it can count. Each such part starts as well aligned as the first. */
static ty_status convolve_in_parts(bool *done, const ty_conv *c, ty_conv_kind kind) {
  int64_t inputs = numel_of(c, TY_CONV_INPUT) / c->batch, outputs = numel_of(c, TY_CONV_OUTPUT) / c->batch;
  int64_t most = TY_CUDNN_MOST_ELEMENTS / TY_MAX(inputs, outputs), size = ty_dtype_size(c->dtype);
  while (most < c->batch && (most * inputs | most * outputs) * size % TY_CUDNN_ALIGNMENT != 0) most--;
  *done = most > 0 && numel_of(c, TY_CONV_WEIGHT) <= TY_CUDNN_MOST_ELEMENTS;
  for (int64_t first = 0; first < c->batch && *done; first += most) {
    ty_conv part = *c;
    part.batch = TY_MIN(most, c->batch - first);
    part.input = (char *)c->input + first * inputs * size;
    part.output = (char *)c->output + first * outputs * size;
    TY_TRY(ty_cudnn_convolve(done, &part, kind, kind == TY_CONV_WEIGHT && first > 0));
  }
  return TY_OK;
}

/* cuDNN has just the windows that fit. For any other count, the input becomes what the windows cover, padding and all.
   Returns false if that would mostly be padding, or if an int could overflow. */
static bool make_natural(ty_slide *slide) {
  enum { MOST_GROWTH = 64, LONGEST = INT32_MAX / 2 };
  int64_t span = (slide->taps - 1) * slide->dilation + 1, room = slide->inputs + 2 * slide->padding - span;
  if (room + span > LONGEST || slide->stride > LONGEST || slide->dilation > LONGEST) return false;
  if (room >= 0 && room / slide->stride + 1 == slide->outputs) return true;
  int64_t covered = (slide->outputs - 1) * slide->stride + span;
  if (covered > TY_MIN(2 * slide->inputs + MOST_GROWTH, LONGEST)) return false;
  slide->inputs = covered;
  slide->padding = 0;
  return true;
}

/* Copies an array between two forms of a convolution. What only the destination has becomes zeros. */
static ty_status restage(ty_conv to, ty_conv from, ty_conv_kind array) {
  extent target = extent_of(&to, array), source = extent_of(&from, array);
  /* Where the first row and column of `from` lie in `to`. */
  int64_t top = array == TY_CONV_INPUT ? from.y.padding - to.y.padding : 0;
  int64_t left = array == TY_CONV_INPUT ? from.x.padding - to.x.padding : 0;
  int64_t shape[] = {target.planes, TY_MIN(target.height, top + source.height) - TY_MAX(top, 0),
                     TY_MIN(target.width, left + source.width) - TY_MAX(left, 0)};
  char *out = *data_of(&to, array), *in = *data_of(&from, array);
  if (shape[1] < target.height || shape[2] < target.width)
    TY_TRY(ty_cuda_clear(out, numel_of(&to, array) * ty_dtype_size(to.dtype)));
  if (shape[1] <= 0 || shape[2] <= 0) return TY_OK;
  out += (TY_MAX(top, 0) * target.width + TY_MAX(left, 0)) * ty_dtype_size(to.dtype);
  in += (TY_MAX(-top, 0) * source.width + TY_MAX(-left, 0)) * ty_dtype_size(from.dtype);
  int64_t numel = shape[0] * shape[1] * shape[2];
  return ty_cuda_elementwise.copy(
      (ty_array[]){{out, to.dtype, 3, numel, shape, (int64_t[]){target.height * target.width, target.width, 1}},
                   {in, from.dtype, 3, numel, shape, (int64_t[]){source.height * source.width, source.width, 1}}});
}

/* Gives an array of `staged` memory of its own, unless that of `c` suits it and cuDNN. */
static ty_status stage(ty_scratch *memory, ty_conv *staged, const ty_conv *c, ty_conv_kind array, ty_conv_kind kind) {
  void **data = data_of(staged, array);
  bool same_planes = staged->y.inputs == c->y.inputs && staged->x.inputs == c->x.inputs &&
                     staged->y.padding == c->y.padding && staged->x.padding == c->x.padding;
  if (staged->dtype == c->dtype && (uintptr_t)*data % TY_CUDNN_ALIGNMENT == 0 &&
      (same_planes || array != TY_CONV_INPUT))
    return TY_OK;
  TY_TRY(ty_scratch_take(memory, numel_of(staged, array), ty_dtype_size(staged->dtype)));
  *data = memory->data;
  return array == kind ? TY_OK : restage(*staged, *c, array);
}

static ty_status convolve_as(bool *done, const ty_conv *c, ty_conv_kind kind, ty_dtype dtype) {
  ty_conv staged = *c;
  staged.dtype = dtype;
  if (!make_natural(&staged.y) || !make_natural(&staged.x)) return TY_OK;
  const void *result = *data_of(&staged, kind);
  TY_SCRATCH(input);
  TY_SCRATCH(weight);
  TY_SCRATCH(output);
  TY_TRY(stage(&input, &staged, c, TY_CONV_INPUT, kind));
  TY_TRY(stage(&weight, &staged, c, TY_CONV_WEIGHT, kind));
  TY_TRY(stage(&output, &staged, c, TY_CONV_OUTPUT, kind));
  TY_TRY(convolve_in_parts(done, &staged, kind));
  return *done && *data_of(&staged, kind) != result ? restage(*c, staged, kind) : TY_OK;
}

static ty_status add_bias(const ty_conv *c, ty_conv_kind kind) {
  extent all = extent_of(c, kind);
  int64_t shape[] = {c->batch, all.planes / c->batch, all.height * all.width}, numel = numel_of(c, kind);
  int64_t strides[] = {shape[1] * shape[2], shape[2], 1};
  ty_array result = {kind == TY_CONV_INPUT ? c->input : c->output, c->dtype, 3, numel, shape, strides};
  ty_array bias = {(void *)c->bias, c->dtype, 3, numel, shape, (int64_t[]){0, 1, 0}};
  return ty_cuda_elementwise.map(&(ty_map){TY_FORMULA_add, ty_math_dtype(c->dtype), 0, {result, result, bias}});
}

static ty_status convolve(const ty_conv *c, ty_conv_kind kind) {
  bool done = false;
  TY_TRY(ty_cuda_convolve_tiles(&done, c, kind));
  if (done) return TY_OK;
  if (ty_is_floating(c->dtype)) TY_TRY(convolve_as(&done, c, kind, c->dtype));
  if (!done && ty_dtype_size(c->dtype) == 2) TY_TRY(convolve_as(&done, c, kind, TY_FLOAT32));
  if (!done) TY_TRY(convolve_directly(c, kind));
  return c->bias ? add_bias(c, kind) : TY_OK;
}

const ty_conv_kernels ty_cuda_conv = {.convolve = convolve, .pool = ty_cuda_pool};
