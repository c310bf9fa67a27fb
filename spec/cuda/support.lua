-- Compares the CUDA back end with the CPU's.
local tycho = require "tycho"

local support = {}

---The same values on a device, with the same strides and offset.
function support.moved(value, device)
  if type(value) == "table" and not getmetatable(value) then
    local copy = {}
    for key, entry in pairs(value) do copy[key] = support.moved(entry, device) end
    return copy
  end
  if not tycho.is_tensor(value) then return value end
  local span = value:numel() > 0 and value:storage_offset() + 1 or 0
  for dim = 1, span > 0 and value.ndim or 0 do span = span + (value:size(dim) - 1) * value:stride(dim) end
  local memory = value:detach():as_strided({ span }, { 1 }, 0):to { device = device, copy = true }
  local copy = memory:as_strided(value.shape, value:stride(), span > 0 and value:storage_offset() or 0):detach()
  return copy:requires_grad_(value.requires_grad)
end

local TOLERANCES = { [tycho.float64] = 1e-10, [tycho.float32] = 2e-5, [tycho.float16] = 4e-3, [tycho.bfloat16] = 3e-2 }

---Raises unless `actual` is on a GPU and holds what `expected` does. Either may be a sequence.
function support.same(expected, actual)
  if type(expected) == "table" then
    assert(#expected == #actual, "another count of results")
    for i, each in ipairs(expected) do support.same(each, actual[i]) end
  elseif tycho.is_tensor(expected) then
    assert(actual.device ~= "cpu", "a result is on the CPU")
    local tolerance = TOLERANCES[expected.dtype] or 0
    local scale = tolerance > 0 and expected:numel() > 0
      and expected:double():nan_to_num(0, 0, 0):abs():max():item() or 0
    tycho.testing.assert_close(actual:detach():cpu(), expected:detach(),
      { rtol = tolerance, atol = tolerance * math.max(scale, 1e-3), equal_nan = true })
  else
    assert(expected == actual, ("expected %s, got %s"):format(expected, actual))
  end
end

---Calls `fn` on copies of the arguments on the CPU and on a GPU, from one seed. The results, and what is left in the
---arguments, must agree.
function support.agree(fn, ...)
  local outcomes = {}
  for i, device in ipairs { "cpu", "cuda" } do
    local args = support.moved(table.pack(...), device)
    tycho.manual_seed(1)
    outcomes[i] = { { fn(table.unpack(args, 1, args.n)) }, args }
  end
  support.same(outcomes[1], outcomes[2])
end

---A function like `fn` that also returns the gradients of its arguments that require grad.
function support.with_gradients(fn)
  return function(...)
    local results, inputs = { fn(...) }, {}
    for _, value in ipairs { ... } do
      if tycho.is_tensor(value) and value.requires_grad then table.insert(inputs, value) end
    end
    local first = results[1]
    local seed = tycho.arange(first:numel(), { dtype = tycho.float64 }):sin():view(first.shape):to(first)
    return results, tycho.autograd.grad(first, inputs, { grad_outputs = { seed } })
  end
end

return support
