/* Plans a reduction over any strides, and runs it as a tree of blocks. */
#include "cpu/reduce.h"

#include "base/blocks.h"
#include "base/pool.h"
#include "tensor/iterator.h"

#include <stdalign.h>

enum {
  GRAIN = 1 << 16,     /* elements that are worth a thread */
  SHORT = 8,           /* a loop with fewer turns is not worth running innermost */
  STACK_BYTES = 16384, /* of scratch */
};

typedef struct {
  int64_t width, length;
} block_size;

/* The largest blocks. A staged one fits the first or second cache. */
static const block_size along = {64, TY_RUN}, across = {TY_BLOCK_WIDTH, 128};
static const block_size staged_narrow = {SHORT, TY_STAGED_LINE}, staged_across = {256, 32};

/* The second operand is the result along the kept axes, and the element's rank along the reduced ones. */
enum { INPUT, RESULT, RANK = RESULT };

typedef struct {
  const ty_reduction *reduction;
  const ty_folder *folder;
  ty_stager *stage;          /* NULL if blocks are folded where they lie */
  ty_iterator kept, reduced; /* their steps count elements */
  int outermost;             /* of the reduced dims */
  bool across;
  block_size most;
  size_t row_bytes;   /* of one block's partial results */
  size_t stage_bytes; /* of one staged block */
  size_t part_bytes;  /* a staged block, and then a row for each level of the tree */
  char *scratch;
} plan;

/* Where a thread is in the input. */
typedef struct {
  const char *data;
  int64_t rank, width;
  char *staged;
} place;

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

static size_t whole_lines(size_t bytes) { return (bytes + 63) / 64 * 64; }

static bool is_readable(const ty_folder *folder, const ty_reduction *reduction) {
  ty_dtype own = reduction->input.dtype;
  return own == ty_reduced_dtype(reduction->kind, own) || (folder->halves && ty_is_floating(own));
}

static void choose_blocks(plan *self, ty_dtype dtype) {
  const ty_iterator *kept = &self->kept, *reduced = &self->reduced;
  int64_t result_step = kept->step[0][INPUT], element_step = reduced->step[0][INPUT], results = kept->size[0];
  bool results_are_nearer = (result_step != 0 && result_step < element_step) || element_step == 0;
  bool interleaved = self->folder->streams && results > 1 && result_step == 1 && element_step == results;
  self->across = interleaved || (results >= SHORT && (results_are_nearer || reduced->size[0] < SHORT));
  const ty_iterator *inner = self->across ? kept : reduced;
  if (is_readable(self->folder, self->reduction) && inner->step[0][INPUT] == 1) self->stage = NULL;
  /* Longer blocks make the tree cheaper. The folder gives a narrow one more running values, so it is as accurate. */
  bool narrow = !self->across || results < SHORT;
  self->most = self->stage ? (narrow ? staged_narrow : staged_across) : (self->across ? across : along);
  if (self->folder->streams && !self->stage && narrow) self->most.length *= 8;
  self->most.width = TY_MIN(self->most.width, kept->size[0]);
  self->most.length = TY_MIN(self->most.length, reduced->size[0]);

  self->outermost = 0;
  size_t levels = 1 + halvings(reduced->size[0], self->most.length);
  for (int dim = 1; dim < reduced->ndim; dim++) {
    levels += halvings(reduced->size[dim], 1);
    if (reduced->size[dim] > 1) self->outermost = dim;
  }
  self->row_bytes = whole_lines(self->most.width * self->folder->size);
  self->stage_bytes = self->stage ? whole_lines(self->most.width * self->most.length * ty_dtype_size(dtype)) : 0;
  self->part_bytes = self->stage_bytes + levels * self->row_bytes;
}

static place advanced(const plan *self, place at, int dim, int64_t turns) {
  const int64_t *step = self->reduced.step[dim];
  at.data += turns * step[INPUT] * ty_dtype_size(self->reduction->input.dtype);
  at.rank += turns * step[RANK];
  return at;
}

static void fold_block(const plan *self, char *partials, const place *at, int64_t length) {
  int64_t result_step = self->kept.step[0][INPUT], element_step = self->reduced.step[0][INPUT];
  ty_staging shape = self->across ? (ty_staging){length, element_step, at->width, result_step}
                                  : (ty_staging){at->width, result_step, length, element_step};
  ty_block block = {at->data, at->width, length, self->across, shape.line_step, at->rank, self->reduced.step[0][RANK]};
  block.dtype = self->reduction->input.dtype;
  if (self->stage) {
    block.dtype = ty_reduced_dtype(self->reduction->kind, block.dtype);
    self->stage(at->staged, block.dtype, at->data, self->reduction->input.dtype, &shape);
    block.data = at->staged;
    block.line_step = shape.count;
  }
  self->folder->fold(partials, &block);
}

