#include "autograd/batched.h"

#include "autograd/safeguards.h"

#include <string.h>

#define EACH_BATCH(batch, tensor)                                                                                      \
  for (const ty_batch *batch = ty_batch_of(tensor); (batch); (batch) = ty_batch_of((batch)->all))

/* The levels of an output end with an id of 0. */
#define EACH_LEVEL(level, output)                                                                                      \
  for (const ty_batch_level *level = (output)->batches; (level) && (level)->id; (level)++)

ty_status ty_note_batches(ty_node_output *output, ty_engine *engine, const ty_tensor *like) {
  size_t count = 0;
  EACH_LEVEL(level, output) count++;
  if (count > 0) ty_heap_free(&engine->heap, output->batches, sizeof(ty_batch_level) * (count + 1));
  engine->batching.users -= count > 0;
  output->batches = NULL;
  if (!like || !ty_batch_of(like)) return TY_OK;
  count = 0;
  EACH_BATCH(batch, like) count++;
  ty_batch_level *next = output->batches = ty_heap_alloc(&engine->heap, sizeof *next * (count + 1));
  if (!next) return TY_ENOMEM;
  EACH_BATCH(batch, like) *next++ = batch->level;
  *next = (ty_batch_level){0};
  engine->batching.users++;
  return TY_OK;
}

ty_status ty_reopen_batches(ty_engine *engine, ty_tensors starts) {
  for (int i = 0; i < starts.count; i++) {
    if (!starts.at[i]) continue;
    EACH_BATCH(batch, starts.at[i]) {
      if (ty_batch_scope_of(engine, batch->level.id)) continue;
      if (engine->batching.passes == 1) return ty_batch_escaped();
      ty_batch_scope *scope = ty_heap_alloc(&engine->heap, sizeof *scope);
      if (!scope) return TY_ENOMEM;
      *scope = (ty_batch_scope){.level = batch->level, .outer = engine->batching.scopes};
      engine->batching.scopes = scope;
    }
  }
  return TY_OK;
}

void ty_close_batches(ty_engine *engine, const ty_batch_scope *until) {
  while (engine->batching.scopes != until) {
    ty_batch_scope *scope = engine->batching.scopes;
    engine->batching.scopes = scope->outer;
    ty_heap_free(&engine->heap, scope, sizeof *scope);
  }
}

static bool has_level(const ty_node_output *output, int64_t id) {
  EACH_LEVEL(level, output) {
    if (level->id == id) return true;
  }
  return false;
}

/* Whether the vmap has ended, and the output was one tensor for all its examples. */
static bool is_shared(const ty_engine *engine, const ty_node_output *output, ty_batch_level level) {
  return !has_level(output, level.id) && !ty_batch_scope_of(engine, level.id);
}

static const ty_node_output *target_of(const ty_node *node, int input) {
  return &node->edges[input].node->output[node->edges[input].output];
}

/* The gradient of a shared output is a total already, so the step cannot tell what each example gave. */
static ty_status check_per_example(const ty_node *node, const ty_step *step, ty_batch_level level) {
  for (int i = 0; i < node->outputs; i++)
    if (step->grads[i] && is_shared(node->object.engine, &node->output[i], level))
      return ty_fail(TY_ESTATE,
                     "under vmap its result %d was the same for all the examples, but its step is not, so a pass from "
                     "outside has no gradient for each: compute that result from a mapped tensor",
                     i + 1);
  return TY_OK;
}

static ty_status sum_over(ty_tensor **grad, ty_batch_level level) {
  TY_AUTO ty_tensor *each = ty_take(grad);
  ty_host *host = each->object.engine->host;
  return host->sum_examples(host, grad, each, level);
}

/* An op that takes tensors into or out of a vmap has other levels in its result than in its argument. */
static bool crosses(const ty_node *node) { return strncmp(node->word, "vmap::", strlen("vmap::")) == 0; }

static ty_status settle(const ty_node *node, const ty_step *step, int input) {
  const ty_engine *engine = node->object.engine;
  const ty_node_output *target = target_of(node, input);
  ty_tensor **result = &step->results[input];
  if (crosses(node)) {
    EACH_BATCH(batch, *result) {
      if (is_shared(engine, target, batch->level)) return sum_over(result, batch->level);
    }
    return TY_OK;
  }
  EACH_BATCH(batch, *result) TY_TRY(check_per_example(node, step, batch->level));
  EACH_LEVEL(level, target) TY_TRY(check_per_example(node, step, *level));
  int first = 0;
  while (!step->grads[first]) first++;
  EACH_LEVEL(level, &node->output[first]) {
    TY_TRY(check_per_example(node, step, *level));
    if (is_shared(engine, target, *level)) TY_TRY(sum_over(result, *level));
  }
  return TY_OK;
}

#define LOOPED "it reads values into Lua, so vmap ran it for one example at a time, which gives no further derivative"

/* A step that needs the values of its tensors gets a second try, in a loop. */
static ty_status apply(ty_node *node, const ty_step *step) {
  ty_engine *engine = node->object.engine;
  engine->batching.refused.id = 0;
  ty_status status = node->type->apply(node, step);
  if (status == TY_OK || !engine->batching.refused.id) return status;
  for (int i = 0; i < node->inputs; i++) ty_release(ty_take(&step->results[i]));
  TY_TRY(engine->host->loop_step(engine->host, node, step, status));
  return ty_guard_step(node, step, true, LOOPED);
}

enum { MAX_FACTORS = 3 };

/* Each formula of these built-in ops ends in a product, and what follows that is linear. */
static bool is_product(const ty_node *node) {
  static const char *const names[] = {"tycho::linear", "tycho::matmul", "tycho::mm",     "tycho::addmm",
                                      "tycho::mv",     "tycho::conv1d", "tycho::conv2d", "tycho::conv_transpose2d"};
  for (int i = 0; i < TY_COUNT(names); i++)
    for (const ty_op *op = ty_op_find(node->object.engine, names[i]); op; op = op->overloads)
      if (op->word == node->word) return !op->kernels[TY_KEY_AUTOGRAD]->older && node->inputs <= MAX_FACTORS;
  return false;
}

/* The gradient of a weight that the examples shared is one product over them all, not one for each. */
static ty_status apply_product(ty_node *node, const ty_step *step, ty_batch_level level) {
  ty_engine *engine = node->object.engine;
  bool shared[MAX_FACTORS], own[MAX_FACTORS];
  for (int i = 0; i < node->inputs; i++) {
    shared[i] = step->needed[i] && is_shared(engine, target_of(node, i), level);
    own[i] = step->needed[i] && !shared[i];
  }
  TY_TRY(node->type->apply(node, &(ty_step){step->grads, own, step->results}));
  ty_batch_scope scope = {.level = level, .summed = true, .outer = engine->batching.scopes};
  engine->batching.scopes = &scope;
  ty_status status = node->type->apply(node, &(ty_step){step->grads, shared, step->results});
  engine->batching.scopes = scope.outer;
  return status;
}

ty_status ty_batched_step(ty_node *node, const ty_step *step) {
  const ty_batch_level *top = node->output->batches;
  bool sums = top && !ty_batch_scope_of(node->object.engine, top->id) && is_product(node);
  TY_TRY(sums ? apply_product(node, step, *top) : apply(node, step));
  for (int i = 0; i < node->inputs; i++)
    if (step->results[i] && step->needed[i]) TY_TRY(settle(node, step, i));
  return TY_OK;
}
