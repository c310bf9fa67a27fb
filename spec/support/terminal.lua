-- Drives the REPL on a pseudo-terminal. Every wait is a read that blocks, so a slow machine only makes it longer.
local system = require "spec.support.system"

local Terminal = {}
Terminal.__index = Terminal

-- The line editor turns bracketed pastes on while it waits, and off while an entry runs.
local WAITING, RUNNING = "\27[?2004h", "\27[?2004l"

local DEADLINE = 300 -- seconds, after which a REPL that hangs is ended and the wait fails

---Starts `command`, by default tycho, with `home` as its home folder. It does not wait for the prompt.
function Terminal.start(home, command)
  local fifo = system.quote(home .. "/screen")
  assert(os.execute(("rm -f %s && mkfifo %s"):format(fifo, fifo)))
  local line = ("stty cols 80 rows 50; exec env -u NO_COLOR -u TYCHO_HISTORY -u EDITRC -u LANG -u LC_ALL -u LC_CTYPE "
    .. "TERM=xterm HOME=%s %s"):format(system.quote(home), command or "tycho")
  local keys = io.popen(("SHELL=/bin/sh timeout %d script -qec %s /dev/null >%s"):format(DEADLINE, system.quote(line),
    fifo), "w")
  return setmetatable({ keys = assert(keys), screen = assert(io.open(home .. "/screen")) }, Terminal)
end

function Terminal:type(keys)
  if self.ended then return end -- a write would end the specs with SIGPIPE
  self.keys:write(keys)
  self.keys:flush()
end

---Waits for `text`, and returns what came before it, with lines that end in "\n".
function Terminal:expect(text)
  local seen = ""
  while seen:sub(-#text) ~= text do
    local byte = self.screen:read(1)
    self.ended = not byte
    if not byte then error(("expected %q, but the output ended after %q"):format(text, seen), 2) end
    seen = seen .. byte
  end
  return (seen:sub(1, -#text - 1):gsub("\r\n", "\n"))
end

---Waits for a prompt. Returns what came before it, and the prompt.
function Terminal:prompt() return self:expect(WAITING), self:expect "> " .. "> " end

---Types the keys and Enter, and waits until the editor has handed the line over.
function Terminal:submit(keys)
  self:type(keys .. "\r")
  self:expect(RUNNING)
end

---Types the keys and Enter. Returns what that prints, and the next prompt.
function Terminal:enter(keys)
  self:submit(keys)
  return self:prompt()
end

---Types the keys, and waits for the end. Returns the rest of the output, and the exit status.
function Terminal:finish(keys)
  self:type(keys)
  local rest = self.screen:read "a"
  self.screen:close()
  return rest, select(3, self.keys:close())
end

return Terminal
