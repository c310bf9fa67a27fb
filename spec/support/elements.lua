-- Views tensors as flat sequences, for specs that check one element at a time.
local tycho = require "tycho"

local elements = {}

---The values in row-major order. Only `tolist` reads the tensor, so no kernel under test takes part.
---@param tensor tycho.Tensor
---@return (number|boolean)[]
function elements.flat(tensor)
  local values = {}
  local function append(nested)
    if type(nested) ~= "table" then
      values[#values + 1] = nested
      return
    end
    for _, entry in ipairs(nested) do append(entry) end
  end
  append(tensor:tolist())
  return values
end

---A contiguous tensor of small whole numbers, which every dtype but bool holds, in no regular order.
---@param shape integer[]
---@param dtype any
---@return tycho.Tensor
function elements.jumbled(shape, dtype)
  local count, values = 1, {}
  for _, size in ipairs(shape) do count = count * size end
  for i = 1, count do values[i] = (i * i + count) % 1009 % 61 + 1 end
  return tycho.tensor(values, { dtype = dtype }):view(shape)
end

---Raises unless the tensor's values are `expected`, within a relative tolerance. NaN matches NaN.
---@param expected (number|boolean)[]
---@param tensor tycho.Tensor
---@param tolerance? number
---@param floor? number below this size, the tolerance is absolute
function elements.check(expected, tensor, tolerance, floor)
  local values = elements.flat(tensor)
  if #values ~= #expected then error(("got %d elements, expected %d"):format(#values, #expected), 2) end
  for i, want in ipairs(expected) do
    local got = values[i]
    local close = tolerance and math.abs(want) < math.huge
      and math.abs(got - want) <= tolerance * math.max(math.abs(want), floor or 0)
    if not (got == want or close or got ~= got and want ~= want) then
      error(("element %d is %s, expected %s"):format(i, got, want), 2)
    end
  end
end

---Applies `fn` to each value.
---@param values any[]
---@param fn fun(value: any, position: integer): any
---@return any[]
function elements.map(values, fn)
  local results = {}
  for i, value in ipairs(values) do results[i] = fn(value, i) end
  return results
end

return elements
