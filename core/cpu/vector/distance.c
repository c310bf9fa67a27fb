/* Distances between rows. Vectors run along wide rows, and across a tile of narrow ones, which is staged by columns. */
#include "ops/distance.h"

#include "base/pool.h"
#include "cpu/isa.h"
#include "cpu/specialised.h"
#include "cpu/vector/groups.h"

enum {
  GRAIN = 1 << 16,         /* differences that are worth a thread */
  NARROW = 16,             /* rows with fewer elements are staged */
  TILE = 256,              /* the most rows of x2 that meet those of x1 at a time, */
  TILE_ELEMENTS = 1 << 15, /* and about the most elements */
  RUN = 512,               /* elements of a row that are summed in one go */
  NEAR_BYTES = 16 << 10,   /* of wide rows of x2, that stay in the first cache */
  BLOCK_ROWS = 4,          /* wide rows of x1 that meet */
  BLOCK_OTHERS = 2,        /* so many of x2, with their sums in registers */
  BLOCK = BLOCK_ROWS * BLOCK_OTHERS,
};

/* Some rows of one matrix of x1, and some of its partner in x2. Both count from the start of the batch. */
typedef struct {
  int64_t row, rows, other, others;
  int64_t pair; /* the offset of the first pair */
} tile;

typedef void tile_kernel(const ty_row_pairs *job, const tile *at);

#define TY_TEMPLATE "cpu/vector/distance_typed.h"
#define TY_TEMPLATE_WIDE
#include "cpu/each_dtype.h"

typedef struct {
  const ty_row_pairs *job;
  tile_kernel *kernel;
} tiling;

static void run_rows(void *context, int64_t begin, int64_t end, int part) {
  (void)part;
  const tiling *self = context;
  const ty_row_pairs *job = self->job;
  int64_t most = TY_MIN(TILE, TY_MAX(TILE_ELEMENTS / job->width, NARROW));
  for (int64_t matrix = begin / job->rows; begin < end; begin = ++matrix * job->rows)
    for (int64_t j = 0; j < job->others; j += most)
      self->kernel(job, &(tile){begin, TY_MIN(end, (matrix + 1) * job->rows) - begin, matrix * job->others + j,
                                TY_MIN(most, job->others - j), begin * job->others + j});
}

static void run_tiles(const ty_row_pairs *job, tile_kernel *narrow, tile_kernel *wide, int64_t work_of_pair) {
  tiling self = {job, job->dtype == TY_FLOAT32 ? narrow : wide};
  ty_parallel_for(job->batch * job->rows, 1 + GRAIN / (job->others * work_of_pair), run_rows, &self);
}

static void measure(const ty_row_pairs *job) { run_tiles(job, measure_float32, measure_float64, job->width); }
static void root(const ty_row_pairs *job) { run_tiles(job, root_float32, root_float64, 2); }
static void pull(const ty_row_pairs *job) { run_tiles(job, pull_float32, pull_float64, job->width); }

const ty_distance_kernels TY_ISA(ty_cpu_distance) = {measure, root, pull};
