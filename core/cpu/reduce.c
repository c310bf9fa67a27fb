/* Plans a reduction over any strides, and runs it as a tree of blocks. */
#include "cpu/reduce.h"

#include "base/blocks.h"
#include "base/pool.h"
#include "tensor/iterator.h"

#include <stdalign.h>

enum {
  GRAIN = 1 << 16,     /* elements that are worth a thread */
  SHORT = 8,           /* a loop with fewer turns is not worth running innermost */
  ROWS_ALONG = 64,     /* results in a block that is folded one result at a time */
  STACK_BYTES = 16384, /* of partial results */
};

/* The second operand is the result along the kept axes, and the element's rank along the reduced ones. */
enum { INPUT, RESULT, RANK = RESULT };

typedef struct {
  const ty_reduction *reduction;
  const ty_folder *folder;
  ty_iterator kept, reduced; /* their steps count elements */
  int outermost;             /* of the reduced dims */
  bool across;
  int64_t width, length; /* the most that a block takes */
  size_t row_bytes;      /* of one block's partial results */
  size_t part_bytes;     /* a row for each level of the tree */
  char *scratch;
} plan;

/* Walks some axes of the input beside a counter that goes row-major through them, by `unit`. Both pose as arrays of
   bytes, so that steps count elements. */
static void walk_axes(ty_iterator *it, const ty_reduction *reduction, uint32_t axes, int64_t unit) {
  const ty_array *input = &reduction->input;
  int64_t shape[TY_MAX_DIMS], stride[TY_MAX_DIMS], counter[TY_MAX_DIMS], count = 1;
  int first = TY_MAX_DIMS;
  for (int axis = input->ndim - 1; axis >= 0; axis--) {
    if (!(axes >> axis & 1)) continue;
    shape[--first] = input->shape[axis];
    stride[first] = input->stride[axis];
    counter[first] = count * unit;
    count *= shape[first];
  }
  ty_array arrays[] = {{input->data, TY_UINT8, TY_MAX_DIMS - first, count, shape + first, stride + first},
                       {reduction->values, TY_UINT8, TY_MAX_DIMS - first, count, shape + first, counter + first}};
  ty_iterator_init(it, arrays, 2, TY_ANY_ORDER);
  for (int dim = 1; dim < it->ndim && it->size[0] < SHORT; dim++)
    if (it->size[dim] > it->size[0]) ty_iterator_swap(it, 0, dim);
}

/* How often `size` is halved before it is at most `limit`. */
static int halvings(int64_t size, int64_t limit) {
  int count = 0;
  for (; size > limit; size -= size / 2) count++;
  return count;
}

static void choose_blocks(plan *self) {
  const ty_iterator *kept = &self->kept, *reduced = &self->reduced;
  bool results_are_nearer = kept->step[0][INPUT] < reduced->step[0][INPUT] || reduced->step[0][INPUT] == 0;
  self->across = kept->size[0] >= SHORT && (results_are_nearer || reduced->size[0] < SHORT);
  self->width = TY_MIN(kept->size[0], self->across ? TY_BLOCK_WIDTH : ROWS_ALONG);
  self->length = self->across ? TY_BLOCK_ACROSS : TY_BLOCK_ALONG;
  self->outermost = 0;
  size_t levels = 1 + halvings(reduced->size[0], self->length);
  for (int dim = 1; dim < reduced->ndim; dim++) {
    levels += halvings(reduced->size[dim], 1);
    if (reduced->size[dim] > 1) self->outermost = dim;
  }
  self->row_bytes = ((size_t)self->width * self->folder->size + 63) / 64 * 64;
  self->part_bytes = levels * self->row_bytes;
}

static ty_block advanced(const plan *self, ty_block block, int dim, int64_t turns) {
  const int64_t *step = self->reduced.step[dim];
  block.data = (const char *)block.data + turns * step[INPUT] * ty_dtype_size(self->reduction->input.dtype);
  block.rank += turns * step[RANK];
  return block;
}

/* Folds `turns` turns of a reduced dim, and all inside it, into `partials`. The rows after that one are scratch.
   It goes as deep as the logarithm of the number of elements. */
