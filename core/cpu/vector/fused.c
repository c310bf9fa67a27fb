/* The CPU's table of fused kernels. A reduction goes through boxes that fit the second cache: it computes each, reduces
   it there, and in the end reduces what the boxes gave. */
#include "base/blocks.h"
#include "base/pool.h"
#include "cpu/vector/routine.h"

#include <stdatomic.h>

enum {
  BOX = 32768, /* elements; too few for the kernels that work on a box to ask for threads */
  RUN = 2048,  /* of those, how many should be adjacent in memory */
  BOX_BYTES = BOX * sizeof(ty_element),
};

extern const ty_elementwise_kernels TY_ISA(ty_cpu_elementwise);
extern const ty_reduce_kernels TY_ISA(ty_cpu_reduce_kernels);

static ty_status map(const ty_chain *chain) {
  enum { COSTLY_LENGTH = 8 };
  ty_routine routine;
  TY_ISA(ty_routine_make)(&routine, chain);
  ty_tiled job = TY_ISA(ty_routine_job)(&routine, chain->arrays);
  job.costly = routine.length >= COSTLY_LENGTH;
  for (int i = 0; i < chain->count; i++)
    job.costly |= chain->terms[i].kind == TY_TERM_FORMULA && (ty_signatures[chain->terms[i].formula].traits & COSTLY);
  TY_ISA(ty_run_tiled)(&job);
  return TY_OK;
}

typedef struct {
  ty_routine routine;
  const ty_reduction *reduction;
  int axes[TY_MAX_DIMS];       /* from the fastest in memory */
  int64_t extent[TY_MAX_DIMS]; /* of a whole box */
  int64_t volume, boxes;
  ty_array partials; /* what the boxes give: along a reduced axis, one element for each */
  int64_t partial_shape[TY_MAX_DIMS], partial_stride[TY_MAX_DIMS];
  bool final;    /* they are the values */
  char *scratch; /* for each part, room for a box and for what it gives */
  atomic_bool failed;
} plan;

static bool is_reduced(const plan *self, int axis) { return self->reduction->axes >> axis & 1; }

static int64_t boxes_along(const plan *self, int axis) {
  return (self->reduction->input.shape[axis] - 1) / self->extent[axis] + 1;
}

/* Widens the box along some axes, the fastest first, up to a volume. */
static void widen(plan *self, uint32_t axes, int64_t volume) {
  const ty_array *input = &self->reduction->input;
  for (int i = 0; i < input->ndim; i++) {
    int axis = self->axes[i];
    if (!(axes >> axis & 1)) continue;
    int64_t others = self->volume / self->extent[axis];
    self->extent[axis] = TY_MIN(input->shape[axis], volume / others);
    self->volume = others * self->extent[axis];
  }
}

static void choose_boxes(plan *self) {
  const ty_reduction *reduction = self->reduction;
  const ty_array *input = &reduction->input;
  ty_order_axes(self->axes, input->ndim, input->shape, input, 1);
  for (int axis = 0; axis < input->ndim; axis++) self->extent[axis] = 1;
  self->volume = self->boxes = 1;
  widen(self, UINT32_MAX, RUN);
  widen(self, reduction->axes, BOX);
  widen(self, UINT32_MAX, BOX);
  self->final = true;
  int64_t numel = 1;
  for (int axis = 0; axis < input->ndim; axis++) {
    self->boxes *= boxes_along(self, axis);
    self->final &= !is_reduced(self, axis) || boxes_along(self, axis) == 1;
    numel *= self->partial_shape[axis] = is_reduced(self, axis) ? boxes_along(self, axis) : input->shape[axis];
  }
  ty_contiguous_strides(self->partial_stride, input->ndim, self->partial_shape);
  self->partials = (ty_array){reduction->values,   ty_reduced_dtype(reduction->kind, input->dtype),
                              input->ndim,         numel,
                              self->partial_shape, self->partial_stride};
}

/* The elements of `whole` from the coordinates `corner` on. */
static ty_array window(ty_array whole, const int64_t *corner, const int64_t *shape) {
  int64_t offset = 0;
  whole.numel = 1;
  for (int axis = 0; axis < whole.ndim; axis++) {
    offset += corner[axis] * whole.stride[axis];
    whole.numel *= shape[axis];
  }
  whole.data = (char *)whole.data + offset * ty_dtype_size(whole.dtype);
  whole.shape = shape;
  return whole;
}

/* Reduces a box into `room`, and copies that to the partial results. */
static ty_status fold_box(const plan *self, ty_array box, const int64_t *corner, void *room) {
  ty_reduction reduction = *self->reduction;
  reduction.input = box;
  reduction.values = room;
  if (!self->final) reduction.divisor = 1;
  TY_TRY(TY_ISA(ty_cpu_reduce_kernels).reduce(&reduction));
  int64_t place[TY_MAX_DIMS] = {0}, shape[TY_MAX_DIMS] = {0}, stride[TY_MAX_DIMS];
  for (int axis = 0; axis < box.ndim; axis++) {
    place[axis] = is_reduced(self, axis) ? corner[axis] / self->extent[axis] : corner[axis];
    shape[axis] = is_reduced(self, axis) ? 1 : box.shape[axis];
  }
  ty_contiguous_strides(stride, box.ndim, shape);
  ty_array to = window(self->partials, place, shape);
  return TY_ISA(ty_cpu_elementwise).copy((ty_array[]){to, {room, to.dtype, to.ndim, to.numel, shape, stride}});
}

