-- default_collate: makes one batch of several samples.
local class = require "tycho.class"
local core = require "tycho.core"
local create = require "tycho.tensor.create"
local errors = require "tycho.errors"
local ops = require("tycho.ops").ops

---What must be the same in every sample.
---@param value any
---@return string
local function form(value)
  return core.is_tensor(value) and ("a tensor of the shape %s"):format(value.shape) or core.type(value)
end

---@param column any[] the same part of each sample
---@param count integer
---@param path string which part, for messages
---@param depth integer?
---@return any
local function collate(column, count, path, depth)
  local first = column[1]
  local kind, shape = core.type(first), core.is_tensor(first) and first.shape
  for i = 2, count do
    if core.type(column[i]) ~= kind or shape and column[i].shape ~= shape then
      errors.raise("default_collate: sample %d%s: expected %s, as in the first sample, got %s", i, path, form(first),
        form(column[i]))
    end
  end
  if shape then return ops.stack(column) end
  if kind == "number" or kind == "boolean" then return create.tensor(column) end
  if kind == "string" then return column end
  if kind ~= "table" or class.name(first) then
    errors.raise("default_collate: sample 1%s: expected a tensor, a number, a boolean, a string or a table of them, "
      .. "got %s", path, class.describe(first))
  end
  local batch = {}
  for i = 1, count do
    for key in pairs(column[i]) do
      if batch[key] == nil then
        local parts = {}
        for j = 1, count do parts[j] = column[j][key] end
        batch[key] = collate(parts, count, ("%s, field %s"):format(path, key), errors.deeper("default_collate", depth))
      end
    end
  end
  return batch
end

---Stacks tensors, makes a vector of numbers or booleans and a sequence of strings, and does so for each key of tables.
---Samples that are sequences give one result for each field.
---@param batch any[] the samples
---@return any ...
local function default_collate(batch)
  batch = class.unnamed(batch, "batch")
  if not class.is_plain(batch) then errors.argument("default_collate", 1, "batch", "a sequence of samples", batch) end
  if #batch == 0 then errors.raise("default_collate: argument 1 'batch': expected at least one sample, got none") end
  local result, count = collate(batch, #batch, ""), 0
  if type(batch[1]) ~= "table" then return result end
  for _ in pairs(result) do count = count + 1 end
  for position = 1, math.max(count, 1) do
    if result[position] == nil then return result end
  end
  return table.unpack(result)
end

return default_collate
