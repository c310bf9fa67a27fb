-- How often values occur: in bins, or each distinct one.
local builtin = require "tycho.ops.builtin"
local errors = require "tycho.errors"
local modes = require "tycho.modes"
local shapes = require "tycho.ops.shapes"
local signature = require "tycho.signature"
local op, ops = builtin.op, builtin.ops
local dtypes = require("tycho.core").dtypes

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
