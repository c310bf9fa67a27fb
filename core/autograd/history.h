/* How a tensor is tied to the graph: leaves, results, views, and writes in place. */
#ifndef TY_AUTOGRAD_HISTORY_H
#define TY_AUTOGRAD_HISTORY_H

#include "autograd/node.h"
#include "dispatch/dispatch.h"
#include "dispatch/window.h"

static inline uint64_t ty_node_serial(const ty_tensor *self) {
  return self->history.edge.node ? self->history.edge.node->object.serial : 0;
}

/* Whether a recorded write has reached the base of this view since the view's edge was made. */
static inline bool ty_is_stale(const ty_tensor *self) {
  const ty_tensor *base = self->history.base;
  return base && self->history.base_version != ty_version_count(self) &&
         self->history.base_serial != ty_node_serial(base) && base->history.requires_grad &&
         base->storage == self->storage;
}

ty_status ty_rebase(ty_tensor *self);

static inline bool ty_requires_grad(const ty_tensor *self) { return self->history.requires_grad || ty_is_stale(self); }

/* Where the gradient of `self` goes, borrowed; no node if it needs none. The one way to read an edge. */
static inline ty_status ty_edge_of(ty_edge *out, ty_tensor *self) {
  if (TY_UNLIKELY(ty_is_stale(self))) TY_TRY(ty_rebase(self));
  *out = self->history.requires_grad ? self->history.edge : (ty_edge){0};
  return TY_OK;
}

static inline bool ty_is_leaf_node(const ty_node *node) { return !node->type->apply; }
bool ty_is_leaf(const ty_tensor *self);

/* What a script does to a tensor. */
ty_status ty_set_requires_grad(ty_tensor *self, bool wanted);
ty_status ty_set_grad(ty_tensor *self, ty_tensor *grad);
ty_status ty_set_data(ty_tensor *self, ty_tensor *data);
ty_status ty_retain_grad(ty_tensor *self);
ty_status ty_detach_in_place(ty_tensor *self);

/* The tensor whose history a write through `self` changes, or NULL if that is its own. */
ty_tensor *ty_base_written_through(const ty_tensor *self);
/* Makes `self` share the version of `source`, and remember what it is a view of. */
ty_status ty_track_view(ty_tensor *self, ty_tensor *source, ty_view_origin origin);

/* Points a tensor's gradient at `edge`, whose output is described already. */
void ty_set_edge(ty_tensor *self, ty_edge edge);
/* Makes `self` that output of `node`. A tensor that is not floating point stays as it is. */
ty_status ty_attach(ty_tensor *self, ty_node *node, int output);

/* Refuses a write to `self` that could not be differentiated. `recorded`: some input of the write requires grad.
   Sets *recorded if `self` does. */
ty_status ty_check_write(const ty_tensor *self, bool *recorded);
/* As ty_attach, for a tensor that the call wrote to and that was its input number `input`. If it is a view, the
   history of its base changes. */
ty_status ty_attach_written(ty_tensor *self, ty_node *node, int output, int input);

#endif
