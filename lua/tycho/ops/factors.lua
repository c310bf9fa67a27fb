-- The gradient of the factors that a scatter multiplies into a tensor.
local core = require "tycho.core"
local ops = require("tycho.ops.builtin").ops
local tracers = require("tycho.modes").tracers
local widened = require("tycho.ops.reduced").widened

-- A product with more zero factors than this has no derivative, up to this order, that is not zero.
local MOST_ZEROS = 8

local LEAST_NORMAL = { [core.dtypes.float32] = 2 ^ -126, [core.dtypes.float64] = 2 ^ -1022 }

---Whether `mask` could hold a true. A trace may later get other values.
---@param mask tycho.Tensor
---@return boolean
local function may_hold(mask) return tracers[1] ~= nil or core.all_examples(mask):any():item() end

---@alias tycho.OtherFactors
---| fun(self: tycho.Tensor, dim: integer, index: tycho.Tensor, each: tycho.Tensor, product: tycho.Tensor): tycho.Tensor

---Needs a product that is in range, or has a zero factor.
---@type tycho.OtherFactors
local function by_division(self, dim, index, factors, product)
  local zeros = factors:eq(0)
  local others = ops.where(zeros, 0, product:gather(dim, index) / ops.where(zeros, 1, factors))
  -- A zero cannot be divided out. Each round leaves out one zero at every element, and multiplies the rest again.
  local turns = ops.arange(1, index:numel() + 1, { device = index.device }):view(index.shape)
  for _ = 1, MOST_ZEROS do
    if not may_hold(zeros) then break end
    local latest = ops._scatter_combine(turns:new_zeros(self.shape), dim, index, ops.where(zeros, turns, 0), "amax")
    local left_out = latest:gather(dim, index):eq(turns)
    local rest = ops._scatter_combine(self, dim, index, ops.where(left_out, 1, factors), "prod")
    others = ops.where(left_out, rest:gather(dim, index), others)
    zeros = ops.logical_and(zeros, left_out:logical_not())
  end
  return others
end

---For each factor, the product of all the others at its element.
---@type tycho.OtherFactors
local function other_factors(self, dim, index, factors, product)
  if not LEAST_NORMAL[product.dtype] then
    self, factors = widened(self), widened(factors)
    product = ops._scatter_combine(self, dim, index, factors, "prod")
  end
  local size = product:detach():abs()
  local lost = size:lt(LEAST_NORMAL[product.dtype]) | size:eq(math.huge)
  if not may_hold(lost) then return by_division(self, dim, index, factors, product) end
  local own, each = self:detach():double():abs(), factors:detach():double():abs()
  local logs = own:log():scatter_add(dim, index, each:log())
  lost = lost & logs:isfinite() -- not for a factor that is itself zero or infinite
  if not may_hold(lost) then return by_division(self, dim, index, factors, product) end
  -- Where a product is out of range, each factor gives up its size, as a constant, to a sum of logarithms.
  each = ops.where(lost:gather(dim, index), each, 1)
  self, factors = self / ops.where(lost, own, 1), factors / each
  local scale = (ops.where(lost, logs, 0):gather(dim, index) - each:log()):exp()
  return by_division(self, dim, index, factors, ops._scatter_combine(self, dim, index, factors, "prod")) * scale
end

return other_factors
