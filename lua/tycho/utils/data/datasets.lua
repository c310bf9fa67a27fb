-- A dataset is anything with `#dataset` and `dataset:get(i)`, which returns a sample's fields.
local class = require "tycho.class"
local core = require "tycho.core"
local create = require "tycho.tensor.create"
local errors = require "tycho.errors"
local modes = require "tycho.modes"
local ops = require("tycho.ops").ops
local signature = require "tycho.signature"

---@alias tycho.Dataset any

local datasets = {}

---Raises unless `value` is a dataset.
---@param name string
---@param place string how the message refers to it
---@param value any
function datasets.check(name, place, value)
  local metatable = debug.getmetatable(value)
  local indexable = type(value) == "table" or type(value) == "userdata" and core.type(value) == "userdata"
    and metatable and metatable.__index
  if not (indexable and errors.is_callable(value.get)) then
    errors.raise("%s: %s: expected a dataset, which has #dataset and dataset:get(i), got %s%s", name, place,
      class.describe(value), core.is_tensor(value) and "; wrap it in TensorDataset" or "")
  elseif not (metatable and metatable.__len) and rawlen(value) == 0 then
    errors.raise("%s: %s: the dataset has no length: give its metatable a __len", name, place)
  end
end

---`index` counted from the start, if it is a position among `count` samples.
---@param name string?
---@param index any an integer, or a tensor of one
---@param count integer
---@return integer
local function position_of(name, index, count)
  if math.type(index) == "integer" and index >= 1 and index <= count then return index end
  if core.is_tensor(index) and index:numel() == 1 and not index:is_floating_point() then
    index = modes.assume(index)
  end
  local whole = math.type(index) and math.tointeger(index)
  if not whole or whole == 0 or whole > count or whole < -count then
    errors.raise("%s: expected a position from 1 to %d, got %s%s", name, count,
      math.type(index) and index or core.type(index), whole == 0 and " (positions start at 1)" or "")
  end
  ---@cast whole integer
  return whole < 0 and whole + count + 1 or whole
end

---The same for the argument of a dataset's `get`.
---@param dataset table
---@param index any
---@return integer
local function position_in(dataset, index)
  local count = #dataset
  if math.type(index) == "integer" and index >= 1 and index <= count then return index end
  return position_of(class.name(dataset) .. ".get: argument 2 'index'", class.unnamed(index, "index"), count)
end

---@param name string
---@return table
local function dataset_class(name)
  local Dataset = class.new(name)
  function Dataset:__index(key)
    if math.type(key) then errors.raise("%s: a sample is read with dataset:get(i)", class.name(self)) end
  end
  return Dataset
end

---Sample i is slice i of each tensor.
local TensorDataset = dataset_class "TensorDataset"
datasets.TensorDataset = TensorDataset

