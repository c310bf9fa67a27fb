-- A shape is a sequence of sizes that prints, takes negative positions and compares by value.
local core = require "tycho.core"
local errors = require "tycho.errors"

local Shape = core.shape_metatable
Shape.__name = "tycho.Shape"

function Shape.__index(shape, position)
  if position == 0 then errors.raise("shape: got dim 0, but positions start at 1: the first is x.shape[1]") end
  if math.type(position) == "integer" and position < 0 then return rawget(shape, #shape + 1 + position) end
end

function Shape.__eq(a, b)
  if rawlen(a) ~= rawlen(b) then return false end
  for i = 1, rawlen(a) do
    if rawget(a, i) ~= rawget(b, i) then return false end
  end
  return true
end

function Shape.__tostring(shape) return "{" .. table.concat(shape, ", ") .. "}" end
