-- Layers without parameters: activations, dropout and changes of shape.
local F = require "tycho.nn.functional"
local Module = require "tycho.nn.module"
local errors = require "tycho.errors"
local layer = require "tycho.nn.layer"
local ops = require("tycho.ops").ops

local layers = {}

---@param name string
---@param arguments string
---@param defaults table
---@param forward fun(self: tycho.nn.Module, input: tycho.Tensor): tycho.Tensor
---@param setup fun(self: tycho.nn.Module)?
local function define(name, arguments, defaults, forward, setup)
  layers[name] = layer.define(name, { arguments = arguments, defaults = defaults, forward = forward, setup = setup })
end

layers.Identity = Module:extend "Identity"

function layers.Identity:forward(...) return ... end

define("Flatten", "start_dim?: integer, end_dim?: integer", { start_dim = 2, end_dim = -1 },
  function(self, input) return ops.flatten(input, self.start_dim, self.end_dim) end)

define("Unflatten", "dim: integer, unflattened_size: list", {},
  function(self, input) return ops.unflatten(input, self.dim, self.unflattened_size) end)

for name, op in pairs { ReLU = "relu", SiLU = "silu", Mish = "mish" } do
  local pure, mutating = ops[op], ops[op .. "_"]
  define(name, "inplace?: boolean", { inplace = false },
    function(self, input) return (self.inplace and mutating or pure)(input) end)
end

define("LeakyReLU", "negative_slope?: number, inplace?: boolean", { negative_slope = 0.01, inplace = false },
  function(self, input) return (self.inplace and ops.leaky_relu_ or ops.leaky_relu)(input, self.negative_slope) end)

define("ELU", "alpha?: number, inplace?: boolean", { alpha = 1.0, inplace = false },
  function(self, input) return (self.inplace and ops.elu_ or ops.elu)(input, self.alpha) end)

define("GELU", "approximate?: string", { approximate = "none" },
  function(self, input) return F.gelu(input, { approximate = self.approximate }) end)

define("Softplus", "beta?: number, threshold?: number", { beta = 1.0, threshold = 20.0 },
  function(self, input) return F.softplus(input, self.beta, self.threshold) end)

for name, op in pairs { Sigmoid = ops.sigmoid, Tanh = ops.tanh } do
  define(name, "", {}, function(self, input) return op(input) end) -- luacheck: ignore self
end

-- PyTorch guesses a missing dim, and warns that it will stop.
for name, op in pairs { Softmax = ops.softmax, LogSoftmax = ops.log_softmax } do
  define(name, "dim: integer", {}, function(self, input) return op(input, self.dim) end)
end

for name, op in pairs { Dropout = F.dropout, Dropout2d = F.dropout2d } do
  define(name, "p?: number, inplace?: boolean", { p = 0.5, inplace = false },
    function(self, input) return op(input, self.p, self.training, self.inplace) end,
    function(self)
      if not (self.p >= 0 and self.p <= 1) then
        errors.raise("%s: argument 1 'p': expected a probability from 0 to 1, got %s", name, self.p)
      end
    end)
end

return layers
