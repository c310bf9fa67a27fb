-- Arithmetic on dims and shapes, for composites and formulas.
local errors = require "tycho.errors"

local shapes = {}

---The dim, counted from the front, that `dim` names among `ndim`. A 0-dim tensor takes 1 and -1.
---@param dim integer
---@param ndim integer
---@param argument string? where the dim came from, as in "2 'dim'"
---@return integer
function shapes.dim(dim, ndim, argument)
  local count = math.max(ndim, 1)
  if dim > count or dim < -count then
    local blamed = argument and "argument " .. argument .. ": " or ""
    errors.raise("%sdim %d is out of range: expected 1 to %d", blamed, dim, count)
  end
  return dim < 0 and dim + count + 1 or dim
end

---The size of `x` along a dim that a script gave.
---@param x tycho.Tensor
---@param dim integer
---@param argument string as for `shapes.dim`
---@return integer
function shapes.size(x, dim, argument)
  if x.ndim == 0 then errors.raise("argument 1 'self': expected at least 1 dim, got a 0-dim tensor") end
  return x:size(shapes.dim(dim, x.ndim, argument))
end

---A plain sequence with the sizes of `shape`.
---@param shape integer[]
---@return integer[]
function shapes.copy(shape)
  return table.move(shape, 1, #shape, 1, {})
end

---The sizes before the last `dims`, as a plain sequence.
---@param x tycho.Tensor
---@param dims integer
---@return integer[]
function shapes.batch(x, dims) return table.move(x.shape, 1, x.ndim - dims, 1, {}) end

---The shape that lays a vector of `size` along `dim` of `ndim`, ready to broadcast.
---@param size integer
---@param dim integer counted from the front
---@param ndim integer
---@return integer[]
function shapes.along(size, dim, ndim)
  local shape = {}
  for d = 1, ndim do shape[d] = d == dim and size or 1 end
  return shape
end

---The shape that two broadcast to, or nil if they do not.
---@param first integer[]
---@param second integer[]
---@return integer[]?
function shapes.broadcast(first, second)
  local ndim, both = math.max(#first, #second), {}
  for back = 0, ndim - 1 do
    local a, b = back < #first and first[#first - back] or 1, back < #second and second[#second - back] or 1
    if a ~= b and a ~= 1 and b ~= 1 then return nil end
    both[ndim - back] = a == 1 and b or a
  end
  return both
end

---@param shape integer[]
---@return string
function shapes.text(shape)
  return "{" .. table.concat(shapes.copy(shape), ", ") .. "}"
end

---Raises unless the last `dims` dims of an op's `input`, which make one sample, have elements. The batch may be empty.
---@param input tycho.Tensor
---@param dims integer
function shapes.check_samples(input, dims)
  for dim = -dims, -1 do
    if input:size(dim) == 0 then
      errors.raise("argument 1 'input': only the batch may be empty, got shape %s", shapes.text(input.shape))
    end
  end
end

---The elements from the first of a geometry to its last, or 0 if it has none.
---@param size integer[]
---@param stride integer[]
---@return integer
function shapes.span(size, stride)
  local elements = 1
  for dim, length in ipairs(size) do
    if length == 0 then return 0 end
    elements = elements + (length - 1) * stride[dim]
  end
  return elements
end

---Whether `x` is a batch of images or volumes without gaps whose channels lie innermost. Layers keep that layout.
---@param x tycho.Tensor
---@return boolean
function shapes.is_channels_last(x)
  return not x:is_contiguous() and (x.ndim == 4 or x.ndim == 5) and x:stride(2) == 1
    and x:movedim(2, -1):is_contiguous()
end

return shapes
