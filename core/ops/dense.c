#include "ops/dense.h"

#include "ops/copy.h"

ty_status ty_check_operands(const ty_call *call, int first, int last) {
  ty_dtype dtype = call->args[first].tensor->dtype;
  if (dtype == TY_BOOL && call->args[first].tensor->numel > 0)
    return ty_fail_arg(TY_EVALUE, call, first, "expected a tensor of numbers, got one of bool");
  for (int index = first + 1; index <= last; index++) {
    const ty_tensor *other = ty_optional_tensor(call->args[index]);
    if (other && other->dtype != dtype)
      return ty_fail_arg(
          TY_EVALUE, call, index,
          "expected dtype %s, as argument %d has, got %s: convert one of them, as with x:float() or x:to(y.dtype)",
          ty_dtype_name(dtype), first + 1, ty_dtype_name(other->dtype));
  }
  return TY_OK;
}

ty_status ty_open_packed(void **data, ty_tensor **held, ty_tensor *tensor, ty_dtype dtype) {
  ty_array array;
  TY_TRY(ty_packed(held, tensor, dtype));
  TY_TRY(ty_read(&array, *held));
  *data = array.data;
  return TY_OK;
}

ty_status ty_narrow_result(ty_call *call, ty_dtype dtype) {
  ty_tensor *wide = call->results[0].tensor, *narrow = NULL;
  if (wide->dtype == dtype) return TY_OK;
  TY_TRY(ty_packed(&narrow, wide, dtype));
  ty_release(wide);
  return ty_return(call, 0, narrow);
}

ty_status ty_arg_images(ty_images *out, const ty_call *call, int index, int spatial) {
  ty_value arg = call->args[index];
  int ndim = arg.tag == TY_V_TENSOR ? arg.tensor->ndim : arg.count;
  const int64_t *shape = arg.tag == TY_V_TENSOR ? arg.tensor->shape : arg.integers;
  if (ndim != spatial + 1 && ndim != spatial + 2) {
    const char *sizes = spatial == 1 ? "length" : "height, width";
    return ty_fail_arg(TY_ESHAPE, call, index, "expected shape {batch, channels, %s} or {channels, %s}, got %s", sizes,
                       sizes, ty_shape_text(ndim, shape).text);
  }
  int64_t count = 0;
  TY_TRY(ty_count_elements(&count, ndim, shape));
  bool batched = ndim == spatial + 2;
  *out = (ty_images){
      spatial, batched, batched ? shape[0] : 1, shape[batched], {spatial == 2 ? shape[ndim - 2] : 1, shape[ndim - 1]}};
  return TY_OK;
}

ty_shape ty_images_shape(const ty_images *images) {
  ty_shape shape = {0};
  if (images->batched) shape.size[shape.ndim++] = images->batch;
  shape.size[shape.ndim++] = images->channels;
  if (images->spatial == 2) shape.size[shape.ndim++] = images->size[0];
  shape.size[shape.ndim++] = images->size[1];
  return shape;
}

ty_status ty_arg_pair(int64_t out[2], const ty_call *call, int index, int spatial, int64_t least) {
  ty_value list = call->args[index];
  if (list.count != 1 && list.count != spatial)
    return ty_fail_arg(TY_EVALUE, call, index, "expected %s, got %d", spatial == 1 ? "1 integer" : "1 or 2 integers",
                       list.count);
  for (int i = 0; i < list.count; i++)
    if (list.integers[i] < least || list.integers[i] > INT32_MAX)
      return ty_fail_arg(TY_EVALUE, call, index, "expected integers from %" PRId64 " to %d, got %" PRId64, least,
                         INT32_MAX, list.integers[i]);
  out[0] = spatial == 2 ? list.integers[0] : least;
  out[1] = list.integers[list.count - 1];
  return TY_OK;
}

ty_status ty_window_span(int64_t *out, const ty_slide *slide) {
  const int64_t most = INT64_MAX / 16;
  if (slide->taps > most / slide->dilation || slide->outputs > most / slide->stride || slide->inputs > most)
    return ty_fail(TY_ESHAPE, "the windows reach further than %" PRId64 " elements", most);
  *out = (slide->taps - 1) * slide->dilation + 1;
  return TY_OK;
}

ty_status ty_count_windows(ty_slide *slide, bool ceil_mode) {
  int64_t span = 0;
  TY_TRY(ty_window_span(&span, slide));
  int64_t padded = slide->inputs + 2 * slide->padding, room = padded - span + (ceil_mode ? slide->stride - 1 : 0);
  if (room < 0)
    return ty_fail(TY_ESHAPE,
                   "expected a size of at least %" PRId64 " with padding, which one window spans, got %" PRId64, span,
                   padded);
  slide->outputs = room / slide->stride + 1;
  if (ceil_mode && (slide->outputs - 1) * slide->stride >= slide->inputs + slide->padding) slide->outputs--;
  return TY_OK;
}
