-- tycho.testing: comparisons for tests.
local core = require "tycho.core"
local errors = require "tycho.errors"
local modes = require "tycho.modes"
local namespace = require "tycho.namespace"
local ops = require("tycho.ops.builtin").ops
local shapes = require "tycho.ops.shapes"
local signature = require "tycho.signature"

local dtypes = core.dtypes
local testing = {}

-- Relative and absolute. Integers and booleans must be equal.
local TOLERANCES = {
  [dtypes.float16] = { 1e-3, 1e-5 },
  [dtypes.bfloat16] = { 1.6e-2, 1e-5 },
  [dtypes.float32] = { 1.3e-6, 1e-5 },
  [dtypes.float64] = { 1e-7, 1e-7 },
}
local EXACT = { 0, 0 }
local DTYPE_OF_VALUE = { float = dtypes.float64, integer = dtypes.int64, boolean = dtypes.bool }

---@class tycho.testing.Rules
---@field rtol number?
---@field atol number?
---@field equal_nan boolean
---@field check_device boolean
---@field check_dtype boolean
---@field check_stride boolean

---Where the largest of `gaps` is, and the two values there.
---@param gaps tycho.Tensor
---@param actual tycho.Tensor
---@param expected tycho.Tensor
---@return string
local function greatest(gaps, actual, expected)
  local at, coordinates = gaps:argmax(), {}
  for dim, coordinate in ipairs(ops.unravel_index(at, gaps.shape)) do coordinates[dim] = coordinate:item() end
  local function shown(x)
    local format = x.dtype == dtypes.float64 and "%.17g" or x:is_floating_point() and "%.9g" or "%s"
    return format:format(x:take(at):item())
  end
  return ("%g%s, where %s came for %s"):format(gaps:take(at):item(),
    gaps.ndim > 0 and " at " .. shapes.text(coordinates) or "", shown(actual), shown(expected))
end

---@param actual tycho.Tensor
---@param expected tycho.Tensor of the same shape
---@param rules tycho.testing.Rules
---@return string? complaint
local function compare_values(actual, expected, rules)
  local own, other = TOLERANCES[actual.dtype] or EXACT, TOLERANCES[expected.dtype] or EXACT
  local rtol, atol = rules.rtol or math.max(own[1], other[1]), rules.atol or math.max(own[2], other[2])
  local dtype = core.result_dtype(actual.dtype, expected.dtype)
  actual, expected = actual:to("cpu", dtype), expected:to("cpu", dtype)
  local a, b = actual:double(), expected:double()
  local is_exact = rtol == 0 and atol == 0 and not dtype.is_floating_point -- float64 does not hold every int64
  local close = is_exact and actual:eq(expected) or a:isclose(b, rtol, atol, rules.equal_nan)
  local count, total = close:logical_not():sum():item(), close:numel()
  if count == 0 then return nil end
  local gaps = (a - b):abs():masked_fill(close, -1)
  if dtype == dtypes.int64 then gaps = gaps:where(gaps:ne(0), (actual - expected):abs():double()) end
  return ("%d of %d elements (%.1f%%) are not close\n  greatest absolute difference (%g allowed): %s\n"
    .. "  greatest relative difference (%g allowed): %s"):format(count, total, 100 * count / total,
    atol, greatest(gaps, actual, expected), rtol, greatest((gaps / b:abs()):masked_fill(close, -1), actual, expected))
end

---@param actual tycho.Tensor
---@param expected tycho.Tensor
---@param rules tycho.testing.Rules
---@return string? complaint
local function compare_tensors(actual, expected, rules)
  for _, check in ipairs {
    { "shape", true, actual.shape, expected.shape },
    { "strides", rules.check_stride, shapes.text(actual:stride()), shapes.text(expected:stride()) },
    { "device", rules.check_device, actual.device, expected.device },
    { "dtype", rules.check_dtype, actual.dtype, expected.dtype },
  } do
    local what, applies, got, wanted = table.unpack(check)
    if applies and got ~= wanted then return ("expected the %s %s, got %s"):format(what, wanted, got) end
  end
  return compare_values(actual, expected, rules)
