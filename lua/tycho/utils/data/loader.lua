-- DataLoader: walks a dataset in batches.
local core = require "tycho.core"
local datasets = require "tycho.utils.data.datasets"
local default_collate = require "tycho.utils.data.collate"
local errors = require "tycho.errors"
local samplers = require "tycho.utils.data.samplers"
local signature = require "tycho.signature"

local DataLoader = samplers.iterable "DataLoader"

local read = signature("DataLoader", "dataset: any, batch_size?: integer|boolean, shuffle?: boolean, "
  .. "sampler?: table|Tensor, batch_sampler?: table|Tensor, num_workers?: integer, collate_fn?: function, "
  .. "pin_memory?: boolean, drop_last?: boolean, *, generator?: Generator, timeout?: number, "
  .. "worker_init_fn?: function, prefetch_factor?: integer, persistent_workers?: boolean, in_order?: boolean")

---@param ... any the dataset, then PyTorch's settings; pin_memory and those of workers change nothing
function DataLoader:init(...)
  local dataset, batch_size, shuffle, sampler, batch_sampler, _, collate_fn, _, drop_last, generator = read(...)
  datasets.check("DataLoader", "argument 1 'dataset'", dataset)
  if batch_size == true or batch_size and batch_size < 1 then
    errors.raise("DataLoader: argument 2 'batch_size': expected at least 1, or false for no batches, got %s",
      batch_size)
  elseif sampler and shuffle then
    errors.raise("DataLoader: 'sampler' sets the order, so 'shuffle' cannot be given too")
  elseif batch_sampler and ((batch_size ~= nil and batch_size ~= 1) or shuffle or sampler or drop_last) then
    errors.raise("DataLoader: 'batch_sampler' cannot be given with 'batch_size', 'shuffle', 'sampler' or 'drop_last'")
  elseif batch_size == false and drop_last then
    errors.raise("DataLoader: 'drop_last' needs batches, but 'batch_size' is false")
  end
  sampler = sampler or shuffle and samplers.RandomSampler(dataset, { generator = generator })
    or samplers.SequentialSampler(dataset)
  samplers.check("DataLoader", "sampler", sampler)
  if batch_sampler then
    samplers.check("DataLoader", "batch_sampler", batch_sampler)
  elseif batch_size ~= false then
    self.batch_size = batch_size or 1
    batch_sampler = samplers.BatchSampler(sampler, self.batch_size, drop_last)
  end
  self.dataset, self.sampler, self.batch_sampler, self.collate_fn = dataset, sampler, batch_sampler, collate_fn
  self.drop_last, self.generator = drop_last or false, generator
end

---The number of batches in a pass.
function DataLoader:__len() return #(self.batch_sampler or self.sampler) end

---A sample's fields. A nil among them would end the loop, or shift the rest, in silence.
---@param dataset tycho.Dataset
---@param index any
---@return any[]
local function fields_of(dataset, index)
  local fields = table.pack(dataset:get(index))
  for position = 1, math.max(fields.n, 1) do
    if fields[position] == nil then
      errors.raise("DataLoader: dataset:get(%s) returned nil as field %d", index, position)
    end
  end
  fields.n = nil
  return fields
end

---A sample as a `collate_fn` sees it: its only field, or the sequence of them.
---@param fields any[]
---@return any
local function as_sample(fields)
  if #fields == 1 then return fields[1] end
  return fields
end

local function some(first, ...)
  if first == nil then errors.raise("DataLoader: 'collate_fn' returned nil, which would end the loop") end
  return first, ...
end

---@param loader table
---@param indices any a batch of positions
---@return any ...
local function fetch_batch(loader, indices)
  if core.is_tensor(indices) then indices = indices:tolist() end
  if type(indices) ~= "table" or #indices == 0 then
    errors.raise("DataLoader: 'batch_sampler': expected sequences of at least one position, got %s",
      type(indices) == "table" and "an empty one" or core.type(indices))
  end
  local dataset, collate_fn = loader.dataset, loader.collate_fn
  local gathered = not collate_fn and datasets.gather(dataset, indices)
  if gathered then return table.unpack(gathered) end
  local samples = {}
  for i = 1, #indices do
    samples[i] = fields_of(dataset, indices[i])
    if collate_fn then samples[i] = as_sample(samples[i]) end
  end
  return some((collate_fn or default_collate)(samples))
end

---@param loader table
---@param index any
---@return any ...
local function fetch_sample(loader, index)
  local fields = fields_of(loader.dataset, index)
  if loader.collate_fn then return some(loader.collate_fn(as_sample(fields))) end
  return table.unpack(fields)
end

---Starts a pass: `for x, y in loader:iter() do`.
---@return fun(): any, ...
function DataLoader:iter()
  local step = samplers.iterate(self.batch_sampler or self.sampler)
  local fetch = self.batch_sampler and fetch_batch or fetch_sample
  return function()
    local drawn = step()
    if drawn == nil then return nil end
    return fetch(self, drawn)
  end
end

return DataLoader
