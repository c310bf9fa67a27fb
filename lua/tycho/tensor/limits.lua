-- tycho.finfo and tycho.iinfo: the numbers that a dtype holds.
local core = require "tycho.core"
local errors = require "tycho.errors"
local namespace = require "tycho.namespace"
local signature = require "tycho.signature"

local limits = {}

-- The bits after the point, and the greatest exponent.
local FLOATS = { float16 = { 10, 15 }, bfloat16 = { 7, 127 }, float32 = { 23, 127 }, float64 = { 52, 1023 } }

---Makes `facts` print, and refuse unknown names.
---@param name string
---@param facts table<string, any>
---@param shown string[]
---@return table<string, any>
local function described(name, facts, shown)
  local metatable = debug.getmetatable(namespace(name, facts))
  function metatable.__tostring()
    local entries = {}
    for i, key in ipairs(shown) do
      entries[i] = (math.type(facts[key]) == "float" and "%s=%g" or "%s=%s"):format(key, facts[key])
    end
    return ("%s(%s)"):format(name, table.concat(entries, ", "))
  end
  return facts
end

local read_floating = signature("finfo", "type?: dtype")

---`bits`, `eps`, `max`, `min`, `tiny`, `smallest_normal`, `resolution` and `dtype` of a floating-point dtype.
---@param ... any the dtype; without one, the default
---@return table<string, any>
function limits.finfo(...)
  local dtype = read_floating(...) or core.default_dtype()
  local name = core.dtype_facts(dtype)
  if not FLOATS[name] then
    errors.raise("finfo: argument 1 'type': expected a floating-point dtype, got %s; see tycho.iinfo", dtype)
  end
  local fraction, exponent = table.unpack(FLOATS[name])
  local eps, tiny = 2.0 ^ -fraction, 2.0 ^ (1 - exponent)
  local max = (2 - eps) * 2.0 ^ exponent
  return described("finfo", {
    bits = 8 * dtype.itemsize, eps = eps, max = max, min = -max, tiny = tiny, smallest_normal = tiny, dtype = name,
    resolution = 10.0 ^ math.ceil(math.log(eps, 10)),
  }, { "resolution", "min", "max", "eps", "smallest_normal", "tiny", "dtype" })
end

local read_integer = signature("iinfo", "type: dtype")

---`bits`, `max`, `min` and `dtype` of an integer dtype.
---@param ... any the dtype
---@return table<string, any>
function limits.iinfo(...)
  local dtype = read_integer(...)
  local name, bits = core.dtype_facts(dtype), 8 * dtype.itemsize
  if not name:find "int" then errors.raise("iinfo: argument 1 'type': expected an integer dtype, got %s", dtype) end
  local min = name == "uint8" and 0 or -(1 << bits - 1)
  return described("iinfo", { bits = bits, min = min, max = min + (1 << bits) - 1, dtype = name },
    { "min", "max", "dtype" })
end

return limits
