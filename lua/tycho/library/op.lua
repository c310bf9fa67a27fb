-- Ops and key sets as Lua values.
local core = require "tycho.core"
local errors = require "tycho.errors"

---An op. Calling one whose name has no overload part tries all the overloads, and each of them is a field of it.
---@class tycho.Op
---@field name string
---@field schema string
---@field redispatch fun(self: tycho.Op, keyset: tycho.KeySet, ...: any): ...
---@field [string] any
---@overload fun(...: any): ...

---The dispatch keys that a call has still to pass.
---@class tycho.KeySet
local KeySet = {}
local keyset_metatable = { __name = "tycho.KeySet", __metatable = "tycho.KeySet", __index = KeySet }

local op = {
  ---From the first to run to the last.
  KEYS = { "AutogradCUDA", "AutogradCPU", "ADInplaceOrView", "Functionalize", "CUDA", "CPU" },
}

---@type table<tycho.KeySet, integer>
local bits_of = {}
---@type table<integer, tycho.KeySet>
local keysets = {}

---@param bits integer
---@return tycho.KeySet
function op.keyset(bits)
  if not keysets[bits] then
    keysets[bits] = setmetatable({}, keyset_metatable)
    bits_of[keysets[bits]] = bits
  end
  return keysets[bits]
end

---@param name string
---@param keyset any
---@param key any
---@return integer set
---@return integer key
local function operands(name, keyset, key)
  if not bits_of[keyset] then errors.argument(name, 1, "self", "KeySet", keyset) end
  if type(key) == "table" then key = require "tycho.class".unnamed(key, "key") end
  if type(key) ~= "string" then errors.argument(name, 2, "key", "string", key) end
  return bits_of[keyset], core.key_bits(key)
end

---Without `key` and the keys that run before it.
---@param key string
---@return tycho.KeySet
function KeySet:after(key)
  local bits, dropped = operands("after", self, key)
  return op.keyset(bits & (dropped & -dropped) - 1)
end

---@param key string
---@return boolean
function KeySet:has(key)
  local bits, wanted = operands("has", self, key)
  return bits & wanted ~= 0
end

function keyset_metatable.__tostring(self)
  local names = {}
  for _, key in ipairs(op.KEYS) do names[#names + 1] = self:has(key) and key or nil end
  return "KeySet(" .. table.concat(names, ", ") .. ")"
end

---The names, as keys, of the ops that start with `prefix`, from there to the next `.` or `::`.
---@param prefix string
---@return table<string, boolean>
function op.names_after(prefix)
  local names = {}
  for _, name in ipairs(core.op_names()) do
    if name:sub(1, #prefix) == prefix then names[name:match("^[%w_]*", #prefix + 1)] = true end
  end
  return names
end

---@param self tycho.Op
---@param keyset tycho.KeySet
---@param ... any every parameter, by position
---@return any ...
local function redispatch(self, keyset, ...)
  if not bits_of[keyset] then errors.argument("redispatch", 2, "keyset", "KeySet", keyset) end
  return core.redispatch(self, bits_of[keyset], ...)
end

local metatable = core.op_metatable
metatable.__name = "tycho.Op"
metatable.__metatable = "tycho.Op"

function metatable.__tostring(self)
  local name, schema = core.op_texts(self)
  return schema or name
end

function metatable.__index(self, key)
  local name, schema = core.op_texts(self)
  if key == "name" then return name end
  if key == "redispatch" then return redispatch end
  if schema and (key == "schema" or key == "default") then return key == "schema" and schema or self end
  local overload = type(key) == "string" and core.find_op(name .. "." .. key)
  if overload then return overload end
  errors.raise("%s has no '%s'%s", name, key,
    errors.suggest(key, op.names_after(name .. "."), { name = 1, schema = 1 }))
end

---The op that a function's first argument names.
---@param caller string
---@param value any an op, its name, or a built-in op's function such as tycho.sin
---@return tycho.Op
function op.resolve(caller, value)
  if core.type(value) == "op" then return value end
  if type(value) == "function" then
    for name, fn in pairs(require("tycho.ops.builtin").ops) do
      if fn == value then return core.find_op("tycho::" .. name) end
    end
  end
  if type(value) ~= "string" then errors.argument(caller, 1, "op", "an op or its name", value) end
  local found = core.find_op(value)
  if found then return found end
  local names = {}
  for _, name in ipairs(core.op_names()) do names[name] = true end
  return errors.raise("%s: there is no op '%s'%s", caller, value, errors.suggest(value, names)) --[[@as tycho.Op]]
end

return op
