-- The normal distribution with the mean `loc` and the standard deviation `scale`.
local Distribution = require "tycho.distributions.distribution"
local family = require "tycho.distributions.family"
local ops = require("tycho.ops").ops

local ROOT_2, LOG_ROOT_2_PI = math.sqrt(2), math.log(2 * math.pi) / 2

return family.define("Normal", {
  parameters = "loc: Tensor|number, scale: Tensor|number",
  stored = { loc = 0, scale = 0 },
  init = function(self, loc, scale, validate_args)
    self.loc, self.scale = family.broadcast(self, loc, scale)
    Distribution.init(self, self.loc.shape, nil, validate_args)
    family.check(self, "loc", "numbers", self.loc)
    family.check(self, "scale", "values above 0", self.scale, function(x) return x:gt(0) end)
  end,

  fields = {
    mean = function(self) return self.loc end,
    mode = function(self) return self.loc end,
    stddev = function(self) return self.scale end,
    variance = function(self) return self.scale:square() end,
  },

  support = "numbers",
  contains = function(_, value) return value:eq(value) end,

  rsample = function(self, shape)
    return self.loc + ops.randn(shape, family.options(self.loc)) * self.scale
  end,
  log_prob = function(self, value)
    return ((value - self.loc) / self.scale):square() * -0.5 - self.scale:log() - LOG_ROOT_2_PI
  end,
  cdf = function(self, value) return ((self.loc - value) / (self.scale * ROOT_2)):erfc() / 2 end,
  icdf = function(self, value) return self.loc + self.scale * (2 * value - 1):erfinv() * ROOT_2 end,
  entropy = function(self) return self.scale:log() + (0.5 + LOG_ROOT_2_PI) end,
})
