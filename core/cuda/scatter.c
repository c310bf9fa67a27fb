/* Scatters without atomics: where few values can meet, one thread takes them in turn; otherwise they are sorted. */
#include "cuda/kernels/scatter.h"

#include "cuda/kernels.h"

typedef struct {
  const ty_pairing *pairing;
  ty_put_mode mode;
  ty_scatter_job job;
} scattering;

static void walk_along(ty_walk *out, const ty_pairing *pairing, uint32_t axes) {
  ty_walk_along(out, (ty_array[]){pairing->values, pairing->indexed, pairing->offsets}, 3, axes);
}

static ty_status run(const scattering *self, const char *name, int64_t threads, const void **arguments) {
  static const char *const modes[] = {[TY_PUT_COPY] = "copying",
                                      [TY_PUT_ADD] = "adding",
                                      [TY_PUT_MULTIPLY] = "multiplying",
                                      [TY_PUT_MAX] = "largest",
                                      [TY_PUT_MIN] = "smallest"};
  ty_dtype dtype = self->pairing->values.dtype;
  CUfunction kernel = NULL;
  TY_TRY(ty_cuda_kernel(&kernel, "scatter.cu", name, "T=%s;MODE=%s",
                        self->mode == TY_PUT_COPY ? ty_bits_name(dtype) : ty_dtype_name(dtype), modes[self->mode]));
  return ty_cuda_launch(kernel, ty_grid_for(threads), arguments);
}

/* Along `shared`, the offsets stay the same and the targets move: those axes make up a slice. */
static ty_status scatter_sorted(scattering *self, uint32_t shared) {
  ty_walk entries, slice;
  walk_along(&entries, self->pairing, ~shared);
  walk_along(&slice, self->pairing, shared);
  int64_t count = entries.route.stops, width = slice.route.stops, stretches = ty_ceil_div(count, TY_STRETCH);
  TY_SCRATCH(targets);
  TY_SCRATCH(order);
  TY_SCRATCH(folded);
  TY_TRY(ty_scratch_take(&targets, count, sizeof(int64_t)));
  TY_TRY(ty_scratch_take(&order, count, sizeof(int64_t)));
  if (stretches > 2) TY_TRY(ty_scratch_take(&folded, stretches * width, sizeof(int64_t)));
  ty_scatter_job *job = &self->job;
  job->targets = targets.data;
  job->order = order.data;
  job->folded = folded.data;
  TY_TRY(run(self, "find_targets", count, (const void *[]){&entries, job}));
  TY_TRY(ty_cuda_sort_keys(order.data, targets.data, count));
  const void *arguments[] = {&entries, &slice, job};
  if (job->folded) TY_TRY(run(self, "fold_stretches", stretches * width, arguments));
  return run(self, "scatter_sorted", count * width, arguments);
}

ty_status ty_cuda_scatter(const ty_pairing *pairing, ty_put_mode mode, ty_value alpha) {
  enum { FEW_TURNS = 32 };
  ty_element factor = {.integer = alpha.integer};
  if (ty_is_floating(pairing->values.dtype)) factor.real = ty_real(alpha);
  scattering self = {pairing, mode, {pairing->first, pairing->scale, factor.integer, ty_cuda_alarm("index")}};
  uint32_t chosen = 0, shared = 0;
  for (int axis = 0; axis < pairing->values.ndim; axis++) {
    chosen |= (uint32_t)(pairing->indexed.stride[axis] == 0) << axis;
    shared |= (uint32_t)(pairing->indexed.stride[axis] != 0 && pairing->offsets.stride[axis] == 0) << axis;
  }
  ty_walk apart, meeting;
  walk_along(&apart, pairing, ~chosen);
  walk_along(&meeting, pairing, chosen);
  bool busy = apart.route.stops >= ty_busy_blocks() * TY_WARP;
  if (meeting.route.stops > FEW_TURNS && !busy) return scatter_sorted(&self, shared);
  return run(&self, "scatter_in_turn", apart.route.stops, (const void *[]){&apart, &meeting, &self.job});
}
