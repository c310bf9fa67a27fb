-- The objects that the calls of a round have taken and returned, for later calls to use.
local core = require "tycho.core"
local tensors = require "spec.stress.calls.tensors"

local random = math.random

local pool = {}

local kept_tensors, others, seen = {}, {}, {}

local SIMPLE = { ["nil"] = true, boolean = true, number = true, string = true }

function pool.keep(value)
  if SIMPLE[type(value)] or seen[value] then return end
  seen[value] = true
  if core.type(value) == "Tensor" then
    table.insert(kept_tensors, value)
  elseif type(value) == "table" and not getmetatable(value) and core.type(value[1]) == "Tensor" then
    pool.keep(value[1])
  else
    table.insert(others, value)
  end
end

---The newer ones come more often.
local function recent(list) return list[#list - random(0, random(0, math.max(#list - 1, 0)))] end

function pool.tensor()
  local x = recent(kept_tensors)
  return x and tensors.is_small(x) and x or tensors.new()
end

function pool.any() return random(3) > 1 and recent(others) or pool.tensor() end

---The newest object of the same class as `value`.
function pool.like(value)
  local class = type(value) == "table" and getmetatable(value)
  for i = class and #others or 0, 1, -1 do
    if getmetatable(others[i]) == class then return others[i] end
  end
  return value
end

---Empties the pool, and returns what it had besides tensors.
function pool.drain()
  local drained = others
  kept_tensors, others, seen = {}, {}, {}
  return drained
end

return pool
