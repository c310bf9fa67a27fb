-- What the samples share as commands: reading options, and ending on a message.
local tycho = require "tycho"

local command = {}

---@alias samples.Kind [string, fun(text: string): any] what an option expects, and a maker of its value, or of false

local function integer(text) return math.tointeger(tonumber(text) or 0.5) end
local function above(least, number) return number and number > least and number < math.huge and number end

---@type table<string, samples.Kind>
command.kinds = {
  text = { "a text", tostring },
  path = { "a path", function(text) return text ~= "" and text end },
  integer = { "an integer", integer },
  count = { "a positive integer", function(text) return above(0, integer(text)) end },
  positive = { "a positive number", function(text) return above(0, tonumber(text)) end },
  device = {
    "a device of this machine, such as cpu or cuda",
    function(text) return pcall(tycho.empty, 1, { device = text }) and text end,
  },
}

---@class samples.Command
---@field name string
---@field usage string the text of --help
---@field options table<string, samples.Kind|"flag">
---@field defaults table<string, any>
---@field operand string? what the words that are no options name; if given, at least one is needed

---The options by name, and the other words as a sequence. Ends the process for --help, or for a bad word.
---@param self samples.Command
---@param words string[]
---@return table
function command.parse(self, words)
  local function fail(format, ...)
    io.stderr:write(self.name, ": ", format:format(...), "; see --help\n")
    os.exit(2)
  end
  local values = setmetatable({}, { __index = self.defaults })
  while words[1] do
    local word = table.remove(words, 1)
    local name, text = word:match "^%-%-([^=]+)(.*)$"
    local kind = self.options[name]
    if word == "--help" or word == "-h" then
      print(self.usage)
      os.exit(0)
    elseif self.operand and not word:find "^%-" then
      table.insert(values, word)
    elseif kind == "flag" and text == "" then
      values[name] = true
    elseif type(kind) == "table" then
      local expected, convert = table.unpack(kind)
      text = text:match "^=(.*)$" or table.remove(words, 1) or fail("--%s needs %s", name, expected)
      values[name] = convert(text) or fail("--%s needs %s, got '%s'", name, expected, text)
    else
      fail("unknown option '%s'", word)
    end
  end
  if self.operand and not values[1] then fail("expected %s", self.operand) end
  return values
end

---Raises the formatted text as it is, for the user of a command.
---@param format string
---@param ... any
function command.raise(format, ...) error(format:format(...), 0) end

---Calls `main` with the parsed words. An error ends the process with its message and the status 1.
---@param self samples.Command
---@param words string[]
---@param main fun(options: table)
function command.run(self, words, main)
  local ok, message = pcall(main, command.parse(self, words))
  if ok then return end
  io.stdout:flush()
  io.stderr:write(self.name, ": ", (tostring(message):gsub("^[^\n]-%.lua:%d+: ", "")), "\n")
  os.exit(1)
end

return command
