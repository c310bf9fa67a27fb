-- Modules that hold modules or parameters, by position or by name. The items are ordinary members, named "0", "1" and
-- so on unless they were given names.
local Module = require "tycho.nn.module"
local class = require "tycho.class"
local core = require "tycho.core"
local errors = require "tycho.errors"
local members = require "tycho.nn.members"
local parameter = require "tycho.nn.parameter"
local signature = require "tycho.signature"

local records, marked = members.records, parameter.marked

---What a container holds.
---@class tycho.nn.Content
---@field kind tycho.nn.Kind
---@field item string what a method's parameter for one is called
---@field items string and that for a sequence of them
---@field set table<any, any> has every such value as a key
---@field admit fun(value: any, place: string): any the value to store, or an error that starts with `place`

---@type tycho.nn.Content
local MODULES = {
  kind = "child",
  item = "module",
  items = "modules",
  set = records,
  admit = function(value, place)
    return records[value] and value or errors.raise("%s: expected a module, got %s", place, class.describe(value))
  end,
}

---@type tycho.nn.Content
local PARAMETERS = {
  kind = "parameter",
  item = "value",
  items = "values",
  set = marked,
  admit = function(value, place)
    if not core.is_tensor(value) then errors.raise("%s: expected Tensor, got %s", place, class.describe(value)) end
    return marked[value] and value or parameter.new(value)
  end,
}

---@param container table
---@param key integer|string
---@return string place for messages
local function item_at(container, key) return ("%s: item %s"):format(class.name(container), key) end

---The items in order, and their keys. The lists are the container's own.
---@param container table
---@param content tycho.nn.Content
---@return any[] values
---@return any[] keys
local function items_of(container, content)
  local record = records[container]
  local items = record.items
  if not items then
    items = { keys = {}, values = {} }
    for _, slot in ipairs(record.slots) do
      local value = rawget(record.fields, slot.key)
      if content.set[value] then
        table.insert(items.keys, slot.key)
        table.insert(items.values, value)
      end
    end
    record.items = items
  end
  return items.values, items.keys
end

