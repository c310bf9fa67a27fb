-- PyTorch's calling convention for functions that are written in Lua: parameters by position, then any of them by
-- name in one last table.
local core = require "tycho.core"
local errors = require "tycho.errors"

---@type table<string, fun(value: any): boolean>
local TYPES = {
  any = function() return true end,
  boolean = function(value) return type(value) == "boolean" end,
  number = function(value) return type(value) == "number" end,
  integer = function(value) return type(value) == "number" and math.tointeger(value) ~= nil end,
  string = function(value) return type(value) == "string" end,
  table = function(value) return type(value) == "table" end,
  list = function(value) return type(value) == "table" end,
  ["function"] = errors.is_callable,
  Tensor = core.is_tensor,
  dtype = function(value) return core.type(value) == "dtype" end,
  Generator = function(value) return core.type(value) == "Generator" end,
}

-- Parameters of the type table that take only sequences, so that their own name in a last table makes it keywords.
local SEQUENCES = { inputs = true, primals = true, tangents = true, models = true, batch_shape = true, indices = true }

local WORDS = { any = "a value", list = "sequence" } -- for messages

---@class tycho.signature.Parameter
---@field name string
---@field types string[]
---@field takes table<string, boolean>
---@field optional boolean

---@param text string
---@return tycho.signature.Parameter[] parameters
---@return integer positional how many of them can be given by position
local function parse(text)
  local parameters, positional = {}, nil
  for entry in text:gmatch "[^,]+" do
    local name, mark, types = entry:match "([%w_]+)(%??): ([%w|]+)"
    if name then
      local parameter = { name = name, optional = mark == "?", types = {}, takes = {} }
      for word in types:gmatch "%w+" do
        table.insert(parameter.types, word)
        parameter.takes[word] = assert(TYPES[word], word) and true
      end
      table.insert(parameters, parameter)
    else
      positional = #parameters
    end
  end
  return parameters, positional or #parameters
end

---@param value any
---@return boolean
local function is_plain(value) return type(value) == "table" and getmetatable(value) == nil end

---Whether the last table is the value of the parameter at which it stands, rather than keywords.
---@param last table
---@param parameter tycho.signature.Parameter?
---@return boolean
local function is_value(last, parameter)
  if last[1] ~= nil or #last > 0 then return true end
  if not parameter or parameter.optional then return false end
  if parameter.takes.any or SEQUENCES[parameter.name] then return last[parameter.name] == nil end
  return (parameter.takes.table or parameter.takes.list and next(last) == nil) == true
end

---Parts a table such as `{ 3, 3, padding = 1 }` into its list and its keywords.
---@param mixed table
---@return table list
---@return table keywords
local function split(mixed)
  local list, keywords = {}, {}
  for key, value in next, mixed do (math.type(key) == "integer" and list or keywords)[key] = value end
  return list, keywords
end

---What keeps a plain table from being a sequence, if anything does.
---@param list table
---@return string?
local function flaw(list)
  local count = 0
  for key in next, list do
    if math.type(key) ~= "integer" then return "a table with names (keywords go in the last table)" end
    if key < 1 then return ("a table with the key %d, but positions start at 1"):format(key) end
    count = count + 1
  end
  for position = 1, count do
    if list[position] == nil then return "a table with a hole" end
  end
end

---A table for a list parameter. An object with a `__len` is copied, so that its length is asked only once.
---@param list table
---@return table
---@return string? flaw
local function as_sequence(list)
  if is_plain(list) then return list, flaw(list) end
  if not rawget(debug.getmetatable(list), "__len") then return list, nil end
  local count, copy = #list, {}
  if math.type(count) ~= "integer" or count < 0 then return list, "an object whose length is no count" end
  for position = 1, count do
    copy[position] = list[position]
    if copy[position] == nil then return list, "an object with a hole" end
  end
  return copy, nil
end

---@param parameter tycho.signature.Parameter
---@param value any that does not fit it
---@return string
local function hint_for(parameter, value)
  if parameter.name == "self" then return " (a method is called with ':', not '.')" end
  if parameter.takes.dtype and type(value) == "string" then return " (a dtype is a value such as tycho.float32)" end
  if parameter.name == "params" then return " (write model:parameters())" end
  return ""
end

---@param name string
---@param position integer
---@param parameter tycho.signature.Parameter
---@param value any
---@return any
local function checked(name, position, parameter, value)
  if value == nil and parameter.optional then return nil end
  if value == false and parameter.optional and not (parameter.takes.boolean or parameter.takes.any) then return nil end
  local got = nil
  if parameter.takes.list and type(value) == "table" then value, got = as_sequence(value) end
  if got then errors.raise("%s: argument %d '%s': expected a sequence, got %s", name, position, parameter.name, got) end
  for _, word in ipairs(parameter.types) do
    if value ~= nil and TYPES[word](value) then return word == "integer" and math.tointeger(value) or value end
  end
  if position == 1 then errors.refuse_namespace(name, value) end
  errors.raise("%s: argument %d '%s': expected %s, got %s%s", name, position, parameter.name,
    table.concat(parameter.types, " or "):gsub("%w+", WORDS), core.type(value),
    hint_for(parameter, value))
end

---Makes the reader of a function's arguments, which checks them and returns one value for each parameter.
---
---    local read = signature("fashion_mnist", "train?: boolean, *, root?: string")
---
---`?` marks an optional parameter, which comes back as `nil` if it is absent or None, and `*` starts those that go only
---by name. The types are any, boolean, number, integer, string, table, function, Tensor, dtype and Generator, joined
---by `|`, and list: a sequence, whose named fields, if it comes last, are keywords. A last table at a required
---`any` is keywords only if it has that parameter's name.
---@param name string for messages
---@param text string
---@return fun(...: any): ...
return function(name, text)
  local parameters, positional, positions
  return function(...)
    if not parameters then
      parameters, positional = parse(text)
      positions = {}
      for position, parameter in ipairs(parameters) do positions[parameter.name] = position end
    end
    errors.reading, errors.positions = name, positions
    local values, count = { ... }, select("#", ...)
    local last = values[count]
    ---@type table|false
    local keywords = is_plain(last) and not is_value(last, count <= positional and parameters[count] or nil) and last
    if keywords then
      values[count], count = nil, count - 1
    elseif is_plain(last) and count <= positional and parameters[count].takes.list then
      values[count], keywords = split(last)
    end
    for position = positional + 1, count do
      if values[position] ~= nil then
        errors.refuse_namespace(name, values[1])
        errors.raise("%s: expected at most %d positional arguments, got %d", name, positional, count)
      end
    end
    for key, value in next, keywords or {} do
      local position = positions[key]
      if not position then errors.raise("%s: unknown keyword '%s'%s", name, key, errors.suggest(key, positions)) end
      if values[position] ~= nil then errors.raise("%s: argument %d '%s': it is given twice", name, position, key) end
      values[position] = value
    end
    for position, parameter in ipairs(parameters) do
      values[position] = checked(name, position, parameter, values[position])
    end
    return table.unpack(values, 1, #parameters)
  end
end
