-- Slow and plain versions of what kernels do, on Lua numbers, for specs to compare against.
local assert = require "luassert"
local tycho = require "tycho"

local naive = {}

---The elements of a tensor, in row-major order.
---@param tensor tycho.Tensor
---@return any[]
function naive.flat(tensor) return tensor:reshape(-1):tolist() end

---A float64 tensor of whole numbers from -bound to bound, the same on every run.
---@param shape integer[]
---@param bound integer
---@return tycho.Tensor
function naive.whole_numbers(shape, bound)
  local count, state, values = 1, 12345, {}
  for _, size in ipairs(shape) do count = count * size end
  for i = 1, count do
    state = (state * 48271) % 2147483647
    values[i] = state % (2 * bound + 1) - bound
  end
  return tycho.tensor(values, { dtype = tycho.float64 }):view(shape)
end

---The elements that share all coordinates but those along `dims`: one sequence for each, both in row-major order.
---@param tensor tycho.Tensor
---@param dims integer[] counted from the front
---@return any[][]
function naive.groups(tensor, dims)
  local reduced, groups, shape = {}, {}, {}
  for _, dim in ipairs(dims) do reduced[dim] = true end
  for dim = 1, tensor.ndim do shape[dim] = tensor:size(dim) end
  for i, value in ipairs(naive.flat(tensor)) do
    local rest, group, weight = i - 1, 1, 1
    for dim = #shape, 1, -1 do
      if not reduced[dim] then group, weight = group + rest % shape[dim] * weight, weight * shape[dim] end
      rest = rest // shape[dim]
    end
    groups[group] = groups[group] or {}
    table.insert(groups[group], value)
  end
  return groups
end

---@param list any[]
---@param transform fun(item: any): any
---@return any[]
function naive.map(list, transform)
  local mapped = {}
  for i, item in ipairs(list) do mapped[i] = transform(item) end
  return mapped
end

---Asserts that a tensor holds these numbers, in row-major order, within a tolerance that grows with their size.
---@param expected number[]
---@param tensor tycho.Tensor
---@param tolerance number?
function naive.assert_close(expected, tensor, tolerance)
  local values = naive.flat(tensor)
  assert.equal(#expected, #values)
  for i, want in ipairs(expected) do
    local got, allowed = values[i], (tolerance or 1e-6) * math.max(1, math.abs(want))
    if not (got == want or want ~= want and got ~= got or allowed < math.huge and math.abs(got - want) <= allowed) then
      error(("element %d is %s, expected %s"):format(i, got, want), 2)
    end
  end
end

---The gradient, for `values`, of the sum of what `f` makes of them.
---@param values table
---@param f fun(x: tycho.Tensor): tycho.Tensor
---@return tycho.Tensor
function naive.gradient(values, f)
  local x = tycho.tensor(values, { dtype = tycho.float64, requires_grad = true })
  f(x):sum():backward()
  return x.grad
end

---Asserts that `f` raises an error that contains `text`.
---@param text string
---@param f function
function naive.assert_raises(text, f) assert.error_matches(f, text, 1, true) end

return naive
