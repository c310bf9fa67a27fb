-- Errors and warnings that start with the line of the script, however deep in Tycho they arise.
local core = require "tycho.core"

local errors = {
  ---The function whose arguments were read last, and the positions of its parameters.
  reading = "",
  ---@type table<string, integer>
  positions = {},
}

---Raises the formatted text, after the script's place and the name of the built-in op that is running, if any. A text
---that starts with "'parameter': ", after the name of a function that is no op, gets the position of that too.
---@param format string
---@param ... any
function errors.raise(format, ...)
  local text = format:format(...)
  local name, parameter, rest = text:match "^([%w_.]+): '([%w_]+)': (.*)"
  local position = name == errors.reading and errors.positions[parameter]
  error(core.message(position and ("%s: argument %d '%s': %s"):format(name, position, parameter, rest) or text), 0)
end

---Raises "name: argument 2 'parameter': expected ..., got ...".
---@param name string the function
---@param position integer
---@param parameter string
---@param expected string
---@param got any the value that came
function errors.argument(name, position, parameter, expected, got)
  errors.raise("%s: argument %d '%s': expected %s, got %s", name, position, parameter, expected, core.type(got))
end

---Whether Lua itself raised an error, at a line of Tycho's.
---@param thrown any
---@return boolean
function errors.is_internal(thrown)
  local root = debug.getinfo(1, "S").source:match "^@(.*)errors%.lua$"
  local place = type(thrown) == "string" and thrown:gsub("^%.%.%.", ""):match "^([^:]*%.lua):%d+: " or ""
  local file = root and place:match ".*tycho/(.*)"
  return file ~= nil and (root .. file):sub(-#place) == place
end

---Raises if a function's first argument is a namespace, as in `nn:Linear(2, 3)`.
---@param name string the function
---@param first any
function errors.refuse_namespace(name, first)
  if rawget(debug.getmetatable(first) or {}, "tycho_names") then
    errors.raise("%s: argument 1 is a namespace, whose functions are called with '.', not ':'", name)
  end
end

---Whether `value` is a function, or has a `__call`.
---@param value any
---@return boolean
function errors.is_callable(value)
  if type(value) == "function" then return true end
  local metatable = debug.getmetatable(value)
  return metatable ~= nil and rawget(metatable, "__call") ~= nil
end

---The function that comes before its own arguments in a call, by position or as `{ parameter = fn }`.
---@param name string
---@param position integer
---@param parameter string
---@param value any
---@return function
function errors.check_callable(name, position, parameter, value)
  if type(value) == "function" then return value end
  if type(value) == "table" and not getmetatable(value) and value[parameter] ~= nil then
    for key in next, value do
      if key ~= parameter then errors.raise("%s: unknown keyword '%s': expected '%s'", name, key, parameter) end
    end
    value = value[parameter]
  end
  if not errors.is_callable(value) then errors.argument(name, position, parameter, "function", value) end
  return value
end

---Takes one keyword out of a last table, which is left as it is.
---@param keywords any
---@param key string
---@return any value nil if it is not there
---@return any rest the other keywords
function errors.take_keyword(keywords, key)
  if type(keywords) ~= "table" or getmetatable(keywords) or keywords[key] == nil then return nil, keywords end
  local rest = {}
  for other, value in next, keywords do rest[other] = value end
  rest[key] = nil
  return keywords[key], rest
end

---Raises unless memory could hold `count` things of some bytes each. Made one by one, they would exhaust it slowly.
---@param name string
---@param parameter string which gave the count
---@param count integer
---@param bytes number
function errors.check_room(name, parameter, count, bytes)
  if core.has_room(1.0 * count * bytes) then return end
  errors.raise("%s: '%s': out of memory: cannot hold %d", name, parameter, count)
end

local MAX_DEPTH = 1000

---The depth of a table within one at `depth`, for a walk of a script's tables. The limit ends a cycle too, and bounds
---the memory of a walk that keeps the path of each level.
---@param name string the function, for the message
---@param depth integer? nil outside any table
---@return integer
function errors.deeper(name, depth)
  if depth == MAX_DEPTH then errors.raise("%s: expected tables at most %d deep; does one hold itself?", name, depth) end
  return (depth or 0) + 1
end

---The fewest insertions, deletions, replacements and swaps of neighbours that turn `a` into `b`.
---@param a string
---@param b string
---@param most number
---@return number count infinity, perhaps, if it is above `most`
local function distance(a, b, most)
  if math.abs(#a - #b) > most then return math.huge end
  local before, above, row = {}, {}, {}
  for j = 0, #b do row[j] = j end
  for i = 1, #a do
    if math.min(table.unpack(row, 0, #b)) > most then return math.huge end
    before, above, row = above, row, before
    row[0] = i
    for j = 1, #b do
      row[j] = math.min(above[j] + 1, row[j - 1] + 1, above[j - 1] + (a:byte(i) == b:byte(j) and 0 or 1))
      if i > 1 and j > 1 and a:byte(i) == b:byte(j - 1) and a:byte(i - 1) == b:byte(j) then
        row[j] = math.min(row[j], before[j - 2] + 1)
      end
    end
  end
  return row[#b]
end

local SYNONYMS = { axis = "dim", axes = "dims", learning_rate = "lr" }

---"; did you mean 'x'?" for the key of the tables that is nearest to `name`, or "" if none is near.
---@param name any
---@param ... table<any, any>
---@return string
function errors.suggest(name, ...)
  if type(name) ~= "string" or #name > 100 then return "" end
  name = SYNONYMS[name] or name
  local best, least = nil, math.max(2, #name // 3) + 1
  for _, names in ipairs { ... } do
    for candidate in next, names do
      local apart = type(candidate) == "string" and distance(name:lower(), candidate:lower(), least) or math.huge
      if apart < least or (apart == least and best and candidate < best) then best, least = candidate, apart end
    end
  end
  return best and ("; did you mean '%s'?"):format(best) or ""
end

---@type fun(message: string)?
local handler = nil

---@param message string
local function deliver(message)
  if handler then handler(message) else io.stderr:write("tycho: warning: ", message, "\n") end
end

---Warns with the formatted text, after the script's place. The seal tells the binding that a script's code has run, or
---a built-in op that warns would take the handler's tensors for its own temporaries, and free them.
---@param format string
---@param ... any
function errors.warn(format, ...) core.sealed(0, 0, deliver, core.message(format:format(...))) end

---Sends warnings to `fn` instead of standard error; `nil` restores that.
---@param fn fun(message: string)?
function errors.set_warning_handler(fn) handler = fn end

-- The engine's warnings name what they are about, which need not be the op that is running.
function core.helpers.warn(text)
  local place = core.locate()
  deliver(place == "" and text or place .. ": " .. text)
end

return errors
