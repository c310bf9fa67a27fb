-- The uniform distribution from `low` up to `high`.
local Distribution = require "tycho.distributions.distribution"
local family = require "tycho.distributions.family"
local ops = require("tycho.ops").ops

local function width(self) return self.high - self.low end

return family.define("Uniform", {
  parameters = "low: Tensor|number, high: Tensor|number",
  stored = { low = 0, high = 0 },
  init = function(self, low, high, validate_args)
    self.low, self.high = family.broadcast(self, low, high)
    Distribution.init(self, self.low.shape, nil, validate_args)
    family.check(self, "low", "values below 'high'", self.low, function(x) return x:lt(self.high) end)
  end,

  fields = {
    mean = function(self) return (self.low + self.high) / 2 end,
    mode = function(self) return self.high * (0 / 0) end,
    stddev = function(self) return width(self) / math.sqrt(12) end,
    variance = function(self) return width(self):square() / 12 end,
  },

  support = "values from 'low' to 'high'",
  contains = function(self, value) return value:ge(self.low) & value:le(self.high) end,

  rsample = function(self, shape) return self.low + ops.rand(shape, family.options(self.low)) * width(self) end,
  log_prob = function(self, value)
    local log_width = width(self):log()
    return (value:ge(self.low) & value:lt(self.high)):to(log_width.dtype):log() - log_width
  end,
  cdf = function(self, value) return ((value - self.low) / width(self)):clamp(0, 1) end,
  icdf = function(self, value) return self.low + value * width(self) end,
  entropy = function(self) return width(self):log() end,
})
