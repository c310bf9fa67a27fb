local check = require "spec.support.check"
local tycho = require "tycho"

local leaf, double, near, raises = check.leaf, check.double, check.near, check.raises
local grad = tycho.autograd.grad

describe("a backward pass", function()
  it("sums over branches and broadcasts, and gives each leaf a gradient of its own", function()
    local x, w = leaf { { 1 }, { 2 } }, tycho.tensor({ 3.0, 4.0 }, { requires_grad = true })
    local y = leaf { { 0, 0 }, { 0, 0 } }
    tycho.sum(x * w + x + y):backward()
    near({ { 9 }, { 9 } }, x.grad)
    near({ 3, 3 }, w.grad)
    assert.equal(tycho.float32, w.grad.dtype)
    y.grad:mul_(2)
    near({ { 2, 2 }, { 2, 2 } }, y.grad)
  end)

  it("never writes to the gradient that it was given", function()
    local x, seed = leaf { 1, 2 }, double { 1, 1 }
    local y = x + x + x
    y:backward(seed)
    x.grad:zero_()
    near({ 1, 1 }, seed)
  end)

  it("gives derivatives of high order", function()
    local x = leaf(0.5)
    local y = x:sin()
    for _ = 1, 5 do y = grad(y, x, { create_graph = true })[1] end
    near(math.cos(0.5), y)
  end)

  it("takes intermediate tensors as inputs, and refuses one that the outputs do not use", function()
    local x = leaf(2)
    local y = x * 3
    near(12, grad(y * y, y)[1])
    raises(function() grad(x * x, { x, leaf(1) }) end, "input 2", "allow_unused")
    near(0, grad(x * x, { leaf(1) }, { materialize_grads = true })[1])
    raises(function() grad(x:detach() * 2, x) end, "output 1 does not require grad")
  end)

  it("still reaches a leaf that was frozen and thawed meanwhile", function()
    local x = leaf(2)
    local y = x * x
    x:requires_grad_(false):requires_grad_(true)
    y:backward()
    near(4, x.grad)
  end)

  it("names the op that saved a tensor and the one that modified it", function()
    local x = leaf { 1, 2 }
    local y = x * 1
    local z = y:sin()
    y[1]:clamp_(0, 0.5)
    raises(function() z:sum():backward() end, "sin saved", "by clamp_")
  end)

  it("does not see a write through .data, which asks for a constant", function()
    local x = leaf { 1 }
    x.data:add_(1)
    assert.equal(0, x._version)
  end)

  it("can run inside a hook of another", function()
    local x, w = leaf(2), leaf(3)
    x:register_hook(function(g) return g * grad(tycho.enable_grad(w.square, w), w)[1] end)
    x:square():backward()
    near(24, x.grad)
  end)
end)

describe("a hook", function()
  it("may change its gradient in place without touching another branch's", function()
    local a, b = leaf { 1 }, leaf { 1 }
    a:register_hook(function(g) g:mul_(10) end)
    b:register_hook(function(g) g:mul_(2) end)
    tycho.sum(a + b):backward()
    assert.same({ 10, 2 }, { a.grad:item(), b.grad:item() })
  end)

  it("may remove itself and the next one", function()
    local x, calls, first, second = leaf(1), 0, nil, nil
    first = x:register_hook(function()
      calls = calls + 1
      first:remove()
      second:remove()
    end)
    second = x:register_hook(function() calls = calls + 10 end)
    x:exp():backward()
    x:exp():backward()
    assert.equal(1, calls)
  end)

  it("must return a gradient like the one it got, and cannot yield", function()
    for text, hook in pairs {
      ["expected float64 {2}, got float64 {}"] = function(g) return g:sum() end,
      ["got string"] = function() return "g" end,
      ["yield"] = coroutine.yield,
    } do
      local x = leaf { 1, 2 }
      x:register_hook(hook)
      raises(coroutine.wrap(function() x:sum():backward() end), text)
    end
  end)
end)

