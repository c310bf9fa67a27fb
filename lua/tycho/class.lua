-- The classes behind modules, optimisers and datasets. A class is a table of methods that makes an instance when it
-- is called. Fields such as `__len` serve the instances as metamethods; `__index` serves unknown keys.
local core = require "tycho.core"
local errors = require "tycho.errors"

local EVENTS = {
  "__call", "__len", "__pairs", "__tostring", "__newindex", "__close", "__gc", "__eq", "__lt", "__le", "__concat",
  "__add", "__sub", "__mul", "__div", "__mod", "__pow", "__unm", "__idiv", "__band", "__bor", "__bxor", "__shl",
  "__shr", "__bnot",
}

---@class tycho.class.Record
---@field name string
---@field parent table?
---@field instances table<any, boolean> those of its subclasses too
---@field construct fun(Class: table, ...: any): table

local WEAK_KEYS = { __mode = "k" }

---@type table<any, tycho.class.Record>
local records = setmetatable({}, WEAK_KEYS)
---@type table<function, function>
local unguarded = setmetatable({}, WEAK_KEYS)

local class = {}

---The name of a class, or of an instance's class.
---@param value any
---@return string?
function class.name(value)
  local record = records[value] or records[getmetatable(value)]
  return record and record.name
end

---@param value any
---@return boolean
function class.is_class(value) return records[value] ~= nil end

---@param Class table
---@return table?
function class.parent(Class) return records[Class].parent end

---What a message calls `value`: its class, or its type.
---@param value any
---@return string
function class.describe(value)
  if records[value] then return ("the class %s, not an instance: call it"):format(records[value].name) end
  return class.name(value) or core.type(value)
end

---The set of the instances of a class and its subclasses. It keeps none alive.
---@param Class table
---@return table<any, boolean>
function class.instances(Class) return records[Class].instances end

---Whether `value` is a table without a metatable.
---@param value any
---@return boolean
function class.is_plain(value) return type(value) == "table" and getmetatable(value) == nil end

---What was given for one parameter: `value`, or its field if it is a plain table that has only that name.
---@param value any
---@param name string
---@return any
function class.unnamed(value, name)
  if class.is_plain(value) and next(value) == name and next(value, name) == nil then return value[name] end
  return value
end

---@param owner string
---@param name any
---@param got any what came as `self`
local function refuse_self(owner, name, got)
  if records[got] then
    errors.raise("%s.%s: expected an instance, got the class %s (a parent's method is called as Parent.%s(self, ...))",
      owner, name, records[got].name, name)
  end
  errors.raise("%s.%s: argument 1 'self': expected %s, got %s (a method is called with ':', not '.')", owner, name,
    owner, class.describe(got))
end

local ROOT = debug.getinfo(1, "S").source:match "^(.*)class%.lua$"

---@param fn function
---@return boolean
local function is_builtin(fn) return ROOT ~= nil and debug.getinfo(fn, "S").source:sub(1, #ROOT) == ROOT end

---Stores a field of a class. A function whose first parameter is named `self` is a method, and gets a check of it.
---@param Class table
---@param name any
---@param value any
local function define(Class, name, value)
  local method = unguarded[value] or value
  if type(method) == "function" and debug.getlocal(method, 1) == "self" and not tostring(name):find "^__" then
    local record = records[Class]
    local instances = record.instances
    -- A method that a script adds to its subclass may be a factory.
    local serves_classes = record.parent and Class[name] == nil and not is_builtin(method)
    function value(self, ...)
      if not instances[self] and not (serves_classes and records[self]) then refuse_self(record.name, name, self) end
      return method(self, ...)
    end
    unguarded[value] = method
  end
  rawset(Class, name, value)
end

---Makes an instance without calling its `init`.
---@param Class table
---@param fields table? where its fields live, if not in itself
---@return table instance
---@return table metatable the instance's own
function class.allocate(Class, fields)
  local fallback = Class.__index
  local instance, metatable = {}, { __metatable = Class, __name = records[Class].name, __index = Class }
  for _, event in ipairs(EVENTS) do metatable[event] = Class[event] end
  if fallback then
    function metatable.__index(_, key)
      local value = Class[key]
      if value == nil then return fallback(instance, key) end
      return value
    end
  end
  if fields then metatable.__index = setmetatable(fields, { __index = metatable.__index }) end
  local ancestor = Class
  while ancestor do
    records[ancestor].instances[instance] = true
    ancestor = records[ancestor].parent
  end
  return setmetatable(instance, metatable), metatable
end

local function construct(Class, ...)
  local instance = class.allocate(Class)
  Class.init(instance, ...)
  return instance
end

local function class_text(Class) return "class " .. records[Class].name end

---@param name string
---@param parent table?
---@param constructor fun(Class: table, ...: any): table
---@return table
local function new_class(name, parent, constructor)
  local Class = {}
  records[Class] = { name = name, parent = parent, construct = constructor, instances = setmetatable({}, WEAK_KEYS) }
  return setmetatable(Class, {
    __index = parent, __newindex = define, __call = constructor, __tostring = class_text, __metatable = "tycho.Class",
  })
end

---Makes a subclass.
---@param parent table
---@param name string? by default, the parent's
---@return table
function class.extend(parent, name)
  local record = records[parent]
  if not record then
    errors.raise("extend: argument 1 'self': expected a class, got %s (a method is called with ':', not '.')",
      class.describe(parent))
  end
  name = class.unnamed(name, "name")
  if name ~= nil and type(name) ~= "string" then errors.argument("extend", 2, "name", "string", name) end
  return new_class(name or record.name, parent, record.construct)
end

---Whether `instance` is of the class or of a subclass.
---@param instance table
---@param Class table
---@return boolean
local function is_a(instance, Class)
  if not records[getmetatable(instance)] then
    errors.raise("is_a: argument 1 'self': expected an instance, got %s (a method is called with ':', not '.')",
      class.name(instance) and "a class" or core.type(instance))
  end
  Class = class.unnamed(Class, "class")
  if not records[Class] then
    errors.raise("is_a: argument 2 'class': expected a class, got %s", class.describe(Class))
  end
  return records[Class].instances[instance] == true
end

---Makes a class without a parent. It has `extend` and `is_a`, and needs an `init`.
---@param name string
---@param constructor (fun(Class: table, ...: any): table)? what calling it or a subclass does, if more than `init`
---@return table
function class.new(name, constructor)
  local Class = new_class(name, nil, constructor or construct)
  Class.extend, Class.is_a = class.extend, is_a
  return Class
end

return class
