local tycho = require "tycho"
local elements = require "spec.support.elements"
local check, map = elements.check, elements.map

local NAN, INF = 0 / 0, math.huge

local function doubles(values) return tycho.tensor(values, { dtype = tycho.float64 }) end

---The gradients of the sum of `fn`, at float64 tensors made from the lists.
local function gradients(fn, ...)
  local inputs = map({ ... }, function(values) return doubles(values):requires_grad_() end)
  return table.unpack(tycho.autograd.grad(fn(table.unpack(inputs)):sum(), inputs))
end

describe("operators", function()
  local operators = { "+", "-", "*", "/", "//", "%", "^", "&", "|", "~" }
  for i, symbol in ipairs(operators) do
    local apply = load("local a, b = ...; return a " .. symbol .. " b")
    it(symbol .. " agrees with Lua's, with a number on either side", function()
      local values = { -7, -3, -1, 1, 2, 5, 12 }
      local x = i <= 7 and doubles(values) or tycho.tensor(values)
      check(map(values, function(value) return apply(value, 3) end), apply(x, 3), 1e-15)
      check(map(values, function(value) return apply(-5, value) end), apply(-5, x), 1e-15)
      check(map(values, function(value) return apply(value, value) end), apply(x, x), 1e-15)
    end)
  end

  it("scale by alpha, which must suit the dtype", function()
    local x = tycho.tensor { 1, 2 }
    check({ 4, 8 }, x:add(x, { alpha = 3 }))
    check({ 7, 4 }, tycho.sub(10, x, { alpha = 3 }))
    assert.error_matches(function() x:add(x, { alpha = 0.5 }) end, "'alpha': expected an integer")
  end)

  it("keep bool to 0 and 1", function()
    local a, b = tycho.tensor { true, true, false }, tycho.tensor { true, false, false }
    check({ 1, 1, 0 }, (a + b):long())
    check({ false, false, true }, ~a)
    check({ false, true, false }, a ~ b)
    assert.error_matches(function() return 1 - a end, "got bool; for masks")
  end)
end)

