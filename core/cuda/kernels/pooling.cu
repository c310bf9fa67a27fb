/* Pooling of the type T. I is an integer type that holds every count and offset. A gradient is gathered by the thread
   that writes it, so its sum has a fixed order. */
#include "cuda/kernels/position.cuh"
#include "cuda/kernels/slides.h"
#include "cuda/kernels/team.cuh"

typedef either<is_same<I, int32_t>, uint32_t, uint64_t> U;
typedef either<is_floating<T>, double, uint64_t> total;

struct place {
  I plane, y, x;
};

TY_INLINE place place_of(I number, I height, I width) {
  I row = (U)number / (U)width, plane = (U)row / (U)height;
  return {plane, row - plane * height, number - row * width};
}

struct span {
  I begin, end;
  I count; /* that a mean divides by */
};

/* What share `number` of `shares` even ones touches among `size`. */
TY_INLINE span share_of(U number, U shares, U size) {
  I begin = number * size / shares, end = ((number + 1) * size - 1) / shares + 1;
  return {begin, end, end - begin};
}

/* The inputs that an output reads. */
TY_INLINE span window_of(const ty_pooling_job &job, const ty_slide &slide, I output) {
  const I inputs = slide.inputs, padding = slide.padding, dilation = slide.dilation;
  if (job.adaptive) return share_of(output, slide.outputs, inputs);
  I begin = output * (I)slide.stride - padding, end = begin + ((I)slide.taps - 1) * dilation + 1;
  span inside = {begin < 0 ? begin + (dilation - 1 - begin) / dilation * dilation : begin, least_of(end, inputs)};
  inside.count = job.count_padding ? least_of(end, inputs + padding) - begin : inside.end - inside.begin;
  return inside;
}

/* The outputs of a mean that read an input. */
TY_INLINE span readers_of(const ty_pooling_job &job, const ty_slide &slide, I input) {
  if (job.adaptive) return share_of(input, slide.inputs, slide.outputs);
  const I padded = input + (I)slide.padding, taps = slide.taps, stride = slide.stride;
  return {padded < taps ? 0 : (padded - taps) / stride + 1, least_of<I>(padded / stride + 1, slide.outputs)};
}

/* The window of one output. One that is beyond the last has no elements. */
struct window {
  bool exists;
  const T *plane;
  span rows = {}, columns = {};

  TY_INLINE window(const ty_pooling_job &job, const T *input, int64_t item, int64_t items)
      : exists(item < items), plane(input) {
    if (!exists) return;
    const place at = place_of(item, job.y.outputs, job.x.outputs);
    plane += at.plane * (I)job.y.inputs * (I)job.x.inputs;
    rows = window_of(job, job.y, at.y);
    columns = window_of(job, job.x, at.x);
  }

  /* Shows `visit` the offsets in the plane that are this lane's. */
  template <class Visit> TY_INLINE void each(const ty_pooling_job &job, const team &us, Visit visit) const {
    const I down = job.adaptive ? 1 : job.y.dilation, across = job.adaptive ? 1 : job.x.dilation;
    const int shift = __ffs(job.columns) - 1, row = us.lane >> shift, column = us.lane & (job.columns - 1);
    for (I y = rows.begin + row * down; y < rows.end; y += (us.lanes >> shift) * down)
      for (I x = columns.begin + column * across; x < columns.end; x += job.columns * across)
        visit(y * (I)job.x.inputs + x);
  }
};

struct candidate {
  wide<T> value;
  I offset;
};

/* The last NaN, or else the first of the largest. */
TY_INLINE candidate better(candidate a, candidate b) {
  bool a_nan = a.value != a.value, b_nan = b.value != b.value;
  if (a_nan || b_nan) return !b_nan || (a_nan && a.offset > b.offset) ? a : b;
  return a.value > b.value || (a.value == b.value && a.offset < b.offset) ? a : b;
}

extern "C" __global__ void __launch_bounds__(TY_BLOCK)
    max_output(CONSTANT ty_pooling_job job, ty_teams teams, const T *input, T *output, int64_t *positions) {
  const team us(teams);
  const int64_t items = job.planes * job.y.outputs * job.x.outputs;
  EACH_ITEM(item, us, items) {
    const window seen(job, input, item, items);
    /* A dilated window can miss the input altogether, and still reports a position inside it. */
    const I top = least_of(seen.rows.begin, seen.rows.end - 1),
            left = least_of(seen.columns.begin, seen.columns.end - 1);
    candidate best = {cast<wide<T>>(-INFINITY), top * (I)job.x.inputs + left};
    seen.each(job, us, [&](I offset) { best = better(best, {widen(seen.plane[offset]), offset}); });
    best = us.total(best, [](candidate a, candidate b) { return better(a, b); });
    if (!seen.exists || us.lane > 0) continue;
    output[item] = cast<T>(best.value);
    positions[item] = best.offset + 1;
  }
}

