/* A chain of formulas as one generated kernel. Its source depends on the terms and on STRAIGHT, not on sizes or
 * numbers. */
#include "ops/fused.h"

#include "cuda/kernels.h"
#include "cuda/kernels/reduce.h"

#include <stdio.h>
#include <stdlib.h>

/* A formula has an operand that is no number, so at most four fifths of the terms are numbers. */
typedef struct {
  int64_t bits[1 + TY_MAX_TERMS * 4 / 5];
  int count;
} numbers;

_Static_assert(2 * sizeof(ty_walk) + sizeof(ty_reduce_job) + sizeof(numbers) <= 4096, "a launch takes no more");

static void list_numbers(numbers *out, const ty_chain *chain) {
  out->bits[0] = out->count = 0;
  for (int i = 0; i < chain->count; i++)
    if (chain->terms[i].kind == TY_TERM_NUMBER) out->bits[++out->count] = chain->terms[i].number.integer;
}

/* `unwritten` is an array that has no memory, or TY_NO_ARRAY. */
static void print_terms(FILE *out, const ty_chain *chain, int unwritten) {
  for (int i = 0, number = 0; i < chain->count; i++) {
    const ty_term *term = &chain->terms[i];
    const char *dtype = ty_dtype_name(term->dtype);
    if (term->kind == TY_TERM_LOAD) {
      (void)fprintf(out, "  const auto v%d = walked.read<%s, %s>(%d, here);\n", i, dtype, dtype, term->array);
    } else if (term->kind == TY_TERM_NUMBER) {
      (void)fprintf(out, "  const auto v%d = repeated<%s>(given.bits[%d]);\n", i, dtype, ++number);
    } else {
      (void)fprintf(out, "  const auto v%d = apply<formula%d, %s>(given.bits[0]", i, i, dtype);
      for (int k = 0; k < ty_signatures[term->formula].operands; k++) (void)fprintf(out, ", v%d", term->operands[k]);
      (void)fputs(");\n", out);
      if (term->array != TY_NO_ARRAY && term->array != unwritten)
        (void)fprintf(out, "  walked.write<%s>(%d, here, v%d);\n", dtype, term->array, i);
    }
  }
}

static void print_source(FILE *out, const ty_chain *chain, int number_count, const ty_reduction *reduction,
                         int straight) {
  (void)fprintf(out,
                "#include \"cuda/kernels/prelude.cuh\"\n#define ARRAYS %d\n#define NUMBERS %d\n"
                "#define STRAIGHT %d\n"
                "#include \"cuda/kernels/fused.cuh\"\n",
                chain->array_count, number_count, straight);
  for (int i = 0; i < chain->count; i++) {
    const ty_term *term = &chain->terms[i];
    if (term->kind != TY_TERM_FORMULA) continue;
    (void)fprintf(out, "DECLARE(formula%d, %s, %s, %s)\n", i, ty_is_floating(term->math) ? "reals" : "integers",
                  ty_dtype_name(term->math), ty_cuda_expressions[term->formula]);
  }
  (void)fputs("TY_INLINE auto chain(const path &walked, const stop<ARRAYS> &here, const numbers &given) {\n", out);
  print_terms(out, chain, reduction ? 0 : TY_NO_ARRAY);
  (void)fprintf(out, "  return v%d;\n}\n", chain->count - 1);
  if (reduction)
    (void)fprintf(out, "#define OUT %s\n#define KIND %s\n#include \"cuda/kernels/fused_reduce.cu\"\n",
                  ty_dtype_name(ty_reduced_dtype(reduction->kind, reduction->input.dtype)),
                  ty_cuda_reduce_kinds[reduction->kind]);
  else
    (void)fputs("#include \"cuda/kernels/fused_map.cu\"\n", out);
}

enum { TERM_BYTES = 5 + TY_MAX_FORMULA_OPERANDS, KEY_BYTES = 6 + TY_MAX_TERMS * TERM_BYTES };
_Static_assert(TY_FORMULAS < UINT8_MAX && TY_MAX_OPERANDS < 14, "each fits its bytes of a key");

/* All that the source depends on, as a string that takes far less time to make. */
static void make_key(uint8_t out[KEY_BYTES], const ty_chain *chain, const ty_reduction *reduction, int straight) {
  *out++ = 1 + straight % 128;
  *out++ = 1 + straight / 128;
  *out++ = 1 + chain->array_count;
  *out++ = 1 + (reduction ? reduction->kind : 0);
  *out++ = 1 + (reduction ? reduction->input.dtype : 0);
  for (const ty_term *term = chain->terms; term < chain->terms + chain->count; term++) {
    *out++ = 1 + term->kind;
    *out++ = 1 + term->dtype;
    if (term->kind != TY_TERM_NUMBER) *out++ = 1 + term->array - TY_NO_ARRAY;
    if (term->kind != TY_TERM_FORMULA) continue;
    *out++ = 1 + term->formula;
    *out++ = 1 + term->math;
    for (int k = 0; k < ty_signatures[term->formula].operands; k++) *out++ = 1 + term->operands[k];
  }
  *out = 0;
}

static ty_status find_kernel(CUfunction *out, numbers *given, const ty_chain *chain, const ty_reduction *reduction,
                             int straight) {
  const char *name = reduction ? "fused_reduce" : "fused_map";
  uint8_t key[KEY_BYTES];
  list_numbers(given, chain);
  make_key(key, chain, reduction, straight);
  *out = ty_cuda_known_kernel((const char *)key, name);
  if (*out) return TY_OK;
  char *source = NULL;
  size_t size = 0;
  FILE *stream = open_memstream(&source, &size);
  if (stream) print_source(stream, chain, given->count, reduction, straight);
  bool failed = !stream || ferror(stream);
  failed |= stream && fclose(stream) != 0;
  ty_status status = failed || !source ? ty_fail(TY_ENOMEM, "memory cannot hold the source of a kernel")
                                       : ty_cuda_kernel_in(out, (const char *)key, source, name);
  free(source);
  return status;
}

static ty_status map(const ty_chain *chain) {
  ty_walk walk;
  ty_walk_packets(&walk, chain->arrays, chain->array_count, TY_ANY_ORDER);
  CUfunction kernel = NULL;
  numbers given;
  TY_TRY(find_kernel(&kernel, &given, chain, NULL, ty_straight(&walk, 1)));
  return TY_LAUNCH(kernel, ty_grid_for(walk.route.stops), &walk, &given);
}

static ty_status reduce(const ty_chain *chain, const ty_reduction *reduction) {
  ty_sharing work;
  ty_share_out(&work, chain->arrays, chain->array_count, reduction->axes, TY_ANY_ORDER);
  CUfunction kernel = NULL;
  numbers given;
  TY_TRY(find_kernel(&kernel, &given, chain, reduction, ty_straight_items(&work)));
  return ty_cuda_reduce_by(kernel, reduction, &work, &given);
}

const ty_fused_kernels ty_cuda_fused = {.map = map, .reduce = reduce};
