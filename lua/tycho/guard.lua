-- What a context manager returns when it is given no function: a value for a `<close>` variable, with no fields.
local core = require "tycho.core"
local errors = require "tycho.errors"

---@class tycho.Guard

---@class tycho.Guarded
---@field name string of the context manager
---@field call string? how a script calls it, if not as `name()`
---@field open fun(...: any): table begins the context, and returns a value that ends it when it is closed
---@field consequence string? of leaving it open, for the warning
---@field abandon fun(scope: table)? gets that value if the guard is collected while open
---@field place string?
---@field scope (table|false)? false unless it is open

---@type table<tycho.Guard, tycho.Guarded>
local records = setmetatable({}, { __mode = "k" })

---@param record tycho.Guarded
---@return string
local function advice(record) return ("write `local _ <close> = %s`"):format(record.call or record.name .. "()") end

local Guard = { __name = "tycho.Guard", __metatable = "tycho.Guard" }

function Guard.__close(guard)
  local record = records[guard]
  do local _ <close> = record.scope end -- which may refuse
  record.scope = false
end

function Guard.__gc(guard)
  local record = records[guard]
  if not record.scope then return end
  if record.abandon then record.abandon(record.scope --[[@as table]]) end
  errors.warn("the guard of %s from %s was collected without being closed%s: %s", record.name, record.place,
    record.consequence and ", so " .. record.consequence or "", advice(record))
end

function Guard.__tostring(guard)
  local record = records[guard]
  if not record.scope then return "a closed guard of " .. record.name end
  return ("an open guard of %s, which holds until it is closed: %s, or pass a function"):format(record.name,
    advice(record))
end

---Opens a context, once nothing is left that could fail.
---@param record tycho.Guarded a new table
---@param ... any for its `open`
---@return tycho.Guard
return function(record, ...)
  local guard = {}
  record.place, record.scope, records[guard] = core.locate(), false, record
  setmetatable(guard, Guard)
  record.scope = record.open(...)
  return guard
end
