-- Random ops, whose rules also get calls with no batched argument.
local core = require "tycho.core"
local levels = require "tycho.func.batching.levels"
local ops = require("tycho.ops.builtin").ops

---@type tycho.BatchingRule
local function of_size(call, ...)
  local args = table.pack(...)
  for i, parameter in ipairs(call.facts.parameters) do
    if parameter.name == "size" then args[i] = call:shape(args[i]) end
  end
  return call:run(table.unpack(args, 1, args.n))
end

---The values of `self` are not read.
---@type tycho.BatchingRule
local function like(call, self, ...) return call:run(call:each(self), ...) end

---@type tycho.BatchingRule
local function like_once(call, self, ...)
  local drawn = call:run(ops.empty(self.shape, { dtype = self.dtype, device = self.device }), ...)
  return call.facts.mutates and self:copy_(drawn) or levels.spread(drawn, call.size)
end

---Tensors give the distribution of each element.
---@type tycho.BatchingRule
local function by_element(call, ...)
  local args, ndim = table.pack(...), 0
  for i = 1, args.n do ndim = math.max(ndim, core.is_tensor(args[i]) and args[i].ndim or 0) end
  if call.facts.mutates and args[1].ndim < ndim then return end
  for i = 1, args.n do args[i] = core.is_tensor(args[i]) and call:each(args[i], ndim) or args[i] end
  return call:run(table.unpack(args, 1, args.n))
end

return {
  -- Each example draws its own numbers.
  each = {
    ["rand randn randint normal.float_float"] = of_size,
    ["rand_like randn_like randint_like uniform_ normal_ exponential_ bernoulli_ random_"] = like,
    ["bernoulli bernoulli_.Tensor normal.Tensor_Tensor normal.Tensor_float normal.float_Tensor"] = by_element,
  },
  once = { [like] = like_once },
}
