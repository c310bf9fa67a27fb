/* What a language binding calls. Never installed: extensions have tycho.h. */
#ifndef TY_ENGINE_H
#define TY_ENGINE_H

#include "autograd/backward.h"
#include "autograd/checkpoint.h"
#include "autograd/formulas.h"
#include "autograd/forward.h"
#include "autograd/safeguards.h"
#include "base/blocks.h"
#include "base/pool.h"
#include "dispatch/profiler.h"
#include "dispatch/variants.h"
#include "ops/backend.h"
#include "ops/copy.h"
#include "tensor/generator.h"
#include "tensor/tangent.h"
#include "transforms/deferred.h"

/* Starts an engine, with no ops yet, in zeroed memory. After a failure it still needs ty_engine_close. */
ty_status ty_engine_open(ty_engine *self, ty_host *host);
/* The host must have released its objects. */
void ty_engine_close(ty_engine *self);

/* Gives a built-in op the kernel in C that has its name, on every device. */
ty_status ty_register_native(ty_engine *self, ty_op *op);

/* Checks its version, and lets it register its ops. */
ty_status ty_extension_open(ty_engine *engine, const ty_extension *extension);

#endif
