-- The distribution over the positions along the last dim of `probs` or `logits`, which it normalises.
local Distribution = require "tycho.distributions.distribution"
local errors = require "tycho.errors"
local family = require "tycho.distributions.family"
local int64 = require("tycho.core").dtypes.int64
local ops = require("tycho.ops").ops
local shapes = require "tycho.ops.shapes"

local function given(self) return rawget(self, "probs") or self.logits end

---Positions have no mean and no variance.
local function undefined(self) return given(self):new_full(self.batch_shape, 0 / 0) end

return family.define("Categorical", {
  parameters = "probs?: Tensor, logits?: Tensor",
  stored = { probs = 1, logits = 1 },
  init = function(self, probs, logits, validate_args)
    local name, value = family.one_of(self, "'probs' and 'logits'", { probs = probs, logits = logits })
    if value.ndim == 0 or value:size(-1) == 0 then
      errors.raise("Categorical: '%s': expected a last dim with one entry for each category, got shape %s", name,
        value.shape)
    end
    Distribution.init(self, shapes.batch(value, 1), nil, validate_args)
    if probs then
      self.probs = probs / probs:sum(-1, true)
      family.check(self, name, "finite values of at least 0, and in each row one above 0", probs,
        function() return probs:ge(0) & self.probs:ge(0) end)
    else
      self.logits = (logits:is_floating_point() and logits or logits * 1.0):log_softmax(-1)
      family.check(self, name, "numbers below inf, and in each row one above -inf", logits,
        function() return self.logits:eq(self.logits) end)
    end
  end,

  fields = {
    probs = function(self) return self.logits:softmax(-1) end,
    logits = function(self) return family.inside_bounds(self.probs):log() end,
    param_shape = function(self) return given(self).shape end,
    mean = undefined,
    mode = function(self) return given(self):argmax(-1) end,
    variance = undefined,
  },

  support = "positions, from 1 to the number of categories",
  contains = function(self, value)
    local positions = value:long()
    return positions:eq(value) & positions:ge(1) & positions:le(given(self):size(-1))
  end,
  values = function(self) return ops.arange(1, given(self):size(-1) + 1, { device = given(self).device }) end,

  sample = function(self, shape)
    local probs, count = self.probs:detach(), 1
    for dim = 1, #shape - #self.batch_shape do count = count * shape[dim] end
    if count == 0 or probs:numel() == 0 then return probs:new_empty(shape, { dtype = int64 }) end
    return probs:reshape(-1, probs:size(-1)):multinomial(count, true):t():reshape(shape)
  end,
  log_prob = function(self, value)
    local shape = shapes.broadcast(value.shape, self.batch_shape) --[[@as integer[] ]]
    local logits = self.logits
    -- The samples become the last dim of the positions, so that the gradient has only the size of the logits.
    local samples, batch = #shape - #self.batch_shape, table.move(shape, #shape - #self.batch_shape + 1, #shape, 1, {})
    local positions = value:long():expand(shape):unsqueeze(1):flatten(1, samples + 1):movedim(1, -1)
    return logits:expand(family.joined(batch, { -1 })):gather(-1, positions):movedim(-1, 1):reshape(shape)
  end,
  entropy = function(self)
    local logits = self.logits
    return (self.probs * logits:masked_fill(logits:isinf(), 0)):sum(-1):neg()
  end,
})
