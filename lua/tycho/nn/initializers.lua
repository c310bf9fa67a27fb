-- tycho.nn.init: fills tensors in place, unrecorded, and returns them.
local dtypes = require("tycho.core").dtypes
local errors = require "tycho.errors"
local modes = require "tycho.modes"
local namespace = require "tycho.namespace"
local ops = require("tycho.ops").ops
local signature = require "tycho.signature"

local GAINS = {
  linear = 1, conv1d = 1, conv2d = 1, conv3d = 1, conv_transpose1d = 1, conv_transpose2d = 1, conv_transpose3d = 1,
  sigmoid = 1, tanh = 5 / 3, relu = math.sqrt(2), selu = 3 / 4,
}

local init = {}

---@param name string for messages
---@param nonlinearity string
---@param slope number? of leaky_relu
---@return number
local function gain_of(name, nonlinearity, slope)
  if nonlinearity == "leaky_relu" then return math.sqrt(2 / (1 + (slope or 0.01) ^ 2)) end
  return GAINS[nonlinearity] or errors.raise("%s: unknown nonlinearity '%s'%s", name, nonlinearity,
    errors.suggest(nonlinearity, GAINS, { leaky_relu = true }))
end

local read_gain = signature("calculate_gain", "nonlinearity: string, param?: number")

---The factor that keeps the variance of activations through this nonlinearity.
---@param ... any nonlinearity, and the slope of leaky_relu
---@return number
function init.calculate_gain(...) return gain_of("calculate_gain", read_gain(...)) end

---Declares init[name], which takes a tensor and then `arguments`.
---@param name string
---@param arguments string
---@param fill fun(tensor: tycho.Tensor, ...: any)
local function define(name, arguments, fill)
  local read = signature(name, "tensor: Tensor, " .. arguments)
  local function run(tensor, ...)
    modes.no_grad(fill, tensor, ...)
    return tensor
  end
  init[name] = function(...) return run(read(...)) end
end

define("constant_", "val: number|boolean", function(tensor, value) tensor:fill_(value) end)
define("ones_", "*", function(tensor) tensor:fill_(1) end)
define("zeros_", "*", function(tensor) tensor:zero_() end)

define("eye_", "*", function(tensor)
  if tensor.ndim ~= 2 then
    errors.raise("eye_: argument 1 'tensor': expected a matrix, got the shape %s", tensor.shape)
  end
  tensor:zero_():diagonal():fill_(1)
end)

define("uniform_", "a?: number, b?: number, generator?: Generator", function(tensor, a, b, generator)
  tensor:uniform_(a or 0, b or 1, { generator = generator })
end)

define("normal_", "mean?: number, std?: number, generator?: Generator", function(tensor, mean, std, generator)
  tensor:normal_(mean or 0, std or 1, { generator = generator })
end)

---Standard normal values between `low` and `high`, by rejection from the proposal that suits the interval.
---@param like tycho.Tensor
---@param low number
---@param high number
---@param random table keywords for the factories
---@return tycho.Tensor values
---@return tycho.Tensor accepted
local function propose(like, low, high, random)
  if high < 0 then
    local values, accepted = propose(like, -high, -low, random)
    return -values, accepted
  end
  local nearest = math.max(low, 0)
  local values, log_chance
  if high - low < 2 / math.max(nearest, 1) then
    values = ops.rand_like(like, random) * (high - low) + low
    log_chance = (nearest ^ 2 - values * values) / 2
  elseif low > 0 then
    local rate = (low + math.sqrt(low ^ 2 + 4)) / 2
    values = low - (1 - ops.rand_like(like, random)):log() / rate
    log_chance = -(values - rate) ^ 2 / 2
  else
    values = ops.randn_like(like, random)
    return values, values:ge(low) & values:le(high)
  end
  return values, values:le(high) & ops.rand_like(like, random):log():le(log_chance)
end

