#include "ops/pad.h"

#include "ops/copy.h"

enum { INPUT, PAD, MODE, VALUE };
enum { CONSTANT, REFLECT, REPLICATE, CIRCULAR };

/* False if a border would need more elements than the dim has. */
static bool stretch_out(ty_stretch *out, int mode, int64_t size, int64_t before, int64_t after) {
  int64_t step = mode == REFLECT ? -1 : mode == CIRCULAR, most = TY_MAX(before, after);
  out[0] = (ty_stretch){before, mode == REFLECT ? before : step * (size - before), step, mode == CONSTANT};
  out[1] = (ty_stretch){size, 0, 1};
  out[2] = (ty_stretch){after, mode == CIRCULAR ? 0 : size - 1 + step, step, mode == CONSTANT};
  return mode == CONSTANT || most == 0 || (mode == REFLECT ? most < size : mode == CIRCULAR ? most <= size : size > 0);
}

/* Writes the part of every item that lies in one stretch of each dim. */
static ty_status write_part(const ty_elementwise_kernels *kernels, const ty_padding *job, int part) {
  int64_t shape[1 + TY_PADDED_DIMS] = {job->outer}, to[1 + TY_PADDED_DIMS], from[1 + TY_PADDED_DIMS];
  int64_t numel = job->outer, start = 0, source = 0, size = ty_dtype_size(job->dtype);
  bool blank = false;
  to[0] = from[0] = 1;
  for (int dim = TY_PADDED_DIMS - 1; dim >= 0; dim--, part /= TY_STRETCHES) {
    const ty_stretch *stretch = &job->stretches[dim][part % TY_STRETCHES];
    for (const ty_stretch *earlier = job->stretches[dim]; earlier < stretch; earlier++) start += earlier->count * to[0];
    numel *= shape[dim + 1] = stretch->count;
    blank |= stretch->blank;
    source += stretch->first * from[0];
    to[dim + 1] = to[0];
    from[dim + 1] = stretch->step * from[0];
    to[0] *= job->padded[dim];
    from[0] *= job->size[dim];
  }
  if (numel == 0) return TY_OK;
  ty_array result = {(char *)job->result + start * size, job->dtype, 1 + TY_PADDED_DIMS, numel, shape, to};
  if (blank) return kernels->fill(&result, job->constant);
  ty_array input = {(char *)job->input + source * size, job->dtype, 1 + TY_PADDED_DIMS, numel, shape, from};
  return kernels->copy((ty_array[]){result, input});
}

static ty_status measure(ty_padding *job, ty_shape *shape, const ty_call *call) {
  static const char *const modes[] = {"constant", "reflect", "replicate", "circular", NULL};
  const ty_value *pad = &call->args[PAD];
  int mode = 0, dims = pad->count / 2;
  TY_TRY(ty_arg_choice(&mode, call, MODE, modes));
  if (pad->count % 2 || dims > TY_MIN(shape->ndim, TY_PADDED_DIMS))
    return ty_fail_arg(TY_EVALUE, call, PAD, "expected two counts a dim, for at most 3 of the input's dims");
  for (int i = 0; i < TY_PADDED_DIMS; i++) {
    int dim = TY_PADDED_DIMS - 1 - i, axis = shape->ndim - 1 - i;
    int64_t before = i < dims ? pad->integers[2 * i] : 0, after = i < dims ? pad->integers[2 * i + 1] : 0;
    int64_t size = job->size[dim] = axis >= 0 ? shape->size[axis] : 1, *padded = &job->padded[dim];
    if (before < 0 || after < 0 || __builtin_add_overflow(size, before, padded) ||
        __builtin_add_overflow(*padded, after, padded) || !stretch_out(job->stretches[dim], mode, size, before, after))
      return ty_fail_arg(TY_EVALUE, call, PAD, "cannot add %" PRId64 " and %" PRId64 " to a dim of size %" PRId64,
                         before, after, size);
    if (axis >= 0) shape->size[axis] = *padded;
  }
  return TY_OK;
}

static ty_status pad_borders(ty_call *call) {
  ty_tensor *input = call->args[INPUT].tensor;
  ty_padding job = {.dtype = input->dtype};
  ty_shape shape = ty_shape_of(input);
  TY_TRY(measure(&job, &shape, call));
  TY_TRY(ty_arg_fits(call, VALUE, job.dtype));
  ty_element_store(&job.constant, job.dtype, call->args[VALUE]);
  ty_array result, source;
  TY_TRY(ty_output(&result, call, 0, job.dtype, shape.ndim, shape.size));
  if (result.numel == 0) return TY_OK;
  TY_AUTO ty_tensor *packed = NULL;
  TY_TRY(ty_packed(&packed, input, job.dtype));
  TY_TRY(ty_read(&source, packed));
  job.result = result.data;
  job.input = source.data;
  job.outer = result.numel / (job.padded[0] * job.padded[1] * job.padded[2]);
  const ty_elementwise_kernels *kernels = ty_backend_of(call)->elementwise;
  if (kernels->pad) return kernels->pad(&job);
  for (int part = 0; part < TY_STRETCHES * TY_STRETCHES * TY_STRETCHES; part++) TY_TRY(write_part(kernels, &job, part));
  return TY_OK;
}

const ty_native ty_native_pad[] = {{"_pad_borders", pad_borders}, {0}};
