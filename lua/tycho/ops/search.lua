-- Finding values among others, and counting them.
local builtin = require "tycho.ops.builtin"
local core = require "tycho.core"
local errors = require "tycho.errors"
local modes = require "tycho.modes"
local reduced = require "tycho.ops.reduced"
local shapes = require "tycho.ops.shapes"
local signature = require "tycho.signature"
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

local RUN = 1 << 15 -- positions that are worth a thread

---How often each position up to `size` occurs among `positions`, or the sum of its weights. On the CPU, runs of many
---positions get bins of their own, so that threads can share them.
---@param positions tycho.Tensor
---@param size integer
---@param weights tycho.Tensor?
---@return tycho.Tensor
local function tally(positions, size, weights)
  local count = #positions
  weights = weights or positions:new_ones({}, { dtype = dtypes.int64 }):expand(count)
  local runs = positions.device == "cpu" and count // 16 // math.max(size, RUN // 16) or 0
  if runs < 2 then return weights:new_zeros({ size }):index_add(1, positions, weights) end
  local most = count - count % runs
  local function in_runs(x) return x:narrow(1, 1, most):view(runs, -1) end
  local sums = weights:new_zeros({ runs, size }):scatter_add(2, in_runs(positions), in_runs(weights)):sum(1)
  return sums:index_add(1, ops.slice(positions, 1, most + 1), ops.slice(weights, 1, most + 1))
end

op "bincount(IndexTensor self, Tensor? weights=None, int minlength=0) -> Tensor" {
  composite = function(self, weights, minlength)
    if self.ndim ~= 1 then errors.raise("argument 1 'self': expected a vector, got shape %s", self.shape) end
    if minlength < 0 then errors.raise("argument 3 'minlength': expected 0 or more, got %d", minlength) end
    if #self == 0 then return tally(self, minlength) end
    local least = self:min():item()
    if least < 1 then errors.raise("argument 1 'self': got the bin %d, but positions start at 1", least) end
    local size = math.max(modes.assume(self:max()), minlength)
    if not weights then return tally(self, size) end
    if weights.shape ~= self.shape then
      errors.raise("argument 2 'weights': expected the shape %s, got %s", self.shape, weights.shape)
    end
    local sums = tally(self, size, weights:double())
    return weights.dtype == dtypes.float32 and sums:float() or sums
  end,
  expose = "function method", -- which the type of `self` does not imply
}

op "histc(Tensor self, int bins=100, float min=0, float max=0) -> Tensor" {
  forward = function(self, bins, min, max)
    if bins < 1 or bins == math.maxinteger then errors.raise("argument 2 'bins': expected 1 or more, got %d", bins) end
    local values = self:reshape(-1)
    if min == max and #values > 0 then min, max = values:min():double():item(), values:max():double():item() end
    if min == max then min, max = min - 1, max + 1 end
    if min > max or max - min ~= max - min or max - min == math.huge then
      errors.raise("'max': expected a finite range from 'min' up to 'max', got %g to %g", min, max)
    end
    if self.dtype ~= dtypes.float32 or (max - min) * bins > 1e38 then values = values:double() end
    -- What lies outside the range, and NaN, goes to one more bin.
    local offsets = (values - min):mul_(bins):div_(max - min):long():clamp_(0, bins - 1)
    offsets:masked_fill_((values:ge(min) & values:le(max)):logical_not_(), bins)
    return tally(offsets:add_(1), bins + 1):narrow(1, 1, bins):to(self.dtype, false, true)
  end,
  backward = false,
}

---Sorts each column of a matrix, and numbers its distinct values from 1. No two NaNs are the same.
---@param x tycho.Tensor not empty
---@return tycho.Tensor ranks of each element
---@return tycho.Tensor order the positions that sort each column
---@return tycho.Tensor is_new whether each sorted element differs from the one before
local function ranked(x)
  local sorted, order = x:sort(1)
  local first = x:new_ones({ 1, x:size(2) }, { dtype = dtypes.bool })
  local is_new = ops.cat { first, ops.slice(sorted, 1, 2):ne(sorted:narrow(1, 1, #x - 1)) }
  return ops.empty_like(order):scatter_(1, order, is_new:cumsum(1)), order, is_new
end

---One column that sorts as the rows of a matrix do. The ranks in two adjacent columns make one number, so each round
---halves the columns.
---@param x tycho.Tensor not empty
---@return tycho.Tensor
local function row_keys(x)
  while x:size(2) > 1 do
    local ranks = ranked(x)
    x = ops.slice(ranks, 2, 1, nil, 2) * #x
    x:narrow(2, 1, ranks:size(2) // 2):add_(ops.slice(ranks, 2, 2, nil, 2))
  end
  return x
end

op "_unique(Tensor self, Dim? dim) -> (Tensor values, Tensor inverse, Tensor counts)" {
  forward = function(self, dim)
    local slices, axis = dim and self or self:reshape(-1), dim or 1
    local count = shapes.size(slices, axis, "5 'dim'")
    if count == 0 then
      local none = self:new_empty({ 0 }, { dtype = dtypes.int64 })
      return slices:clone(), none:new_empty(dim and { 0 } or self.shape), none
    end
    if self:numel() == 0 then
      errors.raise("argument 1 'self': expected slices along dim %d that are not empty, got shape %s", dim, self.shape)
    end
    local ranks, order, is_new = ranked(row_keys(slices:movedim(axis, 1):reshape(count, -1)))
    local starts = is_new:view(-1):nonzero():view(-1)
    local counts = starts:diff { append = starts:new_full({ 1 }, count + 1) }
    return slices:index_select(axis, order:take(starts)), ranks:view(dim and { count } or self.shape), counts
  end,
  backward = {
    self = function() errors.raise("the distinct values have no derivative: take them of x:detach()") end,
  },
  as = "unique",
}

local read_unique = signature("unique",
  "input: Tensor, sorted?: boolean, return_inverse?: boolean, return_counts?: boolean, dim?: integer")

---The number of results follows the arguments, which no schema can say. The values are always sorted.
---@param ... any
---@return tycho.Tensor values, tycho.Tensor? ...
local function unique(...)
  local input, _, return_inverse, return_counts, dim = read_unique(...)
  if dim == 0 then errors.raise("unique: argument 5 'dim': got dim 0, but positions start at 1") end
  local values, inverse, counts = ops._unique(input, dim)
  local results = return_inverse and { values, inverse } or { values }
  if return_counts then table.insert(results, counts) end
  return table.unpack(results)
end

builtin.expose("unique", unique, "function method")
