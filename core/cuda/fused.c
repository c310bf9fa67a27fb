/* A chain of formulas as one generated kernel. Its source depends on the terms alone, not on shapes or numbers. */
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

static void print_source(FILE *out, const ty_chain *chain, int number_count, const ty_reduction *reduction) {
  (void)fprintf(out,
                "#include \"cuda/kernels/prelude.cuh\"\n#define ARRAYS %d\n#define NUMBERS %d\n"
                "#include \"cuda/kernels/fused.cuh\"\n",
                chain->array_count, number_count);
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

static ty_status find_kernel(CUfunction *out, numbers *given, const ty_chain *chain, const ty_reduction *reduction) {
  char *source = NULL;
  size_t size = 0;
  list_numbers(given, chain);
  FILE *stream = open_memstream(&source, &size);
  if (stream) print_source(stream, chain, given->count, reduction);
  bool failed = !stream || ferror(stream);
  failed |= stream && fclose(stream) != 0;
  ty_status status = failed || !source ? ty_fail(TY_ENOMEM, "memory cannot hold the source of a kernel")
                                       : ty_cuda_kernel_in(out, source, reduction ? "fused_reduce" : "fused_map");
  free(source);
  return status;
}

static ty_status map(const ty_chain *chain) {
  CUfunction kernel = NULL;
  numbers given;
  TY_TRY(find_kernel(&kernel, &given, chain, NULL));
  ty_walk walk;
  ty_walk_packets(&walk, chain->arrays, chain->array_count, TY_ANY_ORDER);
  return TY_LAUNCH(kernel, ty_grid_for(walk.route.stops), &walk, &given);
}

static ty_status reduce(const ty_chain *chain, const ty_reduction *reduction) {
  CUfunction kernel = NULL;
  numbers given;
  TY_TRY(find_kernel(&kernel, &given, chain, reduction));
  return ty_cuda_reduce_by(kernel, reduction, chain->arrays, chain->array_count, &given);
}

const ty_fused_kernels ty_cuda_fused = {.map = map, .reduce = reduce};
