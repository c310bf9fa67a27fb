-- Ways to pick and place elements that come down to the indexing ops.
local builtin = require "tycho.ops.builtin"
local core = require "tycho.core"
local errors = require "tycho.errors"
local modes = require "tycho.modes"
local shapes = require "tycho.ops.shapes"
local sums = require "tycho.ops.sums"
local op, ops = builtin.op, builtin.ops
local widened = require("tycho.ops.reduced").widened

local SPARSE = 64 -- on a GPU, elements for each one taken, from which its coordinates cost less than a flat copy

op "take(Tensor self, IndexTensor index) -> Tensor" {
  cuda = function(self, index)
    if self.ndim > 1 and not self:is_contiguous() and index:numel() + SPARSE < self:numel() // SPARSE then
      return ops.index(self, ops.unravel_index(index, self.shape))
    end
    return ops.index(self:reshape(-1), { index })
  end,
  backward = {
    self = function(grad, self_shape, index)
      grad = widened(grad)
      return grad:new_zeros(self_shape):view(-1):index_put_({ index }, grad, true):view(self_shape)
    end,
    index = false,
  },
  jvp = "linear",
}

op "take_along_dim(Tensor self, IndexTensor indices, Dim? dim=None) -> Tensor" {
  composite = function(self, indices, dim)
    if not dim then return self:take(indices:reshape(-1)) end
    local ndim = self.ndim
    if indices.ndim ~= ndim then
      errors.raise("argument 2 'indices': expected %d dims, like 'self', got shape %s", ndim,
        shapes.text(indices.shape))
    end
    dim = shapes.dim(dim, ndim, "3 'dim'")
    if ndim == 0 then return self:take(indices) end
    local entries = {}
    for d = 1, ndim do
      local size = self:size(d)
      entries[d] = d == dim and indices
        or ops.arange(1, size + 1, { device = self.device }):view(shapes.along(size, d, ndim))
    end
    return ops.index(self, entries)
  end,
}

---`self` and `mask`, expanded to the shape that they broadcast to.
---@param self tycho.Tensor
---@param mask tycho.Tensor
---@return tycho.Tensor self
---@return tycho.Tensor mask
local function with_mask(self, mask)
  if mask.dtype ~= core.dtypes.bool then
    errors.raise("argument 2 'mask': expected dtype bool, got %s", tostring(mask.dtype))
  end
  if self.shape == mask.shape then return self, mask end
  local shape = shapes.broadcast(self.shape, mask.shape)
  if not shape then
    errors.raise("argument 2 'mask': expected a shape that broadcasts with %s, got %s", shapes.text(self.shape),
      shapes.text(mask.shape))
  end
  return self:expand(shape), mask:expand(shape)
end

op "masked_select(Tensor self, Tensor mask) -> Tensor" {
  composite = function(self, mask)
    self, mask = with_mask(self, mask)
    return ops.index(self, { mask })
  end,
}

op "masked_scatter(Tensor self, Tensor mask, Tensor source) -> Tensor" {
  composite = function(self, mask, source)
    self, mask = with_mask(self, mask)
    local count = modes.assume(mask:sum())
    if source:numel() < count then
      errors.raise("argument 3 'source': expected at least %d elements, one for each true one of the mask, got %d",
        count, source:numel())
    end
    return self:index_put({ mask }, source:reshape(-1):narrow(1, 1, count))
  end,
  inplace = true,
}

op "_embedding(IndexTensor input, Tensor weight, Index? padding_idx, bool scale_grad_by_freq) -> Tensor" {
  forward = function(input, weight)
    if input.ndim == 1 then return weight:index_select(1, input) end
    local shape = shapes.copy(input.shape)
    shape[#shape + 1] = weight:size(2)
    return weight:index_select(1, input:reshape(-1)):view(shape)
  end,
  backward = {
    input = false,
    weight = function(grad, input, weight_shape, padding_idx, scale_grad_by_freq)
      local rows = input:reshape(-1):long()
      grad = grad:reshape(#rows, weight_shape[2])
      local totals = sums.of_slices(scale_grad_by_freq and widened(grad) or grad, weight_shape, 1, rows)
      if padding_idx then totals:index_fill_(1, rows:new_full({}, padding_idx), 0) end
      if not scale_grad_by_freq then return totals end
      return totals / rows:new_zeros(weight_shape[1]):index_add_(1, rows, rows:new_ones(#rows)):clamp(1):unsqueeze(2)
    end,
  },
  jvp = "linear", -- the padding and the frequencies bend only the gradient
}

---Shrinks, in place and unrecorded, each of the rows whose norm is above `max_norm`.
---@param weight tycho.Tensor
---@param rows tycho.Tensor
---@param max_norm number
---@param norm_type number
local function limit_norms(weight, rows, max_norm, norm_type)
  weight = weight:detach()
  local picked = weight:index_select(1, rows)
  local norms = picked:norm(norm_type, 2, true)
  weight:index_copy_(1, rows, ops.where(norms:gt(max_norm), picked * (max_norm / (norms + 1e-7)), picked))
end

op("embedding(IndexTensor input, Tensor weight, Index? padding_idx=None, float? max_norm=None, float norm_type=2.0, "
  .. "bool scale_grad_by_freq=False) -> Tensor") {
  composite = function(input, weight, padding_idx, max_norm, norm_type, scale_grad_by_freq)
    if weight.ndim ~= 2 then
      errors.raise("argument 2 'weight': expected a matrix, got shape %s", shapes.text(weight.shape))
    end
    if padding_idx and (padding_idx > #weight or padding_idx < -#weight) then
      errors.raise("argument 3 'padding_idx': expected a row from 1 to %d, got %d", #weight, padding_idx)
    end
    if max_norm then limit_norms(weight, input:reshape(-1), max_norm, norm_type) end
    return ops._embedding(input, weight, padding_idx, scale_grad_by_freq)
  end,
  expose = "functional",
}

op "one_hot(IndexTensor tensor, int num_classes=-1) -> Tensor" {
  composite = function(tensor, num_classes)
    if num_classes == -1 then
      if tensor:numel() == 0 then errors.raise("argument 2 'num_classes' is needed for an empty tensor") end
      num_classes = math.max(modes.assume(tensor:max()), 1)
    elseif num_classes < 1 then
      errors.raise("argument 2 'num_classes': expected a positive count or -1, got %d", num_classes)
    end
    local shape = shapes.copy(tensor.shape)
    shape[#shape + 1] = num_classes
    return tensor:long():new_zeros(shape):scatter_(-1, tensor:unsqueeze(-1), 1)
  end,
  expose = "functional",
}
