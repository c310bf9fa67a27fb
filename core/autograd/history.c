#include "autograd/history.h"

#include "autograd/forward.h"
#include "dispatch/profiler.h"

bool ty_is_leaf(const ty_tensor *self) {
  const ty_node *node = self->history.edge.node;
  return !ty_is_stale(self) && (!node || ty_is_leaf_node(node));
}

static bool is_tracked_leaf(const ty_tensor *self) { return self->history.requires_grad && ty_is_leaf(self); }

static void stop_collecting(ty_tensor *self) {
  if (self->history.sink) *self->history.sink = NULL;
  self->history.sink = NULL;
}

/* Gradients at the tensor's edge collect in its `grad` from now on. */
static void collect(ty_tensor *self) {
  ty_tensor **sink = &self->history.edge.node->output[self->history.edge.output].owner;
  if (*sink) stop_collecting(*sink);
  *sink = self;
  self->history.sink = sink;
}

static void mark_current(ty_tensor *self) {
  if (!self->history.base) return;
  self->history.base_serial = ty_node_serial(self->history.base);
  self->history.base_version = ty_version_count(self);
}

void ty_set_edge(ty_tensor *self, ty_edge edge) {
  ty_node *old = self->history.edge.node;
  bool retains = self->history.sink && !ty_is_leaf_node(old);
  stop_collecting(self);
  self->history.edge = ty_edge_retain(edge);
  self->history.requires_grad = edge.node;
  if (retains && edge.node) collect(self);
  mark_current(self);
  ty_node_release(old);
}

ty_status ty_attach(ty_tensor *self, ty_node *node, int output) {
  TY_TRY(ty_node_describe(node, output, self));
  if (ty_is_floating(self->dtype)) ty_set_edge(self, (ty_edge){node, output});
  return TY_OK;
}

/* A leaf keeps its node when it stops requiring grad, so its hooks last, and graphs made earlier still reach it. */
ty_status ty_set_requires_grad(ty_tensor *self, bool wanted) {
  static const ty_node_class leaf = {0};
  ty_engine *engine = self->object.engine;
  if (!ty_is_leaf(self))
    return wanted ? TY_OK
                  : ty_fail(TY_ESTATE, "only a leaf can stop requiring grad, and this tensor is the result of an op: "
                                       "x:detach() gives its values without their history");
  if (wanted && !ty_is_floating(self->dtype))
    return ty_fail(TY_EVALUE, "only floating-point tensors can require grad, got %s", ty_dtype_name(self->dtype));
  if (wanted && ty_is_inference(self))
    return ty_fail(TY_ESTATE, "an inference tensor cannot require grad: x:clone() outside the mode gives one that can");
  if (wanted && !self->history.edge.node) {
    TY_AUTO_NODE ty_node *node = NULL;
    TY_TRY(ty_node_new(&node, engine, &leaf, sizeof *node, 0, 1));
    node->name = "AccumulateGrad";
    node->word = "backward";
    TY_TRY(ty_attach(self, node, 0));
  }
  if (wanted && !self->history.edge.node->output->owner) collect(self);
  self->history.requires_grad = wanted;
  return TY_OK;
}

ty_status ty_set_grad(ty_tensor *self, ty_tensor *grad) {
  if (grad && (!ty_same_shape(self, grad) || self->dtype != grad->dtype))
    return ty_fail(TY_ESHAPE, "expected a gradient like the tensor, %s %s, got %s %s", ty_dtype_name(self->dtype),
                   TY_SHAPE(self), ty_dtype_name(grad->dtype), TY_SHAPE(grad));
  if (grad) TY_TRY(ty_expect_device("a gradient", grad, self->device));
  for (const ty_tensor *owned = grad; owned; owned = owned->history.grad)
    if (owned == self || owned->history.base == self) return ty_fail(TY_EVALUE, "a tensor cannot be its own gradient");
  ty_tensor *old = self->history.grad;
  self->history.grad = ty_retain(grad);
  ty_release(old);
  return TY_OK;
}

