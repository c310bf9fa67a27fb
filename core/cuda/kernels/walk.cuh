/* Finds the elements of strided arrays, and moves them by packets. */
#pragma once

/* Unless this is 0, the walk by packets has one dim and no short packet, and the low bits are its `vectors`. Its loads
   then stand in no branches, so a thread can have several under way. */
#ifndef STRAIGHT
#define STRAIGHT 0
#endif

template <class Stored> struct alignas(sizeof(Stored) * TY_PACKET < 16 ? sizeof(Stored) * TY_PACKET : 16) packet {
  Stored at[TY_PACKET];
};

#define EACH_IN_PACKET(j) _Pragma("unroll") for (int j = 0; j < TY_PACKET; j++)

/* Loads `count` elements of type `Stored` that lie `step` bytes apart, as values of type V. The others are 0. */
template <class V, class Stored> TY_INLINE packet<V> load(const void *first, int64_t step, int count, bool vector) {
  packet<Stored> stored = {};
  if (vector && count == TY_PACKET) {
    stored = *(const packet<Stored> *)first;
  } else {
    EACH_IN_PACKET(j) {
      if (j < count) stored.at[j] = *(const Stored *)((const char *)first + j * step);
    }
  }
  packet<V> values;
  EACH_IN_PACKET(j) values.at[j] = cast<V>(stored.at[j]);
  return values;
}

template <class Stored, class V>
TY_INLINE void store(void *first, int64_t step, int count, bool vector, packet<V> values) {
  packet<Stored> stored;
  EACH_IN_PACKET(j) stored.at[j] = cast<Stored>(values.at[j]);
  if (vector && count == TY_PACKET) {
    *(packet<Stored> *)first = stored;
  } else {
    EACH_IN_PACKET(j) {
      if (j < count) *(Stored *)((char *)first + j * step) = stored.at[j];
    }
  }
}

/* One stop of a walk. */
template <int N> struct stop {
  int64_t offset[N]; /* in bytes, from the start of each operand */
  int64_t first;     /* how many elements the walk has before this */
  int count;         /* of the elements here */

  TY_INLINE stop from(const stop &start) const {
    stop moved = *this;
#pragma unroll
    for (int k = 0; k < N; k++) moved.offset[k] += start.offset[k];
    return moved;
  }
};

/* The first N operands of the host's ty_walk. WIDTH is 1 if that goes by elements. */
template <int N, int WIDTH = TY_PACKET> struct walk {
  ty_route route;
  ty_operand operands[N];

  static constexpr bool straight = STRAIGHT != 0 && WIDTH > 1;
  TY_INLINE int ndim() const { return straight ? 1 : route.ndim; }
  TY_INLINE bool is_vector(int k) const { return (straight ? STRAIGHT : route.vectors) >> k & 1; }

  TY_INLINE int64_t divide(int64_t number, int dim) const {
    const ty_divisor &by = route.dims[dim];
    if (route.stops > 0x7FFFFFFF) return number / by.size;
    return (__umulhi((uint32_t)number, by.multiplier) + (uint32_t)number) >> by.shift;
  }

  TY_INLINE stop<N> find(int64_t number) const {
    int64_t row = ndim() > 1 ? divide(number, 0) : 0, column = (number - row * route.dims[0].size) * WIDTH;
    stop<N> here;
    here.first = row * route.length + column;
    here.count = straight ? WIDTH : (int)least_of<int64_t>(WIDTH, route.length - column);
#pragma unroll
    for (int k = 0; k < N; k++) here.offset[k] = column * operands[k].step[0];
#pragma unroll 1
    for (int dim = 1; dim < ndim(); dim++) {
      int64_t rest = dim + 1 < ndim() ? divide(row, dim) : 0, index = row - rest * route.dims[dim].size;
#pragma unroll
      for (int k = 0; k < N; k++) here.offset[k] += index * operands[k].step[dim];
      row = rest;
    }
    return here;
  }

  template <class Stored> TY_INLINE Stored *at(int k, const stop<N> &here) const {
    return (Stored *)(operands[k].data + here.offset[k]);
  }

  template <class V, class Stored> TY_INLINE packet<V> read(int k, const stop<N> &here) const {
    return load<V, Stored>(at<Stored>(k, here), operands[k].step[0], here.count, is_vector(k));
  }

  template <class Stored, class V> TY_INLINE void write(int k, const stop<N> &here, packet<V> values) const {
    store<Stored>(at<Stored>(k, here), operands[k].step[0], here.count, is_vector(k), values);
  }
};
