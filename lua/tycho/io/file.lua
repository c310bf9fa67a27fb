-- What every format shares: a file that is open for the length of one function, and errors that name it.
local core = require "tycho.core"
local errors = require "tycho.errors"
local signature = require "tycho.signature"

---A method that fails returns nil and the cause.
---@class tycho.io.Input
---@field size fun(self): integer of the file
---@field seek fun(self, offset: integer, bytes: integer, coding?: "stored"|"deflated"): true?, string? to a range
---@field read fun(self, bytes: integer): string?, string? shorter only at the end of the range
---@field tensor fun(self, dtype, shape, big_endian?: boolean, unsigned_size?: integer): tycho.Tensor?, string?
---@field crc fun(self): integer of what was read from a range with a coding

---@class tycho.io.Output
---@field size fun(self): integer so far
---@field write fun(self, data: string|tycho.Tensor): true?, string?, boolean? and whether the tensor is at fault
---@field patch fun(self, offset: integer, bytes: string): true?, string?
---@field begin_member fun(self, deflated: boolean): true?, string?
---@field end_member fun(self): true?, string?
---@field crc fun(self): integer of the last member
---@field commit fun(self): true?, string?

local file = {}

local Refusal = {}
local KEPT_BYTES = 500 -- at each end of a long cause

---Gives up on the file that is being read or written, for this cause.
---@param format string
---@param ... any
---@return any never
function file.refuse(format, ...) return error(setmetatable({ reason = format:format(...) }, Refusal)) end

---Passes on the results of a call to the engine, unless they are nil and a cause.
---@generic T
---@param result T?
---@param ... any
---@return T result
---@return any ...
function file.check(result, ...)
  if result == nil then file.refuse("%s", (...)) end
  return result, ...
end

---Whether the string is UTF-8 without a NUL, which every program takes as it is.
---@param text string
---@return boolean
function file.is_text(text) return utf8.len(text) ~= nil and not text:find("\0", 1, true) end

---A cause as a message shows it. What it quotes from a file can neither hide the rest nor command a terminal.
---@param reason string
---@return string
function file.shown(reason)
  reason = reason:gsub("[\0-\31\127]", function(byte) return "\\" .. byte:byte() end)
  if #reason <= 2 * KEPT_BYTES then return reason end
  return reason:sub(1, KEPT_BYTES):gsub("[\192-\255][\128-\191]*$", "") .. "..."
    .. reason:sub(-KEPT_BYTES):gsub("^[\128-\191]+", "")
end

---@param on_refusal fun(reason: string)
---@param ok boolean
---@param ... any
---@return any ...
local function settle(on_refusal, ok, ...)
  if ok then return ... end
  local thrown = ...
  if getmetatable(thrown) ~= Refusal then error(thrown, 0) end
  on_refusal(file.shown(thrown.reason))
end

---Returns what `fn(...)` returns. The cause of a refusal in it is put after the name of the `part` of the file.
---@param part string
---@param fn function
---@param ... any
---@return any ...
function file.within(part, fn, ...)
  return settle(function(reason) file.refuse("%s: %s", part, reason) end, pcall(fn, ...))
end

---Returns what `fn` returns for the open file.
---@param fname string for messages
---@param path string
---@param fn fun(input: tycho.io.Input): ...
---@return any ...
function file.read(fname, path, fn)
  return settle(function(reason) errors.raise("%s: cannot read '%s': %s", fname, path, reason) end, pcall(function()
    local input <close> = file.check(core.open_input(path))
    return fn(input)
  end))
end

---Replaces the file with what `fn` writes. If anything fails, or the process dies, the old file stays whole.
---@param fname string for messages
---@param path string
---@param fn fun(output: tycho.io.Output)
function file.write(fname, path, fn)
  settle(function(reason) errors.raise("%s: cannot write '%s': %s", fname, path, reason) end, pcall(function()
    local output <close> = file.check(core.open_output(path))
    fn(output)
    file.check(output:commit())
  end))
end

---Raises unless an argument is a string that can name a file.
---@param fname string
---@param position integer
---@param name string
---@param path any
function file.check_path(fname, position, name, path)
  if type(path) ~= "string" then errors.argument(fname, position, name, "string", path) end
  if path == "" or path:find("\0", 1, true) then
    errors.raise("%s: argument %d '%s': expected a path, got %q", fname, position, name, path)
  end
end

---Makes a public function that takes only a path, and returns what `fn` returns for the open file.
---@param fname string
---@param fn fun(input: tycho.io.Input): ...
---@return function
function file.reader(fname, fn)
  local read_arguments = signature(fname, "path: string")
  return function(...)
    local path = read_arguments(...)
    file.check_path(fname, 1, "path", path)
    return file.read(fname, path, fn)
  end
end

---The arguments of a writer with the value before the path, whichever way round they came.
---@param ... any
---@return any ...
function file.value_first(...)
  local first, second = ...
  if type(first) == "string" and type(second) ~= "string" and second ~= nil then
    return second, first, select(3, ...)
  end
  return ...
end

return file
