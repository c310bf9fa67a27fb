/* Threads of one block that work on the same item: see ty_teams. Every thread of the block must make each call that
   joins values, even if its team has no item. */
#pragma once

/* `move` takes each 32 bits of a value from another thread of the warp. */
template <class V, class Move> TY_INLINE V shuffled(V value, Move move) {
  constexpr int WORDS = (sizeof(V) + 3) / 4;
  union {
    uint32_t words[WORDS];
    V value;
  } both = {};
  both.value = value;
#pragma unroll
  for (int i = 0; i < WORDS; i++) both.words[i] = move(both.words[i]);
  return both.value;
}

/* The value of the thread whose number differs from this one's in the bit `distance`. */
template <class V> TY_INLINE V exchange(V value, int distance) {
  if (distance < TY_WARP) return shuffled(value, [=](uint32_t word) { return __shfl_xor_sync(~0U, word, distance); });
  __shared__ V values[TY_BLOCK];
  values[threadIdx.x] = value;
  __syncthreads();
  value = values[threadIdx.x ^ distance];
  __syncthreads();
  return value;
}

struct team {
  int lanes, count, gap;
  int lane;   /* of this thread in its team */
  int number; /* of the team in its block */

  TY_INLINE team(const ty_teams &plan) : lanes(plan.lanes), count(plan.count), gap(plan.gap) {
    lane = threadIdx.x / gap % lanes;
    number = gap == 1 ? threadIdx.x / lanes : threadIdx.x % gap;
  }

  /* Joins the values of all lanes, in their order, and gives each the same bits. `before` receives the join of what it
     held and the values of the lanes before this one. */
  template <class V, class Join> TY_INLINE V scan(V &before, V value, Join join) const {
    V earlier = value;
    for (int distance = 1; distance < lanes; distance *= 2) {
      V other = exchange(value, distance * gap);
      bool upper = lane & distance;
      if (upper) earlier = lane & (distance - 1) ? join(other, earlier) : other;
      value = join(upper ? other : value, upper ? value : other);
    }
    if (lane > 0) before = join(before, earlier);
    return value;
  }

  template <class V, class Join> TY_INLINE V total(V value, Join join) const {
    V unused = value;
    return scan(unused, value, join);
  }

  /* Shows `visit` the stops of this thread in an item of a ty_sharing, within the part that its block has. In a
     straight walk, the loads of AT_ONCE stops can overlap. */
  template <int AT_ONCE = 1, class Items, class Elements, class Visit>
  TY_INLINE void each_packet(const Items &items, const Elements &elements, int64_t item, Visit visit) const {
    if (item >= items.route.stops) return;
    const auto start = items.find(item);
    const int64_t stride = gridDim.y * lanes;
    int64_t i = blockIdx.y * lanes + lane;
    if constexpr (AT_ONCE > 1 && Elements::straight) {
#pragma unroll 1
      for (; i + (AT_ONCE - 1) * stride < elements.route.stops; i += AT_ONCE * stride) {
#pragma unroll
        for (int turn = 0; turn < AT_ONCE; turn++) visit(elements.find(i + turn * stride).from(start));
      }
    }
#pragma unroll 1
    for (; i < elements.route.stops; i += stride) visit(elements.find(i).from(start));
  }

  template <class V> TY_INLINE V sum(V value) const {
    return total(value, [](V a, V b) { return a + b; });
  }
};

/* Spreads the items from 0 up to `items` over the teams of the grid. All teams of a block make the same turns, so in
   the last one `item` may be beyond the end. */
#define EACH_ITEM(item, us, items)                                                                                     \
  for (int64_t item = (int64_t)blockIdx.x * (us).count + (us).number; item - (us).number < (items);                    \
       item += (int64_t)gridDim.x * (us).count)