describe("integer arithmetic", function()
  it("wraps, and never traps", function()
    for dtype, least in pairs { int8 = -128, int32 = -(1 << 31), int64 = math.mininteger } do
      local x = tycho.tensor({ least }, { dtype = tycho[dtype] })
      for _, result in ipairs { -x, x:abs(), x // -1, x * -1, x:div(-1, { rounding_mode = "trunc" }) } do
        check({ least }, result)
      end
      check({ 0 }, x % -1)
      check({ 0 }, x + x)
      check({ 0, 0, 0 }, x << tycho.tensor({ 1, 100, -1 }, { dtype = x.dtype }))
      check({ least // 2, -1, -1 }, x >> tycho.tensor({ 1, 100, -1 }, { dtype = x.dtype }))
    end
    check({ 25, 0 }, tycho.tensor({ 200 }, { dtype = tycho.uint8 }) >> tycho.tensor({ 3, 8 }, { dtype = tycho.uint8 }))
  end)

  it("rounds quotients down or towards 0", function()
    local a, b = tycho.tensor { 7, -7, 7, -7 }, tycho.tensor { 2, 2, -2, -2 }
    check({ 3, -4, -4, 3 }, a // b)
    check({ 3, -3, -3, 3 }, a:div(b, { rounding_mode = "trunc" }))
    check({ 1, 1, -1, -1 }, a % b)
    check({ 1, -1, 1, -1 }, a:fmod(b))
  end)

  it("refuses a divisor of 0 before it writes", function()
    local x, divisor = tycho.full({ 3000 }, 6), tycho.full({ 3000 }, 2)
    divisor[-1] = 0
    assert.error_matches(function() x:floor_divide_(divisor) end, "integer division by zero")
    assert.equal(6 * 3000, x:sum():item())
    assert.error_matches(function() return x:to(tycho.int8) % 256 end, "integer division by zero")
  end)

  it("raises to powers exactly", function()
    check({ 4052555153018976267 }, tycho.tensor { 3 } ^ 39)
    check({ 1, -1, 0 }, tycho.tensor { 1, -1, 2 } ^ tycho.tensor { -3 })
    assert.error_matches(function() return tycho.tensor { 2 } ^ -1 end, "'exponent': expected a power of at least 0")
  end)
end)

describe("float arithmetic", function()
  it("has floor_divide agree with remainder", function()
    check({ 9, -1, INF }, doubles { 1, -1, 1 } // doubles { 0.1, INF, 0 })
  end)

  it("rounds halves to even, and to decimals", function()
    check({ 0, 2, 2, -4 }, doubles { 0.5, 1.5, 2.5, -3.5 }:round())
    check({ 1.26, 1e308 }, doubles { 1.257, 1e308 }:round { decimals = 2 })
    check({ 1300 }, doubles { 1257 }:round { decimals = -2 })
  end)

  it("takes the short way to common powers", function()
    for _, exponent in ipairs { -2, -1, -0.5, 0, 0.5, 1, 2, 3, 2.5 } do
      check({ 0.3 ^ exponent, 7 ^ exponent }, doubles { 0.3, 7 } ^ exponent, 1e-15)
    end
  end)

  it("has lerp reach both ends exactly", function()
    check({ 1e20, 1 }, tycho.lerp(doubles { 1e20 }, doubles { 1 }, doubles { 0, 1 }))
  end)

  it("replaces what is not finite by the dtype's own limits", function()
    check({ 0, 65504, -65504, 1 }, doubles { NAN, INF, -INF, 1 }:half():nan_to_num())
  end)
end)

describe("comparisons", function()
  it("are false for NaN, but for ne", function()
    local x = doubles { NAN }
    for _, name in ipairs { "eq", "lt", "le", "gt", "ge", "ne" } do check({ name == "ne" }, tycho[name](x, x)) end
  end)

  it("keep all 64 bits of an integer", function()
    check({ false, true }, tycho.tensor { math.maxinteger - 1, math.maxinteger }:eq(math.maxinteger))
  end)

  it("take whatever is not 0 as true", function()
    check({ true, true, false }, doubles { 1e-300, NAN, 0 }:logical_and(tycho.tensor { 256, 1, 1 }))
  end)

  it("tell closeness and equality", function()
    local a, b = doubles { 1, INF, INF, NAN }, doubles { 1 + 1e-6, INF, 1, NAN }
    check({ true, true, false, false }, a:isclose(b))
    check({ false, true, false, true }, a:isclose(b, { rtol = 0, equal_nan = true }))
    assert.is_true(a:allclose(a, { equal_nan = true }))
    assert.is_false(a:equal(a))
    assert.is_false(tycho.ones(2):equal(tycho.ones(1)))
    assert.is_true(tycho.ones(2):equal(tycho.tensor { 1, 1 }))
  end)
end)

describe("choices", function()
  it("pass NaN on", function()
    check({ NAN, NAN, 2 }, tycho.maximum(doubles { NAN, 1, 1 }, doubles { 1, NAN, 2 }))
    check({ NAN, 0, 1 }, doubles { NAN, -1, 2 }:clamp(0, 1))
  end)

  it("take the method's receiver where the condition holds", function()
    check({ 1, 9 }, doubles { 1, 2 }:where(tycho.tensor { true, false }, 9))
  end)

  it("refuse a mask that is not bool, and a value that does not fit", function()
    local x = tycho.ones(2)
    assert.error_matches(function() tycho.where(x, x, x) end, "'condition': expected a tensor of bool")
    assert.error_matches(function() x:half():masked_fill(x:bool(), -1e9) end, "'value': .* does not fit in float16")
  end)
end)

describe("the derivative", function()
  it("of pow is finite at 0 where the function is constant", function()
    local base, exponent = gradients(tycho.pow, { 0, 0, 0 }, { 0, 1, 2 })
    check({ 0, 1, 0 }, base)
    check({ 0, 0, 0 }, exponent)
    check({ 0 }, gradients(function(x) return x ^ 0 end, { 0 }))
  end)

  it("of pow by its base changes with an exponent of 0", function()
    local x, y = doubles { 2, 0 }:requires_grad_(), doubles { 0, 0 }:requires_grad_()
    local slope = tycho.autograd.grad((x ^ y):sum(), x, { create_graph = true })[1]
    local by_x, by_y = table.unpack(tycho.autograd.grad(slope:sum(), { x, y }))
    check({ 0, 0 }, by_x)
    check({ 1 / 2, 0 }, by_y)
  end)

  it("of pow and xlogy in 16 bits takes a single operand as unrounded as they do", function()
    local function slope(at, fn)
      local x = tycho.tensor({ at }, { dtype = tycho.bfloat16, requires_grad = true })
      return tycho.autograd.grad(fn(x), x)[1]
    end
    for _, near_one in ipairs { 0.999, tycho.tensor(0.999) } do
      check({ 0.999 ^ 1000 * math.log(0.999) }, slope(1000, function(x) return near_one ^ x end), 1e-2)
      check({ math.log(0.999) }, slope(1000, function(x) return x:xlogy(near_one) end), 1e-2)
      check({ 0.999 * 2 ^ -0.1 }, slope(2 ^ 100, function(x) return x ^ near_one end), 1e-2)
    end
  end)

  it("of a maximum is shared in a tie", function()
    local a, b = gradients(tycho.maximum, { 1, 2, 3 }, { 2, 2, 2 })
    check({ 0, 0.5, 1 }, a)
    check({ 1, 0.5, 0 }, b)
  end)

  it("of clamp between equal bounds goes to the one that it passes", function()
    local x, min, max = gradients(tycho.clamp, { 0, 1, 2 }, { 1, 1, 1 }, { 1, 1, 1 })
    check({ 0, 1, 0 }, x)
    check({ 1, 0, 0 }, min)
    check({ 0, 0, 1 }, max)
  end)

  it("of clamp is 0 at a number, and shared with a tensor", function()
    check({ 0, 1, 0 }, gradients(function(x) return x:clamp(0, 1) end, { 0, 0.5, 1 }))
    local x, min, max = gradients(tycho.clamp, { 0, 1, 5 }, { 0, 0, 9 }, { 1, 1, 1 })
    check({ 0.5, 0.5, 0 }, x)
    check({ 0.5, 0, 0 }, min)
    check({ 0, 0.5, 1 }, max)
  end)

  it("of where ignores an infinite gradient on the other side", function()
    local mask = tycho.tensor { true, false }
    check({ 0.25, 0 }, gradients(function(x) return tycho.where(mask, x, 0):sqrt() end, { 4, 4 }))
  end)

  it("is 0 at the corner of abs, and at the origin of atan2", function()
    check({ -1, 0 }, gradients(tycho.abs, { -2, 0 }))
    check({ 0 }, (gradients(tycho.atan2, { 0 }, { 0 })))
  end)
end)
