local check = require "spec.support.check"
local naive = require "spec.support.naive"
local tycho = require "tycho"

local raises, tensor, double, near = naive.assert_raises, tycho.tensor, check.double, check.near
local inf, nan = math.huge, 0 / 0

describe("prod", function()
  it("multiplies short, long and odd lines", function()
    for _, length in ipairs { 1, 64, 65, 263 } do
      local x = naive.whole_numbers({ 2, length }, 9) / 100 + 1
      near(naive.map(naive.groups(x, { 2 }), function(line)
        local product = 1
        for _, value in ipairs(line) do product = product * value end
        return product
      end), x:prod(2))
    end
  end)

  it("widens integers, and gives 1 for nothing", function()
    assert.equal(10000, tensor({ 100, 100 }, { dtype = tycho.int8 }):prod():item())
    assert.same({ { 1, 1 } }, tycho.ones(0, 2):prod(1, true):tolist())
  end)

  it("has exact derivatives at zeros", function()
    local x = check.leaf { 0, 3, 0 }
    local grad = tycho.autograd.grad(x:prod(), x, { create_graph = true })[1]
    near({ 0, 0, 0 }, grad)
    near({ 0, 0, 3 }, tycho.autograd.grad(grad[1], x)[1])
  end)
end)

describe("cumprod", function()
  it("passes a gradient across a zero", function()
    local x = check.leaf { 2, 0, 3, 4 }
    x:cumprod(1):sum():backward()
    near({ 1, 2 + 6 + 24, 0, 0 }, x.grad)
  end)

  it("has a finite gradient where only the later factors overflow", function()
    local x = tensor({ 1e-20, 1e-15, 1e20, 1e20 }, { requires_grad = true })
    x:cumprod(1)[-1]:backward()
    near({ 1e25, 1e20, 1e-15, 1e-15 }, x.grad, 1e-6)
  end)
end)

describe("cummax and cummin", function()
  it("give the last of equal elements, and keep a NaN", function()
    local values, indices = tensor { { 1, 3, 3, 2 }, { 1, nan, 5, nan } }:cummax(2)
    assert.same({ 1, 3, 3, 3 }, values[1]:tolist())
    assert.same({ false, true, true, true }, values[2]:isnan():tolist())
    assert.same({ { 1, 2, 3, 3 }, { 1, 2, 2, 4 } }, indices:tolist())
    assert.same({ { 2, -1 }, { -5, -1 } }, tensor { { 2, -1 }, { -5, 4 } }:cummin(1):tolist())
  end)
end)

describe("logcumsumexp", function()
  it("does not overflow or lose small leading elements", function()
    near({ -1000, 1000, 1000 + math.log(2) }, double { -1000, 1000, 1000 }:logcumsumexp(1))
  end)

  it("keeps the digits of a small addition, infinities and NaN", function()
    near(1, double { 0, -50 }:logcumsumexp(1)[2] / math.exp(-50), 1e-14)
    assert.same({ -inf, -inf, 1, inf, inf, inf }, double { -inf, -inf, 1, inf, 0, inf }:logcumsumexp(1):tolist())
    assert.same({ false, true, true }, double { 1, 0 / 0, inf }:logcumsumexp(1):isnan():tolist())
  end)

  it("is the log of a running sum along long, short, many and few lines", function()
    for _, shape in ipairs { { 1, 1500, 1 }, { 2, 700, 3 }, { 3, 70, 21 }, { 37, 5, 1 } } do
      local x = naive.whole_numbers(shape, 20) / 4
      local expected = x:exp():cumsum(2):log()
      for dtype, tolerance in pairs { float64 = 1e-13, float32 = 1e-7, float16 = 1e-3, bfloat16 = 1e-2 } do
        assert.is_true(x:to(tycho[dtype]):logcumsumexp(2):double():allclose(expected, tolerance, 1e-14))
      end
    end
  end)

  it("leaves masked elements out of both derivatives", function()
    local function f(x) return x:logcumsumexp(1)[{ { 3, 4 } }] end
    local x = check.leaf { -inf, -inf, 0, 0 }
    f(x):sum():backward()
    near({ 0, 0, 1.5, 0.5 }, x.grad)
    near({ 3, 3.5 }, (select(2, tycho.func.jvp(f, { x:detach() }, { double { 1, 2, 3, 4 } }))))
  end)

  it("shares the gradient among ties, however coarsely the result is rounded", function()
    for dtype, large in pairs { float64 = 1e300, float32 = -1e9, bfloat16 = 1e9, float16 = 60000 } do
      local x = tycho.full({ 4 }, large, { dtype = tycho[dtype] })
      local function f(v) return v:logcumsumexp(1) end
      local slope = tycho.func.grad(function(v) return f(v)[2] + f(v)[4] end)
      local first = tycho.eye(4, { dtype = x.dtype })[1]
      near({ 0.75, 0.75, 0.25, 0.25 }, slope(x))
      near({ 1, 0.5, 1 / 3, 0.25 }, select(2, tycho.func.jvp(f, { x }, { first })), 2e-3)
      near({ 7 / 16, -5 / 16, -1 / 16, -1 / 16 }, (select(2, tycho.func.jvp(slope, { x }, { first }))))
    end
  end)

  it("refuses integers", function()
    raises("expected a floating-point dtype, got int64", function() tensor { 1 }:logcumsumexp(1) end)
  end)
end)

describe("diff", function()
  it("takes repeated differences, with edges", function()
    assert.same({ 2, 2 }, tensor { 1, 4, 9 }:diff(2, { prepend = tensor { 0 } }):tolist())
    assert.same({ true, false }, tensor { true, false, false }:diff():tolist())
    assert.same({}, tensor { 1, 2 }:diff(math.maxinteger):tolist())
    raises("argument 5 'append': expected the shape {2} but for dim 1, got {1, 1}",
      function() tensor { 1, 2 }:diff { append = tycho.ones(1, 1) } end)
  end)
end)