describe("a write in place", function()
  local function agrees(f, ...)
    assert.is_true(tycho.autograd.gradcheck(f, { ... }, { check_forward_ad = true }))
    assert.is_true(tycho.autograd.gradgradcheck(f, { ... }, { check_fwd_over_rev = true }))
  end

  it("through a view of a view shows in the base and in the other views", function()
    agrees(function(x, w)
      local base = x:clone()
      local column, diagonal = base.T[2], base:diagonal()
      column[{ { 2, 2 } }]:mul_(w):sin_()
      return base, diagonal * column
    end, leaf { { 0.1, 0.2 }, { 0.3, 0.4 } }, leaf(0.7))
  end)

  it("of no elements still joins the base to the source", function()
    for _, first in ipairs { 2, 4 } do
      local x, base = tycho.ones(0, 2, { requires_grad = true }), tycho.ones(3, 2)
      base:narrow(1, first, 0):copy_(x)
      base:sum():backward()
      assert.is_true(x.grad.shape == { 0, 2 })
    end
    agrees(function(x)
      local base = x * x
      base:narrow(1, 2, 0):mul_(x:sum())
      return base
    end, leaf { 0.3, 0.7 })
  end)

  it("gives a history to a buffer that had none", function()
    agrees(function(x)
      local buffer = x:new_zeros { 3, 2 }
      local everything = buffer:expand(2, 3, 2)
      buffer[1], buffer[-1] = x * x, x[2]
      return everything
    end, leaf { 0.5, 0.6 })
  end)

  it("reads the old values of an operand that it overwrites", function()
    agrees(function(x)
      local y = x:clone()
      return y:mul_(y):pow_(2):mul_(y.T)
    end, leaf { { 0.5, 0.6 }, { 0.7, 0.8 } })
  end)

  it("by an op without derivatives cuts the old history off", function()
    local x = leaf { 1, 2 }
    local y = x * x
    y[1]:gt_(0)
    near({ 0, 4 }, grad(y:sum(), x)[1])
  end)

  it("may change the shape", function()
    agrees(function(x) return (x * x):t_():unsqueeze_(1):mul_(x.T) end, leaf { { 0.5, 0.6, 0.7 } })
  end)

  it("is refused on one of several views, and stops them once their base has changed", function()
    local base = leaf({ 1, 2 }):clone()
    local parts = base:unbind()
    raises(function() parts[1]:mul_(2) end, "one of several results")
    near({ 1, 2 }, base)
    base:mul_(2)
    raises(function() return parts[1] * 2 end, "one of several results", "mul_")
  end)

  it("under no_grad leaves the views of a parameter usable", function()
    local w = leaf { 1, 2 }
    local parts = w:unbind()
    tycho.no_grad(w.mul_, w, 2)
    near({ 4, 0 }, grad(parts[1] * parts[1], w)[1])
  end)
end)

describe("as_strided", function()
  it("refuses to drop the gradient of elements outside its input", function()
    local x = leaf { 1, 2, 3 }
    local beyond = x[{ { 1, 2 } }]:as_strided({ 3 }, { 1 })
    raises(function() beyond:sum():backward() end, "would get no gradient")
  end)
end)

describe("checkpoint", function()
  local checkpoint = tycho.utils.checkpoint.checkpoint

  it("keeps PyTorch's keywords from the function, and passes others on", function()
    local function given(...) return select("#", ...), (select(2, ...)) end
    local options = { k = 1 }
    assert.same({ 1 }, { checkpoint(given, 5, { use_reentrant = false }) })
    assert.same({ 2, options }, { checkpoint(given, 5, { k = 1, use_reentrant = false, preserve_rng_state = true }) })
    assert.equal(options, select(2, checkpoint(given, 5, options)))
  end)

  it("keeps none of the function's tensors, and draws the same random numbers again", function()
    local x = tycho.ones(1 << 16, { requires_grad = true })
    check.collect()
    local before = tycho.memory_allocated()
    local y = checkpoint(function(v) return tycho.nn.functional.dropout(v:exp():exp(), 0.5):sum() end, x)
    check.collect()
    assert.is_true(tycho.memory_allocated() - before < 1000)
    local state = tycho.get_rng_state()
    y:backward()
    near(y:item() * math.exp(1), x.grad:sum(), 1e-5)
    assert.is_true(state:equal(tycho.get_rng_state()))
  end)

  it("nests, reaches upvalues, and has second derivatives", function()
    local w = leaf(0.3)
    local function inner(v) return (v * w):sin() end
    local function f(x) return checkpoint(function(v) return checkpoint(inner, v:exp()) * v end, x) end
    assert.is_true(tycho.autograd.gradgradcheck(f, { leaf { 0.1, 0.2 } }))
    near(math.cos(0.3 * math.exp(1)) * math.exp(1), grad(f(leaf(1)), w)[1])
  end)

  it("refuses to run again on other values or by other ops", function()
    local shift, times = double(1), 1
    local function f(v)
      for _ = 1, times do v = (v + shift):sin() end
      return v
    end
    local y = checkpoint(f, leaf(1))
    shift:add_(1)
    raises(function() y:backward() end, "checkpoint", "other values")
    y, times = checkpoint(f, leaf(1)), 2
    raises(function() y:backward() end, "other values")
    local h = leaf(1)
    for _ = 1, 2 do h = checkpoint(function() return h:sin() end) end
    raises(function() h:backward() end, "other values")
  end)

  it("lets the function update a buffer, and differentiate in forward mode", function()
    local calls, x = double(0), leaf(0)
    checkpoint(function(v) return calls:add_(1) and v:exp() end, x):backward()
    assert.same({ 2, 1 }, { calls:item(), x.grad:item() })
    near(1, (select(2, checkpoint(tycho.func.jvp, tycho.func.grad(tycho.exp), { double(0) }, { double(1) }))))
  end)
end)

describe("detect_anomaly", function()
  it("names the op and the line whose gradient first holds a NaN", function()
    local place = check.place(2)
    local y = tycho.autograd.detect_anomaly(function()
      return leaf(0):sqrt() * 0
    end)
    raises(function() tycho.autograd.detect_anomaly(y.backward, y) end, "sqrt", "NaN", place)
  end)
end)

it("grad and backward take every argument by name", function()
  local x = leaf(3)
  near(6, grad { outputs = x * x, inputs = x, only_inputs = true }[1])
  near(6, grad(x * x, { inputs = { x } })[1])
  assert.is_true(grad(x * x, { x, create_graph = true })[1].requires_grad)
  tycho.autograd.backward { tensors = x * x }
  near(6, x.grad)
end)
