-- Reads the many forms in which people have numbers at hand.
local tycho = require "tycho"
local core = require "tycho.core"
local errors = require "tycho.errors"
local text = require "tycho.plot.text"

---@class tycho.plot.Series
---@field name string?
---@field x tycho.Tensor?
---@field y tycho.Tensor float64, on the CPU, of one dim

local series = {}

---@param where string the function and its argument
---@param list table
---@return integer
local function length(where, list)
  if getmetatable(list) then return #list end
  local count = 0
  for key in pairs(list) do
    if math.type(key) ~= "integer" then errors.raise("%s: expected a sequence, got a table with names", where) end
    if key < 1 then errors.raise("%s: got a table with the key %d, but positions start at 1", where, key) end
    count = count + 1
  end
  for position = 1, count do
    if list[position] == nil then errors.raise("%s: expected a sequence, got a hole at %d", where, position) end
  end
  return count
end

---@param value any
---@return boolean
local function is_scalar(value) return type(value) == "number" or core.is_tensor(value) and value:numel() == 1 end

---A tensor, or a sequence of numbers and one-element tensors, as a float64 tensor on the CPU.
---@param where string
---@param value any
---@return tycho.Tensor
local function numbers(where, value)
  if core.is_tensor(value) then return value:detach():cpu():double() end
  if type(value) ~= "table" then
    errors.raise("%s: expected a Tensor or a sequence, got %s", where, core.type(value))
  end
  local list = {}
  for position = 1, length(where, value) do
    local entry = value[position]
    if not is_scalar(entry) then
      errors.raise("%s: expected a number at position %d, got %s", where, position,
        core.is_tensor(entry) and "a Tensor of shape " .. tostring(entry.shape) or core.type(entry))
    end
    list[position] = type(entry) == "number" and entry or numbers(where, entry):item()
  end
  return tycho.tensor(list, { dtype = tycho.float64 })
end

---@param where string
---@param value any
---@return tycho.Tensor
function series.vector(where, value)
  local values = numbers(where, value)
  if values:squeeze().ndim > 1 then errors.raise("%s: expected one dim, got the shape %s", where, values.shape) end
  return values:reshape(-1)
end

---Appends the series in a tensor, a sequence of numbers or `{ x = ..., y = ... }`: one, or a matrix's columns.
---@param list tycho.plot.Series[]
---@param where string
---@param value any
---@param name string?
---@param flat boolean? all of a tensor is one series
local function add(list, where, value, name, flat)
  local x = nil
  if not flat and type(value) == "table" and rawget(value, "y") ~= nil then
    for key in pairs(value) do
      if key ~= "x" and key ~= "y" then errors.raise("%s: expected only 'x' and 'y', got '%s'", where, key) end
    end
    x, value = value.x and series.vector(where .. ": x", value.x), value.y
  end
  local values = numbers(where, value)
  values = (flat or values:squeeze().ndim < 2 or values:numel() == 0) and values:reshape(values:numel(), 1)
    or values:squeeze()
  if values.ndim > 2 then
    errors.raise("%s: expected 1 or 2 dims, got the shape %s; for pictures there is plot.image", where, values.shape)
  end
  for column = 1, values:size(2) do
    local numbered = values:size(2) > 1 and (name and name .. " " or "") .. column
    table.insert(list, { name = numbered or name, x = x, y = values:select(2, column) })
  end
end

---Whether a table is `{ x = ..., y = ... }` and no more.
---@param value table
---@return boolean
local function is_pair(value)
  for key in pairs(value) do
    if key ~= "x" and key ~= "y" then return false end
  end
  return value.x ~= nil and value.y ~= nil
end

---The series in one series, a sequence of them or a table of them by name.
---@param where string
---@param value tycho.Tensor|table
---@param flat boolean?
---@return tycho.plot.Series[]
function series.read(where, value, flat)
  local list = {}
  local plain = type(value) == "table" and not getmetatable(value)
  if plain and type(next(value)) == "string" and (flat or not is_pair(value)) then
    for key in pairs(value) do
      if type(key) ~= "string" then errors.raise("%s: expected a sequence or a table of names, got both", where) end
    end
    for _, name in ipairs(text.sorted_names(value)) do
      add(list, ("%s: series '%s'"):format(where, text.clean(name)), value[name], name, flat)
    end
  elseif plain and (type(value[1]) == "table" or core.is_tensor(value[1]) and not is_scalar(value[1])) then
    for position = 1, length(where, value) do
      local name = #value > 1 and tostring(position) or nil
      add(list, ("%s: series %d"):format(where, position), value[position], name, flat)
    end
  else
    add(list, where, value, nil, flat)
  end
  return list
end

---The keyword `labels`, as clean texts.
---@param fname string
---@param labels (string|number)[]|tycho.Tensor
---@param count integer how many there must be
---@return string[]
function series.labels(fname, labels, count)
  local list = core.is_tensor(labels) and labels:reshape(-1):tolist() or labels
  if #list ~= count then errors.raise("%s: 'labels': expected %d, got %d", fname, count, #list) end
  local cleaned = {}
  for position, label in ipairs(list) do
    if type(label) ~= "string" and type(label) ~= "number" then
      errors.raise("%s: 'labels': expected a string at position %d, got %s", fname, position, core.type(label))
    end
    cleaned[position] = text.clean(tostring(label))
  end
  return cleaned
end

---The least and the greatest element of some tensors; nil if they are all empty.
---@param tensors tycho.Tensor[]
---@return number? low
---@return number? high
function series.extent(tensors)
  local low, high = nil, nil
  for _, values in ipairs(tensors) do
    if values:numel() > 0 then
      local least, greatest = values:aminmax()
      low, high = math.min(low or math.huge, least:item()), math.max(high or -math.huge, greatest:item())
    end
  end
  return low, high
end

return series
