/* Tensors that a node keeps for its backward step. */
#ifndef TY_AUTOGRAD_SAVED_H
#define TY_AUTOGRAD_SAVED_H

#include "autograd/history.h"

typedef struct ty_checkpoint ty_checkpoint;

/* Never the tensor itself, whose history may come to include the node that saved it: only its values and its edge. */
typedef struct {
  ty_tensor *values;         /* NULL for an absent tensor, and under a checkpoint */
  ty_checkpoint *checkpoint; /* owned; it computes the values again */
  ty_node *node;             /* owned; of the tensor's edge, unless the tensor is a result of the saving node */
  int32_t output;
  int32_t index; /* among what the checkpoint computes */
  uint32_t version;
  bool is_result;
  bool released;
} ty_saved;

/* Saves an input into a zeroed ty_saved. Accepts NULL. */
ty_status ty_save(ty_saved *self, ty_tensor *tensor);
/* Saves that output of the saving node, which is about to get its history if `recorded`, and tangents at `levels`. */
ty_status ty_save_result(ty_saved *self, ty_tensor *tensor, int output, bool recorded, uint32_t levels);
/* Refuses a tensor that cannot be saved. */
ty_status ty_check_savable(const ty_tensor *tensor);

/* The tensor as `saver` saved it, or an error if it has changed. Only `with_history` does it require grad. */
ty_status ty_unpack(ty_tensor **out, ty_saved *self, ty_node *saver, bool with_history);

void ty_saved_release(ty_saved *self);
void ty_saved_traverse(const ty_saved *self, ty_visitor *visitor);

#endif
