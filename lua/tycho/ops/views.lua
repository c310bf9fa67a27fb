-- Views: the same elements in another geometry.
local builtin = require "tycho.ops.builtin"
local core = require "tycho.core"
local errors = require "tycho.errors"
local shapes = require "tycho.ops.shapes"
local op, ops = builtin.op, builtin.ops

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
  return values:new_zeros { count }:index_add(1, where:reshape(-1), values:reshape(-1))
end

op "detach(Tensor(a) self) -> Tensor(a)" { backward = false }

-- Shapes

op "view(Tensor(a) self, int[] size) -> Tensor(a)" (linear(reshaped, { expose = "method" }))

op "_viewable(Tensor self, int[] shape) -> bool" { backward = false }

op "reshape(Tensor(a) self, int[] shape) -> Tensor(a)" {
  composite = function(self, shape)
    return ops.view((self:is_contiguous() or ops._viewable(self, shape)) and self or self:contiguous(), shape)
  end,
}

op "view_as(Tensor(a) self, Tensor other) -> Tensor(a)" {
  composite = function(self, other) return self:view(other.shape) end,
  expose = "method",
}

op "reshape_as(Tensor(a) self, Tensor other) -> Tensor(a)" {
  composite = function(self, other) return self:reshape(other.shape) end,
  expose = "method",
}

---`shape` with the sizes from `first` to `last` replaced by `sizes`.
local function spliced(shape, first, last, sizes)
  local result = table.move(shape, 1, first - 1, 1, {})
  table.move(sizes, 1, #sizes, first, result)
  return table.move(shape, last + 1, #shape, #result + 1, result)
end

op "flatten(Tensor(a) self, Dim start_dim=1, Dim end_dim=-1) -> Tensor(a)" {
  composite = function(self, start_dim, end_dim)
    local shape = self.shape
    local first, last = shapes.dim(start_dim, #shape, "2 'start_dim'"), shapes.dim(end_dim, #shape, "3 'end_dim'")
    if first > last then errors.raise("'start_dim': start_dim %d comes after end_dim %d", start_dim, end_dim) end
    if #shape == 0 then return self:view(1) end
    local size = 1
    for dim = first, last do size = size * shape[dim] end
    return first == last and self or self:reshape(spliced(shape, first, last, { size }))
  end,
}

op "unflatten(Tensor(a) self, Dim dim, int[] sizes) -> Tensor(a)" {
  composite = function(self, dim, sizes)
    if #sizes == 0 then errors.raise("argument 3 'sizes': expected at least one size") end
    -- The one dim alone checks the sizes, and gives a -1 its value even beside a dim of size 0.
    local split = ops.empty {}:expand(shapes.size(self, dim, "2 'dim'"))
    local at = shapes.dim(dim, self.ndim)
    return self:view(spliced(self.shape, at, at, split:view(sizes).shape))
  end,
}

op "squeeze(Tensor(a) self) -> Tensor(a)" (linear(reshaped, { inplace = true }))
op "squeeze.dims(Tensor(a) self, Dim[1] dim) -> Tensor(a)" (linear(reshaped, { inplace = true }))
op "unsqueeze(Tensor(a) self, Dim dim) -> Tensor(a)" (linear(reshaped, { inplace = true }))

op "expand(Tensor(a) self, int[] size) -> Tensor(a)" (linear(function(grad) return grad end, { expose = "method" }))

op "broadcast_to(Tensor(a) self, int[] size) -> Tensor(a)" {
  composite = function(self, size) return self:expand(size) end,
}

op "expand_as(Tensor(a) self, Tensor other) -> Tensor(a)" {
  composite = function(self, other) return self:expand(other.shape) end,
  expose = "method",
}

op "sum_to_size(Tensor self, int[] size) -> Tensor" {
  composite = function(self, size)
    local shape, dims = self.shape, {}
    local extra = #shape - #size
    for dim = math.min(1, 1 + extra), #shape do
      local wanted = size[dim - extra] or 1
      if dim < 1 or (wanted ~= 1 and wanted ~= shape[dim]) then
        errors.raise("'size': the size %s does not broadcast to the shape %s", shapes.text(size), shapes.text(shape))
      end
      if wanted ~= shape[dim] then dims[#dims + 1] = dim end
    end
    return (#dims > 0 and self:sum(dims, true) or self):reshape(size)
  end,
  expose = "method",
}

op "resize_(Tensor(a!) self, int[] size) -> Tensor(a!)" { backward = false, expose = "method" }

op "resize_as_(Tensor(a!) self, Tensor the_template) -> Tensor(a!)" {
  composite = function(self, the_template) return self:resize_(the_template.shape) end,
}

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

op "movedim(Tensor(a) self, Dim[1] source, Dim[1] destination) -> Tensor(a)" {
  composite = function(self, source, destination)
    if #source ~= #destination then
      errors.raise("'destination': expected a destination for each of %d sources, got %d", #source, #destination)
    end
    local ndim, order, moved = self.ndim, {}, {}
    for i = 1, #source do
      local from, to = shapes.dim(source[i], ndim, "2 'source'"), shapes.dim(destination[i], ndim, "3 'destination'")
      if moved[from] or order[to] then errors.raise("dim %d is named twice", moved[from] and from or to) end
      order[to], moved[from] = from, true
    end
    local free = 1
    for from = 1, ndim do
      while order[free] do free = free + 1 end
      if not moved[from] then order[free] = from end
    end
    return self:permute(ndim > 0 and order or {})
  end,
}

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
