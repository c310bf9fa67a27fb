/* A convolution of float32 as a product whose second matrix is read through the windows. KIND is a ty_conv_kind:

            rows      columns            depth
   OUTPUT   filters   output pixels      sources and taps
   INPUT    sources   input pixels       filters and taps
   WEIGHT   filters   sources and taps   output pixels       */
#include "cuda/kernels/conv_tiles.h"
#include "cuda/kernels/team.cuh"
#include "cuda/kernels/walk.cuh"

enum { OUTPUT, INPUT, WEIGHT };
constexpr int TILE = TY_CONV_TILE, STRETCH = TY_CONV_STRETCH, SIDE = TILE / TY_PACKET;
static_assert(SIDE * SIDE == TY_BLOCK && SIDE == STRETCH, "a thread loads a packet of each panel, and sums a square");

typedef packet<float> panel[STRETCH][SIDE + 1]; /* the extra one spreads a column over the banks */

TY_INLINE int size_of(const ty_divisor &by) { return (int)by.size; }

/* Takes the innermost coordinate off a number. */
TY_INLINE int take(int &number, const ty_divisor &by) {
  const int whole = number;
  number = (int)((__umulhi(whole, by.multiplier) + whole) >> by.shift);
  return whole - number * size_of(by);
}

/* A pixel of an image, or a tap of a channel. */
struct place {
  int x, y, outer;
  TY_INLINE place(int number = 0) : x(0), y(0), outer(number) {}
  TY_INLINE place(int number, const ty_divisor &height, const ty_divisor &width) : outer(number) {
    x = take(outer, width);
    y = take(outer, height);
  }
};

struct group {
  const ty_tiled_conv &job;
  int number;

  TY_INLINE int taps() const { return size_of(job.y.taps) * size_of(job.x.taps); }
  TY_INLINE place tap(int i) const { return {i, job.y.taps, job.x.taps}; }
  TY_INLINE place pixel(int i) const {
    return KIND == INPUT ? place(i, job.y.inputs, job.x.inputs) : place(i, job.y.outputs, job.x.outputs);
  }

  TY_INLINE int input_at(int image, int source, int y, int x) const {
    const int plane = (image * job.groups + number) * job.sources + source;
    return (plane * size_of(job.y.inputs) + y) * size_of(job.x.inputs) + x;
  }

  TY_INLINE int output_at(int image, int filter, int y, int x) const {
    const int plane = (image * job.groups + number) * job.filters + filter;
    return (plane * size_of(job.y.outputs) + y) * size_of(job.x.outputs) + x;
  }

  TY_INLINE int weight_at(int filter, int offset) const {
    return (number * job.filters + filter) * job.sources * taps() + offset;
  }

  TY_INLINE float left(int row, int depth) const {
    if (KIND == OUTPUT) return job.weight[weight_at(row, depth)];
    const place at = KIND == INPUT ? tap(depth) : pixel(depth);
    if (KIND == INPUT) return job.weight[weight_at(at.outer, row * taps() + depth - at.outer * taps())];
    return job.output[output_at(at.outer, row, at.y, at.x)];
  }

  /* The coordinate on the other side of the convolution, or -1. */
  static TY_INLINE int across(const ty_short_slide &slide, int pixel, int tap) {
    const int shift = tap * slide.dilation - slide.padding;
    int other = KIND == INPUT ? pixel - shift : pixel * size_of(slide.stride) + shift;
    if (other < 0 || (KIND == INPUT && take(other, slide.stride) != 0)) return -1;
    return other < size_of(KIND == INPUT ? slide.outputs : slide.inputs) ? other : -1;
  }

  TY_INLINE float right(place pixel, place tap) const {
    const int y = across(job.y, pixel.y, tap.y), x = across(job.x, pixel.x, tap.x);
    if (y < 0 || x < 0) return 0;
    return KIND == INPUT ? job.output[output_at(pixel.outer, tap.outer, y, x)]
                         : job.input[input_at(pixel.outer, tap.outer, y, x)];
  }

  TY_INLINE int result_at(int row, int column) const {
    if (KIND == WEIGHT) return weight_at(row, column);
    const place at = pixel(column);
    return KIND == INPUT ? input_at(at.outer, row, at.y, at.x) : output_at(at.outer, row, at.y, at.x);
  }
};