// NOLINTNEXTLINE(misc-no-recursion)
static void fold(const plan *self, char *partials, ty_block *block, int dim, int64_t turns) {
  if (dim == 0 && turns <= self->length) {
    block->length = turns;
    self->folder->fold(partials, block);
  } else if (turns == 1) {
    fold(self, partials, block, dim - 1, self->reduced.size[dim - 1]);
  } else {
    int64_t first = turns / 2;
    ty_block rest = advanced(self, *block, dim, first);
    fold(self, partials, block, dim, first);
    fold(self, partials + self->row_bytes, &rest, dim, turns - first);
    self->folder->merge(partials, partials + self->row_bytes, block->width);
  }
}

static ty_block block_at(const plan *self, int64_t offset, int64_t width) {
  const ty_array *input = &self->reduction->input;
  return (ty_block){.data = (const char *)input->data + offset * ty_dtype_size(input->dtype),
                    .step = self->reduced.step[0][INPUT],
                    .width = width,
                    .column_step = self->kept.step[0][INPUT],
                    .rank_step = self->reduced.step[0][RANK],
                    .across = self->across};
}

/* Computes a range of the results. */
static void fold_results(void *context, int64_t begin, int64_t end, int part) {
  const plan *self = context;
  char *partials = self->scratch + part * self->part_bytes;
  const int64_t *step = self->kept.step[0];
  ty_rows row;
  for (ty_rows_start(&row, &self->kept, begin, end); row.n; ty_rows_next(&row, &self->kept)) {
    int64_t input = row.data[INPUT] - self->kept.data[INPUT], result = row.data[RESULT] - self->kept.data[RESULT];
    for (int64_t j = 0; j < row.n; j += self->width) {
      ty_block block = block_at(self, input + j * step[INPUT], TY_MIN(self->width, row.n - j));
      fold(self, partials, &block, self->outermost, self->reduced.size[self->outermost]);
      self->folder->finish(self->reduction, result + j * step[RESULT], step[RESULT], partials, block.width);
    }
  }
}

/* Folds a range of the outermost reduced dim for all the results, which fit one block. */
static void fold_share(void *context, int64_t begin, int64_t end, int part) {
  const plan *self = context;
  ty_block block = advanced(self, block_at(self, 0, self->width), self->outermost, begin);
  fold(self, self->scratch + part * self->part_bytes, &block, self->outermost, end - begin);
}

static void run_shared(plan *self, int parts) {
  ty_parallel_run(self->reduced.size[self->outermost], parts, fold_share, self);
  for (int part = 1; part < parts; part++)
    self->folder->merge(self->scratch, self->scratch + part * self->part_bytes, self->width);
  self->folder->finish(self->reduction, 0, self->kept.step[0][RESULT], self->scratch, self->width);
}

ty_status ty_cpu_reduce(const ty_reduction *reduction, const ty_folder *folder) {
  const ty_array *input = &reduction->input;
  alignas(64) char stack[STACK_BYTES];
  if (reduction->axes + 1 >= 1U << input->ndim && input->numel <= TY_BLOCK_ALONG && ty_array_is_contiguous(input)) {
    folder->fold(stack, &(ty_block){input->data, .length = input->numel, .step = 1, .width = 1, .rank_step = 1});
    folder->finish(reduction, 0, 0, stack, 1);
    return TY_OK;
  }

  plan self;
  self.reduction = reduction;
  self.folder = folder;
  walk_axes(&self.kept, reduction, ~reduction->axes, 1);
  walk_axes(&self.reduced, reduction, reduction->axes, reduction->positions ? 1 : 0);
  choose_blocks(&self);

  int parts = input->numel / 2 >= GRAIN ? ty_parallel_parts(input->numel, GRAIN) : 1;
  int64_t turns = self.reduced.size[self.outermost];
  bool shared = parts > 1 && self.kept.numel == self.width && turns >= TY_MIN(self.width, (int64_t)SHORT * parts);
  parts = (int)TY_MIN(parts, shared ? turns : self.kept.numel);

  size_t bytes = parts * self.part_bytes;
  self.scratch = bytes <= sizeof stack ? stack : ty_block_alloc(bytes);
  if (!self.scratch) return TY_ENOMEM;
  if (shared)
    run_shared(&self, parts);
  else if (parts > 1)
    ty_parallel_run(self.kept.numel, parts, fold_results, &self);
  else
    fold_results(&self, 0, self.kept.numel, 0);
  if (self.scratch != stack) ty_block_free(self.scratch, bytes);
  return TY_OK;
}
