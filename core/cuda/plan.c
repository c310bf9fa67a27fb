#include "cuda/launch.h"

_Static_assert(TY_WALK_DIMS == TY_MAX_DIMS, "a walk has the dims of an iterator");

int ty_power_of_two(int64_t count, int most) {
  int power = 1;
  while (power < count && power < most) power *= 2;
  return power;
}

int ty_busy_blocks(void) { return 8 * ty_cuda_facts(ty_cuda_queue()->index)->processors; }

/* Several times the blocks that can run at once, so that the last of them leave little of the GPU idle. */
ty_grid ty_grid_of_blocks(int64_t count, int threads) {
  return (ty_grid){(unsigned)TY_MAX(1, TY_MIN(count, 8 * ty_busy_blocks())), 1, threads};
}

ty_grid ty_grid_for(int64_t count) {
  return ty_grid_of_blocks(ty_ceil_div(count, TY_BLOCK), TY_MAX(TY_WARP, ty_power_of_two(count, TY_BLOCK)));
}

ty_teams ty_teams_for(int64_t items, int64_t work, bool along) {
  int lanes = ty_power_of_two(work / TY_TEAM_STEPS, along ? TY_BLOCK : TY_BLOCK / ty_power_of_two(items, TY_WARP));
  int count = TY_MAX(ty_power_of_two(items, TY_BLOCK / lanes), TY_WARP / lanes);
  return (ty_teams){lanes, count, along ? 1 : count};
}

ty_grid ty_grid_of_teams(ty_teams teams, int64_t items) {
  return ty_grid_of_blocks(ty_ceil_div(items, teams.count), teams.lanes * teams.count);
}

unsigned ty_parts_for(ty_teams teams, int64_t items, int64_t work) {
  enum { FEWEST_STEPS = 16, MOST_STEPS = 512, MOST_PARTS = 1024 };
  int64_t steps = ty_ceil_div(work, teams.lanes), idle = ty_busy_blocks() / ty_ceil_div(items, teams.count);
  int64_t parts = TY_MAX(TY_MIN(idle, steps / FEWEST_STEPS), steps / MOST_STEPS);
  return (unsigned)TY_MAX(1, TY_MIN(parts, MOST_PARTS));
}

/* By Granlund and Montgomery's method. */
ty_divisor ty_divisor_of(int64_t size) {
  if (size == 1 || size > INT32_MAX) return (ty_divisor){size, 1, 0};
  uint32_t shift = 64 - __builtin_clzll(size - 1);
  return (ty_divisor){size, (uint32_t)((((UINT64_C(1) << shift) - size) << 32) / size + 1), shift};
}

static void plan(ty_walk *out, const ty_iterator *it, int width) {
  ty_route *route = &out->route;
  route->length = it->size[0];
  route->ndim = it->ndim == 2 && it->size[1] == 1 ? 1 : it->ndim;
  route->vectors = 0;
  route->stops = 1;
  for (int dim = 0; dim < route->ndim; dim++) {
    int64_t size = dim ? it->size[dim] : ty_ceil_div(it->size[0], width);
    route->dims[dim] = dim + 1 < route->ndim ? ty_divisor_of(size) : (ty_divisor){size}; /* none divides by the last */
    route->stops *= size;
    for (int k = 0; k < it->count; k++) out->operands[k].step[dim] = it->step[dim][k];
  }
  for (int k = 0; k < it->count; k++) out->operands[k].data = it->data[k];
}

void ty_walk_elements(ty_walk *out, const ty_iterator *it) { plan(out, it, 1); }

void ty_walk_packets(ty_walk *out, const ty_array *arrays, int count, ty_walk_order order) {
  ty_iterator it;
  ty_iterator_init(&it, arrays, count, order);
  plan(out, &it, TY_PACKET);
  for (int k = 0; k < count; k++) {
    uintptr_t size = ty_dtype_size(arrays[k].dtype), starts = (uintptr_t)it.data[k];
    for (int dim = 1; dim < it.ndim; dim++) starts |= it.step[dim][k];
    if (it.step[0][k] == (int64_t)size && starts % (size * TY_PACKET) == 0) out->route.vectors |= 1U << k;
  }
}

int ty_straight(const ty_walk *walk, int64_t times) {
  enum { FEWEST_PACKETS = 1 << 15 };
  const ty_route *route = &walk->route;
  bool suits = route->ndim == 1 && route->length % TY_PACKET == 0 && route->stops * times >= FEWEST_PACKETS;
  return suits ? (int)route->vectors | 1 << TY_MAX_OPERANDS : 0;
}

/* The elements whose coordinates are 0 except along `axes`. `shape` receives theirs. */
static void restrict_to(ty_array *out, int64_t *shape, const ty_array *arrays, int count, uint32_t axes) {
  int64_t numel = 1;
  for (int axis = 0; axis < arrays->ndim; axis++) numel *= shape[axis] = axes >> axis & 1 ? arrays->shape[axis] : 1;
  for (int k = 0; k < count; k++)
    out[k] = (ty_array){arrays[k].data, arrays[k].dtype, arrays->ndim, numel, shape, arrays[k].stride};
}

void ty_walk_along(ty_walk *out, const ty_array *arrays, int count, uint32_t axes) {
  int64_t shape[TY_MAX_DIMS];
  ty_array parts[TY_MAX_OPERANDS];
  restrict_to(parts, shape, arrays, count, axes);
  ty_iterator it;
  ty_iterator_init(&it, parts, count, TY_ROW_MAJOR);
  ty_walk_elements(out, &it);
  out->route.stops = it.numel;
}

void ty_share_out(ty_sharing *out, const ty_array *arrays, int count, uint32_t axes, ty_walk_order order) {
  int64_t shape[TY_MAX_DIMS];
  ty_array first[TY_MAX_OPERANDS];
  restrict_to(first, shape, arrays, count, axes);
  ty_walk_packets(&out->elements, first, count, order);
  ty_walk_along(&out->items, arrays, count, ~axes);
  for (int k = 0; k < count; k++)
    for (int dim = 0; dim < out->items.route.ndim; dim++)
      if (out->items.operands[k].step[dim] % (TY_PACKET * ty_dtype_size(arrays[k].dtype)))
        out->elements.route.vectors &= ~(1U << k);
  int64_t items = out->items.route.stops, work = out->elements.route.stops;
  out->teams =
      ty_teams_for(items, work, items == 1 || out->elements.operands[0].step[0] <= out->items.operands[0].step[0]);
  out->grid = ty_grid_of_teams(out->teams, items);
  out->grid.y = ty_parts_for(out->teams, items, work);
}