TY_INLINE float *result_of(const ty_tiled_conv &job) {
  return KIND == OUTPUT ? job.output : KIND == INPUT ? job.input : job.weight;
}

/* Where in a panel a thread puts the element `j` that it loads. Neighbours read neighbours in memory. */
struct slot {
  int line, depth;
  TY_INLINE slot(int j, bool along_depth)
      : line(along_depth ? threadIdx.x / STRETCH + j * SIDE : threadIdx.x % TILE),
        depth(along_depth ? threadIdx.x % STRETCH : threadIdx.x / TILE + j * TY_PACKET) {}
  TY_INLINE float &in(panel &all) const { return all[depth][line / TY_PACKET].at[line % TY_PACKET]; }
};

extern "C" __global__ void __launch_bounds__(TY_BLOCK, 2) conv_tiles(CONSTANT ty_tiled_conv job) {
  __shared__ panel rows, columns;
  const int across = (job.columns + TILE - 1) / TILE, down = (job.rows + TILE - 1) / TILE;
  const int left = blockIdx.x % across * TILE, top = blockIdx.x / across % down * TILE;
  const group own = {job, (int)blockIdx.x / across / down};
  const int first = blockIdx.y * job.share, end = least_of(job.depth, first + job.share);
  const int y = threadIdx.x / SIDE, x = threadIdx.x % SIDE;

  place of_column[TY_PACKET];
  EACH_IN_PACKET(j) {
    const int column = left + slot(j, KIND == WEIGHT).line;
    of_column[j] = KIND == WEIGHT ? own.tap(column) : own.pixel(column);
  }
  packet<float> a, b, sums[TY_PACKET] = {};
  auto fetch = [&](int done) {
    EACH_IN_PACKET(j) {
      const slot of_a(j, true), of_b(j, KIND == WEIGHT);
      const int depth = done + of_b.depth;
      a.at[j] =
          top + of_a.line < job.rows && done + of_a.depth < end ? own.left(top + of_a.line, done + of_a.depth) : 0;
      b.at[j] = 0;
      if (left + of_b.line < job.columns && depth < end)
        b.at[j] = KIND == WEIGHT ? own.right(own.pixel(depth), of_column[j]) : own.right(of_column[j], own.tap(depth));
    }
  };

  fetch(first);
  for (int done = first; done < end; done += STRETCH) {
    EACH_IN_PACKET(j) slot(j, true).in(rows) = a.at[j], slot(j, KIND == WEIGHT).in(columns) = b.at[j];
    __syncthreads();
    fetch(done + STRETCH); /* these loads are under way during the sums */
#pragma unroll
    for (int k = 0; k < STRETCH; k++) {
      const packet<float> row = rows[k][y], column = columns[k][x];
      EACH_IN_PACKET(i) EACH_IN_PACKET(j) sums[i].at[j] += row.at[i] * column.at[j];
    }
    __syncthreads();
  }

  float *out = job.parts ? job.parts + (int64_t)blockIdx.y * job.count : result_of(job);
  EACH_IN_PACKET(i) {
    const int row = top + y * TY_PACKET + i;
    if (row >= job.rows) continue;
    const float bias = job.bias && blockIdx.y == 0 ? job.bias[own.number * job.rows + row] : 0;
    EACH_IN_PACKET(j) {
      const int column = left + x * TY_PACKET + j;
      if (column < job.columns) out[own.result_at(row, column)] = sums[i].at[j] + bias;
    }
  }
}

extern "C" __global__ void __launch_bounds__(TY_BLOCK)
    add_parts(CONSTANT ty_tiled_conv job, ty_teams teams, int parts) {
  const team us(teams);
  EACH_ITEM(item, us, job.count) {
    float sum = 0;
    if (item < job.count) {
#pragma unroll 4
      for (int part = us.lane; part < parts; part += us.lanes) sum += job.parts[(int64_t)part * job.count + item];
    }
    sum = us.sum(sum);
    if (item < job.count && us.lane == 0) result_of(job)[item] = sum;
  }
}
