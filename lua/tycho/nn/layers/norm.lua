-- The normalisation layers.
local Parameter = require("tycho.nn.parameter").new
local core = require "tycho.core"
local errors = require "tycho.errors"
local initializers = require "tycho.nn.initializers"
local layer = require "tycho.nn.layer"
local modes = require "tycho.modes"
local ops = require("tycho.ops").ops

local FACTORY = "device?: string, dtype?: dtype"

local layers = {}

---Gives a module its weight and its bias, or keeps their places.
---@param module tycho.nn.Module
---@param options table
---@param shape integer[]
---@param affine boolean
local function allocate(module, options, shape, affine)
  local factory = { device = options.device, dtype = options.dtype }
  module:register_parameter("weight", affine and Parameter(ops.empty(shape, factory)))
  module:register_parameter("bias", affine and options.bias and Parameter(ops.empty(shape, factory)))
end

local function reset_affine(self)
  if self.weight then initializers.ones_(self.weight) end
  if self.bias then initializers.zeros_(self.bias) end
end

---The setup of a norm over the last dims.
---@param name string
---@return fun(norm: tycho.nn.Module, options: table)
local function trailing_setup(name)
  return function(norm, options)
    local given = norm.normalized_shape
    local dims = type(given) == "table" and #given or 1
    if dims == 0 then errors.raise("%s: 'normalized_shape': expected at least one size", name) end
    norm.normalized_shape = layer.per_dim(name, "normalized_shape", given, dims, 0)
    allocate(norm, options, norm.normalized_shape, norm.elementwise_affine)
  end
end

local TRAILING = "normalized_shape: integer|list, eps?: number, elementwise_affine?: boolean, "

layers.LayerNorm = layer.define("LayerNorm", {
  arguments = TRAILING .. "bias?: boolean, " .. FACTORY,
  defaults = { eps = 1e-5, elementwise_affine = true, bias = true },
  setup = trailing_setup "LayerNorm",
  reset_parameters = reset_affine,
  forward = function(self, input)
    return ops.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)
  end,
})

layers.RMSNorm = layer.define("RMSNorm", {
  arguments = TRAILING .. FACTORY,
  defaults = { elementwise_affine = true },
  setup = trailing_setup "RMSNorm",
  reset_parameters = reset_affine,
  forward = function(self, input) return ops.rms_norm(input, self.normalized_shape, self.weight, self.eps) end,
})

layers.GroupNorm = layer.define("GroupNorm", {
  arguments = "num_groups: integer, num_channels: integer, eps?: number, affine?: boolean, " .. FACTORY
    .. ", *, bias?: boolean",
  defaults = { eps = 1e-5, affine = true, bias = true },
  setup = function(self, options)
    layer.check_least("GroupNorm", self, 1, "num_groups", "num_channels")
    if self.num_channels % self.num_groups ~= 0 then
      errors.raise("GroupNorm: 'num_groups': expected a divisor of the %d channels, got %d", self.num_channels,
        self.num_groups)
    end
    allocate(self, options, { self.num_channels }, self.affine)
  end,
  reset_parameters = reset_affine,
  forward = function(self, input) return ops.group_norm(input, self.num_groups, self.weight, self.bias, self.eps) end,
})

---Declares a norm that can keep running statistics.
---@param name string
---@param least integer the dims of its input,
---@param most integer at least and at most
---@param tracks boolean the default of `affine` and of `track_running_stats`
---@param normalize fun(norm: tycho.nn.Module, input: tycho.Tensor): tycho.Tensor
local function define_tracking(name, least, most, tracks, normalize)
  local Norm = layer.define(name, {
    arguments = "num_features: integer, eps?: number, momentum?: number|boolean, affine?: boolean, "
      .. "track_running_stats?: boolean, " .. FACTORY .. ", *, bias?: boolean",
    defaults = { eps = 1e-5, momentum = 0.1, affine = tracks, track_running_stats = tracks, bias = true },
    setup = function(self, options)
      layer.check_least(name, self, 0, "num_features")
      if self.momentum == true then errors.argument(name, 3, "momentum", "number or false", true) end
      allocate(self, options, { self.num_features }, self.affine)
      local kept, factory = self.track_running_stats, { device = options.device, dtype = options.dtype }
      self:register_buffer("running_mean", kept and ops.empty(self.num_features, factory))
      self:register_buffer("running_var", kept and ops.empty(self.num_features, factory))
      factory.dtype = core.dtypes.int64
      self:register_buffer("num_batches_tracked", kept and ops.empty({}, factory))
    end,
    reset_parameters = function(self)
      self:reset_running_stats()
      reset_affine(self)
    end,
    forward = function(self, input)
      if not core.is_tensor(input) then errors.argument(name, 1, "input", "Tensor", input) end
      if input.ndim < least or input.ndim > most then
        errors.raise("%s: argument 1 'input': expected %s dims, got shape %s", name,
          least == most and most or least .. " or " .. most, input.shape)
      end
      return normalize(self, input)
    end,
  })

  function Norm:reset_running_stats()
    if not self.track_running_stats then return end
    self.running_mean:zero_()
    self.running_var:fill_(1)
    self.num_batches_tracked:zero_()
  end

  layers[name] = Norm
end

---Without a momentum, the running statistics are the plain average over all batches.
---@param norm tycho.nn.Module
---@param input tycho.Tensor
---@return tycho.Tensor
local function over_batch(norm, input)
  local training, mean, var = norm.training, norm.running_mean, norm.running_var
  if training and not norm.track_running_stats then mean, var = nil, nil end
  local count = training and mean and not modes.is_recomputing() and norm.num_batches_tracked
  local momentum = norm.momentum or count and 1 / (modes.assume(count) + 1) or 0
  local output = ops.batch_norm(input, mean, var, norm.weight, norm.bias, training or not mean, momentum, norm.eps)
  if count then count:add_(1) end
  return output
end

define_tracking("BatchNorm1d", 2, 3, true, over_batch)
define_tracking("BatchNorm2d", 4, 4, true, over_batch)

define_tracking("InstanceNorm2d", 3, 4, false, function(norm, input)
  local batched = input.ndim == 4
  local output = ops.instance_norm(batched and input or input:unsqueeze(1), norm.running_mean, norm.running_var,
    norm.weight, norm.bias, norm.training or not norm.track_running_stats, norm.momentum or 0, norm.eps)
  return batched and output or output:squeeze(1)
end)

return layers
