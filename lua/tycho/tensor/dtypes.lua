-- The dtypes as Lua values.
local core = require "tycho.core"
local errors = require "tycho.errors"

---@class tycho.dtype
---@field itemsize integer bytes
---@field is_floating_point boolean

local metatable = core.dtype_metatable
metatable.__name = "tycho.dtype"
metatable.__metatable = "tycho.dtype"

function metatable.__tostring(dtype) return "tycho." .. core.dtype_facts(dtype) end

function metatable.__index(dtype, key)
  local _, itemsize, is_floating_point = core.dtype_facts(dtype)
  local facts = { itemsize = itemsize, is_floating_point = is_floating_point }
  if facts[key] == nil then errors.raise("a dtype has no '%s'%s", key, errors.suggest(key, facts)) end
  return facts[key]
end

---@type table<string, tycho.dtype>
local dtypes = {}
for name, dtype in pairs(core.dtypes) do dtypes[name] = dtype end
dtypes.float, dtypes.double, dtypes.half = dtypes.float32, dtypes.float64, dtypes.float16
dtypes.long, dtypes.int = dtypes.int64, dtypes.int32

return dtypes
