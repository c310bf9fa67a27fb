/* From expressions to the chains that a device runs. */
#include "ops/expression.h"

typedef struct {
  ty_chain chain;
  int limit;                            /* of the terms */
  ty_expression *sources[TY_MAX_TERMS]; /* NULL for a number */
  ty_expression *kept[TY_MAX_OPERANDS]; /* the formula that each array is to resolve, or NULL */
  ty_shape shape;
  int64_t numel, strides[TY_MAX_OPERANDS][TY_MAX_DIMS];
} builder;

static void start(builder *self, int limit) {
  self->chain.count = 0;
  self->chain.array_count = 1;
  self->limit = limit;
  self->kept[0] = NULL;
}

static bool has(const builder *self, const ty_expression *expression) {
  return expression->term < self->chain.count && self->sources[expression->term] == expression;
}

static bool append(builder *self, ty_term term, ty_expression *source) {
  if (self->chain.count == self->limit) return false;
  if (source) source->term = self->chain.count;
  self->sources[self->chain.count] = source;
  self->chain.terms[self->chain.count++] = term;
  return true;
}

static bool take_array(int *out, builder *self, ty_expression *kept) {
  if (self->chain.array_count == TY_MAX_OPERANDS) return false;
  *out = self->chain.array_count++;
  self->kept[*out] = kept;
  return true;
}

/* Lists an expression after its operands, or is false for want of room. It goes no deeper than a chain is long. */
// NOLINTNEXTLINE(misc-no-recursion)
static bool add(builder *self, ty_expression *expression) {
  if (has(self, expression)) return true;
  ty_term term = {TY_TERM_LOAD, expression->dtype, TY_NO_ARRAY, .formula = expression->formula,
                  .math = expression->math};
  if (expression->values) return take_array(&term.array, self, NULL) && append(self, term, expression);
  term.kind = TY_TERM_FORMULA;
  for (int k = 0; k < ty_signatures[term.formula].operands; k++) {
    ty_expression_operand operand = expression->operands[k];
    bool added = operand.expression
                     ? add(self, operand.expression)
                     : append(self, (ty_term){TY_TERM_NUMBER, term.math, TY_NO_ARRAY, operand.number}, NULL);
    if (!added) return false;
    term.operands[k] = (uint8_t)(operand.expression ? operand.expression->term : self->chain.count - 1);
  }
  return append(self, term, expression);
}

static ty_expression *longest_operand(const ty_expression *formula) {
  ty_expression *longest = NULL;
  for (int k = 0; k < TY_MAX_FORMULA_OPERANDS; k++) {
    ty_expression *operand = formula->operands[k].expression;
    if (operand && !operand->values && (!longest || operand->terms > longest->terms)) longest = operand;
  }
  return longest;
}

/* Builds the chain whose last term is `root`, for arrays[0]. A formula of leaves alone always fits. */
// NOLINTNEXTLINE(misc-no-recursion)
static ty_status build(builder *self, ty_expression *root, int limit) {
  for (start(self, limit); !add(self, root); start(self, limit)) {
    ty_expression *longest = longest_operand(root);
    TY_TRY(ty_expressions_evaluate(&longest, 1));
  }
  root->terms = self->chain.count;
  self->chain.terms[root->term].array = 0;
  self->shape = root->shape;
  return ty_count_elements(&self->numel, root->shape.ndim, root->shape.size);
}

ty_status ty_expression_shorten(ty_expression *self, int limit) {
  builder trial;
  return build(&trial, self, limit);
}

/* Has the pass resolve another formula too, if there is room. */
static void keep(builder *self, ty_expression *formula) {
  ty_chain *chain = &self->chain;
  int count = chain->count, array_count = chain->array_count;
  if (add(self, formula) && (chain->terms[formula->term].array != TY_NO_ARRAY ||
                             take_array(&chain->terms[formula->term].array, self, formula)))
    return;
  chain->count = count;
  chain->array_count = array_count;
}

enum { COSTLY_RUNS = 2, CHEAP_RUNS = 6 };

bool ty_is_overworked(const ty_expression *self) {
  return self->runs >= (ty_signatures[self->formula].traits & COSTLY ? COSTLY_RUNS : CHEAP_RUNS);
}

/* Keeps those that a tensor waits for. They may be the past of a loop that reads its state in every turn, so the
   operands of the root that outlive it are kept too, and the next chain starts there. */
