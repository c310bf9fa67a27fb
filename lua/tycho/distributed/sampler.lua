-- tycho.utils.data.DistributedSampler
local core = require "tycho.core"
local errors = require "tycho.errors"
local group = require "tycho.distributed.group"
local ops = require("tycho.ops").ops
local samplers = require "tycho.utils.data.samplers"
local signature = require "tycho.signature"

local NAME = "DistributedSampler"

---One rank's share of the positions. To make the shares equal, the last are dropped or the first repeated.
local Sampler = samplers.iterable(NAME)

local read = signature(NAME,
  "dataset: any, num_replicas?: integer, rank?: integer, shuffle?: boolean, seed?: integer, drop_last?: boolean")

---@param ... any dataset, num_replicas, rank, shuffle, seed, drop_last
function Sampler:init(...)
  local dataset, replicas, rank, shuffle, seed, drop_last = read(...)
  if type(dataset) ~= "table" and type(dataset) ~= "userdata" then
    errors.argument(NAME, 1, "dataset", "a dataset", dataset)
  end
  replicas, rank = replicas or group.job(NAME).size, rank or group.job(NAME).rank
  if rank < 0 or rank >= replicas then
    errors.raise("%s: expected a rank from 0 to num_replicas - 1, got %d of %d", NAME, rank, replicas)
  end
  self.dataset, self.num_replicas, self.rank, self.epoch = dataset, replicas, rank, 0
  self.shuffle, self.seed, self.drop_last = shuffle ~= false, seed or 0, drop_last or false
end

local read_epoch = signature("set_epoch", "self: any, epoch: integer")

---Chooses the order of the next passes. Every rank must give the same epoch.
---@param ... any epoch
function Sampler:set_epoch(...) self.epoch = select(2, read_epoch(self, ...)) end

function Sampler:__len()
  return (#self.dataset + (self.drop_last and 0 or self.num_replicas - 1)) // self.num_replicas
end

---@return fun(): integer?
function Sampler:iter()
  local size = #self.dataset
  local turns = (ops.arange(#self) * self.num_replicas + self.rank) % math.max(size, 1) + 1
  if not self.shuffle then return samplers.iterate(turns) end
  return samplers.iterate(ops.randperm(size, { generator = core.new_generator(self.seed + self.epoch) })[turns])
end

return Sampler