/* Whether the chain would only copy a box that already lies as `arrays[0]` does. */
static bool lies_ready(const ty_chain *chain, const ty_array *arrays) {
  const ty_term *last = &chain->terms[chain->count - 1];
  if (chain->count != 2 || last->formula != TY_FORMULA_same || arrays[0].dtype != arrays[1].dtype) return false;
  for (int axis = 0; axis < arrays[0].ndim; axis++)
    if (arrays[0].shape[axis] > 1 && arrays[0].stride[axis] != arrays[1].stride[axis]) return false;
  return true;
}

static void run_boxes(void *context, int64_t begin, int64_t end, int part) {
  plan *self = context;
  const ty_chain *chain = self->routine.chain;
  const ty_array *input = &self->reduction->input;
  char *room = self->scratch + (size_t)part * 2 * BOX_BYTES;
  int64_t corner[TY_MAX_DIMS] = {0}, shape[TY_MAX_DIMS] = {0}, stride[TY_MAX_DIMS];
  ty_array arrays[TY_MAX_OPERANDS] = {0};
  ty_tiled job = TY_ISA(ty_routine_job)(&self->routine, arrays);
  for (int64_t box = begin; box < end; box++) {
    int64_t rest = box, numel = 1;
    for (int i = 0; i < input->ndim; i++) {
      int axis = self->axes[i];
      corner[axis] = rest % boxes_along(self, axis) * self->extent[axis];
      rest /= boxes_along(self, axis);
      stride[axis] = numel;
      numel *= shape[axis] = TY_MIN(self->extent[axis], input->shape[axis] - corner[axis]);
    }
    arrays[0] = (ty_array){room, input->dtype, input->ndim, numel, shape, stride};
    for (int k = 1; k < chain->array_count; k++) arrays[k] = window(chain->arrays[k], corner, shape);
    if (lies_ready(chain, arrays))
      arrays[0].data = arrays[1].data;
    else
      TY_ISA(ty_run_tiled)(&job);
    if (fold_box(self, arrays[0], corner, room + BOX_BYTES) != TY_OK) self->failed = true;
  }
}

/* The array that the chain only squares, as that of a norm does; or NULL. */
static const ty_array *squared_array(const ty_chain *chain) {
  const ty_term *load = &chain->terms[0], *last = &chain->terms[1];
  if (chain->count != 2 || load->kind != TY_TERM_LOAD || last->kind != TY_TERM_FORMULA || last->array > 0) return NULL;
  bool squares = last->formula == TY_FORMULA_square || last->formula == TY_FORMULA_mul; /* of the one earlier term */
  const ty_array *array = &chain->arrays[load->array];
  return squares && ty_is_floating(last->math) && array->dtype == last->math && last->dtype == last->math ? array
                                                                                                          : NULL;
}

static ty_status reduce(const ty_chain *chain, const ty_reduction *reduction) {
  const ty_array *squared = reduction->kind == TY_REDUCE_SUM ? squared_array(chain) : NULL;
  if (squared) {
    ty_reduction direct = *reduction;
    direct.kind = TY_REDUCE_SQUARES;
    direct.input = *squared;
    return TY_ISA(ty_cpu_reduce_kernels).reduce(&direct);
  }
  plan self;
  TY_ISA(ty_routine_make)(&self.routine, chain);
  self.reduction = reduction;
  atomic_init(&self.failed, false);
  choose_boxes(&self);
  int parts = ty_parallel_parts(self.boxes, 1);
  size_t room = (size_t)parts * 2 * BOX_BYTES;
  size_t bytes = room + (self.final ? 0 : (size_t)self.partials.numel * ty_dtype_size(self.partials.dtype));
  self.scratch = ty_block_alloc(bytes);
  if (!self.scratch) return TY_ENOMEM;
  if (!self.final) self.partials.data = self.scratch + room;
  ty_parallel_run(self.boxes, parts, run_boxes, &self);
  ty_status status = self.failed ? ty_fail(TY_ENOMEM, "out of memory") : TY_OK;
  ty_reduction rest = *reduction;
  rest.kind = ty_joining_kind(rest.kind);
  rest.input = self.partials;
  if (status == TY_OK && !self.final) status = TY_ISA(ty_cpu_reduce_kernels).reduce(&rest);
  ty_block_free(self.scratch, bytes);
  return status;
}

const ty_fused_kernels TY_ISA(ty_cpu_fused) = {.map = map, .reduce = reduce};
