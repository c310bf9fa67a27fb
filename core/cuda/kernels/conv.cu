/* Convolutions of the type T, straight from their definition and without the bias. They take any sizes. */
#include "cuda/kernels/slides.h"
#include "cuda/kernels/team.cuh"

typedef either<is_floating<T>, double, uint64_t> total;

/* Takes the innermost coordinate off a number. */
TY_INLINE int64_t take(int64_t &number, int64_t size) {
  const int64_t coordinate = number % size;
  number /= size;
  return coordinate;
}

/* The input that a tap of an output reads, or -1. */
TY_INLINE int64_t input_of(const ty_slide &slide, int64_t output, int64_t tap) {
  const int64_t input = output * slide.stride + tap * slide.dilation - slide.padding;
  return input >= 0 && input < slide.inputs ? input : -1;
}

/* The output that reads an input with a tap, or -1. */
TY_INLINE int64_t output_of(const ty_slide &slide, int64_t input, int64_t tap) {
  const int64_t start = input + slide.padding - tap * slide.dilation;
  return start >= 0 && start % slide.stride == 0 && start / slide.stride < slide.outputs ? start / slide.stride : -1;
}

TY_INLINE total dot(const T *a, int64_t a_step, const T *b, int64_t b_step, int64_t count) {
  total sum = 0;
  for (int64_t i = 0; i < count; i++) sum += cast<total>(a[i * a_step]) * cast<total>(b[i * b_step]);
  return sum;
}

extern "C" __global__ void __launch_bounds__(TY_BLOCK)
    conv_output(CONSTANT ty_conv_job job, const T *input, const T *weight, T *output) {
  const int64_t plane = job.y.inputs * job.x.inputs, taps = job.y.taps * job.x.taps;
  EACH(i, job.batch * job.groups * job.filters * job.y.outputs * job.x.outputs) {
    int64_t image = i; /* ends as the number of a group among those of all images */
    const int64_t x = take(image, job.x.outputs), y = take(image, job.y.outputs), filter = take(image, job.filters);
    const T *planes = input + image * job.sources * plane;
    const T *weights = weight + (image % job.groups * job.filters + filter) * job.sources * taps;
    total sum = 0;
    for (int64_t v = 0; v < job.y.taps; v++)
      for (int64_t u = 0, row = input_of(job.y, y, v); u < job.x.taps && row >= 0; u++)
        if (int64_t column = input_of(job.x, x, u); column >= 0)
          sum += dot(planes + row * job.x.inputs + column, plane, weights + v * job.x.taps + u, taps, job.sources);
    output[i] = cast<T>(sum);
  }
}

extern "C" __global__ void __launch_bounds__(TY_BLOCK)
    conv_input(CONSTANT ty_conv_job job, T *input, const T *weight, const T *output) {
  const int64_t plane = job.y.outputs * job.x.outputs, taps = job.y.taps * job.x.taps;
  EACH(i, job.batch * job.groups * job.sources * job.y.inputs * job.x.inputs) {
    int64_t image = i;
    const int64_t x = take(image, job.x.inputs), y = take(image, job.y.inputs), source = take(image, job.sources);
    const T *planes = output + image * job.filters * plane;
    const T *weights = weight + (image % job.groups * job.filters * job.sources + source) * taps;
    total sum = 0;
    for (int64_t v = 0; v < job.y.taps; v++)
      for (int64_t u = 0, row = output_of(job.y, y, v); u < job.x.taps && row >= 0; u++)
        if (int64_t column = output_of(job.x, x, u); column >= 0)
          sum += dot(planes + row * job.x.outputs + column, plane, weights + v * job.x.taps + u, job.sources * taps,
                     job.filters);
    input[i] = cast<T>(sum);
  }
}

/* A team has one weight, and its lanes share the outputs of a plane. */
extern "C" __global__ void __launch_bounds__(TY_BLOCK)
    conv_weight(CONSTANT ty_conv_job job, const T *input, T *weight, const T *output, ty_teams teams) {
  const team us(teams);
  const int64_t inputs = job.y.inputs * job.x.inputs, outputs = job.y.outputs * job.x.outputs;
  const int64_t items = job.groups * job.filters * job.sources * job.y.taps * job.x.taps;
  EACH_ITEM(item, us, items) {
    int64_t filter = item;
    const int64_t u = take(filter, job.x.taps), v = take(filter, job.y.taps), source = take(filter, job.sources);
    total sum = 0;
    for (int64_t i = us.lane; i < outputs && item < items; i += us.lanes) {
      const int64_t row = input_of(job.y, i / job.x.outputs, v), column = input_of(job.x, i % job.x.outputs, u);
      if (row < 0 || column < 0) continue;
      sum += dot(input + (filter / job.filters * job.sources + source) * inputs + row * job.x.inputs + column,
                 job.groups * job.sources * inputs, output + filter * outputs + i, job.groups * job.filters * outputs,
                 job.batch);
    }
    sum = us.sum(sum);
    if (item < items && us.lane == 0) weight[item] = cast<T>(sum);
  }
}
