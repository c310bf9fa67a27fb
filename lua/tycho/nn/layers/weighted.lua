-- The layers that have a weight.
local Module = require "tycho.nn.module"
local errors = require "tycho.errors"
local initializers = require "tycho.nn.initializers"
local layer = require "tycho.nn.layer"
local ops = require("tycho.ops").ops
local Parameter = require("tycho.nn.parameter").new
local signature = require "tycho.signature"

local FACTORY = "device?: string, dtype?: dtype"

local layers = {}

---Gives a module its weight and, unless the options say otherwise, its bias.
---@param module tycho.nn.Module
---@param options table
---@param shape integer[] of the weight
---@param outputs integer? the size of the bias
local function allocate(module, options, shape, outputs)
  local factory = { device = options.device, dtype = options.dtype }
  module.weight = Parameter(ops.empty(shape, factory))
  if outputs then Module.register_parameter(module, "bias", options.bias and Parameter(ops.empty(outputs, factory))) end
end

---Draws the weight and the bias uniformly from within 1 / sqrt(fan_in) of 0.
local function reset_uniformly(self)
  local weight = self.weight
  local fan_in = 1
  for dim = 2, weight.ndim do fan_in = fan_in * weight:size(dim) end
  local bound = fan_in > 0 and 1 / math.sqrt(fan_in) or 0
  initializers.uniform_(weight, -bound, bound)
  if self.bias then initializers.uniform_(self.bias, -bound, bound) end
end

local linear = ops.linear

layers.Linear = layer.define("Linear", {
  arguments = "in_features: integer, out_features: integer, bias?: boolean, " .. FACTORY,
  defaults = { bias = true },
  setup = function(self, options)
    layer.check_least("Linear", self, 0, "in_features", "out_features")
    allocate(self, options, { self.out_features, self.in_features }, self.out_features)
  end,
  reset_parameters = reset_uniformly,
  forward = function(self, input) return linear(input, self.weight, self.bias) end,
})

layers.PReLU = layer.define("PReLU", {
  arguments = "num_parameters?: integer, init?: number, " .. FACTORY,
  defaults = { num_parameters = 1, init = 0.25 },
  setup = function(self, options)
    layer.check_least("PReLU", self, 0, "num_parameters")
    allocate(self, options, { self.num_parameters })
  end,
  reset_parameters = function(self) initializers.constant_(self.weight, self.init) end,
  forward = function(self, input) return ops.prelu(input, self.weight) end,
})

local CONV = "in_channels: integer, out_channels: integer, kernel_size: integer|list, stride?: integer|list, "
local CONV_DEFAULTS = {
  stride = 1, padding = 0, output_padding = 0, dilation = 1, groups = 1, bias = true, padding_mode = "zeros",
}
local COPYING_MODES = { reflect = true, replicate = true, circular = true }

