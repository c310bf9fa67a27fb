-- Averages parameters' gradients over the ranks. A bucket leaves as soon as its gradients are in, while the backward
-- pass goes on. Every rank sends every bucket, in the same order, so a parameter that some ranks did not use is no
-- special case.
local buckets = require "tycho.distributed.buckets"
local errors = require "tycho.errors"
local group = require "tycho.distributed.group"
local modes = require "tycho.modes"
local ops = require("tycho.ops").ops
local passes = require "tycho.autograd.passes"

local FIRST_BUCKET = 1 << 20 -- bytes; a small one leaves early

---@class tycho.Round the averaging of one backward pass
---@field pass integer
---@field wanted boolean the pass comes from a forward outside no_sync
---@field ready table<tycho.Tensor, boolean>
---@field missing table<tycho.Bucket, integer> how many of its gradients are still to come
---@field sent tycho.Tensor[] the vector of each bucket so far

---@class tycho.Reducer
---@field limit number the bytes of a bucket
---@field forwards integer those outside no_sync, which every rank must count alike
---@field expected boolean the last forward was one of them, and no averaging has followed
---@field private watched table[] for each parameter: it, its dtype, device and size, and its hook
---@field private buckets tycho.Bucket[]
---@field private round tycho.Round?
local Reducer = {}
Reducer.__index = Reducer

---@param limit number
---@return tycho.Reducer
function Reducer.new(limit)
  return setmetatable({ limit = limit, forwards = 0, expected = false, watched = {}, buckets = {} }, Reducer)
end

---@private
---@param parameters tycho.Tensor[]
---@return boolean
function Reducer:watches(parameters)
  for i, entry in ipairs(self.watched) do
    local p = parameters[i]
    if p ~= entry[1] or p.dtype ~= entry[2] or p.device ~= entry[3] or p:numel() ~= entry[4] then return false end
  end
  return #parameters == #self.watched
end

---Follows the parameters that require grad, which may have been frozen, thawed, moved or added since the last time.
---@param all tycho.Tensor[]
function Reducer:watch(all)
  local parameters = {} -- from the last, as gradients tend to come
  for i = #all, 1, -1 do parameters[#parameters + 1] = all[i].requires_grad and all[i] or nil end
  if self:watches(parameters) then return end
  for _, entry in ipairs(self.watched) do entry.hook:remove() end
  self.watched, self.buckets = {}, buckets.of(parameters, self.limit, math.min(FIRST_BUCKET, self.limit))
  local bucket_of = {}
  for _, bucket in ipairs(self.buckets) do
    for _, p in ipairs(bucket) do bucket_of[p] = bucket end
  end
  local function arrived(p) self:arrived(p, bucket_of[p]) end
  for i, p in ipairs(parameters) do
    self.watched[i] = { p, p.dtype, p.device, p:numel(), hook = p:register_post_accumulate_grad_hook(arrived) }
  end
end

---The round of the pass that is running.
---@private
---@return tycho.Round
function Reducer:current()
  local pass = passes.running()
  if self.round and self.round.pass == pass then return self.round end
  if self.round then group.wait() end -- the last pass ended in an error
  local round = { pass = pass, wanted = self.expected, ready = {}, missing = {}, sent = {} }
  self.round = round
  passes.afterwards(function() self:finish(round) end)
  return round
end

---Says that the running pass has reached the result of a forward outside no_sync.
function Reducer:reached()
  if passes.running() then self:current().wanted = true end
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
      errors.raise "DistributedDataParallel: an average of gradients has no derivative: leave out create_graph"
    end
    parts[i] = p.grad and p.grad:reshape(-1) or p:new_zeros { p:numel() }
    if not p.grad then present[i] = 0 end
  end
  table.insert(parts, present)
  round.sent[number] = ops.cat(parts)
  group.run("sum", round.sent[number], ("averages the gradients of forward %d, %s"):format(self.forwards, bucket.label),
    { background = number < #self.buckets })
end

---@private
---@param parameter tycho.Tensor
---@param bucket tycho.Bucket
function Reducer:arrived(parameter, bucket)
  local round = self:current()
  if round.ready[parameter] and round.wanted then
    errors.raise "DistributedDataParallel: a parameter got two gradients, one from a backward pass inside this one"
  end
  round.missing[bucket] = (round.missing[bucket] or #bucket) - (round.ready[parameter] and 0 or 1)
  round.ready[parameter] = true
  while round.wanted and round.missing[self.buckets[#round.sent + 1]] == 0 do
    modes.no_grad(self.send_next, self, round)
  end
end

---@param bucket tycho.Bucket
---@param sums tycho.Tensor
local function deliver(bucket, sums)
  local sizes = table.move(bucket.sizes, 1, #bucket, 1, { [#bucket + 1] = #bucket })
  local parts, users = sums:div_(group.job "DistributedDataParallel".size):split(sizes), nil
  for i, p in ipairs(bucket) do
    users = users or not p.grad and parts[#parts]:tolist()
    if not p.grad and users[i] > 0 then p.grad = ops.empty_like(p) end
    if p.grad then p.grad:copy_(parts[i]:view(p.shape)) end
  end
end

---@private
---@param round tycho.Round
function Reducer:finish(round)
  local _ <close> = modes.no_grad()
  if round.wanted and next(round.ready) then
    while #round.sent < #self.buckets do self:send_next(round) end
    for number, bucket in ipairs(self.buckets) do deliver(bucket, round.sent[number]) end
    self.expected = false
  end
  self.round = nil
end

return Reducer
