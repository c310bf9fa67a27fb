#include "ops/random.h"

#include "ops/blame.h"
#include "ops/copy.h"
#include "ops/elementwise.h"
#include "ops/factory.h"
#include "tensor/generator.h"

#include <math.h>

/* Takes enough blocks for `words` from a `Generator?`, and gives the first one's number. */
static uint64_t take_blocks(uint64_t *seed, const ty_call *call, ty_value generator, int64_t words) {
  ty_generator *source = generator.tag == TY_V_NONE ? call->engine->generator : generator.generator;
  uint64_t first = source->counter;
  *seed = source->seed;
  source->counter += ((uint64_t)words + 3) / 4;
  return first;
}

/* Fills `self` in row-major order, so that the values do not depend on its strides. */
static ty_status draw_into(const ty_call *call, ty_tensor *self, ty_value generator, ty_draw draw) {
  if (self->numel == 0) return TY_OK;
  TY_AUTO ty_tensor *packed = self->contiguous ? ty_retain(self) : NULL;
  if (!packed) TY_TRY(ty_empty(&packed, call->engine, self->device, self->dtype, self->ndim, self->shape));
  ty_array out;
  TY_TRY(ty_write(&out, packed));
  draw.block = take_blocks(&draw.seed, call, generator, out.numel * ty_draw_words(&draw, out.dtype));
  TY_TRY(ty_backend_on(call->engine, self->device)->random->draw(&out, &draw));
  return packed == self ? TY_OK : ty_copy(self, packed);
}

/* Makes results[0] the argument `self`, and gives it. */
static ty_tensor *return_self(ty_call *call) {
  ty_return(call, 0, ty_retain(call->args[0].tensor));
  return call->args[0].tensor;
}

static ty_status check_floating(const ty_call *call, const ty_tensor *self) {
  if (ty_is_floating(self->dtype)) return TY_OK;
  bool is_first = call->args[0].tag == TY_V_TENSOR && call->args[0].tensor->dtype == self->dtype;
  ty_set_error("expected a floating-point dtype, got %s", ty_dtype_name(self->dtype));
  return ty_blame_named(call, is_first ? "self" : "dtype", TY_EVALUE);
}

/* The greatest value of a floating dtype that is less than `bound`. */
static double just_below(double bound, ty_dtype dtype) {
  if (dtype == TY_FLOAT64) return nextafter(bound, -INFINITY);
  if (dtype == TY_FLOAT32) return nextafterf((float)bound, -INFINITY);
  uint16_t bits = 0;
  ty_element_store(&bits, dtype, ty_float(bound));
  bits = (bits & 0x7FFF) == 0 ? 0x8001 : bits & 0x8000 ? bits + 1 : bits - 1;
  return ty_element_load(&bits, dtype).real;
}

static ty_status uniform(const ty_call *call, ty_tensor *self, ty_value generator, double from, double to) {
  TY_TRY(check_floating(call, self));
  if (!(from <= to))
    return ty_blame_named(call, "to", ty_fail(TY_EVALUE, "expected from <= to, got %g and %g", from, to));
  if (!isfinite(to - from) || ty_check_fits(ty_float(to - from), self->dtype) != TY_OK)
    return ty_fail(TY_EVALUE, "the range from %g to %g is too wide for %s", from, to, ty_dtype_name(self->dtype));
  double most = fmax(from, just_below(to, self->dtype)); /* rounding must not reach `to` */
  return draw_into(call, self, generator, (ty_draw){TY_UNIFORM, .shift = from, .scale = to - from, .most = most});
}

static ty_status normal(const ty_call *call, ty_tensor *self, ty_value generator, double mean, double std) {
  TY_TRY(check_floating(call, self));
  if (!(std >= 0)) return ty_blame_named(call, "std", ty_fail(TY_EVALUE, "expected a std of at least 0, got %g", std));
  return draw_into(call, self, generator, (ty_draw){TY_NORMAL, .shift = mean, .scale = std});
}

/* Up to this, `dtype` holds every whole number from 0. */
static int64_t greatest_whole(ty_dtype dtype) {
  static const int64_t greatest[TY_DTYPES] = {1,         UINT8_MAX, INT8_MAX, INT16_MAX, INT32_MAX,
                                              INT64_MAX, 1 << 11,   1 << 8,   1 << 24,   INT64_C(1) << 53};
  return greatest[dtype];
}

/* Draws from `from` up to the `int?` `to`, or through the greatest that the dtype holds. */
static ty_status integers(const ty_call *call, ty_tensor *self, ty_value generator, int64_t from, ty_value to) {
  ty_dtype dtype = self->dtype;
  int64_t greatest = greatest_whole(dtype), lowest = dtype <= TY_UINT8 ? 0 : -greatest - ty_is_integer(dtype);
  if (to.tag != TY_V_NONE && to.integer <= from) {
    ty_set_error("expected a lower bound below the upper, got %" PRId64 " and %" PRId64, from, to.integer);
    return ty_blame_named(call, call->op->schema->mutated_params ? "to" : "high", TY_EVALUE);
  }
  int64_t last = to.tag == TY_V_NONE ? TY_MAX(greatest, from) : to.integer - 1;
  if (from < lowest || last > greatest) {
    ty_set_error("%s holds the whole numbers from %" PRId64 " to %" PRId64 ", not all from %" PRId64 " to %" PRId64,
                 ty_dtype_name(dtype), lowest, greatest, from, last);
    if (!ty_is_floating(dtype)) return TY_EVALUE;
    TY_TRY(ty_warn(call->engine, "%s", ty_last_error()));
  }
  return draw_into(call, self, generator,
                   (ty_draw){TY_INTEGERS, .least = from, .span = (uint64_t)last - (uint64_t)from});
}

