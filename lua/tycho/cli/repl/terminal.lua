-- The REPL's input on a terminal: the line editor, and a history that lasts between runs. The file has one entry on
-- each line, and is appended to, so that several REPLs can share it.
local colours = require "tycho.cli.repl.colours"
local core = require "tycho.core"
local editor = require "tycho.editor"

local HISTORY_SIZE = 1000

local ESCAPED, UNESCAPED = { ["\n"] = "\\n", ["\\"] = "\\\\" }, { ["\\n"] = "\n", ["\\\\"] = "\\" }

---@class tycho.cli.Terminal: tycho.cli.Input
---@field editor any
---@field screen file*
---@field path string? of the history
---@field latest string?
local Terminal = {}
Terminal.__index = Terminal

---@return string?
local function history_path()
  local path, home = os.getenv "TYCHO_HISTORY", os.getenv "HOME"
  if path then return path ~= "" and path or nil end
  return home and home .. "/.tycho_history"
end

---A history that cannot be written is not worth a message at each line.
---@param path string
---@param mode "a"|"w"
---@param lines string
local function write(path, mode, lines)
  editor.create_private(path)
  local file <close> = io.open(path, mode)
  if file then file:write(lines .. "\n") end
end

---The newest lines of the file. One that has grown long is cut to those.
---@param path string
---@return string[]
local function recent_lines(path)
  local file <close> = io.open(path)
  local lines = {}
  for line in (file and file:read "a" or ""):gmatch "[^\n]+" do table.insert(lines, line) end
  local recent = table.move(lines, math.max(1, #lines - HISTORY_SIZE + 1), #lines, 1, {})
  if #lines > 2 * HISTORY_SIZE then write(path, "w", table.concat(recent, "\n")) end
  return recent
end

---@return tycho.cli.Terminal
function Terminal.open()
  local screen = core.terminal_width(io.stdout) and io.stdout or io.stderr
  local self = { screen = screen, path = history_path() }
  self.editor = editor.open(screen, colours.has_escapes(screen), HISTORY_SIZE)
  for _, line in ipairs(self.path and recent_lines(self.path) or {}) do
    self.latest = line:gsub("\\.", UNESCAPED)
    self.editor:remember(self.latest)
  end
  return setmetatable(self, Terminal)
end

function Terminal:read(session, before)
  local name = colours.painter(self.screen)("string", "tycho"):gsub("\27.-m", "\1%0\1")
  -- libedit drops an escape sequence that ends the prompt, so this one must not.
  local line = self.editor:read(before and "    >> " or name .. "> ", function(text)
    local width = core.terminal_width(self.screen)
    return require "tycho.cli.repl.complete"(session, before and before .. "\n" .. text or text, width)
  end)
  if not line then self.screen:write(line == false and "^C\n" or "\n") end
  return line
end

function Terminal:remember(entry)
  entry = entry:match "^(.*%S)"
  if not entry or entry == self.latest then return end
  self.latest = entry
  self.editor:remember(entry)
  if self.path then write(self.path, "a", (entry:gsub("[\n\\]", ESCAPED))) end
end

return Terminal
