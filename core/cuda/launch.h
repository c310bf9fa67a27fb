/* Finds kernels, compiling each on its first use, and adds them to the current queue. */
#ifndef TY_CUDA_LAUNCH_H
#define TY_CUDA_LAUNCH_H

#include "cuda/kernels/plan.h"
#include "cuda/queue.h"
#include "tensor/iterator.h"

/* The kernel `name` in a file of cuda/kernels. `macros` are what the file is compiled with, after prelude.cuh:
   "T=float32;OP=a + b". There each dtype is a type of its own name. The format takes %s, and %d if not negative. */
ty_status ty_cuda_kernel(CUfunction *out, const char *file, const char *name, const char *macros, ...) TY_PRINTF(4);
/* The kernel `name` in `source`. `key` is any text that stands for that source and no other, such as itself. */
ty_status ty_cuda_kernel_in(CUfunction *out, const char *key, const char *source, const char *name);
/* One that was found in that way before, or NULL. */
CUfunction ty_cuda_known_kernel(const char *key, const char *name);

typedef struct {
  unsigned x, y; /* blocks */
  unsigned threads;
} ty_grid;

/* The arguments are the addresses of the kernel's. */
#define TY_LAUNCH(kernel, grid, ...) ty_cuda_launch(kernel, grid, (const void *[]){__VA_ARGS__})
ty_status ty_cuda_launch(CUfunction kernel, ty_grid grid, const void **arguments);

/* plan.c: how work is shared out among threads */

static inline int64_t ty_ceil_div(int64_t a, int64_t b) { return a / b + (a % b != 0); }
/* The least power of two that reaches `count`, or `most` if that is less. */
int ty_power_of_two(int64_t count, int most);
ty_divisor ty_divisor_of(int64_t size);
/* How many blocks keep the GPU busy. */
int ty_busy_blocks(void);

/* For a kernel whose threads step through `count` items by the size of the grid: EACH in prelude.cuh. */
ty_grid ty_grid_for(int64_t count);
/* The same where whole blocks do. */
ty_grid ty_grid_of_blocks(int64_t count, int threads);

enum { TY_TEAM_STEPS = 4 }; /* that make a thread worth its part in joining the team's results */

/* Teams for `items`, of which each takes `work` steps. `along`: neighbours in memory belong to the same item. */
ty_teams ty_teams_for(int64_t items, int64_t work, bool along);
ty_grid ty_grid_of_teams(ty_teams teams, int64_t items);
/* Into how many parts, each for a team of its own, to cut the `work` of each item: enough to keep the GPU busy, and to
   keep a thread's running sum short. It is to be the `y` of the grid. */
unsigned ty_parts_for(ty_teams teams, int64_t items, int64_t work);

/* A walk, of which a kernel takes as many operands as it declares. */
typedef struct {
  ty_route route;
  ty_operand operands[TY_MAX_OPERANDS];
} ty_walk;

/* Goes one element at a time. The iterator is not empty. */
void ty_walk_elements(ty_walk *out, const ty_iterator *it);
/* Goes through arrays that broadcast to the first, which is not empty, by packets of TY_PACKET elements. */
void ty_walk_packets(ty_walk *out, const ty_array *arrays, int count, ty_walk_order order);

/* STRAIGHT, of kernels/walk.cuh, for a walk by packets that a kernel makes `times` times. It is 0 for work that takes
   about as long as a launch, and is not worth a kernel of its own. */
int ty_straight(const ty_walk *walk, int64_t times);

/* Work on items, each of which is the elements along some axes of arrays that have one shape. */
typedef struct {
  ty_walk items;    /* finds where each starts, in row-major order */
  ty_walk elements; /* goes on from there by packets */
  ty_teams teams;
  ty_grid grid; /* its `y` is the count of parts */
} ty_sharing;

void ty_share_out(ty_sharing *out, const ty_array *arrays, int count, uint32_t axes, ty_walk_order order);
static inline int ty_straight_items(const ty_sharing *work) {
  return ty_straight(&work->elements, work->items.route.stops);
}

/* A walk by elements, in row-major order, along just some axes of arrays that have one shape: bit n for axis n. */
void ty_walk_along(ty_walk *out, const ty_array *arrays, int count, uint32_t axes);

#endif
