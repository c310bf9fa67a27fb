/* Takes the place of the rest of this folder in a build that found no CUDA Toolkit. */
#include "cuda/collectives.h"
#include "cuda/gpus.h"

static ty_status count(int *out) {
  *out = 0;
  return ty_fail(TY_ESTATE, "Tycho was built without the CUDA Toolkit's headers: install CUDA 12 or 13, set CUDA_HOME "
                            "if it is not in /usr/local/cuda, and build Tycho again");
}

static ty_status open_gpu(ty_engine *engine, int index) {
  (void)engine;
  return count(&index);
}

const ty_gpus ty_cuda_gpus = {.count = count, .open = open_gpu};
const ty_collectives *const ty_cuda_collectives = NULL;
