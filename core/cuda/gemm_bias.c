/* A product and its bias in one launch, by cuBLASLt. */
#include "cuda/gemm_bias.h"

#if TY_CUBLAS_HEADERS
#include <cublasLt.h>

// clang-format off
#define FUNCTIONS(X)                                                                                                   \
  X(cublasLtCreate) X(cublasLtDestroy) X(cublasLtMatmul) X(cublasLtMatmulAlgoGetHeuristic)                             \
  X(cublasLtMatmulDescCreate) X(cublasLtMatmulDescDestroy) X(cublasLtMatmulDescSetAttribute)                           \
  X(cublasLtMatrixLayoutCreate) X(cublasLtMatrixLayoutDestroy)                                                         \
  X(cublasLtMatmulPreferenceCreate) X(cublasLtMatmulPreferenceDestroy) X(cublasLtMatmulPreferenceSetAttribute)
// clang-format on

enum { WORKSPACE = 4 << 20 };

typedef struct {
  FUNCTIONS(TY_POINTER)
  cublasLtHandle_t handle;
} library;

static ty_status start(void *state) {
  library *lt = state;
#define X(name) TY_SYMBOL(*lt, name)
  const ty_symbol symbols[] = {FUNCTIONS(X)};
  const char *file = ty_cuda_major() == 12 ? "libcublasLt.so.12" : "libcublasLt.so.13";
  TY_TRY(ty_cuda_open_library(file, symbols, TY_COUNT(symbols)));
  cublasLtHandle_t handle = NULL;
  cublasStatus_t result = lt->cublasLtCreate(&handle);
  if (result != CUBLAS_STATUS_SUCCESS) return ty_fail(TY_ESTATE, "cuBLAS's cublasLtCreate failed: status %d", result);
  lt->handle = handle;
  return TY_OK;
}

static void stop(void *state) {
  const library *lt = state;
  if (lt->handle) (void)lt->cublasLtDestroy(lt->handle);
}

typedef struct {
  cublasLtMatmulDesc_t product;
  cublasLtMatrixLayout_t b, a, out;
  cublasLtMatmulPreference_t limits;
} description;

static void discard(const library *lt, const description *self) {
  if (self->limits) (void)lt->cublasLtMatmulPreferenceDestroy(self->limits);
  if (self->out) (void)lt->cublasLtMatrixLayoutDestroy(self->out);
  if (self->a) (void)lt->cublasLtMatrixLayoutDestroy(self->a);
  if (self->b) (void)lt->cublasLtMatrixLayoutDestroy(self->b);
  if (self->product) (void)lt->cublasLtMatmulDescDestroy(self->product);
}

/* The largest power of two, up to 256, that divides the address of each line. */
static uint32_t alignment_of(const void *data, int64_t leading, ty_dtype dtype) {
  return 1U << __builtin_ctzll((uintptr_t)data | (uint64_t)leading * ty_dtype_size(dtype) | 256);
}

/* `rows` and `columns` are those of the operand as cuBLAS sees it, after its op. */
static bool lay_out(cublasLtMatrixLayout_t *out, const library *lt, ty_dtype dtype, ty_gemm_operand given, int64_t rows,
                    int64_t columns) {
  bool plain = given.op == CUBLAS_OP_N;
  return !lt->cublasLtMatrixLayoutCreate(out, ty_cuda_data_type(dtype), plain ? rows : columns, plain ? columns : rows,
                                         given.leading);
}

static bool describe(description *out, const library *lt, const ty_product *p, ty_gemm_operand a, ty_gemm_operand b) {
#define SET(key, type, value)                                                                                          \
  !lt->cublasLtMatmulDescSetAttribute(out->product, CUBLASLT_MATMUL_DESC_##key, &(type){value}, sizeof(type))
#define LIMIT(key, type, value)                                                                                        \
  !lt->cublasLtMatmulPreferenceSetAttribute(out->limits, CUBLASLT_MATMUL_PREF_##key, &(type){value}, sizeof(type))
  uint32_t written = TY_MIN(alignment_of(p->out, p->n, p->dtype), alignment_of(p->addend.data, 0, p->dtype));
  return !lt->cublasLtMatmulDescCreate(&out->product, ty_cuda_compute_type(p->dtype),
                                       ty_cuda_data_type(ty_math_dtype(p->dtype))) &&
         SET(TRANSA, int32_t, b.op) && SET(TRANSB, int32_t, a.op) && SET(EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_BIAS) &&
         SET(BIAS_POINTER, const void *, p->addend.data) && lay_out(&out->b, lt, p->dtype, b, p->n, p->k) &&
         lay_out(&out->a, lt, p->dtype, a, p->k, p->m) &&
         lay_out(&out->out, lt, p->dtype, (ty_gemm_operand){p->out, CUBLAS_OP_N, p->n}, p->n, p->m) &&
         !lt->cublasLtMatmulPreferenceCreate(&out->limits) && LIMIT(MAX_WORKSPACE_BYTES, uint64_t, WORKSPACE) &&
         LIMIT(REDUCTION_SCHEME_MASK, uint32_t, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE) &&
         LIMIT(MIN_ALIGNMENT_A_BYTES, uint32_t, alignment_of(b.data, b.leading, p->dtype)) &&
         LIMIT(MIN_ALIGNMENT_B_BYTES, uint32_t, alignment_of(a.data, a.leading, p->dtype)) &&
         LIMIT(MIN_ALIGNMENT_C_BYTES, uint32_t, written) && LIMIT(MIN_ALIGNMENT_D_BYTES, uint32_t, written);
}

static bool run(const library *lt, const description *d, const ty_product *p, const void *a, const void *b) {
  cublasLtMatmulHeuristicResult_t best;
  int found = 0;
  if (lt->cublasLtMatmulAlgoGetHeuristic(lt->handle, d->product, d->b, d->a, d->out, d->out, d->limits, 1, &best,
                                         &found) ||
      found == 0)
    return false;
  TY_SCRATCH(workspace);
  if (best.workspaceSize && ty_scratch_take(&workspace, 1, best.workspaceSize) != TY_OK) return false;
  const ty_factor alpha = ty_factor_of(ty_real(p->alpha), p->dtype), zero = ty_factor_of(0, p->dtype);
  return !lt->cublasLtMatmul(lt->handle, d->product, &alpha, b, d->b, a, d->a, &zero, p->out, d->out, p->out, d->out,
                             &best.algo, workspace.data, workspace.bytes, ty_cuda_queue()->stream);
}

/* Vectors are left to cuBLAS, which has kernels for them, and so are sizes beyond what every kernel here can count. */
static bool is_suitable(const ty_product *p, ty_gemm_operand a, ty_gemm_operand b) {
  enum { LONGEST = 65535 * 32 };
  if (!p->addend.data || p->addend.row != 0 || p->addend.column != 1 || ty_real(p->beta) != 1) return false;
  return TY_MIN(p->m, TY_MIN(p->n, p->k)) > 1 && TY_MAX(p->m, TY_MAX(p->n, p->k)) < LONGEST &&
         TY_MAX(a.leading, b.leading) < LONGEST;
}

bool ty_cuda_gemm_with_bias(const ty_product *p, ty_gemm_operand a, ty_gemm_operand b) {
  static const ty_service service = {sizeof(library), start, stop};
  void *lt = NULL;
  if (!is_suitable(p, a, b) || ty_cuda_service(&lt, &service) != TY_OK) return false;
  description described = {0};
  bool done = describe(&described, lt, p, a, b) && run(lt, &described, p, a.data, b.data);
  discard(lt, &described);
  return done;
}

#endif
