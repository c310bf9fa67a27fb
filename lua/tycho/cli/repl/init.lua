-- The read-eval-print loop. Prompts appear only on a terminal, so piped input gives just its results.
local tycho = require "tycho"
local Session = require "tycho.cli.repl.session"
local colours = require "tycho.cli.repl.colours"
local core = require "tycho.core"
local info = require "tycho.cli.info"
local protected = require "tycho.cli.protected"

local GUIDE = [[
?name        what a function, an op, a layer or a variable is: ?F.relu, ?x:sum, ?sum
%time CODE   runs CODE, and shows how long it took
_            the last result; a ; at the end of a line hides it
Tab          completes a name
Up, Ctrl-R   go back through the history, and search it
Alt-Enter    starts a new line within an entry
Ctrl-C       stops what is running, or clears the line
Ctrl-D       leaves]]

---@class tycho.cli.Input
---@field read fun(self, session: tycho.cli.Session, before: string?): string|false|nil false after Ctrl-C
---@field remember fun(self, entry: string)

---@type tycho.cli.Input
local PIPE = { read = function() return io.stdin:read "l" end, remember = function() end }

---@param text string
local function say(text) io.stdout:write(text, "\n") end

---Writes to standard error, after all that has gone to standard output.
---@param text string
local function complain(text)
  local paint, role = colours.painter(io.stderr), "error"
  local painted = text:gsub("[^\n]+", function(line)
    role = line:find "^hint: " and "hint" or line == "stack traceback:" and "faint" or role
    return paint(role, line)
  end)
  io.stdout:flush()
  io.stderr:write(painted, "\n")
end

---@param seconds number
---@return string
local function duration(seconds)
  if seconds >= 1 then return ("%.2f s"):format(seconds) end
  return seconds >= 1e-3 and ("%.2f ms"):format(seconds * 1e3) or ("%.1f us"):format(seconds * 1e6)
end

---A GPU works behind the script, so the clock waits for it.
---@return number wall
---@return number cpu
local function clocks()
  if core.gpus_opened() ~= 0 then tycho.cuda.synchronize() end
  return core.clock(), os.clock()
end

---@param wall number
---@param cpu number
local function show_time_since(wall, cpu)
  local wall_now, cpu_now = clocks()
  local text = ("time: %s (CPU %s)"):format(duration(wall_now - wall), duration(cpu_now - cpu))
  say(colours.painter(io.stdout)("faint", text))
end

---@param session tycho.cli.Session
---@param source string
---@param entry tycho.cli.Entry
---@param timing boolean
local function evaluate(session, source, entry, timing)
  local note = require "tycho.cli.repl.notes"(session, source, entry)
  if note then complain("hint: " .. note) end
  protected.entries[entry.run] = true
  local wall, cpu
  if timing then wall, cpu = clocks() end
  local results = table.pack(entry.run())
  session:rescue_globals()
  if timing then show_time_since(wall, cpu) end
  if results[1] ~= nil then session:set("_", results[1]) end
  if results.n == 0 or entry.quiet then return end
  say(require "tycho.cli.repl.inspect"(results, colours.painter(io.stdout), core.terminal_width(io.stdout) or 80))
end

---@param session tycho.cli.Session
---@param topic string
local function explain(session, topic)
  if topic == "" then return say(GUIDE) end
  local text, problem = require "tycho.cli.repl.explain"(session, topic)
  if text then say(text) else complain(problem --[[@as string]]) end
end

---What the text asks for.
---@param session tycho.cli.Session
---@param text string
---@return function? action nil to leave
---@return boolean? unfinished
local function interpret(session, text)
  local word, magic = text:match "^%s*(%a+)[%s()]*$", text:match "^%s*%%(%w*)"
  if word and session:get(word) ~= nil then word = nil end
  if word == "exit" or word == "quit" then return nil end
  local topic = word == "help" and "" or text:match "^%s*%?+%s*(.-)%s*$" or text:match "^%s*([%w_.:]+)%?+%s*$"
  if topic then return function() explain(session, topic) end end
  if magic and magic ~= "time" then
    return function() complain(("there is no %%%s: the one such command is %%time"):format(magic)) end
  end
  local source = magic and text:match "%%time(.*)$" or text
  local entry = session:compile(source)
  if entry.problem then return function() complain(entry.problem) end, entry.unfinished end
  return function() evaluate(session, source, entry, magic ~= nil) end
end

---Reads lines until they make an entry, or an error that no more of them can mend.
---@param session tycho.cli.Session
---@param input tycho.cli.Input
---@return function? action nil to leave
local function read_action(session, input)
  local text, action, unfinished
  repeat
    io.stdout:flush()
    local line = input:read(session, text)
    if line == nil then break end
    if text and not line then input:remember(text) end
    text = line and (text and text .. "\n" .. line or line) or nil
    action, unfinished = nil, true
    if text then action, unfinished = interpret(session, text) end
  until not unfinished
  if text then input:remember(text) end
  return action
end

return function()
  -- What a script that ran before has put in these names stays.
  for name, value in pairs { tycho = tycho, nn = tycho.nn, F = tycho.nn.functional } do
    if rawget(_G, name) == nil then rawset(_G, name, value) end
  end
  local session, input = Session.new(), PIPE
  local on_terminal = core.terminal_width(io.stdin) ~= nil
  local _ <close> = on_terminal and core.take_interrupts() or nil
  if on_terminal then
    say(info.version() .. ". tycho, nn and F are defined; ? helps, and Ctrl-D leaves.")
    input = require("tycho.cli.repl.terminal").open()
  end
  for action in function() return read_action(session, input) end do
    local interrupted, ok, report = core.interruptible(protected.call, action)
    session:rescue_globals()
    if interrupted and not ok then io.stderr:write "\n" end -- after the ^C that the terminal shows
    if not ok then complain(interrupted and not (report or ""):find "^interrupted" and "interrupted" or report) end
  end
end
