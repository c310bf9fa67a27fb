-- The time from the start of the tycho command to its prompt, on a pseudo-terminal and with a full history.
-- Usage: tycho bench/prompt.lua
local tycho = require "tycho"

local RUNS = 21
local ON_TERMINAL = "SHELL=/bin/sh script -qec 'exec %s' /dev/null </dev/null"

---The median time until `command` has written "> ".
local function time_to_prompt(command)
  local times = {}
  for run = 1, RUNS do
    local started, seen = tycho.clock(), ""
    local screen <close> = assert(io.popen(ON_TERMINAL:format(command)))
    while seen ~= "> " do seen = seen:sub(-1) .. assert(screen:read(1), "no prompt came") end
    times[run] = tycho.clock() - started
    screen:read "a"
  end
  table.sort(times)
  return times[RUNS // 2 + 1] * 1e3
end

local history = os.tmpname()
assert(io.open(history, "w")):write(("loss = F.cross_entropy(model(x), y)\n"):rep(1000)):close()
local settings = "env TERM=xterm TYCHO_HISTORY=" .. history
local terminal = time_to_prompt(settings .. [[ printf "> "]])
print(("to the prompt:      %.1f ms"):format(time_to_prompt(settings .. " tycho") - terminal))
local loading = time_to_prompt(settings .. [[ tycho -l tycho -e "print [=[> ]=]"]])
print(("only loading tycho: %.1f ms"):format(loading - terminal))
os.remove(history)