/* Folds `turns` turns of a reduced dim, and all inside it, into `partials`. The rows after that one are scratch.
   It goes as deep as the logarithm of the number of elements. */
// NOLINTNEXTLINE(misc-no-recursion)
static void fold(const plan *self, char *partials, const place *at, int dim, int64_t turns) {
  if (dim == 0 && turns <= self->most.length) {
    fold_block(self, partials, at, turns);
  } else if (turns == 1) {
    fold(self, partials, at, dim - 1, self->reduced.size[dim - 1]);
  } else {
    int64_t first = turns / 2;
    place rest = advanced(self, *at, dim, first);
    fold(self, partials, at, dim, first);
    fold(self, partials + self->row_bytes, &rest, dim, turns - first);
    self->folder->merge(partials, partials + self->row_bytes, at->width);
  }
}

static place place_at(const plan *self, int part, int64_t offset, int64_t width) {
  const ty_array *input = &self->reduction->input;
  return (place){(const char *)input->data + offset * ty_dtype_size(input->dtype), 0, width,
                 self->scratch + part * self->part_bytes};
}

static char *partials_of(const plan *self, int part) {
  return self->scratch + part * self->part_bytes + self->stage_bytes;
}

/* Computes a range of the results. */
static void fold_results(void *context, int64_t begin, int64_t end, int part) {
  const plan *self = context;
  char *partials = partials_of(self, part);
  const int64_t *step = self->kept.step[0];
  ty_rows row;
  for (ty_rows_start(&row, &self->kept, begin, end); row.n; ty_rows_next(&row, &self->kept)) {
    int64_t input = row.data[INPUT] - self->kept.data[INPUT], result = row.data[RESULT] - self->kept.data[RESULT];
    for (int64_t j = 0; j < row.n; j += self->most.width) {
      place at = place_at(self, part, input + j * step[INPUT], TY_MIN(self->most.width, row.n - j));
      fold(self, partials, &at, self->outermost, self->reduced.size[self->outermost]);
      self->folder->finish(self->reduction, result + j * step[RESULT], step[RESULT], partials, at.width);
    }
  }
}

/* Folds a range of the outermost reduced dim for all the results, which fit one block. */
static void fold_share(void *context, int64_t begin, int64_t end, int part) {
  const plan *self = context;
  place at = advanced(self, place_at(self, part, 0, self->most.width), self->outermost, begin);
  fold(self, partials_of(self, part), &at, self->outermost, end - begin);
}

static void run_shared(plan *self, int parts) {
  ty_parallel_run(self->reduced.size[self->outermost], parts, fold_share, self);
  char *partials = partials_of(self, 0);
  for (int part = 1; part < parts; part++) self->folder->merge(partials, partials_of(self, part), self->most.width);
  self->folder->finish(self->reduction, 0, self->kept.step[0][RESULT], partials, self->most.width);
}

ty_status ty_cpu_reduce(const ty_reduction *reduction, const ty_folder *folder, ty_stager *stage) {
  const ty_array *input = &reduction->input;
  ty_dtype dtype = ty_reduced_dtype(reduction->kind, input->dtype);
  alignas(64) char stack[STACK_BYTES];
  bool whole = reduction->axes + 1 >= 1U << input->ndim;
  if (whole && is_readable(folder, reduction) && input->numel <= along.length && ty_array_is_contiguous(input)) {
    folder->fold(stack,
                 &(ty_block){input->data, .width = 1, .length = input->numel, .rank_step = 1, .dtype = input->dtype});
    folder->finish(reduction, 0, 0, stack, 1);
    return TY_OK;
  }

  plan self;
  self.reduction = reduction;
  self.folder = folder;
  self.stage = stage;
  walk_axes(&self.kept, reduction, ~reduction->axes, 1);
  walk_axes(&self.reduced, reduction, reduction->axes, reduction->positions ? 1 : 0);
  choose_blocks(&self, dtype);

  int parts = input->numel / 2 >= GRAIN ? ty_parallel_parts(input->numel, GRAIN) : 1;
  int64_t turns = self.reduced.size[self.outermost], width = self.most.width;
  bool shared = parts > 1 && self.kept.numel == width && turns >= TY_MIN(width, (int64_t)SHORT * parts);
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
