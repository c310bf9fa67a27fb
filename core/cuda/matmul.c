/* Matrix products: by cuBLAS, but for those of integers and small ones, which take one launch of our own kernel. */
#include "cuda/gemm.h"
#include "cuda/kernels.h"
#include "cuda/kernels/product.h"

/* Finds each matrix of the output and of the operands. */
static void walk_batch(ty_walk *out, const ty_product *p) {
  int64_t steps[TY_MAX_DIMS], count = 1;
  for (int axis = p->batch.ndim - 1; axis >= 0; count *= p->batch.size[axis--]) steps[axis] = count * p->m * p->n;
  const ty_matrices *operands[] = {&p->a, &p->b, &p->addend};
  ty_array arrays[4] = {{p->out, p->dtype, p->batch.ndim, count, p->batch.size, steps}};
  for (int k = 0; k < 3; k++) {
    arrays[k + 1] = arrays[0];
    arrays[k + 1].data = (void *)operands[k]->data;
    if (operands[k]->data) arrays[k + 1].stride = operands[k]->batch;
  }
  ty_walk_along(out, arrays, 4, ~0U);
}

static int64_t bits_of(ty_value factor, ty_dtype dtype) {
  return dtype == TY_INT64 ? factor.integer : (ty_element){.real = ty_real(factor)}.integer;
}

/* Whether our kernel should be done in about the time that the host takes to call cuBLAS. */
static bool is_small(int64_t tiles, int64_t k) {
  enum { MOST_TURNS = 4, MOST_WORK = 1024 };
  int64_t turns = ty_ceil_div(k, TY_PRODUCT_DEPTH);
  return turns == 0 || (turns <= MOST_TURNS && tiles <= MOST_WORK / turns);
}

static ty_status multiply(const ty_product *p) {
  int64_t tiles = ty_ceil_div(p->m, TY_PRODUCT_TILE) * ty_ceil_div(p->n, TY_PRODUCT_TILE);
  for (int axis = 0; axis < p->batch.ndim; axis++) tiles *= p->batch.size[axis];
  bool done = false;
  if (p->dtype != TY_INT64 && !is_small(tiles, p->k)) TY_TRY(ty_cuda_gemm(&done, p));
  if (done) return TY_OK;
  ty_walk batch;
  walk_batch(&batch, p);
  ty_product_job job = {p->m,
                        p->n,
                        p->k,
                        {p->a.row, p->a.column},
                        {p->b.row, p->b.column},
                        {p->addend.row, p->addend.column},
                        bits_of(p->alpha, p->dtype),
                        bits_of(p->beta, p->dtype)};
  CUfunction kernel = NULL;
  TY_TRY(ty_cuda_kernel(&kernel, "product.cu", "product", "T=%s", ty_dtype_name(p->dtype)));
  return TY_LAUNCH(kernel, ty_grid_of_blocks(tiles, TY_BLOCK), &batch, &job);
}

const ty_matmul_kernels ty_cuda_matmul = {.multiply = multiply};
