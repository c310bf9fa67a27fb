-- A tensor of every dtype, with its extremes, by the dtype's name.
local tycho = require "tycho"

local values = { bool = tycho.tensor { { true, false }, { false, false } } }
for name in ("uint8 int8 int16 int32 int64"):gmatch "%S+" do
  local limits = tycho.iinfo(tycho[name])
  values[name] = tycho.tensor({ { limits.min, 1 }, { 100, limits.max } }, { dtype = tycho[name] })
end
for name in ("float16 bfloat16 float32 float64"):gmatch "%S+" do
  local limits = tycho.finfo(tycho[name])
  values[name] = tycho.tensor({ { limits.min, limits.tiny }, { -1.5, math.huge } }, { dtype = tycho[name] })
end
return values