---Checks a convolution's settings, spells them out for each dim, and makes its parameters.
---@param name string
---@param dims integer
---@param transposed boolean?
---@return fun(conv: tycho.nn.Module, options: table)
local function conv_setup(name, dims, transposed)
  return function(conv, options)
    layer.check_least(name, conv, 0, "in_channels", "out_channels")
    layer.check_least(name, conv, 1, "groups")
    local inputs, outputs, groups, padding = conv.in_channels, conv.out_channels, conv.groups, conv.padding
    if inputs % groups ~= 0 or outputs % groups ~= 0 then
      errors.raise("%s: expected channels that 'groups', %d, divides, got %d and %d", name, groups, inputs, outputs)
    end
    if conv.padding_mode ~= "zeros" and (transposed or not COPYING_MODES[conv.padding_mode]) then
      errors.raise("%s: 'padding_mode': expected \"zeros\"%s, got %q", name,
        transposed and "" or ', "reflect", "replicate" or "circular"', conv.padding_mode)
    end
    for _, field in ipairs { "kernel_size", "stride", "dilation" } do
      conv[field] = layer.per_dim(name, field, conv[field], dims, 1)
    end
    if type(padding) ~= "string" then
      conv.padding = layer.per_dim(name, "padding", padding, dims, 0)
    elseif padding ~= "same" and padding ~= "valid" then
      errors.raise("%s: 'padding': expected integers, \"same\" or \"valid\", got %q", name, padding)
    elseif padding == "same" and math.max(table.unpack(conv.stride)) > 1 then
      errors.raise("%s: 'padding': \"same\" needs a stride of 1", name)
    end
    if transposed then conv.output_padding = layer.per_dim(name, "output_padding", conv.output_padding, dims, 0) end
    local shape = transposed and { inputs, outputs // groups } or { outputs, inputs // groups }
    allocate(conv, options, table.move(conv.kernel_size, 1, dims, 3, shape), outputs)
  end
end

---A convolution's padding as `F.pad` takes it. Where "same" needs an odd count, the end gets the extra element.
---@param conv tycho.nn.Module
---@return integer[]
local function pad_counts(conv)
  local counts, padding = {}, conv.padding
  for dim = #conv.kernel_size, 1, -1 do
    local both = padding == "same" and conv.dilation[dim] * (conv.kernel_size[dim] - 1)
      or padding == "valid" and 0 or 2 * padding[dim]
    table.move({ both // 2, both - both // 2 }, 1, 2, #counts + 1, counts)
  end
  return counts
end

for dims = 1, 2 do
  local name, conv = ("Conv%dd"):format(dims), ops[("conv%dd"):format(dims)]
  layers[name] = layer.define(name, {
    arguments = CONV .. "padding?: integer|list|string, dilation?: integer|list, groups?: integer, bias?: boolean, "
      .. "padding_mode?: string, " .. FACTORY,
    defaults = CONV_DEFAULTS,
    setup = conv_setup(name, dims),
    reset_parameters = reset_uniformly,
    forward = function(self, input)
      local padding, mode = self.padding, self.padding_mode
      if mode ~= "zeros" then input, padding = ops.pad(input, pad_counts(self), mode), 0 end
      return conv(input, self.weight, self.bias, self.stride, padding, self.dilation, self.groups)
    end,
  })
end

---The output padding that gives a transposed convolution's result the last two sizes of `output_size`.
---@param conv tycho.nn.Module
---@param input tycho.Tensor
---@param output_size any[]
---@return integer[]
local function padding_for(conv, input, output_size)
  if #output_size ~= 2 and #output_size ~= input.ndim then
    errors.raise("ConvTranspose2d: argument 2 'output_size': expected 2 or %d sizes, got %d", input.ndim, #output_size)
  end
  local extra = {}
  for dim = 1, 2 do
    local stride, wanted = conv.stride[dim], output_size[#output_size - 2 + dim]
    local least = (input:size(dim - 3) - 1) * stride - 2 * conv.padding[dim]
      + conv.dilation[dim] * (conv.kernel_size[dim] - 1) + 1
    if not math.type(wanted) or wanted < least or wanted >= least + stride then
      errors.raise("ConvTranspose2d: argument 2 'output_size': expected a size from %d to %d, got %s", least,
        least + stride - 1, wanted)
    end
    extra[dim] = wanted - least
  end
  return extra
end

local read_output_size = signature("ConvTranspose2d", "input: Tensor, output_size?: list")

layers.ConvTranspose2d = layer.define("ConvTranspose2d", {
  arguments = CONV .. "padding?: integer|list, output_padding?: integer|list, groups?: integer, bias?: boolean, "
    .. "dilation?: integer|list, padding_mode?: string, " .. FACTORY,
  defaults = CONV_DEFAULTS,
  setup = conv_setup("ConvTranspose2d", 2, true),
  reset_parameters = reset_uniformly,
  forward = function(self, input, output_size)
    if output_size then output_size = select(2, read_output_size(input, output_size)) end
    local extra = output_size and padding_for(self, input, output_size) or self.output_padding
    return ops.conv_transpose2d(input, self.weight, self.bias, self.stride, self.padding, extra, self.groups,
      self.dilation)
  end,
})

layers.Embedding = layer.define("Embedding", {
  arguments = "num_embeddings: integer, embedding_dim: integer, padding_idx?: integer, max_norm?: number, "
    .. "norm_type?: number, scale_grad_by_freq?: boolean, *, " .. FACTORY,
  defaults = { norm_type = 2.0, scale_grad_by_freq = false },
  setup = function(self, options)
    layer.check_least("Embedding", self, 0, "num_embeddings", "embedding_dim")
    local rows, padding = self.num_embeddings, self.padding_idx
    if padding and (padding == 0 or padding > rows or padding < -rows) then
      errors.raise("Embedding: argument 3 'padding_idx': expected a row from 1 to %d, got %d%s", rows, padding,
        padding == 0 and " (positions start at 1)" or "")
    end
    if padding and padding < 0 then self.padding_idx = rows + padding + 1 end
    allocate(self, options, { rows, self.embedding_dim })
  end,
  reset_parameters = function(self)
    initializers.normal_(self.weight)
    if self.padding_idx then initializers.zeros_(self.weight:detach()[self.padding_idx]) end
  end,
  forward = function(self, input)
    return ops.embedding(input, self.weight, self.padding_idx, self.max_norm, self.norm_type, self.scale_grad_by_freq)
  end,
})

local read_pretrained = signature("from_pretrained", "embeddings: Tensor, freeze?: boolean, padding_idx?: integer, "
  .. "max_norm?: number, norm_type?: number, scale_grad_by_freq?: boolean")

---An embedding whose weight shares the memory of a matrix, and unless `freeze` is false does not require grad.
---@param ... any embeddings, freeze, and the settings of an Embedding
---@return tycho.nn.Module
function layers.Embedding.from_pretrained(...)
  local rows, freeze, padding, max_norm, norm_type, by_frequency = read_pretrained(...)
  if rows.ndim ~= 2 then
    errors.raise("from_pretrained: argument 1 'embeddings': expected a matrix, got shape %s", rows.shape)
  end
  local embedding = layers.Embedding(#rows, 0, padding, max_norm, norm_type, by_frequency)
  embedding.embedding_dim, embedding.weight = rows:size(2), Parameter(rows:detach(), freeze == false)
  return embedding
end

return layers
