/* Forward mode. A tangent is kept by the tensor that owns the memory, laid out as that is, so the tangent of a view is
   the same window on its base's, and a write through one view shows in all the others. Levels nest: the tangents of
   one level are computed by ops that carry those of the levels below it. */
#ifndef TY_AUTOGRAD_FORWARD_H
#define TY_AUTOGRAD_FORWARD_H

#include "autograd/recording.h"
#include "tensor/tangent.h"

/* What the host is asked for: the tangents of a call's outputs at one level. */
typedef struct ty_push {
  const ty_recording *recording;
  ty_node *node;
  int rule;
  ty_value tangents; /* TY_V_TENSORS, one for each input; NULL is zero */
  ty_value *results; /* to become an owned TY_V_TENSORS, one for each output */
} ty_push;

/* The levels at which `self` has a tangent, hidden ones too. */
uint32_t ty_levels_of(const ty_tensor *self);
/* Whether it has one at a level that ops compute. */
static inline bool ty_has_tangent(const ty_tensor *self) {
  const ty_engine *engine = self->object.engine;
  return engine->open_levels && ty_levels_of(self) & ty_visible_levels(engine);
}
/* Whether a write to `self` that autograd does not see would now make a derivative wrong. */
static inline bool ty_has_derivatives(const ty_tensor *self) {
  const ty_engine *engine = self->object.engine;
  const ty_tensor *base = self->history.base;
  if (ty_is_recording(engine) && (ty_requires_grad(self) || (base && ty_requires_grad(base)))) return true;
  return ty_has_tangent(self);
}
/* NULL if it has none. */
ty_status ty_tangent_of(ty_tensor **out, ty_tensor *self, int level);

/* Lets `self`, which is on the storage of `source`, show the tangents that `source` has or will get at `levels`. */
ty_status ty_share_tangents(ty_tensor *self, ty_tensor *source, uint32_t levels);
/* The same for a new view, where its base does not show them anyway. */
ty_status ty_share_view_tangents(ty_tensor *self, ty_tensor *source);
/* As ty_alias, but with the tangents. */
ty_status ty_dual_alias(ty_tensor **out, ty_tensor *self);

/* Gives a new view a tangent of its own at `level`; with NULL, hides the one that it would have. The tangent is used
   as it is if it lies in memory as `self` does. */
ty_status ty_set_tangent(ty_tensor *self, int level, ty_tensor *tangent);
/* Leaves `self` without tangents. The views that were taken of it, and what was saved of it, keep them. */
ty_status ty_forget_tangents(ty_tensor *self);
/* Allocates what ty_lose_tangents needs, and changes no tangent. */
ty_status ty_reserve_tangents(ty_tensor *self, uint32_t levels);
/* Makes it an error to ask for the tangents of `self`, or of any other view of its memory. */
void ty_lose_tangents(ty_tensor *self, uint32_t levels);
/* For a tensor that was overwritten by constants. */
ty_status ty_zero_tangents(ty_tensor *self, uint32_t levels);

ty_status ty_push_tangents(const ty_recording *recording, ty_node *node, int rule);

/* Whether the call of `node` had tangents at a level that ops now compute. */
bool ty_node_is_dual(const ty_node *node);

#endif
