/* The back end's tables of kernels, and those kernels that others use as steps. */
#ifndef TY_CUDA_KERNELS_H
#define TY_CUDA_KERNELS_H

#include "cuda/launch.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/index.h"
#include "ops/linalg.h"
#include "ops/matmul.h"
#include "ops/norm.h"
#include "ops/random.h"
#include "ops/reduce.h"

extern const ty_elementwise_kernels ty_cuda_elementwise;
extern const ty_linalg_kernels ty_cuda_linalg;
extern const struct ty_fused_kernels ty_cuda_fused;
extern const ty_random_kernels ty_cuda_random;
extern const ty_reduce_kernels ty_cuda_reduce;
extern const ty_index_kernels ty_cuda_index;
extern const ty_norm_kernels ty_cuda_norm;
extern const ty_matmul_kernels ty_cuda_matmul;
extern const ty_conv_kernels ty_cuda_conv;

/* The text of each formula, and the type in kernels/reduce.cuh for each kind of reduction. */
extern const char *const ty_cuda_expressions[TY_FORMULAS];
extern const char *const ty_cuda_reduce_kinds[TY_REDUCE_KINDS];

/* A contiguous vector in the GPU's memory. It borrows *count. */
static inline ty_array ty_vector_at(void *data, ty_dtype dtype, const int64_t *count) {
  static const int64_t one = 1;
  return (ty_array){data, dtype, 1, *count, count, &one};
}

/* A dtype that moves the bits of `dtype`, so that kernels which only move elements are compiled once for each size. */
static inline const char *ty_bits_name(ty_dtype dtype) {
  static const char *const names[] = {[1] = "uint8", [2] = "int16", [4] = "int32", [8] = "int64"};
  return names[ty_dtype_size(dtype)];
}

/* These two synchronise. The array is contiguous, and not of floats. */
ty_status ty_cuda_count_nonzero(int64_t *out, const ty_array *array);
ty_status ty_cuda_checksum(uint64_t *out, ty_engine *engine, ty_address start, size_t bytes);

/* A reduction by a kernel that walks several arrays, of which the first is the input, and takes `extra` last. */
ty_status ty_cuda_reduce_by(CUfunction kernel, const ty_reduction *given, const ty_sharing *work, const void *extra);

/* A scan whose output may have another dtype. */
ty_status ty_cuda_scan_into(const ty_scan *given, ty_dtype output);
ty_status ty_cuda_softmax(const ty_softmax *given);
ty_status ty_cuda_nll_loss(const ty_class_loss *loss);
ty_status ty_cuda_nll_loss_backward(const ty_class_loss *loss);
ty_status ty_cuda_argsort(const ty_ranking *given);
/* The positions, from 1, that sort `count` int64 keys stably. */
ty_status ty_cuda_sort_keys(void *positions, void *keys, int64_t count);
ty_status ty_cuda_scatter(const ty_pairing *pairing, ty_put_mode mode, ty_value alpha);
/* With the bias. *done is false if the problem is left to others. */
ty_status ty_cuda_convolve_tiles(bool *done, const ty_conv *conv, ty_conv_kind kind);
ty_status ty_cuda_pool(const ty_pooling *pooling, ty_pooling_kind kind);

/* script.c */
ty_status ty_cuda_compile_script(ty_gpu_kernel *out, ty_engine *engine, int index, const char *source,
                                 const char *name);
ty_status ty_cuda_launch_script(ty_engine *engine, int index, const ty_gpu_kernel *kernel, const ty_gpu_launch *how,
                                void **values);

#endif
