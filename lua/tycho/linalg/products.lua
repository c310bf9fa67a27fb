-- The cross product, the Kronecker product and tensordot.
local core = require "tycho.core"
local errors = require "tycho.errors"
local matrices = require "tycho.linalg.matrices"
local modes = require "tycho.modes"
local ops = require("tycho.ops.builtin").ops
local shapes = require "tycho.ops.shapes"
local signature = require "tycho.signature"

local products = {}

---@param self tycho.Tensor
---@return integer
local function first_dim_of_three(self)
  for dim, size in ipairs(self.shape) do
    if size == 3 then return dim end
  end
  return errors.raise("argument 1 'self': expected a dim of size 3, got shape %s", self.shape) --[[@as integer]]
end

function products.cross(self, other, dim)
  return ops.linalg_cross(self, other, { dim = dim or first_dim_of_three(self) })
end

function products.cross_by_parts(self, other, dim)
  matrices.check_same_dtype(self, other, "other")
  if self.ndim ~= other.ndim or shapes.size(self, dim, "3 'dim'") ~= 3 or other:size(dim) ~= 3 then
    errors.raise("'other': expected tensors with equally many dims and size 3 at dim %d, got shapes %s and %s", dim,
      self.shape, other.shape)
  end
  local a, b = self:unbind(dim), other:unbind(dim)
  return ops.stack({ a[2] * b[3] - a[3] * b[2], a[3] * b[1] - a[1] * b[3], a[1] * b[2] - a[2] * b[1] }, dim)
end

