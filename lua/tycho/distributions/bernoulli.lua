-- The distribution that gives 1 with the probability `probs`, whose log-odds are `logits`, and otherwise 0.
local Distribution = require "tycho.distributions.distribution"
local family = require "tycho.distributions.family"
local ops = require("tycho.ops").ops

local function given(self) return rawget(self, "probs") or self.logits end

---The cross entropy of `ones`, the probabilities of 1, against the distribution. What cannot happen adds nothing.
local function cross_entropy(self, ones)
  local logits = self.logits
  ones = ones:to(logits.dtype)
  local certain = logits:isinf()
  local of_one = ops.logsigmoid(logits):masked_fill(certain & ones:eq(0), 0)
  local of_zero = ops.logsigmoid(-logits):masked_fill(certain & ones:eq(1), 0)
  return (ones - 1) * of_zero - ones * of_one
end

return family.define("Bernoulli", {
  parameters = "probs?: Tensor|number, logits?: Tensor|number",
  stored = { probs = 0, logits = 0 },
  init = function(self, probs, logits, validate_args)
    local name, value = family.one_of(self, "'probs' and 'logits'", { probs = probs, logits = logits })
    self[name] = family.tensor(value)
    Distribution.init(self, self[name].shape, nil, validate_args)
    family.check(self, name, probs and "values from 0 to 1" or "numbers", self[name],
      probs and function(x) return x:ge(0) & x:le(1) end)
  end,

  fields = {
    probs = function(self) return self.logits:sigmoid() end,
    logits = function(self) return family.inside_bounds(self.probs):logit() end,
    param_shape = function(self) return given(self).shape end,
    mean = function(self) return self.probs end,
    mode = function(self)
      local probs = self.probs
      return probs:ge(0.5):to(probs.dtype):masked_fill(probs:eq(0.5), 0 / 0)
    end,
    variance = function(self) return self.probs * (1 - self.probs) end,
  },

  support = "0 or 1",
  contains = function(_, value) return value:eq(0) | value:eq(1) end,
  values = function(self) return ops.arange(2, family.options(given(self))) end,

  sample = function(self, shape) return ops.bernoulli(self.probs:detach():expand(shape)) end,
  log_prob = function(self, value) return cross_entropy(self, value):neg() end,
  entropy = function(self) return cross_entropy(self, self.probs) end,
})