ty_status ty_set_data(ty_tensor *self, ty_tensor *data) {
  bool leaf = ty_is_leaf(self);
  if (ty_requires_grad(self) && (!ty_is_floating(data->dtype) || ty_is_inference(data)))
    return ty_fail(TY_EVALUE, "a tensor that requires grad cannot take %s data",
                   ty_is_inference(data) ? "inference" : ty_dtype_name(data->dtype));
  if (!leaf && (!ty_same_shape(self, data) || self->dtype != data->dtype))
    return ty_fail(TY_ESHAPE, "the result of an op can only take data like its own, %s %s, got %s %s",
                   ty_dtype_name(self->dtype), TY_SHAPE(self), ty_dtype_name(data->dtype), TY_SHAPE(data));
  if (!leaf) TY_TRY(ty_expect_device("data", data, self->device));
  ty_edge edge;
  TY_TRY(ty_edge_of(&edge, self)); /* a view takes its history along */
  if (leaf && self->history.edge.node) TY_TRY(ty_node_describe(self->history.edge.node, 0, data));
  TY_TRY(ty_forget_tangents(self));
  TY_TRY(ty_assign(self, data));
  ty_release(ty_take(&self->history.base));
  return TY_OK;
}

ty_status ty_retain_grad(ty_tensor *self) {
  ty_edge edge;
  TY_TRY(ty_edge_of(&edge, self));
  if (!edge.node) return ty_fail(TY_ESTATE, "the tensor does not require grad");
  if (!ty_is_leaf_node(edge.node)) collect(self);
  return TY_OK;
}

ty_status ty_detach_in_place(ty_tensor *self) {
  TY_PROFILED(self->object.engine, TY_EVENT_OP, "detach_");
  if (self->history.base) return ty_fail(TY_ESTATE, "a view cannot be detached in place: use x:detach()");
  TY_TRY(ty_forget_tangents(self));
  if (ty_is_leaf(self)) return ty_set_requires_grad(self, false);
  ty_set_edge(self, (ty_edge){0});
  return TY_OK;
}

ty_tensor *ty_base_written_through(const ty_tensor *self) {
  ty_tensor *base = self->history.base;
  return base && base->storage == self->storage && !is_tracked_leaf(self) ? base : NULL;
}

ty_status ty_track_view(ty_tensor *self, ty_tensor *source, ty_view_origin origin) {
  TY_TRY(ty_share_version(self, source));
  ty_tensor *base = ty_base_written_through(source), *old = self->history.base;
  if (base && origin == TY_VIEW_PLAIN) origin = source->history.origin;
  self->history.base = ty_retain(base ? base : source);
  self->history.origin = (uint8_t)origin;
  mark_current(self);
  ty_release(old);
  return self->object.engine->open_levels ? ty_share_view_tangents(self, source) : TY_OK;
}

static const char *origin_text(const ty_tensor *self) {
  static const char *const texts[] = {
      [TY_VIEW_NO_GRAD] = "was made under no_grad",
      [TY_VIEW_INFERENCE] = "was made in inference mode",
      [TY_VIEW_ONE_OF_MANY] = "is one of several results of an op such as split or unbind",
      [TY_VIEW_IN_FUNCTION] = "was made inside a Function or an op with a backward of its own",
      [TY_VIEW_TRANSFORMED] = "is of an argument that grad or vjp differentiates by",
  };
  return self->history.origin ? texts[self->history.origin] : "was made to require grad as a leaf";
}

/* The view's old history describes values that are gone. Its new one takes the same window from the base. */
ty_status ty_rebase(ty_tensor *self) {
  const ty_node *node = self->history.edge.node;
  if (self->history.origin != TY_VIEW_PLAIN || (self->history.requires_grad && ty_is_leaf_node(node)))
    return ty_fail(
        TY_ESTATE,
        "this view %s, and %s has since written to its base in place, so it has no derivative: take the view "
        "again, or clone it before the write",
        origin_text(self), self->version->writer);
  ty_engine *engine = self->object.engine;
  TY_AUTO ty_tensor *fresh = NULL;
  ty_window view = ty_window_of(self, 0);
  ty_modes modes = engine->modes;
  engine->modes = (ty_modes){0};
  ty_status status = ty_look_through(&fresh, self->history.base, &view);
  engine->modes = modes;
  if (status == TY_OK) ty_set_edge(self, fresh->history.edge);
  return status;
}