static void keep_the_overworked(builder *self, const ty_expression *root) {
  bool any = false;
  for (int i = 0; i < self->chain.count; i++)
    any |= self->chain.terms[i].kind == TY_TERM_FORMULA && ty_is_overworked(self->sources[i]);
  for (int k = 0; k < TY_MAX_FORMULA_OPERANDS && any; k++) {
    ty_expression *operand = root->operands[k].expression;
    if (operand && !operand->values && operand->refs > 1) keep(self, operand);
  }
  for (int i = self->chain.count - 1; i >= 0; i--) {
    if (self->chain.terms[i].kind != TY_TERM_FORMULA) continue;
    ty_expression *each = self->sources[i];
    if (each->storage && ty_is_overworked(each)) keep(self, each);
    each->runs = TY_MIN(each->runs + 1, CHEAP_RUNS);
  }
}

/* Expands an array to the shape of the chain. */
static void place(builder *self, int k, ty_array array) {
  int ndim = self->shape.ndim;
  for (int axis = 0; axis < ndim; axis++) {
    int own = axis - (ndim - array.ndim);
    self->strides[k][axis] = own < 0 || array.shape[own] == 1 ? 0 : array.stride[own];
  }
  self->chain.arrays[k] = (ty_array){array.data, array.dtype, ndim, self->numel, self->shape.size, self->strides[k]};
}

/* `results` receives a tensor for each array that resolves a formula. */
static ty_status open_arrays(builder *self, ty_tensor **results) {
  for (int k = 0; k < self->chain.array_count; k++) {
    const ty_expression *formula = self->kept[k];
    if (!formula) continue;
    TY_TRY(ty_hollow(&results[k], formula->engine, formula->device, formula->dtype, formula->shape.ndim,
                     formula->shape.size, formula->stride, formula->storage));
    TY_TRY(ty_storage_allocate(results[k]->storage, formula->engine));
    place(self, k, ty_array_of(results[k]));
  }
  for (int i = 0; i < self->chain.count; i++)
    if (self->chain.terms[i].kind == TY_TERM_LOAD)
      place(self, self->chain.terms[i].array, ty_array_of(self->sources[i]->values));
  return TY_OK;
}

/* After a failure every formula is still pending. */
static ty_status run(builder *self, const ty_expression *root, const ty_reduction *reduction) {
  ty_tensor *results[TY_MAX_OPERANDS] = {0};
  keep_the_overworked(self, root);
  ty_status status = open_arrays(self, results);
  const ty_fused_kernels *kernels = ty_backend_on(root->engine, root->device)->fused;
  if (status == TY_OK) status = reduction ? kernels->reduce(&self->chain, reduction) : kernels->map(&self->chain);
  for (int i = 0; i < self->chain.count; i++) { /* in this order none is freed before its turn */
    int k = self->chain.terms[i].array;
    if (k == TY_NO_ARRAY || !results[k]) continue;
    if (status == TY_OK)
      ty_expression_resolve(self->kept[k], results[k]);
    else
      ty_release(results[k]);
  }
  return status;
}

static bool is_alike(const ty_expression *a, const ty_expression *b) {
  return ty_same_device(a->device, b->device) && a->shape.ndim == b->shape.ndim &&
         ty_broadcasts_to(a->shape.ndim, a->shape.size, b->shape.ndim, b->shape.size) &&
         ty_broadcasts_to(b->shape.ndim, b->shape.size, a->shape.ndim, a->shape.size);
}

// NOLINTNEXTLINE(misc-no-recursion)
ty_status ty_expressions_evaluate(ty_expression *const *formulas, int count) {
  builder pass;
  TY_TRY(build(&pass, formulas[0], TY_MAX_TERMS));
  pass.kept[0] = formulas[0];
  for (int i = 1; i < count; i++)
    if (!formulas[i]->values && is_alike(formulas[i], formulas[0])) keep(&pass, formulas[i]);
  return run(&pass, formulas[0], NULL);
}

ty_status ty_expression_write(ty_expression *self, const ty_array *out) {
  builder pass;
  TY_TRY(build(&pass, self, TY_MAX_TERMS));
  place(&pass, 0, *out);
  return run(&pass, self, NULL);
}

ty_status ty_expression_reduce(ty_expression *self, ty_reduction *reduction) {
  builder pass;
  TY_TRY(build(&pass, self, TY_MAX_TERMS));
  place(&pass, 0, (ty_array){NULL, self->dtype, self->shape.ndim, pass.numel, self->shape.size, self->stride});
  reduction->input = pass.chain.arrays[0];
  return run(&pass, self, reduction);
}
