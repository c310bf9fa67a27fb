local tycho = require "tycho"
local elements = require "spec.support.elements"
local ops = require("tycho.ops.builtin").ops
local check, flat, jumbled = elements.check, elements.flat, elements.jumbled

local TOLERANCES = { float64 = 1e-13, float32 = 1e-5, float16 = 5e-3 }

---A transposed parameter, a contiguous gradient, and `count` tensors of state with gaps.
local function tensors(dtype, count)
  local list = { jumbled({ 37, 41 }, dtype):t() / 32, jumbled({ 41, 37 }, dtype) / 16 - 2 }
  for k = 1, count do list[k + 2] = (jumbled({ 41, 37, k + 1 }, dtype) / 64):select(3, 1) end
  return list, elements.map(list, flat)
end

describe("a fused step", function()
  for name, tolerance in pairs(TOLERANCES) do
    it("of SGD follows the textbook in " .. name, function()
      for flags = 0, 7 do
        local first, nesterov, maximize = flags & 1 > 0, flags & 2 > 0, flags & 4 > 0
        local given, values = tensors(tycho[name], 1)
        local p, grad, buffer = table.unpack(values)
        for i = 1, #p do
          local g = (maximize and -grad[i] or grad[i]) + 0.1 * p[i]
          buffer[i] = first and g or 0.9 * buffer[i] + 0.75 * g
          p[i] = p[i] - 0.5 * (nesterov and g + 0.9 * buffer[i] or buffer[i])
        end
        ops._sgd_step(given[1], given[2], given[3], first, 0.5, 0.9, 0.25, 0.1, nesterov, maximize)
        for k = 1, 3 do check(values[k], given[k], tolerance, 1) end
      end
    end)

    it("of Adam follows the textbook in " .. name, function()
      for flags = 0, 7 do
        local amsgrad, decoupled, maximize = flags & 1 > 0, flags & 2 > 0, flags & 4 > 0
        local given, values = tensors(tycho[name], amsgrad and 3 or 2)
        local p, grad, m, v, peak = table.unpack(values)
        for i = 1, #p do
          local g = (maximize and -grad[i] or grad[i]) + (decoupled and 0 or 0.1 * p[i])
          m[i], v[i] = 0.8 * m[i] + 0.2 * g, 0.9 * v[i] + 0.1 * g * g
          if peak then peak[i] = math.max(peak[i], v[i]) end
          local change = m[i] / (1 - 0.8 ^ 3) / (math.sqrt((peak or v)[i] / (1 - 0.9 ^ 3)) + 0.01)
          p[i] = p[i] - 0.5 * (change + (decoupled and 0.1 * p[i] or 0))
        end
        ops._adam_step(given[1], given[2], given[3], given[4], given[5], 3, 0.5, 0.8, 0.9, 0.01, 0.1, decoupled,
          maximize)
        for k = 1, #given do check(values[k], given[k], tolerance, 1) end
      end
    end)
  end

  it("needs no buffer without momentum, and reads a gradient that overlaps the parameter", function()
    local p = tycho.tensor { { 1.0, 2.0 }, { 3.0, 4.0 } }
    ops._sgd_step(p, p:t(), nil, true, 1, 0, 0, 0, false, false)
    check({ 0, -1, 1, 0 }, p)
  end)

  it("lets a moment decay to 0, not to a subnormal", function()
    local m, v = tycho.tensor { 2 ^ -126 }, tycho.tensor { 2 ^ -126 }
    ops._adam_step(tycho.ones(1), tycho.zeros(1), m, v, nil, 9, 0.1, 0.9, 0.999, 1e-8, 0, false, false)
    assert.same({ 0, 0 }, { m:item(), v:item() })
  end)

  it("refuses tensors that do not match the parameter", function()
    local p = tycho.ones(2)
    local function step(grad, buffer) ops._sgd_step(p, grad, buffer, false, 1, 0.9, 0, 0, false, false) end
    assert.error_matches(function() step(tycho.ones(3), tycho.ones(2)) end, "'grad': expected shape {2}, got {3}")
    assert.error_matches(function() step(tycho.ones(2), p:double()) end, "expected a tensor of float32")
    assert.error_matches(function() step(tycho.ones(2), nil) end, "'momentum_buffer': expected a tensor")
    assert.error_matches(function() step(tycho.ones(2), p) end, "overlaps argument 1")
    check({ 1, 1 }, p)
  end)
end)
