-- Sorting, running sums, and drawing positions by their probabilities.
local builtin = require "tycho.ops.builtin"
local core = require "tycho.core"
local errors = require "tycho.errors"
local shapes = require "tycho.ops.shapes"
local op, ops = builtin.op, builtin.ops

-- Every sort is stable, and `topk` always sorts, which is allowed whatever `stable` and `sorted` say.

op "argsort(Tensor self, Dim dim=-1, bool descending=False, bool stable=False) -> Tensor" { backward = false }

op "sort(Tensor self, Dim dim=-1, bool descending=False, bool stable=False) -> (Tensor values, Tensor indices)" {
  composite = function(self, dim, descending)
    local indices = self:argsort(dim, descending)
    return self:gather(dim, indices), indices
  end,
}

op "_argtopk(Tensor self, int k, Dim dim, bool largest) -> Tensor" { backward = false }

op "topk(Tensor self, int k, Dim dim=-1, bool largest=True, bool sorted=True) -> (Tensor values, Tensor indices)" {
  composite = function(self, k, dim, largest)
    local indices = ops._argtopk(self, k, dim, largest)
    return self:gather(dim, indices), indices
  end,
}

op "cumsum(Tensor self, Dim dim, *, ScalarType? dtype=None) -> Tensor" {
  backward = { self = function(grad, dim) return ops._reverse_cumsum(grad, dim) end },
  jvp = "linear",
  inplace = true,
}

op "_reverse_cumsum(Tensor self, Dim dim, *, ScalarType? dtype=None) -> Tensor" {
  backward = { self = function(grad, dim) return grad:cumsum(dim) end },
  jvp = "linear",
}

op "multinomial(Tensor self, int num_samples, bool replacement=False, *, Generator? generator=None) -> Tensor" {
  composite = function(self, num_samples, replacement, generator)
    if not self:is_floating_point() or self.ndim < 1 or self.ndim > 2 or self:size(-1) == 0 then
      errors.raise("argument 1 'self': expected a floating-point vector or matrix of weights, got %s of shape %s",
        tostring(self.dtype), shapes.text(self.shape))
    end
    if num_samples < 1 then errors.raise("argument 2 'num_samples': expected at least 1, got %d", num_samples) end
    local weights = self:detach():double()
    weights = weights / weights:amax(-1, true) -- NaN for a row of zeros, or with an infinity
    if not core.all_examples(ops.logical_and(weights:ge(0), self:ge(0))):all():item() then
      errors.raise("argument 1 'self': expected finite weights that are not negative, and in each row not all zero")
    end
    local draw = { generator = generator, dtype = weights.dtype, device = weights.device }
    if replacement or num_samples == 1 then
      local totals, shape = weights:cumsum(-1), shapes.copy(self.shape)
      shape[#shape] = num_samples
      return ops.searchsorted(totals / totals:narrow(-1, -1, 1), ops.rand(shape, draw), { right = true })
    end
    if core.all_examples(weights:gt(0):sum(-1):lt(num_samples)):any():item() then
      errors.raise("argument 2 'num_samples': expected no more than the weights above 0 without replacement, got %d",
        num_samples)
    end
    -- Each position waits an exponential time at the rate of its weight, and the first to arrive are drawn.
    local waits = ops.rand(self.shape, draw):neg():log1p():neg()
    return ops._argtopk(ops.where(weights:gt(0), weights:log() - waits:log(), -math.huge), num_samples, -1, true)
  end,
}