---@param list any[]
---@return any[]
local function copy(list) return table.move(list, 1, #list, 1, {}) end

---The elements of a sequence or of a container, admitted. A hole or a name among them is an error.
---@param container table
---@param content tycho.nn.Content
---@param list any
---@param argument string for messages, as in "2 'items'"
---@return any[]
local function admit_all(container, content, list, argument)
  if type(list) ~= "table" or (getmetatable(list) and not list.__len) then
    errors.raise("%s: argument %s: expected a sequence, got %s", class.name(container), argument, class.describe(list))
  end
  local admitted = {}
  for position = 1, #list do admitted[position] = content.admit(list[position], item_at(container, position)) end
  for key in next, list do
    if not admitted[key] then
      errors.raise("%s: expected a sequence without holes or names, got the key '%s'", class.name(container), key)
    end
  end
  return admitted
end

---@param name string
---@param content tycho.nn.Content
---@return table
local function list_class(name, content)
  local List = Module:extend(name)

  ---`position` counted from the start, if it is one of 1 to `last`. An error starts with `place`, or the class.
  local function checked(list, position, last, place)
    local whole = math.type(position) and math.tointeger(position)
    if whole and whole < 0 then whole = whole + #list + 1 end
    if whole and whole >= 1 and whole <= last then return whole end
    errors.raise("%s: expected a position from 1 to %d, got %s%s", place or class.name(list), last,
      math.type(position) and position or class.describe(position), position == 0 and " (positions start at 1)" or "")
  end

  local function append(list, value)
    local record, values, keys = records[list], items_of(list, content)
    local number = #values
    while rawget(record.fields, tostring(number)) do number = number + 1 end
    members.store(list, tostring(number), value, content.kind)
    values[#values + 1], keys[#keys + 1] = value, tostring(number)
    record.items = { keys = keys, values = values } -- saves a search of the whole list for each item
  end

  ---Replaces every item, and numbers them anew.
  local function refill(list, values)
    for _, key in ipairs(select(2, items_of(list, content))) do members.store(list, key, nil, nil) end
    for position, value in ipairs(values) do members.store(list, tostring(position - 1), value, content.kind) end
  end

  local read_append = signature("append", ("self: any, %s: any"):format(content.item))
  local read_insert = signature("insert", ("self: any, index: any, %s: any"):format(content.item))
  local read_pop = signature("pop", "self: any, key?: any")

  function List:append(item)
    if class.is_plain(item) then item = select(2, read_append(self, item)) end
    append(self, content.admit(item, ("append: argument 2 '%s'"):format(content.item)))
    return self
  end

  local function append_all(list, items, argument)
    for _, value in ipairs(admit_all(list, content, items, argument)) do append(list, value) end
    return list
  end

  function List:init(items)
    items = class.unnamed(items, content.items)
    if items then append_all(self, items, ("1 '%s'"):format(content.items)) end
  end

  ---On a class, makes a subclass; on an instance, appends each of a sequence.
  function List.extend(target, items)
    if not class.instances(List)[target] then return class.extend(target, items) end
    items = class.unnamed(class.unnamed(items, "items"), name == "Sequential" and "sequential" or content.items)
    return append_all(target, items, "2 'items'")
  end

  function List:insert(...)
    local _, position, item = read_insert(self, ...)
    local values = copy((items_of(self, content)))
    position = checked(self, position, #values + 1, "insert: argument 2 'index'")
    table.insert(values, position, (content.admit(item, ("insert: argument 3 '%s'"):format(content.item))))
    refill(self, values)
    return self
  end

  function List:pop(...)
    local _, position = read_pop(self, ...)
    local values = copy((items_of(self, content)))
    local value = table.remove(values, checked(self, position or -1, #values, "pop: argument 2 'key'"))
    refill(self, values)
    return value
  end

  function List:__len() return #items_of(self, content) end

  function List:__pairs() return ipairs((items_of(self, content))) end

  function List:__index(key)
    if type(key) ~= "number" then return nil end
    local values = items_of(self, content)
    if key > #values then return nil end
    return values[key] or values[checked(self, key, #values)]
  end

  function List:__newindex(key, value)
    if type(key) ~= "number" then return members.assign(self, key, value) end
    local _, keys = items_of(self, content)
    local position = checked(self, key, #keys + 1)
    if value == nil then return keys[position] and List.pop(self, position) end
    value = content.admit(value, item_at(self, key))
    if not keys[position] then return append(self, value) end
    members.store(self, keys[position], value, content.kind)
  end

  return List
end

---The pairs of a table by name, sorted; or those of a sequence of `{ name, item }`, or of a container, in order.
---@param container table
---@param items any
---@param argument string for messages
---@return { [1]: any, [2]: any }[]
local function pairs_of(container, items, argument)
  if type(items) ~= "table" or (getmetatable(items) and not (records[items] and items.items)) then
    errors.raise("%s: argument %s: expected a table by name, got %s", class.name(container), argument,
      class.describe(items))
  end
  local found, ordered = {}, records[items] or items[1] ~= nil
  for key, value in pairs(items) do
    if type(key) == "string" and (records[items] or not ordered) then
      found[#found + 1] = { key, value }
    elseif math.type(key) == "integer" and key > 0 and key <= #items and class.is_plain(value) then
      found[key] = value
    else
      errors.raise("%s: expected items by name or a sequence of { name, item }, got %s at the key %s",
        class.name(container), class.describe(value), key)
    end
  end
  if not ordered then table.sort(found, function(a, b) return a[1] < b[1] end) end
  return found
end

---Checks all the named items, then stores them.
---@param container table
---@param content tycho.nn.Content
---@param named { [1]: any, [2]: any }[]
local function store_named(container, content, named)
  local admitted = {}
  for i, pair in ipairs(named) do
    members.check_name(assert(class.name(container)), container, pair[1], content.kind)
    admitted[i] = content.admit(pair[2], item_at(container, ("'%s'"):format(pair[1])))
  end
  for i, pair in ipairs(named) do members.store(container, pair[1], admitted[i], content.kind) end
end

---@param name string
---@param content tycho.nn.Content
---@return table
local function dict_class(name, content)
  local Dict = Module:extend(name)

  function Dict:init(items)
    local keyword = content == MODULES and "modules" or "parameters" -- no item can have those names
    items = class.unnamed(items, keyword)
    if items then store_named(self, content, pairs_of(self, items, ("1 '%s'"):format(keyword))) end
  end

  function Dict:update(items) store_named(self, content, pairs_of(self, items, "2 'items'")) end

  function Dict:keys() return copy(select(2, items_of(self, content))) end

  function Dict:values() return copy((items_of(self, content))) end

  function Dict:items()
    local values, keys = items_of(self, content)
    local position = 0
    return function()
      position = position + 1
      return keys[position], values[position]
    end
  end

  local read_pop = signature("pop", "self: any, key: string")

  function Dict:pop(...)
    local _, key = read_pop(self, ...)
    local value = rawget(records[self].fields, key)
    if not content.set[value] then errors.raise("pop: argument 2 'key': %s has no item '%s'", class.name(self), key) end
    members.store(self, key, nil, nil)
    return value
  end

  function Dict:clear()
    for _, key in ipairs(Dict.keys(self)) do members.store(self, key, nil, nil) end
  end

  function Dict:__len() return #items_of(self, content) end

  Dict.__pairs = Dict.items

  function Dict:__newindex(key, value)
    if content.set[value] or (content == PARAMETERS and core.is_tensor(value)) then
      return store_named(self, content, { { key, value } })
    end
    members.assign(self, key, value)
  end

  return Dict
end

local containers = {
  Sequential = list_class("Sequential", MODULES),
  ModuleList = list_class("ModuleList", MODULES),
  ModuleDict = dict_class("ModuleDict", MODULES),
  ParameterList = list_class("ParameterList", PARAMETERS),
  ParameterDict = dict_class("ParameterDict", PARAMETERS),
}

local Sequential = containers.Sequential

---@param ... any modules, one sequence of them, or one sequence of `{ name, module }`
function Sequential:init(...)
  local count, first = select("#", ...), ...
  if count == 1 and class.is_plain(first) then
    if class.is_plain(first[1]) then return store_named(self, MODULES, pairs_of(self, first, "1")) end
    return Sequential.extend(self, first)
  end
  for position = 1, count do
    Sequential.append(self, MODULES.admit(select(position, ...), item_at(self, position)))
  end
end

local function run(modules, position, ...)
  local module = modules[position]
  if not module then return ... end
  return run(modules, position + 1, module(...))
end

---Gives each module all the results of the one before.
---@param ... any
---@return any ...
function Sequential:forward(...) return run(items_of(self, MODULES), 1, ...) end

---@param self table
---@return string
local function list_parameters(self)
  local values, keys = items_of(self, PARAMETERS)
  local lines = {}
  for i, value in ipairs(values) do lines[i] = ("(%s): Parameter(%s, %s)"):format(keys[i], value.dtype, value.shape) end
  return table.concat(lines, "\n")
end

containers.ParameterList.extra_repr, containers.ParameterDict.extra_repr = list_parameters, list_parameters

return containers
