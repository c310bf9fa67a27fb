/* The kernels of ops/norm.h for the type T, by the walks of a ty_sharing. Unless CENTRED, means are taken to be 0. */
#include "cuda/kernels/norm.h"
#include "cuda/kernels/team.cuh"
#include "cuda/kernels/walk.cuh"

typedef walk<TY_NORM_OPERANDS, 1> item_walk;
typedef walk<TY_NORM_OPERANDS> element_walk;
typedef stop<TY_NORM_OPERANDS> place;

/* Of some inputs x and, going BACKWARD, their h. The last two are sums of products of deviations from the means, which
   Chan, Golub and LeVeque's rule joins without cancellation. */
struct moments {
  T count, x, h, xx, xh;
};
static_assert(sizeof(moments) == TY_NORM_SUMS * sizeof(T), "the host makes room for this");

TY_INLINE moments join(moments a, moments b) {
  if (a.count == 0 || b.count == 0) return a.count == 0 ? b : a;
  T count = a.count + b.count, share = b.count / count, dx = b.x - a.x, dh = b.h - a.h;
  return {count, a.x + dx * share, a.h + dh * share, a.xx + b.xx + dx * dx * a.count * share,
          a.xh + b.xh + dx * dh * a.count * share};
}

TY_INLINE moments of_team(const team &us, moments own) {
  return us.total(own, [](moments a, moments b) { return join(a, b); });
}

TY_INLINE packet<T> read(const element_walk &elements, int k, const place &here) {
  return elements.read<T, T>(k, here);
}

TY_INLINE packet<T> weighted_gradient(const element_walk &elements, const place &here) {
  packet<T> h = read(elements, TY_NORM_OTHER, here), weight = read(elements, TY_NORM_WEIGHT, here);
  EACH_IN_PACKET(j) h.at[j] *= weight.at[j];
  return h;
}

TY_INLINE moments measure(const team &us, const item_walk &sets, const element_walk &elements, int64_t set) {
  moments own = {};
  us.each_packet(sets, elements, set, [&](const place &here) {
    packet<T> x = read(elements, TY_NORM_INPUT, here), h = BACKWARD ? weighted_gradient(elements, here) : packet<T>{};
    moments some = {(T)here.count};
    if (CENTRED) {
      EACH_IN_PACKET(j) some.x += j < here.count ? x.at[j] - x.at[0] : 0, some.h += h.at[j];
      some.x = x.at[0] + some.x / some.count; /* exact where all are equal */
      some.h /= some.count;
    }
    EACH_IN_PACKET(j) {
      T dx = j < here.count ? x.at[j] - some.x : 0;
      some.xx += dx * dx;
      some.xh += dx * (h.at[j] - some.h);
    }
    own = join(own, some);
  });
  return of_team(us, own);
}

extern "C" __global__ void __launch_bounds__(TY_BLOCK)
    measure_parts(CONSTANT item_walk sets, CONSTANT element_walk elements, ty_teams teams, moments *parts) {
  team us(teams);
  EACH_ITEM(set, us, sets.route.stops) {
    moments part = measure(us, sets, elements, set);
    if (set < sets.route.stops && us.lane == 0) parts[set * gridDim.y + blockIdx.y] = part;
  }
}

/* `parts` is NULL if a set is one part, which is then measured here and read again from the cache. With no output, the
   variance takes the place of r. */
extern "C" __global__ void __launch_bounds__(TY_BLOCK)
    normalise(CONSTANT item_walk sets, CONSTANT element_walk elements, ty_teams teams, const moments *parts,
              double eps) {
  team us(teams);
  const bool has_output = sets.operands[TY_NORM_OUTPUT].data;
  EACH_ITEM(set, us, sets.route.stops) {
    const bool real = set < sets.route.stops;
    moments all = {};
    for (int part = us.lane; parts && real && part < (int)gridDim.y; part += us.lanes)
      all = join(all, parts[set * gridDim.y + part]);
    all = parts ? of_team(us, all) : measure(us, sets, elements, set);
    const T var = all.xx / all.count, r = 1 / sqrt(var + (T)eps), mean_hz = all.xh / all.count * r;
    if (real && us.lane == 0 && blockIdx.y == 0 && sets.operands[TY_NORM_MEAN].data) {
      place start = sets.find(set);
      *sets.at<T>(TY_NORM_MEAN, start) = all.x;
      *sets.at<T>(TY_NORM_SCALE, start) = has_output ? r : var;
    }
    if (!has_output) continue;
    us.each_packet(sets, elements, set, [&](const place &here) {
      packet<T> x = read(elements, TY_NORM_INPUT, here);
      packet<T> a = BACKWARD ? weighted_gradient(elements, here) : read(elements, TY_NORM_WEIGHT, here);
      packet<T> bias = BACKWARD ? a : read(elements, TY_NORM_OTHER, here);
      EACH_IN_PACKET(j) {
        T z = (x.at[j] - all.x) * r;
        x.at[j] = BACKWARD ? r * (a.at[j] - all.h - z * mean_hz) : z * a.at[j] + bias.at[j];
      }
      elements.write<T>(TY_NORM_OUTPUT, here, x);
    });
  }
}

#if BACKWARD
/* Here an item is a channel. Each part of it gives a term of the weight's gradient, and one of the bias's. */
extern "C" __global__ void __launch_bounds__(TY_BLOCK)
    sum_channels(CONSTANT item_walk channels, CONSTANT element_walk elements, ty_teams teams, T *weights, T *biases) {
  team us(teams);
  EACH_ITEM(channel, us, channels.route.stops) {
    T weight = 0, bias = 0;
    us.each_packet(channels, elements, channel, [&](const place &here) {
      packet<T> x = read(elements, TY_NORM_INPUT, here), grad = read(elements, TY_NORM_OTHER, here);
      packet<T> mean = read(elements, TY_NORM_MEAN, here), r = read(elements, TY_NORM_SCALE, here);
      EACH_IN_PACKET(j) weight += grad.at[j] * ((x.at[j] - mean.at[j]) * r.at[j]), bias += grad.at[j];
    });
    weight = us.sum(weight);
    bias = us.sum(bias);
    if (channel >= channels.route.stops || us.lane > 0) continue;
    weights[channel * gridDim.y + blockIdx.y] = weight;
    biases[channel * gridDim.y + blockIdx.y] = bias;
  }
}
#endif
