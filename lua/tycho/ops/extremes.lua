-- The greatest and the least elements, and the reductions that leave out NaNs or zeros.
local builtin = require "tycho.ops.builtin"
local reduced = require "tycho.ops.reduced"
local op, ops, with_dims = builtin.op, builtin.ops, reduced.with_dims

---Shares the gradient evenly among the elements that equal the extreme. A NaN among the elements is their extreme.
---@param grad tycho.Tensor
---@param self tycho.Tensor
---@param result tycho.Tensor
---@param dim integer[]?
---@return tycho.Tensor
local function share_among_ties(grad, self, result, dim)
  local shape = self.shape
  local tied = ops.logical_or(self:eq(with_dims(result, shape, dim)), self:isnan())
  return ops.where(tied, with_dims(grad, shape, dim) / tied:sum(dim, true), 0)
end

for name, elementwise in pairs { max = "maximum", min = "minimum" } do
  op(name .. "(Tensor self) -> Tensor") {
    backward = { self = function(grad, self, result) return share_among_ties(grad, self, result) end },
  }

  op(name .. ".dim(Tensor self, Dim dim, bool keepdim=False) -> (Tensor values, Tensor indices)") {
    backward = {
      self = function(grad_values, indices, self_shape, dim, keepdim)
        if #self_shape == 0 then return grad_values end
        if not keepdim then grad_values, indices = grad_values:unsqueeze(dim), indices:unsqueeze(dim) end
        return grad_values:new_zeros(self_shape):scatter_add_(dim, indices, grad_values)
      end,
    },
  }

  op(name .. ".other(Tensor self, Tensor other) -> Tensor") {
    composite = function(self, other) return ops[elementwise](self, other) end,
  }

  op("a" .. name .. "(Tensor self, Dim[1] dim=[], bool keepdim=False) -> Tensor") {
    backward = { self = share_among_ties },
  }

  op("arg" .. name .. "(Tensor self, Dim? dim=None, bool keepdim=False) -> Tensor") { backward = false }
end

op "aminmax(Tensor self, *, Dim? dim=None, bool keepdim=False) -> (Tensor min, Tensor max)" {
  composite = function(self, dim, keepdim) return self:amin(dim, keepdim), self:amax(dim, keepdim) end,
}

op "count_nonzero(Tensor self, Dim[1]? dim=None) -> Tensor" {
  composite = function(self, dim) return self:ne(0):sum(dim) end,
}

op "_nansum(Tensor self, Dim[1]? dim, bool keepdim) -> Tensor" {
  backward = {
    self = function(grad, self, dim) return ops.where(self:isnan(), 0, with_dims(grad, self.shape, dim)) end,
  },
}

op "nansum(Tensor self, Dim[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor" {
  composite = function(self, dim, keepdim, dtype)
    if (dtype or self.dtype) == self.dtype and self:is_floating_point() then return ops._nansum(self, dim, keepdim) end
    return (self:is_floating_point() and self:masked_fill(self:isnan(), 0) or self):sum(dim, keepdim, { dtype = dtype })
  end,
}

op "nanmean(Tensor self, Dim[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor" {
  composite = function(self, dim, keepdim, dtype)
    reduced.check_floating(self, "1 'self'")
    local values = self:to(dtype or self.dtype)
    reduced.check_floating(values, "4 'dtype'")
    return (reduced.widened(values):nansum(dim, keepdim) / self:eq(self):sum(dim, keepdim)):to(values.dtype)
  end,
}