template <class V> TY_INLINE V mean_of(V sum, const ty_pooling_job &job, span rows, span columns) {
  const int64_t count = job.divisor ? job.divisor : (int64_t)rows.count * columns.count;
  if constexpr (is_floating<V>)
    return sum / (V)count;
  else
    return count == -1 ? 0 - sum : (V)((int64_t)sum / count); /* the one division that can overflow */
}

extern "C" __global__ void __launch_bounds__(TY_BLOCK)
    mean_output(CONSTANT ty_pooling_job job, ty_teams teams, const T *input, T *output) {
  const team us(teams);
  const int64_t items = job.planes * job.y.outputs * job.x.outputs;
  EACH_ITEM(item, us, items) {
    const window seen(job, input, item, items);
    total sum = 0;
    seen.each(job, us, [&](I offset) { sum += cast<total>(seen.plane[offset]); });
    sum = us.sum(sum);
    if (seen.exists && us.lane == 0) output[item] = cast<T>(mean_of(sum, job, seen.rows, seen.columns));
  }
}

extern "C" __global__ void __launch_bounds__(TY_BLOCK)
    mean_input(CONSTANT ty_pooling_job job, T *input, const T *output) {
  const I height = job.y.outputs, width = job.x.outputs;
  EACH(i, job.planes * job.y.inputs * job.x.inputs) {
    const place at = place_of(i, job.y.inputs, job.x.inputs);
    const span ys = readers_of(job, job.y, at.y), xs = readers_of(job, job.x, at.x);
    total sum = 0;
    for (I y = ys.begin; y < ys.end; y++) {
      const span rows = window_of(job, job.y, y);
      const T *line = output + (at.plane * height + y) * width;
      for (I x = xs.begin; x < xs.end; x++)
        sum += mean_of(cast<wrapping<T>>(line[x]), job, rows, window_of(job, job.x, x));
    }
    input[i] = cast<T>(sum);
  }
}

/* The gradient of a maximum is not told the windows. An input's place, times the ratio of outputs to inputs, suggests
   which outputs may have chosen it; the first kernel measures how far off that is, and the second looks that far. */
TY_INLINE I suggested(I input, double ratio) { return (I)(input * ratio); }

extern "C" __global__ void __launch_bounds__(TY_BLOCK)
    max_reach(CONSTANT ty_pooling_job job, double y_ratio, double x_ratio, const int64_t *positions, ty_reach *reach,
              ty_alarm alarm) {
  struct distances {
    I up, down, left, right;
  } most = {};
  const auto join = [](distances a, distances b) {
    return distances{most_of(a.up, b.up), most_of(a.down, b.down), most_of(a.left, b.left), most_of(a.right, b.right)};
  };
  EACH(i, job.planes * job.y.outputs * job.x.outputs) {
    const I offset = offset_of(positions[i], job.y.inputs * job.x.inputs, false, alarm), width = job.x.inputs;
    if (offset < 0) continue;
    const place at = place_of(i, job.y.outputs, job.x.outputs);
    const I down = at.y - suggested(offset / width, y_ratio), right = at.x - suggested(offset % width, x_ratio);
    most = join(most, {-down, down, -right, right});
  }
  most = team(ty_teams{(int32_t)blockDim.x, 1, 1}).total(most, join);
  if (threadIdx.x > 0) return;
  atomicMax(&reach->up, (unsigned long long)most.up);
  atomicMax(&reach->down, (unsigned long long)most.down);
  atomicMax(&reach->left, (unsigned long long)most.left);
  atomicMax(&reach->right, (unsigned long long)most.right);
}

extern "C" __global__ void __launch_bounds__(TY_BLOCK)
    max_input(CONSTANT ty_pooling_job job, double y_ratio, double x_ratio, const int64_t *positions,
              const ty_reach *reach, T *input, const T *output) {
  const I height = job.y.outputs, width = job.x.outputs;
  const I up = reach->up, down = reach->down, left = reach->left, right = reach->right;
  EACH(i, job.planes * job.y.inputs * job.x.inputs) {
    const place at = place_of(i, job.y.inputs, job.x.inputs);
    const I position = at.y * (I)job.x.inputs + at.x + 1;
    const I row = suggested(at.y, y_ratio), column = suggested(at.x, x_ratio);
    wrapping<T> sum = 0;
    for (I y = most_of<I>(row - up, 0); y <= least_of(row + down, height - 1); y++)
      for (I x = most_of<I>(column - left, 0); x <= least_of(column + right, width - 1); x++) {
        const I reader = (at.plane * height + y) * width + x;
        if (positions[reader] == position) sum += cast<wrapping<T>>(output[reader]);
      }
    input[i] = cast<T>(sum);
  }
}