end

---The keys of both tables: the numbers in order, then the others by their text.
---@param first table
---@param second table
---@return any[]
local function keys_of(first, second)
  local keys = {}
  for key in pairs(first) do keys[#keys + 1] = key end
  for key in pairs(second) do
    if rawget(first, key) == nil then keys[#keys + 1] = key end
  end
  table.sort(keys, function(a, b)
    if type(a) ~= type(b) then return type(a) < type(b) end
    if type(a) == "number" then return a < b end
    return tostring(a) < tostring(b)
  end)
  return keys
end

---@param actual any
---@param expected any
---@param rules tycho.testing.Rules
---@param path string the keys that lead here
---@param depth integer
---@return string? complaint about the first difference
local function compare(actual, expected, rules, path, depth)
  if type(actual) == "table" and type(expected) == "table" then
    if depth > 100 then errors.raise("assert_close: expected tables at most 100 deep; does one hold itself?") end
    for _, key in ipairs(keys_of(actual, expected)) do
      local inner = (type(key) == "string" and "%s[%q]" or "%s[%s]"):format(path, key)
      local complaint = compare(rawget(actual, key), rawget(expected, key), rules, inner, depth + 1)
      if complaint then return complaint end
    end
    return nil
  end
  local function as_tensor(value)
    return ops.full({}, value, { dtype = DTYPE_OF_VALUE[type(value) == "number" and math.type(value) or "boolean"] })
  end
  local complaint
  if core.is_tensor(actual) and core.is_tensor(expected) then
    complaint = compare_tensors(actual, expected, rules)
  elseif type(actual) ~= type(expected) or core.type(actual) ~= core.type(expected) then
    complaint = ("expected %s, got %s"):format(core.type(expected), core.type(actual))
  elseif type(actual) == "number" or type(actual) == "boolean" then
    complaint = compare_values(as_tensor(actual), as_tensor(expected), rules)
  elseif actual ~= expected then
    complaint = ("expected %s, got %s"):format(expected, actual)
  end
  return complaint and (path == "" and "" or "at " .. path .. ": ") .. complaint
end

local read = signature("assert_close", "actual: any, expected: any, *, allow_subclasses?: boolean, rtol?: number, "
  .. "atol?: number, equal_nan?: boolean, check_device?: boolean, check_dtype?: boolean, check_layout?: boolean, "
  .. "check_stride?: boolean, msg?: string|function")

---Raises unless |actual - expected| <= atol + rtol * |expected| everywhere. It takes tensors, numbers, booleans and
---nested tables of them. `msg` replaces the message, or is a function that rewrites it.
---@param ... any actual, expected, then keywords
function testing.assert_close(...)
  local given = table.pack(...) -- a table in the second place is what is expected, whatever its keys
  local actual, expected, _, rtol, atol, equal_nan, check_device, check_dtype, _, check_stride, msg =
    read(table.unpack(given, 1, given.n == 2 and 3 or given.n))
  if (rtol == nil) ~= (atol == nil) then errors.raise("assert_close: expected both 'rtol' and 'atol', or neither") end
  if rtol and math.min(rtol, atol) < 0 then
    errors.raise("assert_close: expected 'rtol' and 'atol' of 0 or more, got %g and %g", rtol, atol)
  end
  local complaint = modes.no_grad(compare, actual, expected, {
    rtol = rtol, atol = atol, equal_nan = equal_nan == true,
    check_device = check_device ~= false, check_dtype = check_dtype ~= false, check_stride = check_stride == true,
  }, "", 1)
  if not complaint then return end
  complaint = "assert_close: " .. complaint
  errors.raise("%s", type(msg) == "string" and msg or msg and msg(complaint) or complaint)
end

return namespace("tycho.testing", testing)
