-- Peak resident memory of loops that drop their tensors and never call the collector. Linux only.
-- Usage: tycho bench/memory.lua large|tiny
local tycho = require "tycho"

local loops = {}

-- 2,000 steps that each make and drop ten tensors of 4 MB.
function loops.large()
  local x = tycho.ones(1 << 20)
  for _ = 1, 2000 do
    local step = { x }
    for i = 1, 10 do table.insert(step, step[i] + 1) end
  end
end

-- Five million ops on 8 floats.
function loops.tiny()
  local x, total = tycho.ones(8), tycho.zeros(8)
  for _ = 1, 5000000 do total = total + x end
end

local started = tycho.clock()
assert(loops[arg[1]], "usage: tycho bench/memory.lua large|tiny")()
local status <close> = assert(io.open "/proc/self/status")
local peak = status:read "a":match "VmHWM:%s*(%d+)" * 1.024e-3
print(("%s: %.0f MB at most, %.1f s"):format(arg[1], peak, tycho.clock() - started))
