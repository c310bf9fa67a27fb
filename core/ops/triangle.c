/* The triangles of matrices. A GPU makes them of other ops. */
#include "ops/copy.h"
#include "ops/linalg.h"

/* (self, diagonal), registered with whether it is the upper one */
static ty_status triangle(ty_call *call) {
  ty_tensor *self = call->args[0].tensor;
  if (self->ndim < 2) return ty_fail_arg(TY_ESHAPE, call, 0, "expected at least 2 dims, got shape %s", TY_SHAPE(self));
  ty_array result;
  TY_TRY(ty_output(&result, call, 0, self->dtype, self->ndim, self->shape));
  if (self->numel == 0) return TY_OK;
  TY_TRY(ty_copy(call->results[0].tensor, self));
  ty_backend_of(call)->linalg->keep_triangle(&result, call->args[1].integer, *(const bool *)call->data);
  return TY_OK;
}

const ty_native ty_native_triangle[] = {
    {"tril", triangle, &(const bool){false}},
    {"triu", triangle, &(const bool){true}},
    {0},
};
