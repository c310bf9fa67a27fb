-- How a function is called, read from the code that checks its arguments: the registry, or a reader of `signature`.
require "tycho" -- declares the ops
local builtin = require "tycho.ops.builtin"
local core = require "tycho.core"

local signatures = {}

local READER_SOURCE = debug.getinfo(require "tycho.signature", "S").source
local GUARD_SOURCE = debug.getinfo(require("tycho.class").new, "S").source

---@type table<function, string>
local op_names = {}
for name, fn in pairs(builtin.ops) do op_names[fn] = "tycho::" .. name end

---The name in the registry of an op, or of a built-in op's function.
---@param value any
---@return string?
function signatures.op_name(value) return op_names[value] or core.type(value) == "op" and value.name or nil end

---The schemas of an op and of its overloads, and where the first was declared.
---@param name string
---@return string[] schemas
---@return string? place
function signatures.schemas(name)
  local schemas, first_place = {}, nil
  for _, other in ipairs(core.op_names()) do
    if other == name or other:sub(1, #name + 1) == name .. "." then
      local _, schema, place = core.op_texts(core.find_op(other))
      schemas[#schemas + 1], first_place = schema, first_place or place
    end
  end
  return schemas, first_place
end

---@param fn function
---@return table<string, any>
local function upvalues(fn)
  local values = {}
  for i = 1, debug.getinfo(fn, "u").nups do
    local name, value = debug.getupvalue(fn, i)
    values[name] = value
  end
  return values
end

---A method as it was written, without the check of `self` that its class puts around it.
---@param fn function
---@return function
function signatures.unguarded(fn)
  return debug.getinfo(fn, "S").source == GUARD_SOURCE and upvalues(fn).method or fn
end

---The text of the nearest reader that `fn` reaches through upvalues, and whose messages give one of `names`.
---@param fn function
---@param names table<string, boolean>
---@return string?
local function reader_text(fn, names)
  local level = { fn }
  for _ = 1, 4 do
    local below = {}
    for _, closure in ipairs(level) do
      local values = upvalues(closure)
      if debug.getinfo(closure, "S").source == READER_SOURCE and names[values.name] then return values.text end
      for _, value in pairs(values) do below[#below + 1] = type(value) == "function" and value or nil end
    end
    level = below
  end
end

---The defaults that the `init` of a layer, an optimiser or a scheduler fills in.
---@param fn function
---@return table<string, any>
local function defaults_of(fn)
  local values = upvalues(fn)
  return values.defaults or (values.rule or values.schedule or {}).defaults or {}
end

---@param value any
---@return string
local function show(value)
  if type(value) == "table" then return "{ " .. table.concat(value, ", ") .. " }" end
  return type(value) == "string" and ("%q"):format(value) or type(value) == "number" and ("%.4g"):format(value)
    or tostring(value)
end

---The parameters of a function that checks them with a reader, as `signature` takes them but with their defaults.
---@param fn function
---@param names table<string, boolean> what its messages may call it
---@return string?
function signatures.checked(fn, names)
  fn = signatures.unguarded(fn)
  local text = reader_text(fn, names)
  if not text then return nil end
  local defaults = defaults_of(fn)
  return (text:gsub(", %*$", ""):gsub("(([%w_]+)%?: [%w|]+)",
    function(entry, name) return defaults[name] ~= nil and entry .. " = " .. show(defaults[name]) or nil end))
end

---The names of a function's parameters; "..." if they cannot be read.
---@param fn function
---@return string
function signatures.named(fn)
  fn = signatures.unguarded(fn)
  local info, names = debug.getinfo(fn, "u"), {}
  for i = 1, info.nparams do names[i] = debug.getlocal(fn, i) or "_" end
  names[#names + 1] = info.isvararg and "..." or nil
  return table.concat(names, ", ")
end

return signatures
