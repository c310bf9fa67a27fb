-- The base class of distributions: shapes, what follows from other methods, and errors for those that are missing.
local class = require "tycho.class"
local core = require "tycho.core"
local errors = require "tycho.errors"
local modes = require "tycho.modes"
local shapes = require "tycho.ops.shapes"
local signature = require "tycho.signature"

---@class tycho.Distribution
---@field batch_shape integer[] of the parameters: one distribution for each element
---@field event_shape integer[] of one value
---@field [string] any
local Distribution = class.new "Distribution"
Distribution.has_rsample = false
Distribution.has_enumerate_support = false

local validates = true
local read_default = signature("set_default_validate_args", "value: boolean")

---Sets whether the distributions made from now on check their parameters and values.
---@param ... any a boolean
function Distribution.set_default_validate_args(...) validates = read_default(...) end

local read_init = signature("Distribution", "batch_shape?: list, event_shape?: list, validate_args?: boolean")

---@param ... any batch_shape, event_shape, validate_args
function Distribution:init(...)
  local batch_shape, event_shape, validate_args = read_init(...)
  self.batch_shape = setmetatable(shapes.copy(batch_shape or {}), core.shape_metatable)
  self.event_shape = setmetatable(shapes.copy(event_shape or {}), core.shape_metatable)
  self._validate_args = validate_args or validate_args == nil and validates
end

for name in ("cdf entropy enumerate_support expand icdf log_prob rsample"):gmatch "%S+" do
  Distribution[name] = function(self) errors.raise("%s: %s does not have this method", name, class.name(self)) end
end

local read_sample = signature("sample", "self: any, sample_shape?: list")

---Values without a gradient or a tangent.
---@param ... any sample_shape
---@return tycho.Tensor
function Distribution:sample(...) return modes.no_grad(self.rsample, read_sample(self, ...)):detach() end

---@return tycho.Tensor
function Distribution:perplexity() return self:entropy():exp() end

return Distribution
