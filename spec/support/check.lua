-- What the specs of the engine share.
local assert = require "luassert"
local tycho = require "tycho"

local check = {}

function check.double(values) return tycho.tensor(values, { dtype = tycho.float64 }) end

function check.leaf(values) return tycho.tensor(values, { dtype = tycho.float64, requires_grad = true }) end

---The values of `x` by a way that autograd cannot follow.
function check.hidden(x) return tycho.tensor(x:tolist(), { dtype = x.dtype }) end

local function compare(expected, actual, tolerance)
  if type(expected) ~= "table" then return assert.near(expected, actual, tolerance * (1 + math.abs(expected))) end
  assert.equal(#expected, #actual)
  for i = 1, #expected do compare(expected[i], actual[i], tolerance) end
end

function check.near(expected, tensor, tolerance) compare(expected, tensor:tolist(), tolerance or 1e-9) end

---`fn` raises an error that holds each of the texts. Returns the message.
function check.raises(fn, ...)
  local ok, message = pcall(fn)
  assert.is_false(ok, "expected an error")
  for _, text in ipairs { ... } do assert.matches(text, message, 1, true) end
  return message
end

---The warnings that `fn` gives.
function check.warnings(fn)
  local messages = {}
  tycho.set_warning_handler(function(message) messages[#messages + 1] = message end)
  local _ <close> = setmetatable({}, { __close = function() tycho.set_warning_handler(nil) end })
  fn()
  return messages
end

---"file:line" of the line `offset` below the caller's.
function check.place(offset)
  local info = debug.getinfo(2, "Sl")
  return info.short_src .. ":" .. info.currentline + offset
end

function check.collect()
  for _ = 1, 4 do collectgarbage() end
end

return check
