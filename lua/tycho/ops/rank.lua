-- Order statistics: the element of a given rank, medians and quantiles. NaN ranks last.
local builtin = require "tycho.ops.builtin"
local core = require "tycho.core"
local errors = require "tycho.errors"
local reduced = require "tycho.ops.reduced"
local shapes = require "tycho.ops.shapes"
local op, ops = builtin.op, builtin.ops

---The number of elements to choose from.
---@param self tycho.Tensor
---@param dim integer
---@param argument string as for `shapes.dim`
---@return integer
local function candidates(self, dim, argument)
  reduced.check_numeric(self, "1 'self'")
  local count = self.shape[shapes.dim(dim, self.ndim, argument)] or 1
  if count == 0 then
    errors.raise("argument 1 'self': expected at least one element along dim %d, got shape %s", dim, self.shape)
  end
  return count
end

-- The position of the k-th least element along `dim`, which is kept. Equal elements rank by position.
-- With `nan_wins`, a line that has NaN gives the first.
op "_argkth(Tensor self, int k, Dim dim, bool nan_wins=False) -> Tensor" {
  cuda = function(self, k, dim, nan_wins)
    local first = ops._argtopk(self, k, dim, false)
    local indices = k > 1 and first:narrow(dim, k, 1):clone() or first
    if not (nan_wins and self:is_floating_point()) then return indices end
    local has_nan, first_nan = self:isnan():max(dim, true)
    return ops.where(has_nan, first_nan, indices)
  end,
  backward = false,
}

---@param self tycho.Tensor
---@param indices tycho.Tensor with `dim` kept
---@param dim integer
---@param keepdim boolean
---@return tycho.Tensor values
---@return tycho.Tensor indices
local function chosen(self, indices, dim, keepdim)
  local values = self:gather(dim, indices)
  if keepdim then return values, indices end
  return values:squeeze(dim), indices:squeeze(dim)
end

op "kthvalue(Tensor self, int k, Dim dim=-1, bool keepdim=False) -> (Tensor values, Tensor indices)" {
  composite = function(self, k, dim, keepdim)
    local count = candidates(self, dim, "3 'dim'")
    if k < 1 or k > count then errors.raise("argument 2 'k': expected 1 to %d, got %d", count, k) end
    return chosen(self, ops._argkth(self, k, dim), dim, keepdim)
  end,
}

-- A median is the lower of two middle elements, and NaN if any element is.

op "median(Tensor self) -> Tensor" {
  forward = function(self)
    if self:numel() > 0 then return (ops.median(self:reshape(-1), 1)) end
    return self:new_full({}, 0 / 0, { dtype = core.dtypes.float32 }):to(self.dtype)
  end,
  backward = {
    self = function(grad, self, result)
      local tied = self:eq(result) | self:isnan()
      return ops.where(tied, grad / tied:sum(), 0)
    end,
  },
}

op "median.dim(Tensor self, Dim dim, bool keepdim=False) -> (Tensor values, Tensor indices)" {
  composite = function(self, dim, keepdim)
    return chosen(self, ops._argkth(self, (candidates(self, dim, "2 'dim'") + 1) // 2, dim, true), dim, keepdim)
  end,
}

-- For each interpolation, the op that rounds a rank; those that blend two elements have none.
local ROUNDING = { linear = false, midpoint = false, lower = "floor", higher = "ceil", nearest = "round" }

---@param self tycho.Tensor
---@param q tycho.Tensor from 0 to 1
---@param dim integer?
---@param keepdim boolean
---@param interpolation string
---@return tycho.Tensor
local function quantile(self, q, dim, keepdim, interpolation)
  if self:numel() == 0 or self.dtype ~= core.dtypes.float32 and self.dtype ~= core.dtypes.float64 then
    errors.raise("argument 1 'self': expected some elements of float32 or float64, got %s of shape %s", self.dtype,
      self.shape)
  end
  local rounding = ROUNDING[interpolation]
  if rounding == nil then
    errors.raise([['interpolation': expected "linear", "lower", "higher", "midpoint" or "nearest", got "%s"]],
      interpolation)
  end
  if dim then dim = shapes.dim(dim, self.ndim, "3 'dim'") end
  local shape = shapes.copy(q.shape)
  for d, size in ipairs(self.shape) do
    if dim and d ~= dim then shape[#shape + 1] = size elseif keepdim then shape[#shape + 1] = 1 end
  end
  local lines = dim and self:movedim(dim, -1) or self:reshape(-1)
  local count = lines.shape[-1] or 1
  lines = lines:reshape(-1, count)
  local order = lines:argsort(2)
  -- A rank counts from 0, and is found in the dtype of the elements while that holds it. A NaN claims every quantile.
  local ranks = (count > 1 << 24 and q:double() or q:to(self.dtype)):reshape(1, q:numel()) * (count - 1)
  ranks = ops.where(lines:gather(2, order:narrow(2, count, 1)):isnan(), count - 1, ranks)
  local function at(round) return lines:gather(2, order:gather(2, ops[round](ranks):long() + 1)) end
  local weights = not rounding and (interpolation == "midpoint" and 0.5 or ranks:frac():to(self.dtype))
  return (rounding and at(rounding) or at "floor":lerp(at "ceil", weights)):t():contiguous():view(shape)
end

local QUANTILE = ' q, Dim? dim=None, bool keepdim=False, *, str interpolation="linear") -> Tensor'

op("quantile(Tensor self, Tensor" .. QUANTILE) {
  composite = function(self, q, ...)
    if q.ndim > 1 or q.dtype ~= self.dtype then
      errors.raise("argument 2 'q': expected %s in at most 1 dim, got %s of shape %s", self.dtype, q.dtype, q.shape)
    end
    if not (q:ge(0) & q:le(1)):all():item() then errors.raise("argument 2 'q': expected values from 0 to 1") end
    return quantile(self, q, ...)
  end,
}

op("quantile.Scalar(Tensor self, float" .. QUANTILE) {
  composite = function(self, q, ...)
    if q ~= q or q < 0 or q > 1 then errors.raise("argument 2 'q': expected 0 to 1, got %g", q) end
    return quantile(self, ops.full({}, q, { dtype = core.dtypes.float64, device = self.device }), ...)
  end,
}
