/* A C extension: the op cube::cube, with a threaded CPU kernel. cube.lua gives it its derivative. */
#include <lua.h>
#include <tycho.h>

typedef struct {
  ty_array in, out;
} job;

static void cube_range(void *context, int64_t begin, int64_t end, int part) {
  const job *work = context;
  (void)part;
  for (int64_t i = begin; i < end; i++) {
    if (work->in.dtype == TY_FLOAT32) {
      float x = ((const float *)work->in.data)[i];
      ((float *)work->out.data)[i] = x * x * x;
    } else {
      double x = ((const double *)work->in.data)[i];
      ((double *)work->out.data)[i] = x * x * x;
    }
  }
}

/* The engine has matched the arguments to the schema, and releases the result if the kernel fails. */
static ty_status cube_kernel(const ty_kernel_call *call) {
  const ty_api *ty = call->api;
  ty_tensor *x = call->args[0].tensor, *packed = NULL, *result = NULL;
  job work;
  ty_status status = ty->read(&work.in, x);
  if (status != TY_OK) return status;
  if (work.in.dtype != TY_FLOAT32 && work.in.dtype != TY_FLOAT64)
    return ty->fail(TY_EVALUE, "argument 1 'x': expected float32 or float64");

  status = ty->empty(&result, call->engine, ty->device(x), work.in.dtype, work.in.ndim, work.in.shape);
  if (status != TY_OK) return status;
  call->results[0] = (ty_value){.tag = TY_V_TENSOR, .tensor = result};

  status = ty->contiguous(&packed, x, work.in.dtype);
  if (status == TY_OK) status = ty->read(&work.in, packed);
  if (status == TY_OK) status = ty->write(&work.out, result);
  if (status == TY_OK) ty->parallel_for(work.in.numel, 32768, cube_range, &work);
  ty->release(packed);
  return status;
}

static ty_status open_cube(const ty_api *ty, ty_engine *engine) {
  ty_status status = ty->define(engine, "cube::cube(Tensor x) -> Tensor");
  return status == TY_OK ? ty->impl(engine, "cube::cube", "CPU", cube_kernel, NULL) : status;
}

TY_EXTENSION(cube_kernels, open_cube)
