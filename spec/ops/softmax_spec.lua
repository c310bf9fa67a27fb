local naive = require "spec.support.naive"
local tycho = require "tycho"

local close, tensor = naive.assert_close, tycho.tensor
local inf, nan = math.huge, 0 / 0

describe("softmax and log_softmax", function()
  local cases = {
    ["a few short rows"] = { { 3, 5 }, 2 },
    ["many short rows"] = { { 150, 10 }, 2 },
    ["long rows"] = { { 9, 2051 }, 2 },
    ["columns"] = { { 7, 1100 }, 1 },
    ["long columns"] = { { 66, 500 }, 1 },
    ["a middle dim"] = { { 3, 6, 13 }, 2 },
    ["a few long columns"] = { { 2, 45, 3 }, 2 },
  }
  for name, case in pairs(cases) do
    for dtype, tolerance in pairs { float32 = 1e-5, float64 = 1e-12 } do
      it(("and their gradients match the definitions along %s in %s"):format(name, dtype), function()
        local shape, dim = case[1], case[2]
        local x = (naive.whole_numbers(shape, 20) / 4):to(tycho[dtype]):requires_grad_()
        local grad = x:detach():cos()
        local expected = x:detach():exp() / x:detach():exp():sum(dim, true)
        local y, log_y = x:softmax(dim), x:log_softmax(dim)
        close(naive.flat(expected), y, tolerance)
        close(naive.flat(expected:log()), log_y, tolerance)
        close(naive.flat(expected * (grad - (grad * expected):sum(dim, true))),
          tycho.autograd.grad(y, x, { grad_outputs = grad })[1], tolerance)
        close(naive.flat(grad - expected * grad:sum(dim, true)),
          tycho.autograd.grad(log_y, x, { grad_outputs = grad })[1], tolerance)
      end)
    end
  end

  it("give 16-bit floats the results of float32, rounded once", function()
    for _, case in pairs(cases) do
      local x, grad, dim = tycho.randn(case[1]):half():requires_grad_(), tycho.randn(case[1]):half(), case[2]
      local y = x:softmax(dim)
      tycho.testing.assert_close(y, x:float():softmax(dim):half())
      tycho.testing.assert_close(tycho.autograd.grad(y, x, { grad })[1],
        (y:float() * (grad:float() - (grad:float() * y):sum(dim, true))):half())
    end
  end)

  it("keep the digits of small weights, down to the subnormals", function()
    local x = tycho.linspace(-120, 0, 4801)
    local rows = tycho.stack({ x, tycho.zeros_like(x) }, 2)
    tycho.testing.assert_close(rows:softmax(2):double(), rows:double():softmax(2), { rtol = 3e-7, atol = 2e-45 })
  end)

  it("are exact for huge and masked scores", function()
    close({ 0.5, 0.5, 0 }, tensor({ 1e30, 1e30, -inf }):softmax(1))
    close({ -math.log(2), -math.log(2), -inf }, tensor({ 1e30, 1e30, -inf }):log_softmax(1))
  end)

  it("give NaN for a row with NaN or nothing but -inf, and for no other", function()
    local x = tensor { { nan, 1.0 }, { -inf, -inf }, { 0.0, 0.0 } }
    close({ nan, nan, nan, nan, 0.5, 0.5 }, x:softmax(2))
    close({ nan, nan, nan, nan, 0.5, 0.5 }, x:t():contiguous():softmax(1):t())
  end)

  it("keep a 16-bit dtype, or convert first", function()
    local y = tycho.zeros(4, { dtype = tycho.bfloat16 }):softmax(1)
    assert.equal(tycho.bfloat16, y.dtype)
    close({ 0.25, 0.25, 0.25, 0.25 }, y)
    close({ 0.5, 0.5 }, tycho.nn.functional.softmax(tensor { 3, 3 }, 1, { dtype = tycho.float64 }))
    naive.assert_raises("expected a floating-point dtype, got int64", function() return tensor({ 3 }):softmax(1) end)
  end)

  it("take 0-dim and empty tensors", function()
    assert.equal(1, tensor(5.0):softmax(-1):item())
    assert.is_true(tycho.zeros(2, 0):log_softmax(2).shape == { 2, 0 })
  end)
end)
