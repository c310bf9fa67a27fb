#include "autograd/backward.h"

#include "autograd/batched.h"
#include "autograd/forward.h"
#include "dispatch/profiler.h"
#include "transforms/fusion.h"

#include <stdio.h>
#include <string.h>

/* A node that the outputs lead to. Entries are listed from the newest node down, which is the order to run them in. */
typedef struct {
  ty_node *node;  /* the roots own it */
  int first_edge; /* in `targets` */
  int first_slot; /* in `slots` */
  int waiting;    /* edges that lead here and have not been passed yet */
  bool runs;      /* some edge of its own is needed */
  bool done;
} entry;

/* The gradient of one output of an entry. */
typedef struct {
  ty_tensor *grad;
  uint32_t version;
  bool wanted; /* by the caller, for one of the inputs */
} slot;

/* An edge that is yet to be followed, in a heap with the newest node on top. */
typedef struct {
  uint64_t serial;
  ty_node *node;
  int target; /* where to note the node's entry */
} lead;

/* It starts in `room`, which is enough for a small graph. */
typedef struct {
  void *items;
  int count;
  size_t bytes;
  int64_t room[32];
} vector;

enum { UNSETTLED = 4 };

typedef struct {
  ty_engine *engine;
  const ty_pass_request *request;
  vector edges;           /* ty_edge, owned: of the outputs, then of the inputs */
  vector entries;         /* entry */
  vector targets;         /* int: the entry that each root leads to, then each edge of each entry; -1 for none */
  vector slots;           /* slot */
  vector leads;           /* lead */
  vector pointers, flags; /* room for one step */
  bool fuses_all;         /* the pass was started under fuse */
  int unsettled_count;
  ty_tensor *unsettled[UNSETTLED]; /* owned: pending gradients of leaves, which wait to share a pass over memory */
} pass;

#define AT(vector, type, index) (((type *)(vector).items)[index])

static void free_items(const pass *self, vector *list) {
  if (list->items != list->room) ty_heap_free(&self->engine->heap, list->items, list->bytes);
}

static ty_status grow(const pass *self, vector *list, int count, size_t size) {
  if (count > INT32_MAX - list->count) return ty_fail(TY_ENOMEM, "the graph is too large");
  size_t bytes = 2 * size * ((size_t)list->count + (size_t)count);
  void *items = ty_heap_alloc(&self->engine->heap, bytes);
  if (!items) return TY_ENOMEM;
  memcpy(items, list->items, (size_t)list->count * size);
  free_items(self, list);
  list->items = items;
  list->bytes = bytes;
  return TY_OK;
}

/* Adds `count` zeroed items. */
static inline __attribute__((always_inline)) ty_status extend(pass *self, vector *list, int count, size_t size) {
  size_t used = (size_t)list->count * size, added = (size_t)count * size;
  if (TY_UNLIKELY(used + added > list->bytes)) TY_TRY(grow(self, list, count, size));
  memset((char *)list->items + used, 0, added);
  list->count += count;
  return TY_OK;
}

#define VECTORS(self)                                                                                                  \
  {                                                                                                                    \
    &(self)->edges, &(self)->entries, &(self)->targets, &(self)->slots, &(self)->leads, &(self)->pointers,             \
        &(self)->flags                                                                                                 \
  }

static void open_pass(pass *self, ty_engine *engine, const ty_pass_request *request) {
  vector *vectors[] = VECTORS(self);
  self->engine = engine;
  self->request = request;
  self->fuses_all = ty_is_fusing(engine);
  self->unsettled_count = 0;
  for (int i = 0; i < TY_COUNT(vectors); i++) {
    vectors[i]->items = vectors[i]->room;
    vectors[i]->count = 0;
    vectors[i]->bytes = sizeof vectors[i]->room;
  }
}

static void close_pass(pass *self) {
  vector *vectors[] = VECTORS(self);
  for (int i = 0; i < self->slots.count; i++) ty_release(AT(self->slots, slot, i).grad);
  for (int i = 0; i < self->unsettled_count; i++) ty_release(self->unsettled[i]);
  for (int i = 0; i < self->edges.count; i++) ty_node_release(AT(self->edges, ty_edge, i).node);
  for (int i = 0; i < TY_COUNT(vectors); i++) free_items(self, vectors[i]);
}

