-- tycho.distributions.kl_divergence.
local class = require "tycho.class"
local distributions = require "tycho.distributions"
local errors = require "tycho.errors"
local gaussian = require "tycho.distributions.gaussian"
local ops = require("tycho.ops").ops
local shapes = require "tycho.ops.shapes"
local signature = require "tycho.signature"

---p (log p - log q) for each outcome: 0 where p is, and else inf where q is 0.
---@param p tycho.Tensor
---@param q tycho.Tensor
---@param log_ratio tycho.Tensor
---@return tycho.Tensor
local function terms(p, q, log_ratio)
  local never, excluded = p:eq(0), q:eq(0)
  return (p * log_ratio:masked_fill(never | excluded, 0)):masked_fill(excluded & ~never, math.huge)
end

local function refuse_events(noun, p_count, q_count)
  if p_count == q_count then return end
  errors.raise("kl_divergence: expected distributions with equally many %s, got %d and %d", noun, p_count, q_count)
end

-- By the classes of p and of q.
local RULES = { Bernoulli = {}, Categorical = {}, MultivariateNormal = {}, Normal = {}, Uniform = {} }

function RULES.Bernoulli.Bernoulli(p, q)
  local p_probs, q_probs, p_logits, q_logits = p.probs, q.probs, p.logits, q.logits
  return terms(p_probs, q_probs, ops.logsigmoid(p_logits) - ops.logsigmoid(q_logits))
    + terms(1 - p_probs, 1 - q_probs, ops.logsigmoid(-p_logits) - ops.logsigmoid(-q_logits))
end

function RULES.Categorical.Categorical(p, q)
  refuse_events("categories", p.param_shape[-1], q.param_shape[-1])
  return terms(p.probs, q.probs, p.logits - q.logits):sum(-1)
end

function RULES.MultivariateNormal.MultivariateNormal(p, q)
  refuse_events("elements in a value", p.event_shape[1], q.event_shape[1])
  local spread = gaussian.whitened_squares(q._factor, p._factor):sum { -2, -1 }
  local distance = gaussian.squared_distance(q._factor, p.loc - q.loc)
  return gaussian.log_volume(q._factor) - gaussian.log_volume(p._factor) + (spread + distance - p.event_shape[1]) / 2
end

function RULES.Normal.Normal(p, q)
  local ratio = p.scale / q.scale
  return (ratio:square() + ((p.loc - q.loc) / q.scale):square() - 1) / 2 - ratio:log()
end

function RULES.Normal.Uniform(p, q) return ops.full_like(p.loc + q.mean, math.huge) end

function RULES.Uniform.Normal(p, q)
  local second_moment = (p.variance + (p.mean - q.loc):square()) / q.variance
  return (second_moment - 1) / 2 + q:entropy() - p:entropy()
end

function RULES.Uniform.Uniform(p, q)
  return (q:entropy() - p:entropy()):masked_fill(p.low:lt(q.low) | p.high:gt(q.high), math.huge)
end

---@param distribution any
---@param position integer
---@param parameter string
---@return string? name of the built-in class that it is of
local function family_of(distribution, position, parameter)
  if not class.instances(distributions.Distribution)[distribution] then
    errors.raise("kl_divergence: argument %d '%s': expected a Distribution, got %s", position, parameter,
      class.describe(distribution))
  end
  for name in pairs(RULES) do
    if distribution:is_a(distributions[name]) then return name end
  end
end

local read = signature("kl_divergence", "p: any, q: any")

---The Kullback-Leibler divergence of p from q, for each element of their batches, which broadcast.
---@param ... any p, q
---@return tycho.Tensor
return function(...)
  local p, q = read(...)
  local first, second = family_of(p, 1, "p"), family_of(q, 2, "q")
  local rule = first and RULES[first][second]
  if not rule then errors.raise("kl_divergence: there is no formula for %s and %s", class.name(p), class.name(q)) end
  ---@cast rule function
  if not shapes.broadcast(p.batch_shape, q.batch_shape) then
    errors.raise("kl_divergence: expected batch shapes that broadcast, got %s and %s", p.batch_shape, q.batch_shape)
  end
  return rule(p, q)
end
