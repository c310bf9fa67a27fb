-- Reductions.
local builtin = require "tycho.ops.builtin"
local shapes = require "tycho.ops.shapes"
local op, ops = builtin.op, builtin.ops

---Gives a reduced tensor back the dims that it lost, with size 1, so that it broadcasts against the input.
---@param reduced tycho.Tensor
---@param shape integer[] of the input
---@param dims integer[]?
---@return tycho.Tensor
local function with_dims(reduced, shape, dims)
  local ndim = dims and reduced.ndim or 0
  if not dims or ndim == 0 or ndim == #shape then return reduced end
  if #dims == 1 then return reduced:unsqueeze(dims[1]) end
  local kept = shapes.copy(shape)
  for _, dim in ipairs(dims) do kept[shapes.dim(dim, #shape)] = 1 end
  return reduced:reshape(kept)
end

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
      local shape = self.shape
      return with_dims(grad, shape, dim) * (self - with_dims(result, shape, dim)):exp()
    end,
  },
}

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

op "all(Tensor self, Dim[1]? dim=None, bool keepdim=False) -> Tensor" { backward = false }
op "any(Tensor self, Dim[1]? dim=None, bool keepdim=False) -> Tensor" { backward = false }
