-- Lets each turn of a loop, over examples or over chunks of them, draw the numbers that the first one drew.
local core = require "tycho.core"

---Where each generator stood when it was first drawn from. Closing it ends the replay.
---@class tycho.Replay
---@field starts table<tycho.Generator, integer[]>
local Replay = {}
Replay.__index = Replay

---@type tycho.Replay[]
local running = {}

function Replay.__close() table.remove(running) end

function Replay:rewind()
  for generator, start in pairs(self.starts) do core.generator_state(generator, start[1], start[2]) end
end

local replays = {}

---@return tycho.Replay
function replays.start()
  running[#running + 1] = setmetatable({ starts = {} }, Replay)
  return running[#running]
end

---Notes the generator of a call that is about to draw.
---@param facts tycho.OpFacts
---@param ... any its arguments, all by position
function replays.note(facts, ...)
  for position, parameter in ipairs(running[1] and facts.parameters or {}) do
    local generator = parameter.generator and (select(position, ...) or core.default_generator)
    for _, replay in ipairs(generator and running or {}) do
      replay.starts[generator] = replay.starts[generator] or { core.generator_state(generator) }
    end
  end
end

return replays
