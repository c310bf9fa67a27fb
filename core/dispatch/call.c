#include "dispatch/call.h"

#include "dispatch/registry.h"

#include <stdio.h>
#include <string.h>

void ty_blame_arg(const ty_call *call, int index) {
  ty_set_error("argument %d '%s': %s", index + 1, call->op->schema->param[index].name, ty_last_error());
}

static ty_status axis_of(int *out, const ty_call *call, int index, int64_t dim, int ndim) {
  int64_t axis = 0;
  if (!ty_position_offset(&axis, dim, TY_MAX(ndim, 1), true)) {
    ty_set_position_error("dim", dim, TY_MAX(ndim, 1));
    ty_blame_arg(call, index);
    return TY_EVALUE;
  }
  *out = (int)axis;
  return TY_OK;
}

ty_status ty_arg_axis(int *out, const ty_call *call, int index, int ndim) {
  return axis_of(out, call, index, call->args[index].integer, ndim);
}

ty_status ty_arg_axes(uint32_t *out, const ty_call *call, int index, int ndim) {
  const ty_value *dims = &call->args[index];
  int count = dims->tag == TY_V_INTS ? dims->count : dims->tag == TY_V_INT;
  *out = 0;
  for (int i = 0; i < count; i++) {
    int axis = 0;
    TY_TRY(axis_of(&axis, call, index, dims->tag == TY_V_INT ? dims->integer : dims->integers[i], ndim));
    if (*out >> axis & 1) return ty_fail_arg(TY_EVALUE, call, index, "dim %d is named twice", axis + 1);
    *out |= 1U << axis;
  }
  return TY_OK;
}

ty_status ty_arg_choice(int *out, const ty_call *call, int index, const char *const *choices) {
  ty_value given = call->args[index];
  for (*out = 0; choices[*out]; ++*out)
    if (strlen(choices[*out]) == (size_t)given.count && strcmp(choices[*out], given.string) == 0) return TY_OK;
  char list[256] = "";
  for (int i = 0; choices[i]; i++) {
    const char *joint = i == 0 ? "" : choices[i + 1] ? ", " : " or ";
    (void)snprintf(list + strlen(list), sizeof list - strlen(list), "%s\"%s\"", joint, choices[i]);
  }
  return ty_fail_arg(TY_EVALUE, call, index, "expected %s, got \"%s\"", list, given.string);
}

ty_status ty_output(ty_array *out, ty_call *call, int index, ty_dtype dtype, int ndim, const int64_t *shape) {
  ty_tensor *tensor = NULL;
  TY_TRY(ty_empty(&tensor, call->engine, call->device, dtype, ndim, shape));
  ty_return(call, index, tensor);
  return ty_write(out, tensor);
}
