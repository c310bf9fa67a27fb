-- Finding values among others.
local builtin = require "tycho.ops.builtin"
local core = require "tycho.core"
local errors = require "tycho.errors"
local reduced = require "tycho.ops.reduced"
local shapes = require "tycho.ops.shapes"
local op, ops, dtypes = builtin.op, builtin.ops, core.dtypes

local FEW_PAIRS = 1 << 14 -- that are compared sooner all at once than in steps

---Two tensors, or a tensor and a number, as tensors of the dtype in which they compare.
---@param x tycho.Tensor
---@param other tycho.Tensor|number
---@return tycho.Tensor, tycho.Tensor
local function comparable(x, other)
  if type(other) ~= "number" and x.dtype == other.dtype then return x, other end
  local dtype = core.result_dtype(x, other)
  if type(other) == "number" then
    if not dtype.is_floating_point then dtype = dtypes.int64 end
    other = x:new_full({}, other, { dtype = math.type(other) == "float" and dtypes.float64 or dtypes.int64 })
  end
  return x:to(dtype), other:to(dtype)
end

---The same as `_bisect`, in steps that each serve all the values.
---@param sorted tycho.Tensor
---@param values tycho.Tensor with as many dims
---@param right boolean
---@return tycho.Tensor
local function bisect_together(sorted, values, right)
  local count, passes = sorted:size(-1), right and ops.le or ops.lt
  local at = values:new_ones(values.shape, { dtype = dtypes.int64 })
  if values:numel() <= FEW_PAIRS // math.max(count, 1) and values.ndim < 16 then
    at:add_(passes(sorted:unsqueeze(-2), values:unsqueeze(-1)):sum(-1))
  else
    local left = count -- the answer is `at`, or up to this many positions further
    while left > 0 do
      local half = (left + 1) // 2
      at:add_(passes(sorted:narrow(-1, half, count - half + 1):gather(-1, at), values), { alpha = half })
      left = left - half
    end
  end
  return values:is_floating_point() and at:masked_fill_(values:isnan(), count + 1) or at
end

-- For each value, the first position in its row of `sorted` that is not below it, or with `right`, that is above it.
-- NaN is the largest. A vector is the row of all the values.
op "_bisect(Tensor sorted, Tensor values, bool right) -> Tensor" {
  cuda = function(sorted, values, right)
    return bisect_together(sorted, sorted.ndim == 1 and values:reshape(-1) or values, right):view(values.shape)
  end,
  backward = false,
}

local function searchsorted(sorted_sequence, self, out_int32, right, side, sorter)
  if side and side ~= "right" and (side ~= "left" or right) then
    errors.raise([['side': expected %s, got "%s"]], right and [["right", as 'right' is true]] or [["left" or "right"]],
      side)
  end
  local sorted, values = comparable(sorted_sequence, self)
  reduced.check_numeric(values, "2 'self'")
  local ndim = sorted.ndim
  if ndim == 0 then errors.raise("argument 1 'sorted_sequence': expected at least 1 dim, got a 0-dim tensor") end
  if ndim > 1 then
    local expected = shapes.copy(sorted.shape)
    expected[ndim] = values.shape[-1] or 0
    if values.shape ~= expected then
      errors.raise("argument 2 'self': expected the shape %s but for the last dim, got %s", sorted.shape, values.shape)
    end
  end
  if sorter and sorter.shape ~= sorted.shape then
    errors.raise("argument 6 'sorter': expected the shape %s, got %s", sorted.shape, sorter.shape)
  end
  if sorter then sorted = sorted:gather(-1, sorter) end
  local at = ops._bisect(sorted, values, right or side == "right")
  return out_int32 and at:int() or at
end

local function bucketize(self, boundaries, out_int32, right)
  if boundaries.ndim ~= 1 then
    errors.raise("argument 2 'boundaries': expected a vector, got shape %s", boundaries.shape)
  end
  return searchsorted(boundaries, self, out_int32, right)
end

for _, form in ipairs { { "", "Tensor" }, { ".Scalar", "Number" } } do
  local overload, values = table.unpack(form)
  op(("searchsorted%s(Tensor sorted_sequence, %s self, *, bool out_int32=False, bool right=False, str? side=None, "
    .. "IndexTensor? sorter=None) -> Tensor"):format(overload, values)) { forward = searchsorted, backward = false }
  op(("bucketize%s(%s self, Tensor boundaries, *, bool out_int32=False, bool right=False) -> Tensor"):format(overload,
    values)) { forward = bucketize, backward = false, expose = "function" }
end

local FEW_TESTS = 16 -- elements that are tried sooner one by one than sorted and searched

local function isin(elements, test_elements, _, invert)
  if core.is_tensor(elements) then reduced.check_numeric(elements, "1 'elements'") end
  if core.is_tensor(test_elements) then reduced.check_numeric(test_elements, "2 'test_elements'") end
  if type(elements) == "number" then
    test_elements, elements = comparable(test_elements, elements)
  else
    elements, test_elements = comparable(elements, test_elements)
  end
  local values, tests = elements:reshape(-1), test_elements:reshape(-1)
  local found
  if math.min(#tests, #values) <= FEW_TESTS then
    found = tests:unsqueeze(2):eq(values):any(1)
  else
    tests = tests:sort()
    found = tests:gather(1, ops._bisect(tests, values, false):clamp_(nil, #tests)):eq(values)
  end
  return (invert and found:logical_not_() or found):view(elements.shape)
end

for _, form in ipairs {
  "(Tensor elements, Tensor test_elements",
  ".Scalar(Tensor elements, Number test_elements",
  ".ScalarSelf(Number elements, Tensor test_elements",
} do
  op("isin" .. form .. ", *, bool assume_unique=False, bool invert=False) -> Tensor") {
    forward = isin,
    backward = false,
  }
end

op "argwhere(Tensor self) -> Tensor" { composite = function(self) return self:nonzero() end }

op "unravel_index(IndexTensor indices, int[1] shape) -> Tensor[]" {
  composite = function(indices, shape)
    local coordinates, offsets = {}, indices:long()
    if #shape == 0 then return coordinates end
    if math.min(table.unpack(shape)) < 0 then
      errors.raise("argument 2 'shape': expected sizes of 0 or more, got %s", shapes.text(shape))
    end
    ops.index(offsets:new_zeros {}:expand(shape):reshape(-1), { offsets }) -- checks them, without waiting for a GPU
    offsets = offsets - offsets:gt(0):long()
    for dim = #shape, 1, -1 do
      local size = math.max(shape[dim], 1)
      coordinates[dim], offsets = offsets % size + 1, offsets // size
    end
    return coordinates
  end,
}