---@param ... tycho.Tensor of the same size in dim 1
function TensorDataset:init(...)
  local tensors = { ... }
  for position = 1, math.max(select("#", ...), 1) do
    local tensor = tensors[position]
    if not core.is_tensor(tensor) then errors.argument("TensorDataset", position, "tensors", "Tensor", tensor) end
    if tensor.ndim == 0 then errors.raise("TensorDataset: argument %d: expected at least 1 dim, got 0", position) end
    if #tensor ~= #tensors[1] then
      errors.raise("TensorDataset: argument %d: expected %d samples, as in the first tensor, got %d", position,
        #tensors[1], #tensor)
    end
  end
  self.tensors = tensors
end

function TensorDataset:__len() return #self.tensors[1] end

---@param index integer
---@return tycho.Tensor ...
function TensorDataset:get(index)
  local position, fields = position_in(self, index), {}
  for i, tensor in ipairs(self.tensors) do fields[i] = tensor[position] end
  return table.unpack(fields)
end

---Some samples of another dataset.
local Subset = dataset_class "Subset"
datasets.Subset = Subset

local read_subset = signature("Subset", "dataset: any, indices: table|Tensor")

---@param ... any the dataset, and positions in it: a sequence or a vector
function Subset:init(...)
  local dataset, indices = read_subset(...)
  datasets.check("Subset", "argument 1 'dataset'", dataset)
  if core.is_tensor(indices) then
    if indices.ndim ~= 1 or indices:is_floating_point() then
      errors.raise("Subset: argument 2 'indices': expected a vector of integers, got %s %s", indices.dtype,
        indices.shape)
    end
    indices = indices:tolist()
  end
  local positions, count = {}, #dataset
  for i = 1, #indices do positions[i] = position_of("Subset: argument 2 'indices'", indices[i], count) end
  self.dataset, self.indices = dataset, positions
end

function Subset:__len() return #self.indices end

---@param index integer
---@return any ...
function Subset:get(index) return self.dataset:get(self.indices[position_in(self, index)]) end

---Several datasets, one after another.
local ConcatDataset = dataset_class "ConcatDataset"
datasets.ConcatDataset = ConcatDataset

local read_parts = signature("ConcatDataset", "datasets: list")

---@param ... any a sequence of datasets
function ConcatDataset:init(...)
  local parts, total = read_parts(...), 0
  if not class.is_plain(parts) or #parts == 0 then
    errors.raise("ConcatDataset: argument 1 'datasets': expected a sequence of at least one dataset")
  end
  self.datasets, self.cumulative_sizes = {}, {}
  for i = 1, #parts do
    datasets.check("ConcatDataset", "item " .. i, parts[i])
    total = total + #parts[i]
    self.datasets[i], self.cumulative_sizes[i] = parts[i], total
  end
end

function ConcatDataset:__len() return self.cumulative_sizes[#self.cumulative_sizes] end

---@param index integer
---@return any ...
function ConcatDataset:get(index)
  local position, ends = position_in(self, index), self.cumulative_sizes
  local low, high = 1, #ends
  while low < high do
    local middle = (low + high) // 2
    if ends[middle] < position then low = middle + 1 else high = middle end
  end
  return self.datasets[low]:get(position - (ends[low - 1] or 0))
end

---The fields of a batch with one `index_select` each, if the samples are known to be slices of tensors.
---@param dataset tycho.Dataset
---@param indices any[]
---@return tycho.Tensor[]?
function datasets.gather(dataset, indices)
  local get = dataset.get -- a subclass with a `get` of its own must be asked for each sample
  if get ~= TensorDataset.get and get ~= Subset.get then return nil end
  local name, count, positions = class.name(dataset), #dataset, {}
  for i = 1, #indices do positions[i] = position_of(name, indices[i], count) end
  if get == Subset.get then
    for i = 1, #positions do positions[i] = dataset.indices[positions[i]] end
    return datasets.gather(dataset.dataset, positions)
  end
  local index, fields = create.tensor(positions), {}
  for i, tensor in ipairs(dataset.tensors) do fields[i] = tensor:index_select(1, index:to(tensor.device)) end
  return fields
end

---The size of each part, from counts that add up to `total` or from fractions that add up to 1.
---@param lengths any[]
---@param total integer
---@return integer[]
local function part_sizes(lengths, total)
  local sum, whole, sizes = 0.0, true, {} -- a float cannot wrap around
  for i = 1, #lengths do
    if not (math.type(lengths[i]) and lengths[i] >= 0) then
      errors.raise("random_split: argument 2 'lengths': item %d: expected a number of 0 or more, got %s", i, lengths[i])
    end
    sizes[i] = math.tointeger(lengths[i])
    sum, whole = sum + lengths[i], whole and sizes[i] ~= nil
  end
  if math.abs(sum - 1) <= 1e-9 then
    local left = total
    for i = 1, #lengths do
      sizes[i] = math.floor(lengths[i] * total)
      left = left - sizes[i]
    end
    for i = 0, left - 1 do sizes[i % #sizes + 1] = sizes[i % #sizes + 1] + 1 end
  elseif not whole or sum ~= total then
    errors.raise("random_split: argument 2 'lengths': expected counts that add up to %d, or fractions that add up "
      .. "to 1, got a sum of %.15g", total, sum)
  end
  return sizes
end

local read_split = signature("random_split", "dataset: any, lengths: list, generator?: Generator")

---Deals the samples at random into subsets.
---@param ... any dataset, lengths (counts or fractions), generator
---@return tycho.Dataset[]
function datasets.random_split(...)
  local dataset, lengths, generator = read_split(...)
  datasets.check("random_split", "argument 1 'dataset'", dataset)
  local sizes = part_sizes(lengths, #dataset)
  local order, parts, taken = ops.randperm(#dataset, { generator = generator }):tolist(), {}, 0
  for i, size in ipairs(sizes) do
    parts[i], taken = Subset(dataset, table.move(order, taken + 1, taken + size, 1, {})), taken + size
  end
  return parts
end

return datasets
