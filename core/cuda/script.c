/* Kernels that scripts write. The compiler itself says what their parameters are, so every launch can be checked. */
#include "cuda/kernels.h"

#include <stdio.h>
#include <stdlib.h>

_Static_assert(offsetof(ty_gpu_kernel, params) == offsetof(ty_gpu_kernel, count) + sizeof(int32_t),
               "describe.cuh writes the count and the parameters as one list");

static ty_status find_both(CUfunction *kernel, CUfunction *describe, const char *source, const char *name) {
  char *whole = NULL;
  if (asprintf(&whole, "%s\n\n#define TYCHO_KERNEL %s\n#include \"cuda/kernels/describe.cuh\"\n", source, name) < 0)
    return ty_fail(TY_ENOMEM, "memory cannot hold the source");
  ty_status status = ty_cuda_kernel_in(kernel, whole, whole, name);
  if (status == TY_OK) status = ty_cuda_kernel_in(describe, whole, whole, "tycho_describe");
  free(whole);
  return status;
}

ty_status ty_cuda_compile_script(ty_gpu_kernel *out, ty_engine *engine, int index, const char *source,
                                 const char *name) {
  ty_cuda_enter(engine, index);
  CUfunction kernel = NULL, describe = NULL;
  TY_TRY(find_both(&kernel, &describe, source, name));
  const int room = TY_MAX_GPU_PARAMS;
  size_t bytes = sizeof out->count + sizeof out->params;
  TY_SCRATCH(list);
  TY_TRY(ty_scratch_take(&list, 1, bytes));
  TY_TRY(ty_cuda_clear(list.data, bytes));
  TY_TRY(TY_LAUNCH(describe, ((ty_grid){1, 1, 1}), &list.data, &room));
  TY_TRY(ty_cuda_download((char *)out + offsetof(ty_gpu_kernel, count), list.data, bytes));
  out->function = kernel;
  if (out->count <= room) return TY_OK;
  return ty_fail(TY_EVALUE, "a kernel has at most %d parameters, but '%s' has %d", room, name, out->count);
}

static ty_status check_sizes(const char *word, const int64_t *sizes, int64_t least, const int64_t *most) {
  for (int i = 0; i < 3; i++)
    if (sizes[i] < least || sizes[i] > most[i])
      return ty_fail(TY_EVALUE, "'%s': expected sizes from %" PRId64 " up to %s, got %s", word, least,
                     ty_shape_text(3, most).text, ty_shape_text(3, sizes).text);
  return TY_OK;
}

/* Beyond 48 KiB in all, a kernel has to ask for its shared memory. */
static ty_status allow_shared(CUfunction function, int64_t bytes) {
  const CUfunction_attribute limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  int allowed = 0;
  if (bytes != 0) TY_TRY(TY_DRIVER(cuFuncGetAttribute, &allowed, limit, function));
  if (bytes >= 0 && bytes <= allowed) return TY_OK;
  if (bytes > 0 && bytes <= INT32_MAX && TY_DRIVER(cuFuncSetAttribute, function, limit, (int)bytes) == TY_OK)
    return TY_OK;
  return ty_fail(TY_EVALUE, "'shared': a block of this GPU cannot have %" PRId64 " bytes", bytes);
}

ty_status ty_cuda_launch_script(ty_engine *engine, int index, const ty_gpu_kernel *kernel, const ty_gpu_launch *how,
                                void **values) {
  const ty_queue *queue = ty_cuda_enter(engine, index);
  const int64_t *grid = how->grid, *block = how->block;
  TY_TRY(check_sizes("grid", grid, 0, (int64_t[]){INT32_MAX, UINT16_MAX, UINT16_MAX}));
  TY_TRY(check_sizes("block", block, 1, (int64_t[]){1024, 1024, 64}));
  int most = 0;
  TY_TRY(TY_DRIVER(cuFuncGetAttribute, &most, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kernel->function));
  if (block[0] * block[1] * block[2] > most)
    return ty_fail(TY_EVALUE, "'block': this kernel takes at most %d threads, got %s", most,
                   ty_shape_text(3, block).text);
  TY_TRY(allow_shared(kernel->function, how->shared));
  if (grid[0] == 0 || grid[1] == 0 || grid[2] == 0) return TY_OK;
  TY_TRY(ty_cuda_flush());
  return TY_DRIVER(cuLaunchKernel, kernel->function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                   how->shared, queue->stream, values, NULL);
}