define("trunc_normal_", "mean?: number, std?: number, a?: number, b?: number, generator?: Generator",
  function(tensor, mean, std, a, b, generator)
    mean, std, a, b = mean or 0, std or 1, a or -2, b or 2
    local low, high = (a - mean) / std, (b - mean) / std
    if not (std > 0 and low < high and low < 1e6 and high > -1e6) then
      errors.raise("trunc_normal_: expected a positive std, and a < b within reach of the mean, got mean %s, std %s, "
        .. "a %s and b %s", mean, std, a, b)
    end
    if not tensor:is_floating_point() then
      errors.raise("trunc_normal_: argument 1 'tensor': expected a floating-point dtype, got %s", tensor.dtype)
    end
    local random = { generator = generator, dtype = dtypes.float64 }
    local values, accepted = propose(tensor, low, high, random)
    while not modes.assume(accepted:all()) do
      local fresh, good = propose(tensor, low, high, random)
      values, accepted = ops.where(accepted, values, fresh), accepted | good
    end
    tensor:copy_((values * std + mean):clamp(a, b))
  end)

---@param name string for messages
---@param tensor tycho.Tensor
---@return integer fan_in
---@return integer fan_out
local function fans(name, tensor)
  if tensor.ndim < 2 then
    errors.raise("%s: argument 1 'tensor': expected at least 2 dims, got the shape %s", name, tensor.shape)
  end
  local field = 1
  for dim = 3, tensor.ndim do field = field * tensor:size(dim) end
  return tensor:size(2) * field, tensor:size(1) * field
end

-- Each fills a tensor with values of mean 0 and this standard deviation.
for distribution, draw in pairs {
  normal_ = function(tensor, std, random) tensor:normal_(0, std, random) end,
  uniform_ = function(tensor, std, random) tensor:uniform_(-math.sqrt(3) * std, math.sqrt(3) * std, random) end,
} do
  local xavier, kaiming = "xavier_" .. distribution, "kaiming_" .. distribution

  define(xavier, "gain?: number, generator?: Generator", function(tensor, gain, generator)
    local fan_in, fan_out = fans(xavier, tensor)
    draw(tensor, (gain or 1) * math.sqrt(2 / math.max(fan_in + fan_out, 1)), { generator = generator })
  end)

  define(kaiming, "a?: number, mode?: string, nonlinearity?: string, generator?: Generator",
    function(tensor, slope, mode, nonlinearity, generator)
      local fan_in, fan_out = fans(kaiming, tensor)
      local fan = ({ fan_in = fan_in, fan_out = fan_out })[mode or "fan_in"]
        or errors.raise("%s: argument 3 'mode': expected \"fan_in\" or \"fan_out\", got %q", kaiming, mode)
      local gain = gain_of(kaiming, nonlinearity or "leaky_relu", slope or 0)
      draw(tensor, gain / math.sqrt(math.max(fan, 1)), { generator = generator })
    end)
end

define("orthogonal_", "gain?: number, generator?: Generator", function(tensor, gain, generator)
  if tensor.ndim < 2 or not tensor:is_floating_point() then
    errors.raise("orthogonal_: argument 1 'tensor': expected a floating-point dtype and at least 2 dims, got %s of the "
      .. "shape %s", tensor.dtype, tensor.shape)
  end
  local dtype = tensor.dtype == dtypes.float64 and tensor.dtype or dtypes.float32
  local normal = ops.randn(tensor.shape, { generator = generator, dtype = dtype, device = tensor.device }):flatten(2)
  local wide = normal:size(1) < normal:size(2)
  local Q, R = ops.linalg_qr(wide and normal:t() or normal)
  -- Only with a positive diagonal in R is every Q equally likely.
  Q = ops.where(R:diagonal():lt(0), -Q, Q) * (gain or 1)
  tensor:copy_((wide and Q:t() or Q):reshape(tensor.shape))
end)

return namespace("tycho.nn.init", init)