function products.kron(self, other)
  local ndim, outer, inner, shape = math.max(self.ndim, other.ndim), {}, {}, {}
  -- Each dim becomes two, but those of size 1 are left out, so that many dims still fit.
  local function add_dim(outer_size, inner_size)
    if outer_size * inner_size ~= 1 then outer[#outer + 1], inner[#inner + 1] = outer_size, inner_size end
  end
  for dim = -ndim, -1 do
    local blocks, size = self.shape[dim] or 1, other.shape[dim] or 1
    add_dim(blocks, 1)
    add_dim(1, size)
    shape[#shape + 1] = blocks * size
  end
  return (self:reshape(outer) * other:reshape(inner)):reshape(shape)
end

---@param x tycho.Tensor
---@param given integer[]
---@param name string of `x`
---@return integer[] contracted the dims, counted from the front
---@return integer[] free the others
local function split_dims(x, given, name)
  local contracted, free, seen = {}, {}, {}
  for i, dim in ipairs(given) do
    if dim > x.ndim or dim < -x.ndim then
      errors.raise("argument 3 'dims': '%s' has no dim %d: its shape is %s", name, dim, x.shape)
    end
    contracted[i] = shapes.dim(dim, x.ndim)
    if seen[contracted[i]] then
      errors.raise("argument 3 'dims': dim %d of '%s' is named twice", contracted[i], name)
    end
    seen[contracted[i]] = true
  end
  for dim = 1, x.ndim do free[#free + 1] = not seen[dim] and dim or nil end
  return contracted, free
end

---`x` with its dims in groups, each of which becomes one dim.
---@param x tycho.Tensor
---@param ... integer[] the groups, which hold each dim once
---@return tycho.Tensor
local function grouped(x, ...)
  local order, shape = {}, {}
  for i, group in ipairs { ... } do
    shape[i] = 1
    for _, dim in ipairs(group) do order[#order + 1], shape[i] = dim, shape[i] * x:size(dim) end
  end
  return x:permute(order):reshape(shape)
end

---The product over the last dims of `a` and the first of `b`, if the lists name just those and their sizes agree: the
---usual form, which needs no reordering.
---@param a tycho.Tensor
---@param b tycho.Tensor
---@param dims_a integer[]
---@param dims_b integer[]
---@return tycho.Tensor?
local function contract_adjacent(a, b, dims_a, dims_b)
  local left, right, count = a.shape, b.shape, #dims_a
  local free, rows, inner, columns, shape = #left - count, 1, 1, 1, {}
  if free < 0 or count > #right then return nil end
  for i = 1, count do
    if dims_a[i] ~= i - count - 1 or dims_b[i] ~= i or left[free + i] ~= right[i] then return nil end
    inner = inner * right[i]
  end
  for dim = 1, free do shape[dim], rows = left[dim], rows * left[dim] end
  for dim = count + 1, #right do shape[#shape + 1], columns = right[dim], columns * right[dim] end
  return a:reshape(rows, inner):mm(b:reshape(inner, columns)):view(shape)
end

function products.contract(a, b, dims_a, dims_b)
  matrices.check_same_dtype(a, b, "b")
  if #dims_a ~= #dims_b then
    errors.raise("argument 3 'dims': expected two lists of one length, got %s and %s", shapes.text(dims_a),
      shapes.text(dims_b))
  end
  local adjacent = a.dtype ~= core.dtypes.bool and contract_adjacent(a, b, dims_a, dims_b)
  if adjacent then return adjacent end
  local inner_a, free_a = split_dims(a, dims_a, "a")
  local inner_b, free_b = split_dims(b, dims_b, "b")
  for i, dim_a in ipairs(inner_a) do
    local dim_b, same = inner_b[i], { dtype = a.dtype }
    local size_a, size_b = a:size(dim_a), b:size(dim_b)
    if size_a ~= size_b and size_b == 1 then
      a = a:sum(dim_a, true, same)
    elseif size_a ~= size_b and size_a == 1 then
      b = b:sum(dim_b, true, same)
    elseif size_a ~= size_b then
      errors.raise("argument 3 'dims': dim %d of 'a' has size %d, but dim %d of 'b' has size %d", dim_a, size_a, dim_b,
        size_b)
    end
  end
  local shape = {}
  for _, dim in ipairs(free_a) do shape[#shape + 1] = a:size(dim) end
  for _, dim in ipairs(free_b) do shape[#shape + 1] = b:size(dim) end
  local left, right = grouped(a, free_a, inner_a), grouped(b, inner_b, free_b)
  -- Like PyTorch, it takes bool only when the result is one element.
  if a.dtype == core.dtypes.bool and #left * right:size(2) == 1 then return (left & right.mT):any():view(shape) end
  return left:mm(right):view(shape)
end

---The dims of `a` and of `b` that the `dims` of tensordot stand for.
---@param a tycho.Tensor
---@param b tycho.Tensor
---@param dims any
---@return integer[]
---@return integer[]
local function dim_lists(a, b, dims)
  if core.is_tensor(dims) then dims = dims:numel() == 1 and modes.assume(dims) or modes.assume_all(dims) end
  if type(dims) == "table" and #dims == 2 and type(dims[1]) == "table" and type(dims[2]) == "table" then
    return dims[1], dims[2]
  end
  local most = math.min(a.ndim, b.ndim)
  if math.type(dims) ~= "integer" or dims < 0 or dims > most then
    errors.raise("tensordot: argument 3 'dims': expected a count from 0 to %d, or two lists of dims, got %s", most,
      type(dims) == "table" and "another table" or dims)
  end
  local last, first = {}, {}
  for i = 1, dims do last[i], first[i] = i - dims - 1, i end
  return last, first
end

local read_tensordot = signature("tensordot", "a: Tensor, b: Tensor, dims?: integer|table|Tensor, out?: Tensor")

---Sums products over pairs of dims: the last `dims` of `a` with the first of `b`, or those that two lists name.
---@param ... any a, b, dims (2 by default), out
---@return tycho.Tensor
function products.tensordot(...)
  local a, b, dims, out = read_tensordot(...)
  local dims_a, dims_b = dim_lists(a, b, dims or 2)
  if not out then return ops.tensordot(a, b, dims_a, dims_b) end
  return ops.tensordot(a, b, dims_a, dims_b, { out = out })
end

return products
