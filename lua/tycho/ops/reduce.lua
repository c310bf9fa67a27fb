-- Sums, means and tests of truth.
local builtin = require "tycho.ops.builtin"
local reduced = require "tycho.ops.reduced"
local op, with_dims = builtin.op, reduced.with_dims

op "sum(Tensor self, Dim[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor" {
  backward = {
    self = function(grad, self_shape, dim) return with_dims(grad, self_shape, dim):expand(self_shape) end,
  },
  jvp = "linear",
}

op "mean(Tensor self, Dim[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor" {
  backward = {
    self = function(grad, self_shape, dim)
      local numel = 1
      for d = 1, #self_shape do numel = numel * self_shape[d] end
      local count = numel == 0 and 1 or numel // grad:numel()
      return with_dims(grad / count, self_shape, dim):expand(self_shape)
    end,
  },
  jvp = "linear",
}

op "logsumexp(Tensor self, Dim[1] dim, bool keepdim=False) -> Tensor" {
  backward = {
    self = function(grad, self, result, dim)
      -- The powers would add up to 1 but for the rounding of the result, which grows with its size.
      local shape = self.shape
      local powers = (reduced.widened(self) - with_dims(result:detach(), shape, dim)):exp_()
      return with_dims(grad, shape, dim) / powers:sum(dim, true):nan_to_num(1) * powers
    end,
  },
}

op "all(Tensor self, Dim[1]? dim=None, bool keepdim=False) -> Tensor" { backward = false }
op "any(Tensor self, Dim[1]? dim=None, bool keepdim=False) -> Tensor" { backward = false }
