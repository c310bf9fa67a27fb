-- What a module holds, and in which order. A module is an empty table, so that every assignment to it comes here; its
-- fields are in the table that its `__index` names.
local class = require "tycho.class"
local core = require "tycho.core"
local errors = require "tycho.errors"
local marked = require("tycho.nn.parameter").marked

---@alias tycho.nn.Kind "parameter"|"buffer"|"child"

---A field that holds, or is kept for, a parameter, a buffer or a child.
---@class tycho.nn.Slot
---@field key string|integer
---@field name string as in a state_dict
---@field kind tycho.nn.Kind
---@field transient boolean? a buffer that stays out of the state_dict

---@class tycho.nn.Record
---@field fields table
---@field metatable table
---@field slots tycho.nn.Slot[] in order of assignment
---@field slot_of table<any, tycho.nn.Slot?>
---@field items { keys: any[], values: any[] }? a container's contents, kept until the next assignment
---@field hooks table<string, table[]>?

local members = {}

---@type table<any, tycho.nn.Record>
local records = setmetatable({}, { __mode = "k" })
members.records = records

---The name of a key in a state_dict, where positions count from 0; nil for a key that cannot have one.
---@param key any
---@return string?
function members.name_of(key)
  if type(key) == "string" then return key end
  return math.type(key) == "integer" and key > 0 and tostring(key - 1) or nil
end

---Makes a module without calling its `init`.
---@param Class table
---@return tycho.nn.Module
---@return tycho.nn.Record
function members.allocate(Class)
  local fields = { training = true }
  local module, metatable = class.allocate(Class, fields)
  local record = { fields = fields, metatable = metatable, slots = {}, slot_of = {} }
  records[module] = record
  return module, record
end

---Sets a field, unchecked. It keeps its place in the order while its kind stays the same.
---@param module tycho.nn.Module
---@param key any
---@param value any
---@param kind tycho.nn.Kind? nil for an ordinary field
---@return tycho.nn.Slot?
function members.store(module, key, value, kind)
  local record = records[module]
  local slots = record.slots
  local slot = record.slot_of[key] ---@type tycho.nn.Slot?
  if slot or kind then record.items = nil end
  if slot and slot.kind ~= kind then
    local position = #slots
    while slots[position] ~= slot do position = position - 1 end
    table.remove(slots, position)
    slot = nil
  end
  if kind and not slot then
    slot = { key = key, name = assert(members.name_of(key)), kind = kind }
    slots[#slots + 1] = slot
  end
  record.fields[key], record.slot_of[key] = value, slot
  return slot
end

---`module[key] = value`.
---@param module tycho.nn.Module
---@param key any
---@param value any
function members.assign(module, key, value)
  local slot = records[module].slot_of[key]
  local held = slot and slot.kind
  ---@type tycho.nn.Kind?
  local kind = marked[value] and "parameter" or (records[value] or class.is_plain(value)) and "child" or nil
  if value == false or (held == "buffer" and not kind and (value == nil or core.is_tensor(value))) then
    kind = held
  elseif held == "parameter" and value ~= nil and kind ~= held then
    errors.raise("%s: '%s' is a parameter: expected nn.Parameter(...) or nil, got %s; to set its values, use copy_ "
      .. "under no_grad", class.name(module), key, class.describe(value))
  elseif held == "buffer" and kind ~= "parameter" and not records[value] then
    errors.raise("%s: '%s' is a buffer: expected Tensor or nil, got %s", class.name(module), key, class.describe(value))
  end
  if kind and not members.name_of(key) then
    if not class.is_plain(value) then
      errors.raise("%s: expected a name or a position as the key of a %s, got %s (positions start at 1)",
        class.name(module), kind, key)
    end
    members.store(module, key, value, nil)
    return
  end
  members.store(module, key, value, kind)
end

---Raises unless `name` can be given to a member of this kind.
---@param method string
---@param module tycho.nn.Module
---@param name any
---@param kind tycho.nn.Kind
function members.check_name(method, module, name, kind)
  if type(name) ~= "string" then errors.argument(method, 2, "name", "string", name) end
  if name == "" or name:find(".", 1, true) then
    errors.raise("%s: expected a name that is not empty and has no '.', got '%s'", method, name)
  end
  local slot = records[module].slot_of[name]
  if module[name] ~= nil and not (slot and slot.kind == kind) then
    errors.raise("%s: %s already has a '%s'", method, class.name(module), name)
  end
end

return members
