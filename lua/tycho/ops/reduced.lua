-- What the composites and formulas of reductions share.
local core = require "tycho.core"
local errors = require "tycho.errors"
local shapes = require "tycho.ops.shapes"

local reduced = {}

---Gives a reduced tensor back the dims that it lost, with size 1, so that it broadcasts against the input.
---@param result tycho.Tensor
---@param shape integer[] of the input
---@param dims integer[]?
---@return tycho.Tensor
function reduced.with_dims(result, shape, dims)
  local ndim = dims and result.ndim or 0
  if not dims or ndim == 0 or ndim == #shape then return result end
  if #dims == 1 then return result:unsqueeze(dims[1]) end
  local kept = shapes.copy(shape)
  for _, dim in ipairs(dims) do kept[shapes.dim(dim, #shape)] = 1 end
  return result:reshape(kept)
end

---How many elements of `x` make one of the result. No dims stand for all.
---@param x tycho.Tensor
---@param dims integer[]?
---@param argument string? as for `shapes.dim`
---@return integer
function reduced.count(x, dims, argument)
  if not dims or #dims == 0 then return x:numel() end
  local shape, count, seen = x.shape, 1, {}
  for _, given in ipairs(dims) do
    local dim = shapes.dim(given, #shape, argument)
    if seen[dim] then errors.raise("argument %s: dim %d is named twice", argument, dim) end
    seen[dim], count = true, count * (shape[dim] or 1)
  end
  return count
end

---`x` in the dtype in which arithmetic on it is done: float32 for the 16-bit floats.
---@param x tycho.Tensor
---@return tycho.Tensor
function reduced.widened(x)
  local dtype = x.dtype
  return (dtype == core.dtypes.float16 or dtype == core.dtypes.bfloat16) and x:float() or x
end

---@param x tycho.Tensor
---@param argument string as in "1 'self'"
function reduced.check_floating(x, argument)
  if x:is_floating_point() then return end
  errors.raise("argument %s: expected a floating-point dtype, got %s; convert it first, as in x:float()", argument,
    x.dtype)
end

---@param x tycho.Tensor
---@param argument string as in "1 'self'"
function reduced.check_numeric(x, argument)
  if x.dtype ~= core.dtypes.bool then return end
  errors.raise("argument %s: expected a numeric tensor, got bool; convert it first, as in x:int()", argument)
end

return reduced
