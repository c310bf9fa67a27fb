-- A sampler is anything with `#sampler` and `sampler:iter()`, which gives positions; or a sequence or a vector of them.
local class = require "tycho.class"
local core = require "tycho.core"
local create = require "tycho.tensor.create"
local errors = require "tycho.errors"
local ops = require("tycho.ops").ops
local signature = require "tycho.signature"

local samplers = {}

---Makes a class whose instances are walked with `:iter()`, and refuse every other way with a message that says so.
---@param name string
---@return table
function samplers.iterable(name)
  local Class = class.new(name)
  local function refuse(instance)
    errors.raise("%s is no sequence and no iterator: write `for ... in x:iter() do`", class.name(instance))
  end
  Class.__pairs, Class.__call = refuse, refuse
  function Class:__index(key)
    if math.type(key) then refuse(self) end
  end
  return Class
end

---@param list any[]
---@return fun(): any
local function each(list)
  local position = 0
  return function()
    position = position + 1
    return list[position]
  end
end

---Raises unless `value` is a sampler.
---@param name string
---@param parameter string
---@param value any
function samplers.check(name, parameter, value)
  if core.is_tensor(value) then
    if value.ndim > 0 and not value:is_floating_point() then return end
  elseif type(value) == "table" and (errors.is_callable(value.iter) or value[1] ~= nil or next(value) == nil) then
    return
  end
  errors.raise("%s: '%s': expected positions, or something with :iter() that gives them, got %s", name, parameter,
    class.describe(value))
end

---Starts a pass over any kind of sampler.
---@param sampler any
---@return fun(): any step which keeps returning nil at the end
function samplers.iterate(sampler)
  if core.is_tensor(sampler) then return each(sampler:tolist()) end
  if not sampler.iter then return each(sampler) end
  local step, state, control = sampler:iter()
  local ended = false
  return function()
    if ended then return nil end
    control = step(state, control)
    ended = control == nil
    return control
  end
end

---@param name string
---@param parameter string
---@param count integer?
local function check_positive(name, parameter, count)
  if count and count < 1 then errors.raise("%s: '%s': expected at least 1, got %d", name, parameter, count) end
end

---Every position in order.
local SequentialSampler = samplers.iterable "SequentialSampler"
samplers.SequentialSampler = SequentialSampler

function SequentialSampler:init(data_source) self.data_source = data_source end

function SequentialSampler:__len() return #self.data_source end

function SequentialSampler:iter()
  local position, count = 0, #self
  return function()
    position = position + 1
    return position <= count and position or nil
  end
end

---Positions in a new random order on each pass.
local RandomSampler = samplers.iterable "RandomSampler"
samplers.RandomSampler = RandomSampler

local read_random = signature("RandomSampler",
  "data_source: any, replacement?: boolean, num_samples?: integer, generator?: Generator")

---@param ... any data_source, replacement, num_samples, generator
function RandomSampler:init(...)
  local source, replacement, num_samples, generator = read_random(...)
  if type(source) ~= "table" and core.type(source) ~= "userdata" and not core.is_tensor(source) then
    errors.argument("RandomSampler", 1, "data_source", "a dataset", source)
  end
  check_positive("RandomSampler", "num_samples", num_samples)
  if #source == 0 then errors.raise("RandomSampler: expected at least 1 sample to draw from, got an empty dataset") end
  self.data_source, self.replacement, self.num_samples, self.generator =
    source, replacement or false, num_samples, generator
end

function RandomSampler:__len() return self.num_samples or #self.data_source end

---@return fun(): integer?
function RandomSampler:iter()
  local size, count, random = #self.data_source, #self, { generator = self.generator }
  errors.check_room("RandomSampler", "num_samples", count, 16)
  if self.replacement then return each(ops.randint(1, size + 1, { count }, random):tolist()) end
  local positions = {}
  while #positions < count and size > 0 do
    table.move(ops.randperm(size, random):tolist(), 1, math.min(size, count - #positions), #positions + 1, positions)
  end
  return each(positions)
end

---Positions drawn in proportion to their weights.
local WeightedRandomSampler = samplers.iterable "WeightedRandomSampler"
samplers.WeightedRandomSampler = WeightedRandomSampler

local read_weighted = signature("WeightedRandomSampler",
  "weights: Tensor|list, num_samples: integer, replacement?: boolean, generator?: Generator")

---@param ... any weights, num_samples, replacement, generator
function WeightedRandomSampler:init(...)
  local weights, num_samples, replacement, generator = read_weighted(...)
  check_positive("WeightedRandomSampler", "num_samples", num_samples)
  weights = create.as_tensor(weights, { dtype = core.dtypes.float64 }):detach()
  if weights.ndim ~= 1 then
    errors.raise("WeightedRandomSampler: argument 1 'weights': expected a vector, got the shape %s", weights.shape)
  end
  self.weights, self.num_samples, self.replacement, self.generator =
    weights, num_samples, replacement ~= false, generator
end

function WeightedRandomSampler:__len() return self.num_samples end

---@return fun(): integer?
function WeightedRandomSampler:iter()
  return each(self.weights:multinomial(self.num_samples, self.replacement, { generator = self.generator }):tolist())
end

---Another sampler's positions, as sequences of `batch_size`.
local BatchSampler = samplers.iterable "BatchSampler"
samplers.BatchSampler = BatchSampler

local read_batches = signature("BatchSampler", "sampler: any, batch_size: integer, drop_last?: boolean")

---@param ... any sampler, batch_size, drop_last
function BatchSampler:init(...)
  local sampler, batch_size, drop_last = read_batches(...)
  samplers.check("BatchSampler", "sampler", sampler)
  check_positive("BatchSampler", "batch_size", batch_size)
  self.sampler, self.batch_size, self.drop_last = sampler, batch_size, drop_last or false
end

function BatchSampler:__len()
  local count, size = #self.sampler, self.batch_size
  return count // size + (not self.drop_last and count % size > 0 and 1 or 0)
end

---@return fun(): integer[]?
function BatchSampler:iter()
  local step, size = samplers.iterate(self.sampler), self.batch_size
  return function()
    local batch = {}
    for i = 1, size do
      batch[i] = step()
      if batch[i] == nil then return i > 1 and not self.drop_last and batch or nil end
    end
    return batch
  end
end

return samplers
