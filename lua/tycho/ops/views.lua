-- Views: the same elements in another geometry.
local builtin = require "tycho.ops.builtin"
local core = require "tycho.core"
local errors = require "tycho.errors"
local shapes = require "tycho.ops.shapes"
local op, ops = builtin.op, builtin.ops
local widened = require("tycho.ops.reduced").widened

---The definition of a view whose gradient is `formula`.
---@param formula function
---@param fields table?
---@return table
local function linear(formula, fields)
  local definition = fields or {}
  definition.backward, definition.jvp = { self = formula }, "linear"
  return definition
end

local function reshaped(grad, self_shape) return grad:reshape(self_shape) end

---Zeros of `shape`, with `grad` in the part that the view op `take` shows.
local function placed(grad, shape, take, ...)
  local whole = grad:new_zeros(shape)
  take(whole, ...):copy_(grad)
  return whole
end

---The positions of the elements of a contiguous tensor of this shape.
---@param device string
local function positions(shape, device)
  local count = 1
  for _, size in ipairs(shape) do count = count * size end
  return ops.arange(1, count + 1, { device = device }):view(shape)
end

---A vector of `count` sums: each value is added at its position.
local function gathered(count, where, values)
  values = widened(values)
  return values:new_zeros { count }:index_add(1, where:reshape(-1), values:reshape(-1))
end

op "detach(Tensor(a) self) -> Tensor(a)" { backward = false }

-- Shapes

op "view(Tensor(a) self, int[] size) -> Tensor(a)" (linear(reshaped, { expose = "method" }))

op "squeeze(Tensor(a) self) -> Tensor(a)" (linear(reshaped, { inplace = true }))
op "squeeze.dims(Tensor(a) self, Dim[1] dim) -> Tensor(a)" (linear(reshaped, { inplace = true }))
op "unsqueeze(Tensor(a) self, Dim dim) -> Tensor(a)" (linear(reshaped, { inplace = true }))

op "expand(Tensor(a) self, int[] size) -> Tensor(a)" (linear(function(grad) return grad end, { expose = "method" }))

op "resize_(Tensor(a!) self, int[] size) -> Tensor(a!)" { backward = false, expose = "method" }

-- The order of the dims

op "t(Tensor(a) self) -> Tensor(a)" (linear(function(grad) return grad:t() end, { inplace = true }))

op "transpose(Tensor(a) self, Dim dim0, Dim dim1) -> Tensor(a)" (linear(function(grad, dim0, dim1)
  return grad:transpose(dim0, dim1)
end, { inplace = true }))

op "permute(Tensor(a) self, Dim[] dims) -> Tensor(a)" (linear(function(grad, dims)
  local inverse = {}
  for position, dim in ipairs(dims) do inverse[shapes.dim(dim, #dims)] = position end
  return grad:permute(inverse)
end))

-- Parts

op "select(Tensor(a) self, Dim dim, Index index) -> Tensor(a)" (linear(function(grad, self_shape, dim, index)
  return placed(grad, self_shape, ops.select, dim, index)
end))

op "slice(Tensor(a) self, Dim dim=1, Index? start=None, Index? end=None, int step=1) -> Tensor(a)" (linear(
  function(grad, self_shape, dim, start, stop, step)
    return placed(grad, self_shape, ops.slice, dim, start, stop, step)
  end,
  { expose = "" }
))

op "narrow(Tensor(a) self, Dim dim, Index start, int length) -> Tensor(a)" (linear(
  function(grad, self_shape, dim, start, length) return placed(grad, self_shape, ops.narrow, dim, start, length) end
))

op "diagonal(Tensor(a) self, int offset=0, Dim dim1=1, Dim dim2=2) -> Tensor(a)" (linear(
  function(grad, self_shape, offset, dim1, dim2) return placed(grad, self_shape, ops.diagonal, offset, dim1, dim2) end
))

op "unfold(Tensor(a) self, Dim dimension, int size, int step) -> Tensor(a)" (linear(
  function(grad, self_shape, dimension, size, step)
    local all = positions(self_shape, grad.device)
    return gathered(all:numel(), all:unfold(dimension, size, step), grad):view(self_shape)
  end,
  { expose = "method" }
))

---Lays the gradient out as the storage is, and reads the input's part of that. Where several of the input's elements
---are the same memory, they share its gradient evenly.
local function through_storage(grad, self_shape, size, stride, storage_offset, self_stride, self_offset)
  if #self_stride ~= #self_shape then errors.raise "expected a 'self_stride' for each dim of the input" end
  local count, start = shapes.span(self_shape, self_stride), storage_offset - self_offset
  if grad:numel() == 0 then return grad:new_zeros(self_shape) end
  local outside = "the view shows elements that its input does not, so they would get no gradient: take it of x._base"
  if start < 0 or start + shapes.span(size, stride) > count then errors.raise(outside) end
  local storage = grad:new_zeros { count }
  local window = storage:as_strided(size, stride, start)
  if not core.overlaps_itself(window) and core.is_dense(storage:as_strided(self_shape, self_stride)) then
    window:copy_(grad)
    return storage:as_strided(self_shape, self_stride)
  end
  local all = positions({ count }, grad.device)
  local shown, own = all:as_strided(size, stride, start), all:as_strided(self_shape, self_stride)
  local uses = gathered(count, own, ops.ones_like(own))
  if uses[shown]:eq(0):any():item() then errors.raise(outside) end
  return gathered(count, shown, grad)[own] / uses[own]
end

-- The input's own geometry is an argument, so that the formula need not save the input.
op("_as_strided(Tensor(a) self, int[] size, int[] stride, int storage_offset, int[] self_stride, int self_offset)"
  .. " -> Tensor(a)")(linear(through_storage, { inplace = true, node_name = "AsStridedBackward" }))

for name, schema in pairs {
  _as_strided = "as_strided(Tensor(a) self, int[] size, int[] stride, int? storage_offset=None) -> Tensor(a)",
  _as_strided_ = "as_strided_(Tensor(a!) self, int[] size, int[] stride, int? storage_offset=None) -> Tensor(a!)",
} do
  op(schema) {
    composite = function(self, size, stride, storage_offset)
      local offset = self:storage_offset()
      return ops[name](self, size, stride, storage_offset or offset, self:stride(), offset)
    end,
  }
end
