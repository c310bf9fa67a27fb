/* Where a stretch under TY_MODE_FUSE begins and ends. ops/pending.h has what kernels do within it. */
#ifndef TY_TRANSFORMS_FUSION_H
#define TY_TRANSFORMS_FUSION_H

#include "ops/pending.h"

/* Evaluates those of the tensors that lie on a pending storage, several in a pass. Entries may be NULL. */
ty_status ty_settle(ty_tensors tensors);

/* Goes on with a call, under the mode if one of its tensors is large. */
ty_status ty_run_fusing(ty_call *call);

#endif