/* Planning */

static ty_status push_lead(pass *self, ty_node *node, int target) {
  TY_TRY(extend(self, &self->leads, 1, sizeof(lead)));
  lead *heap = self->leads.items, added = {node->object.serial, node, target};
  int at = self->leads.count - 1;
  for (; at > 0 && heap[(at - 1) / 2].serial < added.serial; at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
  heap[at] = added;
  return TY_OK;
}

static lead pop_lead(pass *self) {
  lead *heap = self->leads.items, top = heap[0], last = heap[--self->leads.count];
  int at = 0;
  for (int child = 1; child < self->leads.count; at = child, child = 2 * at + 1) {
    if (child + 1 < self->leads.count && heap[child + 1].serial > heap[child].serial) child++;
    if (heap[child].serial <= last.serial) break;
    heap[at] = heap[child];
  }
  heap[at] = last;
  return top;
}

/* A node older than `oldest` leads to no input. */
static ty_status follow(pass *self, const ty_edge *edges, int count, uint64_t oldest) {
  int first = self->targets.count;
  TY_TRY(extend(self, &self->targets, count, sizeof(int)));
  for (int i = 0; i < count; i++) {
    AT(self->targets, int, first + i) = -1;
    if (edges[i].node && edges[i].node->object.serial >= oldest) TY_TRY(push_lead(self, edges[i].node, first + i));
  }
  return TY_OK;
}

static ty_status discover(pass *self) {
  const ty_pass_request *request = self->request;
  uint64_t oldest = request->inputs.count ? UINT64_MAX : 0;
  for (int i = request->outputs.count; i < self->edges.count; i++)
    oldest = TY_MIN(oldest, AT(self->edges, ty_edge, i).node->object.serial);
  TY_TRY(follow(self, self->edges.items, request->outputs.count, oldest));
  for (const ty_node *last = NULL; self->leads.count > 0;) {
    lead next = pop_lead(self);
    if (next.node != last) {
      last = next.node;
      TY_TRY(extend(self, &self->entries, 1, sizeof(entry)));
      AT(self->entries, entry, self->entries.count - 1) =
          (entry){.node = next.node, .first_edge = self->targets.count, .first_slot = self->slots.count};
      TY_TRY(extend(self, &self->slots, last->outputs, sizeof(slot)));
      TY_TRY(follow(self, last->edges, last->inputs, oldest));
    }
    AT(self->targets, int, next.target) = self->entries.count - 1;
    AT(self->entries, entry, self->entries.count - 1).waiting += next.target >= request->outputs.count;
  }
  return TY_OK;
}

static slot *slot_at(const pass *self, int target, int output) {
  return &AT(self->slots, slot, AT(self->entries, entry, target).first_slot + output);
}

/* The slot of an input, or NULL if the outputs do not lead there. */
static slot *slot_of_input(const pass *self, int input) {
  ty_edge edge = AT(self->edges, ty_edge, self->request->outputs.count + input);
  int low = 0, high = self->entries.count;
  while (low < high) {
    int middle = low + (high - low) / 2;
    const ty_node *node = AT(self->entries, entry, middle).node;
    if (node == edge.node) return slot_at(self, middle, edge.output);
    if (node->object.serial > edge.node->object.serial)
      low = middle + 1;
    else
      high = middle;
  }
  return NULL;
}

static bool is_needed(const pass *self, int target, int output) {
  if (target < 0) return false;
  return !self->request->inputs.count || AT(self->entries, entry, target).runs || slot_at(self, target, output)->wanted;
}

static ty_status mark_needed(pass *self) {
  const ty_pass_request *request = self->request;
  for (int i = 0; i < request->inputs.count; i++) {
    slot *found = slot_of_input(self, i);
    if (found) found->wanted = true;
    if (!found && request->gradients && !request->allow_unused)
      return ty_fail(TY_ESTATE,
                     "the outputs do not depend on input %d: pass { allow_unused = true } to get false for it", i + 1);
  }
  for (int i = self->entries.count - 1; i >= 0; i--) {
    entry *each = &AT(self->entries, entry, i);
    each->runs = !request->inputs.count && !ty_is_leaf_node(each->node);
    for (int j = 0; j < each->node->inputs && !each->runs; j++)
      each->runs = is_needed(self, AT(self->targets, int, each->first_edge + j), each->node->edges[j].output);
  }
  return TY_OK;
}

/* Running */

static ty_status check_unchanged(const slot *held) {
  if (!held->grad || held->version == ty_version_count(held->grad)) return TY_OK;
  return ty_fail(TY_ESTATE,
                 "a gradient that other branches share was modified in place, by %s: a backward function must leave "
                 "its gradients as they are",
                 held->grad->version->writer);
}

/* Whether the pass may write to a tensor, or give it away, without anybody noticing. */
static bool is_disposable(const pass *self, const ty_tensor *tensor) {
  return !self->request->create_graph && ty_is_unshared(tensor) && !ty_requires_grad(tensor) && ty_is_dense(tensor) &&
         !ty_is_inference(tensor) && !self->engine->open_levels;
}

/* Whether `first + second` would lie in memory as `second`, which is dense, does. */
static bool follows_layout(const ty_tensor *first, const ty_tensor *second) {
  int varying = 0;
  for (int axis = 0; axis < first->ndim; axis++) varying += first->shape[axis] > 1 && first->stride[axis] != 0;
  return varying <= 1 || ty_same_layout(first, second);
}

/* Adds *grad, which it takes, to a slot. What is disposable or pending depends on when garbage was collected, so the
   sum has the same layout whichever way it is made: a later reduction follows that. */
static ty_status deliver(pass *self, slot *into, ty_tensor **grad) {
  TY_TRY(check_unchanged(into));
  TY_AUTO ty_tensor *added = ty_take(grad);
  /* A sum in place would be evaluated at once. */
  bool defers = into->grad && ty_is_fusing(self->engine) && (ty_is_pending(added) || ty_is_pending(into->grad));
  if (!into->grad) {
    into->grad = ty_take(&added);
  } else if (!defers && is_disposable(self, into->grad)) {
    TY_TRY(TY_CALL(NULL, self->engine, TY_OP_ADD_, ty_tensor_value(into->grad), ty_tensor_value(added)));
  } else {
    TY_AUTO ty_tensor *old = ty_take(&into->grad);
    if (!defers && is_disposable(self, added) && follows_layout(old, added))
      TY_TRY(TY_CALL(&into->grad, self->engine, TY_OP_ADD_, ty_tensor_value(added), ty_tensor_value(old)));
    else
      TY_TRY(TY_CALL(&into->grad, self->engine, TY_OP_ADD, ty_tensor_value(old), ty_tensor_value(added)));
  }
  into->version = ty_version_count(into->grad);
  return TY_OK;
}

/* A first gradient for `owner` that is its own, and lies in memory as the owner does. */
static ty_status own_copy(ty_tensor **out, pass *self, ty_tensor *owner, ty_tensor *grad) {
  ty_window dense = {.shape = ty_shape_of(owner)};
  ty_dense_strides(dense.stride, owner->ndim, owner->shape, owner->stride);
  TY_TRY(ty_empty_window(out, self->engine, &dense, grad->dtype, grad->device));
  return TY_CALL(NULL, self->engine, TY_OP_COPY_, ty_tensor_value(*out), ty_tensor_value(grad));
}

static ty_status settle_leaves(pass *self) {
  TY_TRY(ty_settle((ty_tensors){self->unsettled_count, self->unsettled}));
  while (self->unsettled_count > 0) ty_release(self->unsettled[--self->unsettled_count]);
  return TY_OK;
}

/* Turns fuse on or off for the coming step. A leaf follows the step before it, which made its gradient. */
static ty_status follow_fusion(pass *self, const ty_node *node) {
  uint32_t *flags = &self->engine->modes.flags;
  if (self->fuses_all || ty_is_leaf_node(node)) return TY_OK;
  *flags = node->fused ? *flags | TY_MODE_FUSE : *flags & ~(uint32_t)TY_MODE_FUSE;
  return node->fused ? TY_OK : settle_leaves(self);
}

static ty_status accumulate(pass *self, ty_tensor *owner, ty_tensor *grad, bool last_use) {
  TY_PROFILED(self->engine, TY_EVENT_NODE, "AccumulateGrad");
  TY_AUTO ty_tensor *old = ty_retain(owner->history.grad), *sum = NULL;
  if (!ty_same_shape(owner, grad) || (old && (!ty_same_shape(old, grad) || old->dtype != grad->dtype)))
    return ty_fail(TY_ESHAPE, "the gradient is %s %s, but the tensor or its grad has changed to another shape or dtype",
                   ty_dtype_name(grad->dtype), TY_SHAPE(grad));
  if (old && !self->request->create_graph && !ty_requires_grad(old) && ty_is_dense(old) && !ty_is_inference(old))
    return TY_CALL(NULL, self->engine, TY_OP_ADD_, ty_tensor_value(old), ty_tensor_value(grad));
  if (old)
    TY_TRY(TY_CALL(&sum, self->engine, TY_OP_ADD, ty_tensor_value(old), ty_tensor_value(grad)));
  else if (last_use && is_disposable(self, grad) && ty_same_layout(grad, owner))
    TY_TRY(ty_dual_alias(&sum, grad));
  else
    TY_TRY(own_copy(&sum, self, owner, grad));
  if (TY_UNLIKELY(ty_is_pending(sum))) {
    if (self->unsettled_count == UNSETTLED) TY_TRY(settle_leaves(self));
    self->unsettled[self->unsettled_count++] = ty_retain(sum);
  }
  return ty_set_grad(owner, sum);
}

/* Shows the finished gradient of an output to its hooks, and to the tensor that collects it. */
static ty_status announce(pass *self, const entry *current, int output) {
  const ty_pass_request *request = self->request;
  slot *held = &AT(self->slots, slot, current->first_slot + output);
  const ty_node_output *described = &current->node->output[output];
  if (!held->grad) return TY_OK;
  TY_TRY(check_unchanged(held));
  if (described->hooks) TY_TRY(ty_hooks_run(&held->grad, (ty_edge){current->node, output}));
  held->version = ty_version_count(held->grad);
  bool leaf = ty_is_leaf_node(current->node);
  if (!described->owner || !described->owner->history.requires_grad || (leaf && request->gradients)) return TY_OK;
  TY_AUTO ty_tensor *owner = ty_retain(described->owner);
  TY_TRY(accumulate(self, owner, held->grad, leaf));
  return described->hooks ? ty_late_hooks_run(owner, (ty_edge){current->node, output}) : TY_OK;
}

static ty_status check_for_nan(const pass *self, const ty_node *node, ty_tensor *grad) {
  TY_AUTO ty_tensor *mask = NULL, *any = NULL;
  ty_value found;
  TY_TRY(TY_CALL(&mask, self->engine, TY_OP_ISNAN, ty_tensor_value(grad)));
  TY_TRY(ty_batch_unwrap_fully(&mask));
  TY_TRY(TY_CALL(&any, self->engine, TY_OP_ANY, ty_tensor_value(mask)));
  if (any->numel != 1) return ty_fail(TY_ESHAPE, "expected one element from any, got the shape %s", TY_SHAPE(any));
  TY_TRY(ty_read_element(&found, any));
  if (!found.integer) return TY_OK;
  return ty_fail(TY_EVALUE, "%s gave a gradient that holds NaN", node->name);
}

/* Runs a node and passes its results on. `results` has room for one for each edge, then for the gradients. */
static ty_status step_through(pass *self, const entry *current, ty_tensor **results, bool *needed) {
  ty_node *node = current->node;
  TY_PROFILED(self->engine, TY_EVENT_NODE, node->name);
  ty_tensor **grads = results + node->inputs;
  const int *targets = &AT(self->targets, int, current->first_edge);
  bool any = false;
  for (int i = 0; i < node->outputs; i++) {
    grads[i] = AT(self->slots, slot, current->first_slot + i).grad;
    any |= grads[i] != NULL;
  }
  for (int i = 0; i < node->inputs; i++) needed[i] = is_needed(self, targets[i], node->edges[i].output);
  ty_step step = {grads, needed, results};
  if (any) TY_TRY(self->engine->batching.users ? ty_batched_step(node, &step) : node->type->apply(node, &step));
  if (!self->request->retain_graph && node->type->release) node->type->release(node);
  for (int i = 0; i < node->outputs; i++) {
    slot *held = &AT(self->slots, slot, current->first_slot + i);
    if (!held->wanted) ty_release(ty_take(&held->grad));
  }
  for (int i = 0; i < node->inputs; i++) {
    if (!results[i] || !needed[i]) continue;
    TY_TRY(ty_output_fit(&results[i], node->edges[i]));
    if (self->engine->modes.flags & TY_MODE_ANOMALY) TY_TRY(check_for_nan(self, node, results[i]));
    TY_TRY(deliver(self, slot_at(self, targets[i], node->edges[i].output), &results[i]));
  }
  return TY_OK;
}

static ty_status blame_node(ty_status status, const ty_node *node) {
  if (status == TY_OK || status == TY_ESCRIPT) return status;
  char inner[sizeof(ty_text)];
  (void)snprintf(inner, sizeof inner, "%s%s", ty_last_blamed(), *ty_last_blamed() ? ": " : "");
  if (node->place)
    return ty_fail(status, "in the backward step of %s, called at %s: %s%s", node->word, node->place, inner,
                   ty_last_error());
  return ty_fail(status, "in the backward step of %s: %s%s", node->word, inner, ty_last_error());
}

static ty_status visit(pass *self, entry *current) {
  ty_node *node = current->node;
  if (current->done) return TY_OK;
  current->done = true;
  if (TY_UNLIKELY(node->fused || ty_is_fusing(self->engine))) TY_TRY(follow_fusion(self, node));
  for (int i = 0; i < node->outputs; i++) TY_TRY(announce(self, current, i));
  if (!current->runs) return TY_OK;
  self->pointers.count = self->flags.count = 0;
  TY_TRY(extend(self, &self->pointers, node->inputs + node->outputs, sizeof(ty_tensor *)));
  TY_TRY(extend(self, &self->flags, node->inputs, sizeof(bool)));
  ty_tensor **results = self->pointers.items;
  ty_status status = step_through(self, current, results, self->flags.items);
  for (int i = 0; i < node->inputs; i++) ty_release(results[i]);
  return blame_node(status, node);
}

/* A leaf is older than all that uses it, but gets its gradient as soon as that is complete. */
static ty_status visit_finished_leaves(pass *self, const entry *current) {
  for (int i = 0; i < current->node->inputs; i++) {
    int target = AT(self->targets, int, current->first_edge + i);
    entry *next = target < 0 ? NULL : &AT(self->entries, entry, target);
    if (next && --next->waiting == 0 && ty_is_leaf_node(next->node)) TY_TRY(visit(self, next));
  }
  return TY_OK;
}

static ty_status make_seed(ty_tensor **out, const pass *self, int index) {
  const ty_pass_request *request = self->request;
  ty_tensor *output = request->outputs.at[index], *given = request->seeds.count ? request->seeds.at[index] : NULL;
  if (given && !ty_same_shape(given, output))
    return ty_fail(TY_ESHAPE, "expected a gradient of the shape %s for output %d, got %s", TY_SHAPE(output), index + 1,
                   TY_SHAPE(given));
  if (given && given->ndim > 0) TY_TRY(ty_expect_device("a gradient", given, output->device));
  if (!given && output->numel != 1)
    return ty_fail(TY_ESHAPE,
                   "output %d has the shape %s: reduce it to one element, as with x:sum(), or give its gradient",
                   index + 1, TY_SHAPE(output));
  ty_shape shape = ty_shape_of(output);
  *out = ty_retain(given);
  if (!given)
    TY_TRY(TY_CALL(out, self->engine, TY_OP_ONES, ty_ints(shape.ndim, shape.size), ty_dtype_value(output->dtype),
                   ty_device_value(output->device)));
  return ty_output_fit(out, AT(self->edges, ty_edge, index));
}

static ty_status hand_over(pass *self, int input) {
  const ty_pass_request *request = self->request;
  const slot *held = slot_of_input(self, input);
  ty_tensor **out = &request->gradients[input];
  if (held && held->grad) {
    TY_TRY(check_unchanged(held));
    if (!request->create_graph && ty_requires_grad(held->grad)) return ty_dual_alias(out, held->grad);
    *out = ty_retain(held->grad);
    return TY_OK;
  }
  if (request->allow_unused && !request->materialize) return TY_OK;
  return ty_output_zeros(out, AT(self->edges, ty_edge, request->outputs.count + input));
}

static ty_status find_edges(pass *self, ty_tensors tensors, const char *noun) {
  int first = self->edges.count;
  TY_TRY(extend(self, &self->edges, tensors.count, sizeof(ty_edge)));
  for (int i = 0; i < tensors.count; i++) {
    ty_edge edge;
    TY_TRY(ty_edge_of(&edge, tensors.at[i]));
    if (!edge.node)
      return ty_fail(TY_ESTATE, "%s %d does not require grad%s", noun, i + 1,
                     first ? "" : ": it was made under no_grad, or from no tensor that has requires_grad = true");
    AT(self->edges, ty_edge, first + i) = ty_edge_retain(edge);
  }
  return TY_OK;
}

static ty_status run(pass *self) {
  const ty_pass_request *request = self->request;
  if (TY_UNLIKELY(self->engine->batching.users)) {
    TY_TRY(ty_reopen_batches(self->engine, request->outputs));
    TY_TRY(ty_reopen_batches(self->engine, request->seeds));
  }
  TY_TRY(find_edges(self, request->outputs, "output"));
  TY_TRY(find_edges(self, request->inputs, "input"));
  for (int i = 0; !request->gradients && i < request->inputs.count; i++) TY_TRY(ty_retain_grad(request->inputs.at[i]));
  TY_TRY(discover(self));
  TY_TRY(mark_needed(self));
  for (int i = 0; i < request->outputs.count; i++) {
    TY_AUTO ty_tensor *seed = NULL;
    int target = AT(self->targets, int, i), output = AT(self->edges, ty_edge, i).output;
    TY_TRY(make_seed(&seed, self, i));
    if (is_needed(self, target, output)) TY_TRY(deliver(self, slot_at(self, target, output), &seed));
  }
  for (int i = 0; i < self->entries.count; i++) {
    entry *current = &AT(self->entries, entry, i);
    TY_TRY(visit(self, current));
    TY_TRY(visit_finished_leaves(self, current));
  }
  for (int i = 0; request->gradients && i < request->inputs.count; i++) TY_TRY(hand_over(self, i));
  if (request->gradients && !self->fuses_all)
    TY_TRY(ty_settle((ty_tensors){request->inputs.count, request->gradients}));
  return settle_leaves(self);
}

ty_status ty_reaches_older(bool *out, ty_engine *engine, ty_tensors tensors, uint64_t serial) {
  pass self;
  open_pass(&self, engine, NULL);
  ty_status status = TY_OK;
  for (int i = 0; i < tensors.count && status == TY_OK; i++) {
    ty_edge edge = {0};
    status = ty_edge_of(&edge, tensors.at[i]);
    if (edge.node) status = push_lead(&self, edge.node, 0);
  }
  *out = false;
  for (const ty_node *last = NULL; self.leads.count > 0 && status == TY_OK && !*out;) {
    const ty_node *node = pop_lead(&self).node;
    *out = node->object.serial <= serial;
    for (int i = 0; node != last && i < node->inputs && status == TY_OK; i++)
      if (node->edges[i].node) status = push_lead(&self, node->edges[i].node, 0);
    last = node;
  }
  close_pass(&self);
  return status;
}

ty_status ty_backward(ty_engine *engine, const ty_pass_request *request) {
  pass self;
  open_pass(&self, engine, request);
  ty_modes modes = engine->modes;
  engine->modes.flags &= ~(uint32_t)(TY_MODE_NO_GRAD | TY_MODE_BELOW_AUTOGRAD | TY_MODE_INFERENCE | TY_MODE_AUTOCAST);
  if (!request->create_graph) engine->modes.flags |= TY_MODE_NO_GRAD;
  engine->inspections++;
  const ty_batch_scope *scopes = engine->batching.scopes;
  engine->batching.passes++;
  ty_status status = run(&self);
  engine->batching.passes--;
  ty_close_batches(engine, scopes);
  engine->modes = modes;
  close_pass(&self);
  return status;
}
