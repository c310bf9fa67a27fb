-- Bad and odd arguments, and the results of earlier calls. No string names a file outside the current folder.
local core = require "tycho.core"
local mischief = require "spec.stress.calls.mischief"
local pool = require "spec.stress.calls.pool"
local tensors = require "spec.stress.calls.tensors"
local tycho = require "tycho"

local random = math.random
local function any(list) return list[random(#list)] end

local values = {
  ---Strings that the round's target understands.
  words = {},
}

-- Sizes are small, or so large that no memory holds them: between the two lies work that is long, but no hang.
local HUGE = {
  (1 << 31) - 1, 1 << 31, 1 << 32, 1 << 32 | 1, 1 << 40, 1 << 53, 1 << 59, 1 << 62, math.maxinteger - 1,
  math.maxinteger, math.mininteger, math.mininteger + 1, -(1 << 31), -(1 << 40),
}
local INTEGERS = { 0, 0, 1, 1, 2, 2, 3, 4, 5, -1, -1, -2, -3, 16, 17, -17, 33, -100 }
local FLOATS = { 0.0, -0.0, 0.5, -0.5, 1.0, 2.0, 2.5, 1e-300, 1e300, -1e300, 2.0 ^ 63, 0 / 0, math.huge, -math.huge }
local STRINGS = {
  "", " ", "none", "mean", "sum", "same", "valid", "reflect", "circular", "replicate", "nearest", "bilinear", "bicubic",
  "floor", "trunc", "tanh", "amax", "prod", "fro", "nuc", "U", "ij", "...", "0", "1", "weight", "a.b", "%s%d", "a\0b",
  "\255\254", "x.png", "x.svg", "CPU", "Autograd", "tycho::add", "ij,jk->ik", ("long"):rep(2000),
}
local DEVICES = { "cpu", "cpu", "cpu", "cuda:9999", "cuda:-1", "cuda:99999999999", "meta" }

local function nested(depth, width)
  local value = 1
  for _ = 1, depth do value = width == 1 and { value } or { value, value } end
  return value
end

local function refuse() error "a metamethod of the caller's" end

local TABLES = {
  function() return {} end,
  function() return { {} } end,
  function() return { 1, nil, 3 } end,
  function() return { [0] = 1, [1.5] = 2, [true] = 3 } end,
  function() return { [1 << 40] = tensors.new() } end,
  function() return { tensors.new(), 1, "x", name = tensors.new() } end,
  function() return nested(any { 16, 17, 300 }, 1) end,
  function() return nested(10, 2) end,
  function()
    local cycle = { tensors.new() }
    cycle[any { 1, 2, "next", "params" }] = cycle
    return cycle
  end,
  function()
    local list, entry = {}, any { 1, 2, 0, tensors.new() }
    for i = 1, any { 16, 17, 33, 70 } do list[i] = entry end
    return list
  end,
  function() return setmetatable({}, { __index = refuse, __len = refuse, __pairs = refuse, __tostring = refuse }) end,
  function() return setmetatable({ 1, 2 }, { __len = function() return any { -1, 0, 3, 0.5, "x" } end }) end,
  function() return tensors.new().shape end,
}

local MAKERS = {
  Tensor = function() return random(2) == 1 and pool.tensor() or tensors.odd(tensors.new()) end,
  positions = tensors.positions,
  position = function() return random(8) == 1 and any(HUGE) or any { 1, 1, 2, 2, 3, -1, -1, -2, -3, 0, 4, 17 } end,
  integer = function() return any(random(3) == 1 and HUGE or INTEGERS) end,
  number = function() return any(any { FLOATS, FLOATS, INTEGERS, HUGE }) end,
  boolean = function() return random(2) == 1 end,
  string = function() return any(#values.words > 0 and random(3) > 1 and values.words or STRINGS) end,
  device = function() return any(DEVICES) end,
  dtype = function() return any(tensors.DTYPES) end,
  Generator = function() return tycho.Generator() end,
  table = function() return random(3) == 1 and pool.any() or any(TABLES)() end,
  ["function"] = function() return mischief.around(function(...) return ... end, values.changed) end,
  ["nil"] = function() return nil end,
  thread = function() return coroutine.create(tostring) end,
  earlier = pool.any,
}

local ANY = {
  "Tensor", "Tensor", "integer", "number", "boolean", "string", "dtype", "Generator", "table", "table", "function",
  "nil", "thread", "earlier", "earlier", "integer[]", "Tensor[]",
}

---A value of a parameter's kind, such as "integer" or "Tensor[]"; of any kind for another word.
function values.of(kind)
  if kind == "list" then kind = any { "integer[]", "Tensor[]", "table" } end
  local entry = kind:match "^(.*)%[%]$"
  if not entry then return (MAKERS[kind] or function() return values.of(any(ANY)) end)() end
  local list, same = {}, random(3) == 1
  for i = 1, any { 0, 1, 1, 2, 2, 2, 3, 4 } do list[i] = same and list[1] or values.of(entry) end
  return list
end

local function is_plain(value) return type(value) == "table" and getmetatable(value) == nil end

local function sorted_keys(holder)
  local keys = {}
  for key in next, holder do keys[#keys + 1] = (math.type(key) or type(key) == "string") and key or nil end
  table.sort(keys, function(a, b) return tostring(a) < tostring(b) end)
  return keys
end
values.sorted_keys = sorted_keys

---`value` with `convert` applied to its tensors and numbers, in new tables.
function values.map(value, convert, depth)
  if core.type(value) == "Tensor" then return tensors.is_small(value) and convert(value) or tensors.new() end
  if math.type(value) == "integer" then return convert(value) end
  if not is_plain(value) or depth == 0 then return value end
  local copy = {}
  for _, key in ipairs(sorted_keys(value)) do copy[key] = values.map(value[key], convert, (depth or 3) - 1) end
  return copy
end

local function changed_table(value, depth)
  local copy, keys = {}, sorted_keys(value)
  for key, entry in next, value do copy[key] = entry end
  local choice = random(6)
  if choice == 1 or #keys == 0 then
    copy[#copy + 1] = copy[#copy] or values.of "any"
  elseif choice == 2 then
    copy[keys[#keys]] = nil
  else
    local key = any(keys)
    copy[key] = values.changed(copy[key], depth + 1)
  end
  return copy
end

local function changed_string(text)
  local at = random(#text + 1)
  local inserted = any { "", "0", "(", ",", "[", "!", " ", text:sub(at - 1) }
  return text:sub(1, at - 1) .. inserted .. text:sub(at + random(0, 2))
end

---A value that is nearly `value`, and now and then nothing like it.
function values.changed(value, depth)
  local kind = core.type(value)
  if random(8) == 1 or (depth or 0) > 4 then return values.of "any" end
  if kind == "Tensor" then return tensors.is_small(value) and tensors.odd(value) or tensors.new() end
  if math.type(value) == "integer" then return random(4) == 1 and value + any { -1, 1 } or values.of "integer" end
  if kind == "string" and random(3) == 1 then return changed_string(value) end
  if kind == "function" then return mischief.around(value, values.changed) end
  if is_plain(value) then return changed_table(value, depth or 0) end
  return values.of(kind)
end

return values
