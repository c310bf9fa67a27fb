-- Averages parameters' gradients over the ranks. A bucket leaves as soon as its gradients are in, while the backward
-- pass goes on. Every rank sends every bucket, in the same order, so a parameter that some ranks did not use is no
-- special case.
local buckets = require "tycho.distributed.buckets"
local errors = require "tycho.errors"
local group = require "tycho.distributed.group"
local modes = require "tycho.modes"
local ops = require("tycho.ops").ops
local passes = require "tycho.autograd.passes"
local walk = require "tycho.nn.walk"

local NAME = "DistributedDataParallel"
local FIRST_BUCKET = 1 << 20 -- bytes; a small one leaves early
local SPANS = 64 -- the forwards whose nodes are remembered

---@class tycho.Round the averaging of one module in one backward pass
---@field wanted boolean? the pass comes from a forward outside no_sync; nil while that is not known
---@field ready table<tycho.Tensor, boolean>
---@field missing table<tycho.Bucket, integer> how many of its gradients are still to come
---@field sent tycho.Tensor[] the vector of each bucket so far

---@class tycho.Reducer
---@field limit number the bytes of a bucket
---@field number integer tells the ranks which module a bucket is of
---@field expected boolean the last forward was outside no_sync, and no averaging has followed
---@field private module tycho.nn.Module
---@field private forwards integer those outside no_sync, which every rank must count alike
---@field private averaged integer? that count at the last averaging
---@field private spans { first: integer, last: integer }[] the serials of the nodes that the latest of them made
---@field private hooks table<tycho.Tensor, tycho.Handle>
---@field private arranged table[] each parameter in the buckets, with its dtype, device and size
---@field private buckets tycho.Bucket[]
---@field private bucket_of table<tycho.Tensor, tycho.Bucket>
local Reducer = {}
Reducer.__index = Reducer

---@type table<tycho.Reducer, true>
local reducers = setmetatable({}, { __mode = "k" })
local made = 0

---The rounds of a backward pass, from its first until it has ended without an error.
---@type table<tycho.Reducer, tycho.Round>
local rounds = {}
local pass_of_rounds

---@param module tycho.nn.Module
---@param limit number
---@return tycho.Reducer
function Reducer.new(module, limit)
  made = made + 1
  local self = setmetatable({ module = module, limit = limit, number = made, expected = false, forwards = 0, spans = {},
    hooks = {}, arranged = {}, buckets = {}, bucket_of = {} }, Reducer)
  reducers[self] = true
  return self
end

