/* The graph: a node stands for one call, with an output for each result and an edge for each tensor that it took.
   Edges lead only to older nodes, so the serials order every graph. */
#ifndef TY_AUTOGRAD_NODE_H
#define TY_AUTOGRAD_NODE_H

#include "dispatch/dispatch.h"

typedef struct ty_hook {
  struct ty_hook *next;
  uint64_t id; /* grows along the list */
  ty_ref function;
  bool late; /* it is shown the leaf, once the gradient has been added to its `grad` */
} ty_hook;

/* What a gradient for one output must look like, and who wants to see it. */
typedef struct {
  ty_dtype dtype;
  ty_device device;
  int ndim;
  int64_t *shape;
  ty_tensor *owner; /* weak: the tensor in whose `grad` the gradient collects, or NULL */
  ty_hook *hooks;
  ty_batch_level *batches; /* NULL unless the output was batched: see batched.h */
  int64_t inline_shape[TY_INLINE_DIMS];
} ty_node_output;

/* One step of a backward pass. */
typedef struct ty_step {
  ty_tensor *const *grads; /* for each output; NULL is zero */
  const bool *needed;      /* for each edge: whether this pass wants its gradient */
  ty_tensor **results;     /* for each edge; they start as NULL and the pass owns them, after a failure too */
} ty_step;

typedef struct {
  ty_status (*apply)(ty_node *self, const ty_step *step); /* NULL for a leaf's node */
  void (*release)(ty_node *self);                         /* drops what only `apply` needs; the rest may be NULL */
  void (*destroy)(ty_node *self);
  void (*traverse)(ty_node *self, ty_visitor *visitor);
} ty_node_class;

struct ty_node {
  ty_object object;
  const ty_node_class *type;
  const char *name; /* "MulBackward" */
  const char *word; /* the op in messages: "mul" */
  int inputs, outputs;
  uint32_t levels; /* of forward mode, at which the call had tangents */
  bool fused;      /* it was made under fuse, and so its step runs */
  ty_edge *edges;
  ty_node_output *output;
  char *place; /* the script's line, under detect_anomaly */
  size_t bytes;
};

extern const ty_class ty_node_object_class;

/* A node at the start of `size` bytes, which are zero but for the node itself. Make it after the nodes of its edges,
   then set `name` and `word` to texts that live as long as it does. */
ty_status ty_node_new(ty_node **out, ty_engine *engine, const ty_node_class *type, size_t size, int inputs,
                      int outputs);

static inline ty_node *ty_node_retain(ty_node *self) {
  if (self) self->object.refs++;
  return self;
}

/* Accepts NULL. */
static inline void ty_node_release(ty_node *self) { ty_object_release((ty_object *)self); }

#define TY_AUTO_NODE __attribute__((cleanup(ty_node_release_at)))
static inline void ty_node_release_at(ty_node **variable) { ty_node_release(*variable); }

static inline ty_edge ty_edge_retain(ty_edge edge) {
  ty_node_retain(edge.node);
  return edge;
}

/* Says that gradients for this output have the shape, dtype and device of `like`. */
ty_status ty_node_describe(ty_node *self, int output, const ty_tensor *like);

/* The gradient that is zero for an output. */
ty_status ty_output_zeros(ty_tensor **out, ty_edge edge);
/* Sums away the dims of *grad that broadcasting added to the output at `edge`, and restores the dtype. */
ty_status ty_output_fit(ty_tensor **grad, ty_edge edge);

/* Takes `function`, on failure too. */
ty_status ty_hook_add(uint64_t *id, ty_edge edge, ty_ref function, bool late);
/* Does nothing if it is gone already. */
void ty_hook_remove(ty_edge edge, uint64_t id);
/* Passes *grad through the hooks of an output, which may add and remove hooks. */
ty_status ty_hooks_run(ty_tensor **grad, ty_edge edge);
ty_status ty_late_hooks_run(ty_tensor *leaf, ty_edge edge);

/* What a node without a formula does with a gradient. */
typedef enum {
  TY_PLAIN_RAISES, /* a needed edge is an error with this node's text */
  TY_PLAIN_ZEROS,  /* the first edge gets zeros */
  TY_PLAIN_GUARDS, /* the first edge gets it as it is; any other needed edge is an error */
  TY_PLAIN_WARNS,  /* the first edge gets it as it is, with a warning */
} ty_plain_kind;

/* Copies `word` and `text`. */
ty_status ty_plain_node_new(ty_node **out, ty_engine *engine, ty_plain_kind kind, const char *word, const char *text,
                            int inputs, int outputs);

#endif