ty_status ty_check_write(const ty_tensor *self, bool *recorded) {
  const ty_tensor *base = ty_base_written_through(self);
  *recorded |= ty_requires_grad(self) || (base && ty_requires_grad(base));
  if (!*recorded || !ty_is_floating(self->dtype)) return TY_OK;
  if (base && self->history.origin != TY_VIEW_PLAIN)
    return ty_fail(TY_ESTATE, "this view %s, so a write through it cannot be differentiated: clone it first%s",
                   origin_text(self), self->history.origin == TY_VIEW_NO_GRAD ? ", or write under no_grad too" : "");
  if (is_tracked_leaf(base ? base : self))
    return ty_fail(TY_ESTATE,
                   "%s that requires grad cannot be changed in place while gradients are recorded: "
                   "do it under tycho.no_grad, or on a clone",
                   base ? "a view of a leaf" : "a leaf");
  /* The write would have to change the history of two bases. */
  if (base && base->history.base && ty_base_written_through(base))
    return ty_fail(TY_ESTATE, "this is a view of a view that was a leaf, so a write through it cannot be "
                              "differentiated: clone it first");
  return TY_OK;
}

/* The base after a write through a view: inside the window its gradient passes through the write's own node. */
typedef struct {
  ty_node node;
  ty_node *write;
  int input; /* the edge that leads to the base */
  ty_window base, view;
} slice_node;

static ty_status apply_slice(ty_node *node, const ty_step *step) {
  slice_node *self = (slice_node *)node;
  ty_engine *engine = node->object.engine;
  TY_AUTO ty_tensor *whole = NULL, *slice = NULL, *inside = NULL;
  TY_TRY(ty_empty_window(&whole, engine, &self->base, node->output->dtype, node->output->device));
  TY_TRY(TY_CALL(NULL, engine, TY_OP_COPY_, ty_tensor_value(whole), ty_tensor_value(step->grads[0])));
  TY_TRY(ty_look_through(&slice, whole, &self->view));
  TY_TRY(TY_CALL(&inside, engine, TY_OP_CLONE, ty_tensor_value(slice)));
  TY_TRY(self->write->type->apply(self->write, &(ty_step){&inside, step->needed, step->results}));
  if (!step->needed[self->input]) return TY_OK;
  TY_AUTO ty_tensor *before = ty_take(&step->results[self->input]);
  ty_edge view = {self->write, 0};
  TY_TRY(before ? ty_output_fit(&before, view) : ty_output_zeros(&before, view));
  TY_TRY(TY_CALL(NULL, engine, TY_OP_COPY_, ty_tensor_value(slice), ty_tensor_value(before)));
  step->results[self->input] = ty_take(&whole);
  return TY_OK;
}

static void release_slice(ty_node *node) {
  ty_node *write = ((slice_node *)node)->write;
  /* The graph of a gradient may lead to the write itself, by way of a result that it saved. */
  if (write->type->release && node->object.refs > 0 && write->object.refs == 1) write->type->release(write);
}

static void destroy_slice(ty_node *node) { ty_node_release(((slice_node *)node)->write); }

static void traverse_slice(ty_node *node, ty_visitor *visitor) {
  visitor->object(visitor, (ty_object *)((slice_node *)node)->write);
}

ty_status ty_attach_written(ty_tensor *self, ty_node *node, int output, int input) {
  static const ty_node_class type = {apply_slice, release_slice, destroy_slice, traverse_slice};
  ty_tensor *base = ty_base_written_through(self);
  if (!base || !ty_is_floating(self->dtype)) return ty_attach(self, node, output);
  TY_TRY(ty_node_describe(node, output, self));
  TY_AUTO_NODE ty_node *made = NULL, *refusal = NULL;
  if (node->outputs > 1) {
    TY_TRY(ty_plain_node_new(&refusal, node->object.engine, TY_PLAIN_RAISES, node->word,
                             "a write through a view has no derivative when the call has several results: "
                             "pass a clone of the view",
                             node->inputs, 1));
    for (int i = 0; i < node->inputs; i++) refusal->edges[i] = ty_edge_retain(node->edges[i]);
    TY_TRY(ty_node_describe(refusal, 0, self));
    node = refusal;
  }
  TY_TRY(ty_node_new(&made, node->object.engine, &type, sizeof(slice_node), node->inputs, 1));
  slice_node *slice = (slice_node *)made;
  made->name = "CopySlices";
  made->word = node->word;
  slice->write = ty_node_retain(node);
  slice->input = input;
  slice->base = ty_window_of(base, base->offset);
  slice->view = ty_window_of(self, base->offset);
  ty_edge outside = base->history.requires_grad ? base->history.edge : (ty_edge){0};
  for (int i = 0; i < node->inputs; i++) made->edges[i] = ty_edge_retain(i == input ? outside : node->edges[i]);
  return ty_attach(base, made, 0); /* which leaves `self` stale, like every other view of the base */
}