---@param module tycho.nn.Module
---@param kind "parameter"|"buffer"
---@return tycho.nn.Entry[]
function Reducer.members(module, kind)
  local found = {}
  for _, entry in ipairs(walk(module, {})) do found[#found + 1] = entry.kind == kind and entry or nil end
  return found
end

-- Forwards

---Hooks the parameters that have been thawed or added. A frozen one keeps its hook, since it may be thawed again before
---the backward pass of an earlier forward.
---@private
function Reducer:watch()
  local before, hooks = self.hooks, {}
  local function arrived(p) self:arrived(p) end
  for _, p in ipairs(self.module:parameters()) do
    hooks[p] = before[p] or p.requires_grad and p.is_leaf and p:register_post_accumulate_grad_hook(arrived) or nil
  end
  for p, hook in pairs(before) do
    if not hooks[p] then hook:remove() end
  end
  self.hooks = hooks
end

---Notes a forward that has just run.
---@param first integer? the engine's serial before it; nil under no_sync
---@param last integer? and after it
function Reducer:forwarded(first, last)
  self:watch()
  if first then
    self.forwards = self.forwards + 1
    table.insert(self.spans, { first = first, last = last })
    if #self.spans > SPANS then table.remove(self.spans, 1) end
  elseif self.averaged == self.forwards then
    self.spans = {} -- which spares the passes under no_sync a search
  end
  self.expected = first ~= nil
end

-- Backward passes

---@private
---@param entries tycho.nn.Entry[]
---@return boolean
function Reducer:is_arranged_for(entries)
  for i, old in ipairs(self.arranged) do
    local p = entries[i] and entries[i].value
    if p ~= old.value or p.dtype ~= old.dtype or p.device ~= old.device or p:numel() ~= old.size then return false end
  end
  return #entries == #self.arranged
end

---Makes the buckets fit the parameters that require grad now.
---@private
function Reducer:arrange()
  local all, entries = Reducer.members(self.module, "parameter"), {} -- from the last, as gradients tend to come
  for i = #all, 1, -1 do entries[#entries + 1] = all[i].value.requires_grad and all[i] or nil end
  if self:is_arranged_for(entries) then return end
  self.arranged, self.bucket_of = {}, {}
  self.buckets = buckets.of(entries, self.limit, math.min(FIRST_BUCKET, self.limit))
  for i, entry in ipairs(entries) do
    local p = entry.value
    self.arranged[i] = { value = p, dtype = p.dtype, device = p.device, size = p:numel() }
  end
  for _, bucket in ipairs(self.buckets) do
    for _, p in ipairs(bucket) do self.bucket_of[p] = bucket end
  end
end

---Whether the buckets of one module leave before those of another. The order in which gradients come may differ among
---the ranks, so it has no say.
---@param a tycho.Reducer
---@param b tycho.Reducer
---@return boolean
local function precedes(a, b)
  if a.expected ~= b.expected then return a.expected end
  return a.number > b.number
end

---Whether every bucket that may have to leave before this module's has left.
---@private
---@return boolean
function Reducer:has_turn()
  if not self.expected then return false end
  for other in pairs(reducers) do
    if precedes(other, self) and not (rounds[other] and #rounds[other].sent == #other.buckets) then return false end
  end
  return true
end

---A bucket's vector is its gradients, and then for each a 1 if this rank has it.
---@private
---@param round tycho.Round
function Reducer:send_next(round)
  local number = #round.sent + 1
  local bucket, parts = self.buckets[number], {}
  local present = bucket[1]:new_ones({ #bucket }, { dtype = group.reduced_dtype(bucket[1].dtype) })
  for i, p in ipairs(bucket) do
    if p.grad and p.grad.requires_grad then
      errors.raise("%s: an average of gradients has no derivative: leave out create_graph", NAME)
    end
    parts[i] = p.grad and p.grad:reshape(-1) or p:new_zeros { p:numel() }
    if not p.grad then present[i] = 0 end
  end
  table.insert(parts, present)
  round.sent[number] = ops.cat(parts)
  local text = ("averages the gradients of module %d, forward %d, %s"):format(self.number, self.forwards, bucket.label)
  group.run("sum", round.sent[number], text, { background = number < #self.buckets })
end

---@param bucket tycho.Bucket
---@param sums tycho.Tensor
local function deliver(bucket, sums)
  local sizes = table.move(bucket.sizes, 1, #bucket, 1, { [#bucket + 1] = #bucket })
  local parts, users = sums:div_(group.job(NAME).size):split(sizes), nil
  for i, p in ipairs(bucket) do
    users = users or not p.grad and parts[#parts]:tolist()
    if not p.grad and users[i] > 0 then p.grad = ops.empty_like(p) end
    if p.grad then p.grad:copy_(parts[i]:view(p.shape)) end
  end
end

---Ends the rounds of a pass. All are sent before any is delivered, since two modules may share a parameter.
---@private
function Reducer.finish()
  local _ <close> = modes.no_grad()
  local due = {}
  for reducer, round in pairs(rounds) do due[#due + 1] = round.wanted and reducer or nil end
  table.sort(due, precedes)
  for _, reducer in ipairs(due) do
    while #rounds[reducer].sent < #reducer.buckets do reducer:send_next(rounds[reducer]) end
  end
  for _, reducer in ipairs(due) do
    for number, bucket in ipairs(reducer.buckets) do deliver(bucket, rounds[reducer].sent[number]) end
    reducer.expected, reducer.averaged = false, reducer.forwards
  end
  rounds = {}
end

---The round of the pass that is running.
---@private
---@return tycho.Round
function Reducer:current()
  if pass_of_rounds ~= passes.running() then
    local failed = next(rounds)
    rounds, pass_of_rounds = {}, passes.running()
    if failed then group.wait() end
    passes.afterwards(Reducer.finish)
  end
  if not rounds[self] then
    self:arrange()
    rounds[self] = { wanted = self.expected or nil, ready = {}, missing = {}, sent = {} }
  end
  return rounds[self]
end

---Says that the running pass has reached the result of a forward outside no_sync.
function Reducer:reached()
  if passes.running() then self:current().wanted = true end
end

---@private
---@param parameter tycho.Tensor
function Reducer:arrived(parameter)
  local round = self:current()
  local bucket = self.bucket_of[parameter]
  -- A pass may enter a forward by another tensor than a result, as by a second loss that the module keeps in a field.
  if round.wanted == nil then round.wanted = self.spans[1] ~= nil and passes.crosses(self.spans) end
  if round.wanted and not bucket then
    errors.raise("%s: a tensor that was a parameter in the forward is none now, so it gets no average", NAME)
  elseif round.wanted and round.ready[parameter] then
    errors.raise("%s: a parameter got two gradients, one from a backward pass inside this one", NAME)
  end
  if not bucket or round.ready[parameter] then return end
  round.ready[parameter], round.missing[bucket] = true, (round.missing[bucket] or #bucket) - 1
  while round.missing[self.buckets[#round.sent + 1]] == 0 and self:has_turn() do
    modes.no_grad(self.send_next, self, round)
  end
end

return Reducer
