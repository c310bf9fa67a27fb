/* CUDA C to code that a GPU can load, through NVRTC and a cache on disk. */
#ifndef TY_CUDA_COMPILER_H
#define TY_CUDA_COMPILER_H

#include "tensor/gpus.h"

/* The files of cuda/kernels and the headers of formulas, which the build puts into the library. The list ends in {0}.
 */
typedef struct {
  const char *name; /* as in an #include */
  const char *text;
} ty_source;
extern const ty_source ty_cuda_sources[];

ty_status ty_cuda_open_compiler(int major);

/* `source` may include any of ty_cuda_sources. The caller frees *image. If the compiler refuses it, the message is the
   compiler's. */
ty_status ty_cuda_compile(char **image, const char *source, const ty_gpu_facts *gpu);

#endif
