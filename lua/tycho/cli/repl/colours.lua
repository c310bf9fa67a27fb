-- Colour for the REPL's output.
local core = require "tycho.core"

local colours = {}

local CODES = { number = "36", string = "32", constant = "35", name = "1", faint = "2", error = "31", hint = "33" }

---@alias tycho.cli.Paint fun(role: string, text: string): string

---Whether `file` is a terminal that understands escape sequences.
---@param file file*
---@return boolean
function colours.has_escapes(file)
  return core.terminal_width(file) ~= nil and (os.getenv "TERM" or "dumb") ~= "dumb"
end

---@type tycho.cli.Paint
function colours.plain(_, text) return text end

---@type tycho.cli.Paint
local function coloured(role, text) return "\27[" .. CODES[role] .. "m" .. text .. "\27[0m" end

---What paints the text that goes to `file`.
---@param file file*
---@return tycho.cli.Paint
function colours.painter(file)
  return colours.has_escapes(file) and (os.getenv "NO_COLOR" or "") == "" and coloured or colours.plain
end

return colours