/* Makes results[0] for a factory whose args[0] is a size or a tensor, and args[1] its generator. */
static ty_status result_for_floats(ty_call *call) {
  if (call->args[0].tag == TY_V_TENSOR) return ty_result_like(call, call->args + 2);
  return ty_result_sized(call, call->args[0], call->args + 2, call->engine->default_dtype);
}

static ty_status rand_kernel(ty_call *call) {
  TY_TRY(result_for_floats(call));
  return uniform(call, call->results[0].tensor, call->args[1], 0, 1);
}

static ty_status randn_kernel(ty_call *call) {
  TY_TRY(result_for_floats(call));
  return normal(call, call->results[0].tensor, call->args[1], 0, 1);
}

static ty_status normal_sized_kernel(ty_call *call) {
  TY_TRY(ty_result_sized(call, call->args[2], call->args + 4, call->engine->default_dtype));
  return normal(call, call->results[0].tensor, call->args[3], call->args[0].real, call->args[1].real);
}

/* Overloads whose bounds start with a lower one are registered with this. */
static const char has_low;

static ty_status randint_kernel(ty_call *call) {
  const ty_value *high = call->args + (call->data ? 1 : 0);
  TY_TRY(ty_result_sized(call, high[1], high + 3, TY_INT64));
  return integers(call, call->results[0].tensor, high[2], call->data ? call->args[0].integer : 0, *high);
}

static ty_status randint_like_kernel(ty_call *call) {
  const ty_value *high = call->args + (call->data ? 2 : 1);
  TY_TRY(ty_result_like(call, high + 2));
  return integers(call, call->results[0].tensor, high[1], call->data ? call->args[1].integer : 0, *high);
}

static ty_status random_kernel(ty_call *call) {
  const ty_value *high = call->args + (call->data ? 2 : 1);
  return integers(call, return_self(call), high[1], call->data ? call->args[1].integer : 0, *high);
}

static ty_status randperm_kernel(ty_call *call) {
  int64_t n = call->args[0].integer;
  ty_dtype dtype = ty_option_dtype(call->args + 2, TY_INT64);
  if (n < 0 || n > greatest_whole(dtype))
    return ty_fail_arg(TY_EVALUE, call, 0, "expected 0 to %" PRId64 " for %s, got %" PRId64, greatest_whole(dtype),
                       ty_dtype_name(dtype), n);
  TY_AUTO ty_tensor *positions = NULL;
  ty_array out;
  TY_TRY(ty_empty(&positions, call->engine, call->device, TY_INT64, 1, &n));
  TY_TRY(ty_write(&out, positions));
  uint64_t seed = 0, block = take_blocks(&seed, call, call->args[1], 2 * n);
  TY_TRY(ty_backend_of(call)->random->permutation(&out, seed, block));
  ty_tensor *result = NULL;
  TY_TRY(ty_packed(&result, positions, dtype));
  return ty_return(call, 0, result);
}

static ty_status uniform_kernel(ty_call *call) {
  for (int k = 1; k <= 2 && ty_is_floating(call->args[0].tensor->dtype); k++)
    TY_TRY(ty_arg_fits(call, k, call->args[0].tensor->dtype));
  return uniform(call, return_self(call), call->args[3], call->args[1].real, call->args[2].real);
}

static ty_status normal_kernel(ty_call *call) {
  return normal(call, return_self(call), call->args[3], call->args[1].real, call->args[2].real);
}

static ty_status exponential_kernel(ty_call *call) {
  double rate = call->args[1].real;
  TY_TRY(check_floating(call, call->args[0].tensor));
  if (!(rate > 0)) return ty_fail_arg(TY_EVALUE, call, 1, "expected a rate above 0, got %g", rate);
  return draw_into(call, return_self(call), call->args[2], (ty_draw){TY_EXPONENTIAL, .scale = 1 / rate});
}

static ty_status bernoulli_kernel(ty_call *call) {
  double p = call->args[1].real;
  if (!(p >= 0 && p <= 1)) return ty_fail_arg(TY_EVALUE, call, 1, "expected a probability from 0 to 1, got %g", p);
  return draw_into(call, return_self(call), call->args[2], (ty_draw){TY_BERNOULLI, .chance = p});
}

const ty_native ty_native_random[] = {
    {"rand", rand_kernel},
    {"rand_like", rand_kernel},
    {"randn", randn_kernel},
    {"randn_like", randn_kernel},
    {"normal.float_float", normal_sized_kernel},
    {"randint", randint_kernel},
    {"randint.low", randint_kernel, &has_low},
    {"randint_like", randint_like_kernel},
    {"randint_like.low", randint_like_kernel, &has_low},
    {"random_", random_kernel},
    {"random_.from", random_kernel, &has_low},
    {"randperm", randperm_kernel},
    {"uniform_", uniform_kernel},
    {"normal_", normal_kernel},
    {"exponential_", exponential_kernel},
    {"bernoulli_", bernoulli_kernel},
    {0},
};
