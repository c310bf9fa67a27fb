-- Variances, standard deviations and covariances.
local builtin = require "tycho.ops.builtin"
local core = require "tycho.core"
local errors = require "tycho.errors"
local reduced = require "tycho.ops.reduced"
local op, ops = builtin.op, builtin.ops

---`x` less its mean. The second step takes out the rounding error of the first mean, so equal elements give zeros.
---@param x tycho.Tensor
---@param dim integer[]?
---@return tycho.Tensor
local function centred(x, dim)
  x = x - x:mean(dim, true)
  return x - x:mean(dim, true)
end

-- The sum of the squared deviations over `freedom`, or the root of that. It is found in float64, where the squares of
-- narrower floats cannot overflow.
op "_spread(Tensor self, Dim[1]? dim, bool keepdim, float freedom, bool root) -> Tensor" {
  cuda = function(self, dim, keepdim, freedom, root)
    local wide = self:double()
    local deviations = wide == self and centred(self, dim) or wide:sub_(wide:mean(dim, true))
    local variance = deviations:mul_(deviations):sum(dim, keepdim) / freedom
    return (root and variance:sqrt() or variance):to(self.dtype)
  end,
  backward = {
    self = function(grad, self, dim, freedom, root, result)
      local scale = reduced.widened(grad) / freedom
      scale = root and scale / result:masked_fill(result:eq(0), math.huge) or scale * 2
      return centred(reduced.widened(self), dim) * reduced.with_dims(scale, self.shape, dim)
    end,
  },
  fuse = true,
}

local FEW = "the correction is %g, which leaves %g observations no degrees of freedom"

---@param root boolean
---@param with_mean boolean
---@return function
local function spread(root, with_mean)
  return function(self, dim, unbiased, keepdim, correction)
    reduced.check_floating(self, "1 'self'")
    if unbiased ~= nil and correction then errors.raise("expected 'unbiased' or 'correction', got both") end
    correction = correction or unbiased == false and 0 or 1
    local count = reduced.count(self, dim, "2 'dim'")
    local result = ops._spread(self, dim, keepdim, math.max(count - correction, 0), root)
    if count <= correction and result:numel() > 0 then errors.warn(FEW, correction, count) end
    if with_mean then return result, self:mean(dim, keepdim) end
    return result
  end
end

for _, name in ipairs { "var", "std", "var_mean", "std_mean" } do
  local with_mean = name:find "_mean" ~= nil
  local composite, expose = spread(name:find "std" ~= nil, with_mean), with_mean and "function" or nil
  local results = with_mean and ") -> (Tensor, Tensor)" or ") -> Tensor"
  -- This overload comes first, or `x:var(false)` would read as a dim of None.
  op(name .. "(Tensor self, bool unbiased" .. results) {
    composite = function(self, unbiased) return composite(self, nil, unbiased, false) end,
    expose = expose,
  }
  op(name .. ".dim(Tensor self, Dim[1]? dim=None, bool? unbiased=None, bool keepdim=False, *, float? correction=None"
    .. results) { composite = composite, expose = expose }
end

---@param weights tycho.Tensor?
---@param argument string
---@param floating boolean
---@param count integer of the observations
local function check_weights(weights, argument, floating, count)
  if not weights then return end
  if weights.ndim > 1 or weights:numel() ~= count or weights:is_floating_point() ~= floating
    or weights.dtype == core.dtypes.bool then
    errors.raise("argument %s: expected a vector of %d %s, one for each observation, got %s of shape %s", argument,
      count, floating and "floats" or "integers", weights.dtype, weights.shape)
  end
  if weights:lt(0):any():item() then errors.raise("argument %s: expected no negative weights", argument) end
end

op "cov(Tensor self, *, int correction=1, Tensor? fweights=None, Tensor? aweights=None) -> Tensor" {
  composite = function(self, correction, fweights, aweights)
    if self.ndim > 2 or self.dtype == core.dtypes.bool then
      errors.raise("argument 1 'self': expected numbers in at most 2 dims, got %s of shape %s", self.dtype, self.shape)
    end
    local x = self.ndim < 2 and self:reshape(1, self:numel()) or self
    local count = x:size(2)
    check_weights(fweights, "3 'fweights'", false, count)
    check_weights(aweights, "4 'aweights'", true, count)
    local dtype = core.result_dtype(x, aweights or 1.0)
    x = reduced.widened(x:to(dtype))
    if not (fweights or aweights) then
      if count <= correction then errors.warn(FEW, correction, count) end
      x = centred(x, { 2 })
      return (x:mm(x:t()) / math.max(count + 0.0 - correction, 0)):squeeze():to(dtype)
    end
    aweights = aweights and aweights:to(x.dtype)
    local weights = fweights and aweights and fweights * aweights or (fweights or aweights):to(x.dtype)
    local total = weights:sum()
    if count > 0 and total:item() == 0 then errors.raise("expected weights that are not all zero") end
    local freedom = total - (aweights and (weights * aweights):sum() / total or 1) * correction
    if freedom:item() <= 0 then errors.warn(FEW, correction, count) end
    x = x - (x * weights):sum(2, true) / total
    return (x:mm((x * weights):t()) / freedom:clamp(0)):squeeze():to(dtype)
  end,
}
