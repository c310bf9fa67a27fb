-- Declares a layer from the signature of its constructor.
local Module = require "tycho.nn.module"
local core = require "tycho.core"
local errors = require "tycho.errors"
local signature = require "tycho.signature"

---@class tycho.nn.Layer
---@field arguments string as `signature` takes them; each becomes a field
---@field defaults table<string, any>?
---@field setup (fun(self: tycho.nn.Module, options: table))? checks the fields and makes the parameters
---@field forward fun(self: tycho.nn.Module, ...: any): ...
---@field reset_parameters (fun(self: tycho.nn.Module))? called after `setup`

-- These arguments go to `setup` and become no fields: they say how to make parameters.
local OPTIONS = { bias = true, device = true, dtype = true }

local layer = {
  ---What even the smallest layer with parameters takes.
  LEAST_BYTES = 1024,
}

---@param value any
---@return string
local function show(value)
  if type(value) == "string" then return ("%q"):format(value) end
  if type(value) ~= "table" then return tostring(value) end
  local parts = {}
  for i, element in ipairs(value) do parts[i] = tostring(element) end
  return "{" .. table.concat(parts, ", ") .. "}"
end

---Whether a setting is `default`, or a list of nothing else.
---@param value any
---@param default any
---@return boolean
local function is_default(value, default)
  if type(value) ~= "table" then return value == default end
  for _, element in ipairs(value) do
    if element ~= default then return false end
  end
  return true
end

---Makes the class. Tensors among the arguments become buffers, and `tostring` shows what differs from the defaults.
---@param name string
---@param definition tycho.nn.Layer
---@return table
function layer.define(name, definition)
  local Layer, read = Module:extend(name), signature(name, definition.arguments)
  local defaults, names, tensors = definition.defaults or {}, {}, {}
  for argument, types in definition.arguments:gmatch "([%w_]+)%??: ([%w|]+)" do
    table.insert(names, argument)
    tensors[argument] = types == "Tensor"
  end

  function Layer:init(...)
    local values, options = { read(...) }, {}
    for position, argument in ipairs(names) do
      local value = values[position]
      if value == nil then value = defaults[argument] end
      if tensors[argument] then
        self:register_buffer(argument, value)
      else
        (OPTIONS[argument] and options or self)[argument] = value
      end
    end
    if definition.setup then definition.setup(self, options) end
    if definition.reset_parameters then self:reset_parameters() end
  end

  function Layer:extra_repr()
    local parts = {}
    for _, argument in ipairs(names) do
      local value = self[argument]
      if argument == "bias" then value = value == true or core.is_tensor(value) end
      if value ~= nil and not tensors[argument] and not is_default(value, defaults[argument]) then
        table.insert(parts, argument .. "=" .. show(value))
      end
    end
    return table.concat(parts, ", ")
  end

  Layer.forward, Layer.reset_parameters = definition.forward, definition.reset_parameters
  return Layer
end

---Raises unless each of these fields is at least `least`.
---@param name string the layer
---@param module tycho.nn.Module
---@param least integer
---@param ... string
function layer.check_least(name, module, least, ...)
  for _, field in ipairs { ... } do
    if module[field] < least then
      errors.raise("%s: '%s': expected at least %d, got %d", name, field, least, module[field])
    end
  end
end

---Raises unless the field is a probability.
---@param name string the layer
---@param module tycho.nn.Module
---@param field string
function layer.check_probability(name, module, field)
  if not (module[field] >= 0 and module[field] <= 1) then
    errors.raise("%s: '%s': expected a probability from 0 to 1, got %s", name, field, module[field])
  end
end

---A setting with one integer for each spatial dim, from one integer or from a list.
---@param name string the layer
---@param field string
---@param value integer|integer[]
---@param dims integer
---@param least integer
---@return integer[]
function layer.per_dim(name, field, value, dims, least)
  local list = type(value) == "table" and value or { value }
  local sizes = {}
  for dim = 1, dims do
    local size = list[#list == 1 and 1 or dim]
    sizes[dim] = math.type(size) and math.tointeger(size)
    if not sizes[dim] or sizes[dim] < least or #list > dims then
      errors.raise("%s: '%s': expected an integer of at least %d, or a list of %d, got %s", name, field, least, dims,
        show(value))
    end
  end
  return sizes
end

return layer
