-- Views: the same elements in another geometry.
local builtin = require "tycho.ops.builtin"
local core = require "tycho.core"
local errors = require "tycho.errors"
local modes = require "tycho.modes"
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
    if first > last then errors.raise("start_dim %d comes after end_dim %d", start_dim, end_dim) end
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
        errors.raise("the size %s does not broadcast to the shape %s", shapes.text(size), shapes.text(shape))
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
      errors.raise("expected a destination for each of %d sources, got %d", #source, #destination)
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

-- Several parts at once

op "unbind(Tensor(a) self, Dim dim=1) -> Tensor(a)[]" (linear(function(grad, dim) return ops.stack(grad, dim) end))

op "split_with_sizes(Tensor(a) self, int[] split_sizes, Dim dim=1) -> Tensor(a)[]" (linear(function(grad, dim)
  return ops.cat(grad, dim)
end, { expose = "" }))

local MAX_PARTS = 1 << 24

---@param count integer
local function check_parts(count)
  if count < 1 or count > MAX_PARTS then errors.raise("expected 1 to %d parts, got %d", MAX_PARTS, count) end
end

---Parts of `size`, the last perhaps smaller. A dim of size 0 gives `when_empty` of them.
local function split_evenly(self, size, dim, when_empty)
  local length, sizes = self:size(dim), {}
  local count = length == 0 and when_empty or (length - 1) // size + 1
  check_parts(count)
  for i = 1, count do sizes[i] = length == 0 and 0 or math.min(size, length - (i - 1) * size) end
  return ops.split_with_sizes(self, sizes, dim)
end

op "split(Tensor(a) self, int split_size_or_sections, Dim dim=1) -> Tensor(a)[]" {
  composite = function(self, size, dim)
    if size < math.min(1, shapes.size(self, dim, "3 'dim'")) then
      errors.raise("argument 2 'split_size_or_sections': expected parts of size 1 or more, got %d", size)
    end
    return split_evenly(self, size, dim, 1)
  end,
}

op "split.sizes(Tensor(a) self, int[] split_size_or_sections, Dim dim=1) -> Tensor(a)[]" {
  composite = function(self, sizes, dim) return ops.split_with_sizes(self, sizes, dim) end,
}

op "chunk(Tensor(a) self, int chunks, Dim dim=1) -> Tensor(a)[]" {
  composite = function(self, chunks, dim)
    if chunks < 1 then errors.raise("argument 2 'chunks': expected 1 or more, got %d", chunks) end
    return split_evenly(self, (shapes.size(self, dim, "3 'dim'") - 1) // chunks + 1, dim, chunks)
  end,
}

---The parts between cuts, which count the elements before them, or with a minus those after them.
local function split_at(self, cuts, dim)
  local length, parts, start = shapes.size(self, dim, "3 'dim'"), {}, nil
  for i = 1, #cuts + 1 do
    local stop = cuts[i] and (cuts[i] < 0 and cuts[i] or math.min(cuts[i], length) + 1)
    parts[i], start = ops.slice(self, dim, start, stop), stop
  end
  return parts
end

local function split_in_sections(self, sections, dim)
  check_parts(sections)
  local length, cuts = shapes.size(self, dim, "3 'dim'"), {}
  for i = 1, sections - 1 do cuts[i] = i * (length // sections) + math.min(i, length % sections) end
  return split_at(self, cuts, dim)
end

op "tensor_split(Tensor(a) self, int sections, Dim dim=1) -> Tensor(a)[]" { composite = split_in_sections }
op "tensor_split.indices(Tensor(a) self, int[] indices, Dim dim=1) -> Tensor(a)[]" { composite = split_at }

op "tensor_split.tensor(Tensor(a) self, Tensor tensor_indices_or_sections, Dim dim=1) -> Tensor(a)[]" {
  composite = function(self, cuts, dim)
    if cuts.ndim > 1 or cuts.dtype ~= core.dtypes.int64 then
      errors.raise("argument 2: expected an int64 tensor of at most one dim, got %s %s", cuts.dtype, cuts.shape)
    end
    return (cuts.ndim == 0 and split_in_sections or split_at)(self, modes.assume_all(cuts), dim)
  end,
}
